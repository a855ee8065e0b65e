"""Kinds of collection and query on which a cutoff is apt to fail, on real photos."""

import csv
from pathlib import Path

import numpy as np
import pytest

from clipcut import Searcher, ingest_images
from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.encoder import encoder_for, parse_model
from helpers import SHARED, TEST_ALL, f1, needs_shared, stored_rows

pytestmark = [pytest.mark.slow, needs_shared]
DATA = SHARED / "data"


class Photos:
    def __init__(self, model, rows, labels):
        self.model = model
        self.vectors = np.array([row["vector"] for row in rows])
        self.paths = [Path(row["path"]) for row in rows]
        self.labels = [labels.get(row["path"], "").split("|") for row in rows]

    def showing(self, label):
        return np.array([label in each for each in self.labels])

    def search(self, query, vectors=None):
        return Searcher.from_vectors(self.vectors if vectors is None else vectors, model=self.model).search(query)


@pytest.fixture(scope="module", params=[FAST_MODEL, DEFAULT_MODEL] if TEST_ALL else [FAST_MODEL])
def embedded(request, tmp_path_factory):
    """Embeds a data folder's photos, or every `step`th."""

    def embed(name, step=1, **options):
        labels = {}
        if (table := DATA / name / "labels.csv").exists():
            rows = list(csv.DictReader(table.read_text().splitlines()))[::step]
            labels = {str((DATA / name / row["path"]).resolve()): row["labels"] for row in rows}
        database = tmp_path_factory.mktemp(name) / "clipcut.db"
        ingest_images(database, "frames", list(labels) or DATA / name, model=request.param, **options)
        return Photos(request.param, stored_rows(Searcher.open(database)), labels)

    return embed


@pytest.fixture(scope="module")
def roads(embedded):
    return embedded("road-weather", step=2)


def drawn_like(vectors, count):
    """Fresh rows from a Gaussian that is fitted to `vectors`."""
    mixes = np.random.default_rng(len(vectors)).standard_normal((count, len(vectors)), np.float32)
    return vectors.mean(axis=0) + mixes @ (vectors - vectors.mean(axis=0)) / len(vectors) ** 0.5


def one_in_a_thousand(vectors, labels, label, rows):
    """The matches come first, and each other class follows in its own proportion."""
    others = np.unique(labels[labels != label], return_counts=True)
    counts = {label: rows // 1000} | dict(zip(others[0], others[1] * rows // others[1].sum(), strict=True))
    drawn = np.concatenate([drawn_like(vectors[labels == name], count) for name, count in counts.items()])
    return drawn, np.arange(len(drawn)) < rows // 1000


@pytest.fixture(scope="module")
def caltech():
    data = np.load(SHARED / "quality" / "sets" / "caltech101.npz")
    return data["vectors"].astype(np.float32), data["labels"]


def test_one_drive_has_no_pedestrian_bicycle_or_tunnel(embedded):
    drive = embedded("videos", fps=10)
    for prompt in ("pedestrian", "bicycle", "tunnel"):
        result = drive.search(prompt)
        assert result.status != "ok"
        assert len(result.ids) <= 10
    assert len(drive.search("highway").ids) > 50


def test_daytime_leaves_out_the_nights(roads):
    hits = roads.search("daytime").ids
    assert roads.showing("night")[hits].sum() < roads.showing("night").sum() / 3
    assert len(hits) > 100


@pytest.mark.parametrize("parked", [0, 50, 100])
def test_a_parked_car_does_not_weigh_on_the_fit(roads, parked):
    is_snow, rows = roads.showing("snow"), len(roads.vectors)
    frame = roads.vectors[is_snow][parked]
    copies = frame + np.random.default_rng(0).normal(0, 0.12 / len(frame) ** 0.5, (5000, len(frame)))
    alone, beside = roads.search("snow"), roads.search("snow", np.r_[roads.vectors, copies])
    assert f1([row for row in beside.ids if row < rows], is_snow) > f1(alone.ids, is_snow) - 0.03
    assert len(beside.ids) > 5000 * (np.flatnonzero(is_snow)[parked] in alone.ids)


def test_two_matches_among_many_rows_are_found(embedded, roads):
    things = embedded("voc2012-100")
    two = things.vectors[things.showing("sheep")][:2]
    result = roads.search("sheep", np.r_[two, things.vectors[~things.showing("sheep")], roads.vectors])
    assert {0, 1} <= set(result.ids)
    assert len(result.ids) <= 6


def test_two_motorbikes_among_2000_things_are_found(caltech):
    vectors, is_motorbike = caltech[0], caltech[1] == "motorbike"
    others = np.random.default_rng(0).choice(vectors[~is_motorbike], 1998, replace=False)
    result = Searcher.from_vectors(np.r_[vectors[is_motorbike][:2], others], model=FAST_MODEL).search("motorbike")
    assert {0, 1} <= set(result.ids)
    assert len(result.ids) <= 6


@pytest.mark.parametrize("rows", [20_000, 199_000])
def test_snow_in_one_row_of_a_thousand(roads, rows):
    vectors, truth = one_in_a_thousand(roads.vectors, np.ravel(roads.labels), "snow", rows)
    assert f1(roads.search("snow", vectors).ids, truth) > 0.8


def test_motorbikes_in_one_row_of_a_thousand(caltech):
    vectors, truth = one_in_a_thousand(*caltech, "motorbike", 199_000)
    assert f1(Searcher.from_vectors(vectors, model=FAST_MODEL).search("motorbike").ids, truth) > 0.8


def test_two_examples_of_fog_find_fog_and_not_snow(roads):
    examples = [DATA / "road-weather" / "images" / f"foggy-00{number}.jpg" for number in (1, 2)]
    together = roads.search(examples).ids
    assert f1(together, roads.showing("fog")) > 0.7
    assert roads.showing("snow")[together].sum() < 0.1 * roads.showing("snow").sum()


def test_several_examples_do_better_than_one(roads):
    alone, together = [], []
    for label in ("fog", "rain", "snow", "night", "clear day"):
        truth = roads.showing(label)
        examples = [roads.paths[row] for row in np.flatnonzero(truth)[:: truth.sum() // 3][:3]]
        alone += [f1(roads.search(example).ids, truth) for example in examples]
        together.append(f1(roads.search(examples).ids, truth))
    assert np.mean(together) > np.mean(alone)


def test_a_prompt_passed_as_its_vector_is_read_as_the_prompt(roads):
    encoder = encoder_for(parse_model(roads.model))
    giraffe = roads.search(encoder.prompt("giraffe")[0])
    assert (giraffe.status, giraffe.ids) == ("no_match", [])
    assert f1(roads.search(encoder.prompt("snow")[0]).ids, roads.showing("snow")) > 0.85
