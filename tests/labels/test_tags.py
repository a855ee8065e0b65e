import csv
import os
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clipcut
from clipcut import Searcher
from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.cutoff.groups import fit_group
from clipcut.defaults import FAST_MODEL
from clipcut.errors import CollectionError, InputError
from clipcut.store.catalog import read_schema
from clipcut.support.arrays import unit
from helpers import SHARED, error_of, ingest_quickly, make_collection, needs_shared, run, search, stored_rows

WEATHER = {"weather": ["fog", "rain", "snow"]}


def folder_of(path):
    return os.path.basename(os.path.dirname(path))


@given(st.lists(st.integers(15, 120), min_size=3, max_size=5), st.integers(0, 1000))
def test_a_group_recovers_planted_classes_and_gives_none_to_one_left_out(sizes, seed):
    random = np.random.default_rng(seed)
    words = Vocabulary.of(unit(random.normal(size=(200, 96))).astype(np.float32))
    truth = np.repeat(np.arange(len(sizes)), sizes)
    vectors = unit(words.directions[truth] + random.normal(size=(len(truth), 96)) / 12).astype(np.float32)
    allowed = np.ones((len(truth), len(sizes)), bool)
    rule = fit_group(vectors, words.directions[: len(sizes) - 1], words, allowed, allowed[0, 1:])
    assert (rule.choose(vectors @ np.r_[rule.weights, rule.directions].T, allowed) == truth).mean() > 0.9


@needs_shared
@pytest.mark.slow
def test_real_photos_by_weather_and_time_of_day():
    data = np.load(SHARED / "quality/sets/road-weather.npz")
    searcher, truth = Searcher.from_vectors(data["vectors"], model=FAST_MODEL), data["labels"]
    groups = WEATHER | {"all": sorted(set(truth.tolist())), "light": ["day", "night"], "food": ["pizza", "soup"]}
    values = {name: np.array(each) for name, each in searcher.tag(groups=groups).values.items()}
    assert (values["all"] == truth).mean() > 0.88
    assert ((values["light"] == "night") == (truth == "night")).mean() > 0.9
    assert np.equal(values["weather"][np.isin(truth, ["clear day", "night"])], None).mean() > 0.9
    assert set(values["food"]) == {None}
    assert {"snow", "fog", "night"} <= {word for kind in searcher.overview().kinds for word in kind.words}


def test_the_command_prints_counts_and_coverage_and_writes_fields(database, tmp_path):
    groups = ("--group", "weather=fog, rain, snow", "--group", "time=day,night", "--tag", "Heavy snow")
    done = run("tag", *groups, "--output", "tags.csv", "--write")
    assert "weather by time" in done.stdout and "No rows for: fog and night" in done.stdout
    rows = list(csv.DictReader((tmp_path / "tags.csv").read_text().splitlines()))
    assert list(rows[0]) == ["path", "id", "weather", "time", "Heavy snow"]
    expected = [folder if (folder := folder_of(row["path"])) in WEATHER["weather"] else "" for row in rows]
    assert np.equal([row["weather"] for row in rows], expected).mean() > 0.9
    info = run("info").stdout
    assert "weather: fog, rain, snow or empty" in info and "meta_time" in info and "heavy_snow" in info
    found = search("--filter", 'weather == "fog"', "--copy-to", "fog", "--report", "fog.html")
    assert {hit["path"] for hit in found["hits"]} == {row["path"] for row in rows if row["weather"] == "fog"}
    assert len(list((tmp_path / "fog").rglob("*.jpg"))) == found["count"]
    snowy = sum(row["Heavy snow"] == "True" for row in rows)
    assert run("search", "--filter", "heavy_snow == true", "--count").stdout == f"{snowy}\n"
    assert "Say what to look for" in error_of("search")


def test_saved_labels_decide_their_rows(database):
    searcher = Searcher.open()
    rows = {row["id"]: folder_of(row["path"]) for row in stored_rows(searcher)}
    first, second = [key for key in rows if rows[key] == "fog"][:2]
    (database.parent / "labels.csv").write_text(f"id,prompt,matches\n{first},snow,yes\n{second},fog,no\n")
    clipcut.import_labels(searcher, "labels.csv")
    tags = searcher.tag(groups=WEATHER, tags=["fog"])
    weather, is_fog = (dict(zip(tags.ids, tags.values[name], strict=True)) for name in ("weather", "fog"))
    assert (weather[first], is_fog[second], tags.labels["snow"]) == ("snow", False, 1)
    assert weather[second] != "fog"
    assert {key for key in is_fog if is_fog[key]} == set(searcher.refine("fog").ids)
    assert sum(tags.counts()["weather"].values()) == len(rows)


def test_a_tag_never_replaces_metadata_and_never_outlives_its_picture(client, name, scenes, tmp_path, caplog):
    (photos := tmp_path / "photos").mkdir()
    for weather in ("fog", "snow"):
        for number, file in enumerate(sorted(scenes.glob(f"{weather}/*"))[:4]):
            shutil.copy(file, photos / f"{weather}{number}.jpg")
    ingest_quickly(client, name, photos, constants={"camera": "front"})
    searcher = Searcher(client, name)
    with pytest.raises(InputError, match="holds your metadata"):
        clipcut.write_tags(searcher.tag(groups={"camera": ["fog", "snow"]}), client)
    before = stored_rows(searcher)
    assert clipcut.write_tags(searcher.tag(groups={"weather": ["fog", "snow"]}), client) == {"weather": "weather"}
    for old, new in zip(before, stored_rows(searcher), strict=True):
        np.testing.assert_allclose(new.pop("vector"), old.pop("vector"), atol=1e-6)
        assert new == old | {"weather": os.path.basename(old["path"])[:-5]}

    os.utime(photos / "fog0.jpg", (0, 0))
    shutil.copy(photos / "snow0.jpg", photos / "fog1.jpg")
    assert ingest_quickly(client, name, photos).tagged == 1
    assert [(row["weather"], row["camera"]) for row in stored_rows(searcher)[:2]] == [
        ("fog", "front"),
        ("snow", "front"),
    ]
    assert len(searcher.search(filter='weather == "fog"').ids) == 3
    assert "not been tagged" not in caplog.text

    clipcut.write_tags(searcher.tag(tags="Deep snow", filter='weather == "snow"'), client)
    searcher.search(filter="deep_snow == false")
    assert "3 rows have not been tagged" in caplog.text
    assert [ingest_quickly(client, name, photos).tagged for _ in range(2)] == [3, 0]
    clipcut.ingest_images(client, name, photos, constants={"deep_snow": "mine"})
    ingest_quickly(client, name, photos, constants={"weather": "mine"})
    assert read_schema(client, name).tags == {}


def test_new_rows_get_more_stored_tags_than_one_call_may_ask_for(lite, scenes, monkeypatch):
    monkeypatch.setattr("clipcut.labels.tagging.MAX_PROMPTS", 3)
    ingest_quickly(lite, "frames", [scenes / "fog", scenes / "snow"])
    searcher = Searcher(lite, "frames")
    clipcut.write_tags(searcher.tag(groups=WEATHER), lite)
    clipcut.write_tags(searcher.tag(tags=["night", "violin"]), lite)
    assert ingest_quickly(lite, "frames", scenes / "rain").tagged == 16
    assert all({"weather", "night", "violin"} <= set(row) for row in stored_rows(searcher))


def test_only_clipcuts_own_collection_is_written_to(database, lite):
    make_collection(lite, "frames", np.array([row["vector"] for row in stored_rows(Searcher.open())]))
    with pytest.raises(CollectionError, match="will not write"):
        clipcut.write_tags(Searcher(lite, "frames", model=FAST_MODEL).tag(tags="fog"), lite)
    tags = Searcher.open().tag(tags="fog")
    with pytest.raises(CollectionError, match="another collection"):
        clipcut.write_tags(tags, shutil.copytree(database, "other.db"))
    assert Searcher.open().tag(groups=WEATHER, filter="width < 0").counts()["weather"][None] == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "at least one"),
        ({"groups": {"weather": "fog,rain"}}, "two members"),
        ({"groups": {"weather": ["fog", "Fog"]}}, "twice"),
        ({"groups": {"weather": ["fog", ""]}}, "not a name"),
        ({"groups": {"fog": ["thin", "thick"]}, "tags": ["fog"]}, "twice"),
        ({"tags": [f"tag {n}" for n in range(201)]}, "limit of 200"),
    ],
)
def test_a_mistake_is_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Searcher.from_vectors(np.ones((9, 512)), model=FAST_MODEL).tag(**arguments)
