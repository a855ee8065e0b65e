"""Compound queries, thinning, saved cutoffs and exports."""

import csv
import json
import re
import shutil
import tarfile
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from clipcut import ClipcutError, SavedCutoff, Searcher, export_set
from clipcut.cutoff import duplicates
from clipcut.defaults import FAST_MODEL
from clipcut.demo.scenes import draw_scene
from clipcut.output.formats import as_csv, as_parquet
from support import (
    ROOT,
    clustered,
    cosine_distances,
    error_of,
    ingest_quickly,
    make_collection,
    run,
    search,
    write_video,
)


@pytest.fixture
def searcher(database):
    return Searcher.open(database)


def test_terms_combine_their_own_cutoffs(searcher):
    fog, snow, trees = (set(searcher.search(prompt).ids) for prompt in ("fog", "snow", "trees"))
    assert fog and snow
    assert set(searcher.search("fog", or_="snow").ids) == fog | snow
    assert set(searcher.search("fog", or_=["snow"], and_=["trees"]).ids) == (fog | snow) & trees
    assert set(searcher.search("snow", or_=["fog"], not_=["snow", "giraffe"]).ids) == fog - snow
    nothing = searcher.search("fog", and_=["giraffe"])
    assert (nothing.ids, nothing.status) == ([], "no_match")


def test_versus_removes_a_look_alike(searcher):
    assert searcher.search("smoke").ids
    assert not [hit for hit in searcher.search("smoke", versus=["fog"]).hits if "/fog/" in hit.fields["path"]]
    with pytest.raises(ClipcutError, match="the query itself"):
        searcher.search("fog", versus=["fog"])


def test_example_images(database, scenes):
    examples = sorted(scenes.glob("snow/*"))[:2]
    hits = search("--image", examples[0], "--image", examples[1])["hits"]
    assert np.mean(["/snow/" in hit["path"] for hit in hits]) > 0.85
    assert len(hits) > 12
    assert "Cannot read the example image" in error_of("search", "--image", "missing.jpg")


def test_thinning_comes_after_the_cut_and_is_listed(lite):
    distinct, query, near = clustered(200)
    make_collection(lite, "c", np.repeat(distinct, 3, axis=0))
    searcher = Searcher(lite, "c")
    plain, single = searcher.search(query), searcher.search(query, dedupe=0.001)
    assert single.cutoff.threshold == plain.cutoff.threshold
    assert sorted(row // 3 for row in single.ids) == np.flatnonzero(near).tolist()
    assert sorted([*single.ids, *single.changes.duplicates]) == sorted(plain.ids)
    capped = searcher.search(query, max_per={"camera": 5})
    assert [row for row in capped.ids if row % 3 == 0] == [row for row in plain.ids if row % 3 == 0][:5]
    assert (len(capped.ids), len(capped.changes.capped)) == (10, len(plain.ids) - 10)
    with pytest.raises(ClipcutError, match="no hit has that field"):
        searcher.search(query, max_per={"drive": 5})


def test_duplicates_are_found_among_very_many_hits(monkeypatch):
    monkeypatch.setattr(duplicates, "ALL_PAIRS_ROWS", 2000)
    random = np.random.default_rng(0)
    vectors = np.tile(random.normal(size=(4000, 64)), (3, 1)) + random.normal(size=(12_000, 64)) * 0.05
    kept = duplicates.distinct((vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32), 0.03)
    assert kept[:4000].all()
    assert kept[4000:].sum() < 10


def test_a_saved_cutoff_is_frozen_and_tied_to_its_model(searcher, tmp_path):
    found = search("snow", "--or", "fog", "--max-per", "folder=2", "--save-cutoff", "cut.json")
    assert len(search("--cutoff", "cut.json")["hits"]) == len(found["hits"]) + len(found["changes"]["capped"])
    rows = searcher.select().rows
    others, saved = rows.vectors(np.arange(0, 80, 7)), SavedCutoff.load("cut.json")
    expected = np.any([cosine_distances(others, term.vector) <= term.threshold for term in saved.terms], axis=0)
    again = Searcher.from_vectors(others, model=FAST_MODEL).search(saved)
    assert sorted(again.ids) == np.flatnonzero(expected).tolist()
    with pytest.raises(ClipcutError, match="The cutoff is for ViT-B-32"):
        Searcher.from_vectors(others, model="ViT-B-16/openai").search(saved)
    text = (tmp_path / "cut.json").read_text()
    for bad, cause in (
        (text[:99], "Cannot read"),
        ("[]", "not a clipcut cutoff file"),
        (text.replace('n": 1', 'n": 2'), "upgrade"),
    ):
        (tmp_path / "cut.json").write_text(bad)
        with pytest.raises(ClipcutError, match=cause):
            SavedCutoff.load("cut.json")


def test_a_saved_cutoff_is_never_surer_than_its_fit(tmp_path):
    vectors, query, _ = clustered(500)
    found = Searcher.from_vectors(vectors).search(query)
    for fitted, with_hits, without in (
        ("ok", "ok", "no_match"),
        ("unsure", "unsure", "unsure"),
        ("no_match", "unsure", "no_match"),
    ):
        SavedCutoff.of(replace(found, cutoff=replace(found.cutoff, status=fitted))).save(tmp_path / "cut.json")
        results = [
            Searcher.from_vectors(each).search(SavedCutoff.load(tmp_path / "cut.json")) for each in (vectors, -vectors)
        ]
        assert [(result.status, result.ids) for result in results] == [(with_hits, found.ids), (without, [])]


def test_output_files_get_a_manifest(database, tmp_path):
    run("search", "snow", "--output", "hits.parquet", "--filter", "width > 0")
    manifest = json.loads((tmp_path / "hits.parquet.manifest.json").read_text())
    assert pq.read_table("hits.parquet").num_rows == manifest["hits"] > 0
    assert (manifest["prompt"], manifest["filter"], manifest["total"]) == ("snow", "width > 0", 80)


@pytest.fixture
def awkward(lite, tmp_path):
    """A result that holds every row: twin names, a formula, a member that climbs, and video frames."""
    for camera in ("cam0", "cam1"):
        (tmp_path / "in" / camera).mkdir(parents=True)
        draw_scene("fog", camera).save(tmp_path / "in" / camera / "0001.jpg")
    with tarfile.open(tmp_path / "in/shard.tar", "w") as archive:
        for name in ("../../../up.jpg", "=1+1.jpg"):
            archive.add(tmp_path / "in/cam0/0001.jpg", name)
    write_video(tmp_path / "in/drive.mp4", ["fog", "fog"])
    ingest_quickly(lite, "frames", tmp_path / "in")
    return Searcher(lite, "frames").refine("fog", label=lambda _: True)


@pytest.mark.parametrize("link", [False, True])
def test_an_export_overwrites_nothing_and_stays_in_its_folder(awkward, tmp_path, link):
    target = tmp_path / "deep/er/out"
    (target / "cam0").mkdir(parents=True)
    (target / "cam0/0001.jpg").write_text("mine")
    files = json.loads(export_set(awkward, target, link=link).read_text())["files"]
    assert sorted(each["file"] for each in files) == [
        *("cam0/0001-2.jpg", "cam1/0001.jpg", "drive.mp4/000000.0000.png", "drive.mp4/000001.0000.png"),
        *("shard.tar/=1+1.jpg", "shard.tar/up.jpg"),
    ]
    assert all(Image.open(target / each["file"]).size == (480, 320) for each in files)
    assert (target / "cam0/0001.jpg").read_text() == "mine"
    assert (target / "cam1/0001.jpg").is_symlink() == link
    with pytest.raises(ClipcutError, match="already holds"):
        export_set(awkward, target)


def test_a_failed_export_leaves_no_files(awkward, tmp_path):
    for folder in ("out", "elsewhere"):
        (tmp_path / folder).mkdir()
    (tmp_path / "out/cam1").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ClipcutError, match="leads out of"):
        export_set(awkward, tmp_path / "out")
    assert not [path for folder in ("out", "elsewhere") for path in (tmp_path / folder).rglob("*") if path.is_file()]
    shutil.rmtree(tmp_path / "in/cam0")
    with pytest.raises(ClipcutError, match="files are gone"):
        export_set(awkward, tmp_path / "other")


def test_text_stays_text_in_a_spreadsheet(awkward):
    assert "'=1+1.jpg" in [row["member"] for row in csv.DictReader(as_csv(awkward).decode().splitlines())]
    assert as_parquet(awkward).startswith(b"PAR1")


def test_the_guides_way_into_fiftyone(awkward, tmp_path, monkeypatch):
    pytest.importorskip("fiftyone", reason="FiftyOne needs a MongoDB, so it is not among the dev dependencies")
    monkeypatch.chdir(tmp_path)
    export_set(awkward, "fog-set")
    code = re.search(r"```python\n(import json.*?)```", (ROOT / "docs/test-sets.md").read_text(), re.DOTALL)[1]
    exec(code, names := {})
    assert names["dataset"].values("distance") == [hit.distance for hit in awkward.hits]


def test_refine_and_certify_on_the_command_line(database, scenes, tmp_path):
    assert "No labels are saved" in error_of("search", "rain", "--refined")
    assert "Fitted to 2 labels" in run("refine", "rain", "--budget", "3", input="maybe\n?\nn\nn\n").stdout
    assert search("Rain ", "--refined")["labels"] == 2
    run("certify", "snow", "--answers", scenes, "--min-precision", "0.8", "--link-to", "set")
    assert json.loads((tmp_path / "set/manifest.json").read_text())["certificate"]["precision"] >= 0.8
    failed = run("certify", "fog", "--min-precision", "0.9", "--copy-to", "none", input="n\n" * 99, code=3)
    assert "No cut was shown" in failed.stdout
    assert not (tmp_path / "none").exists()
