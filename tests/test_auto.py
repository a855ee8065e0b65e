import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from clipcut import ClipcutError, Searcher
from clipcut.defaults import DEFAULT_MODEL
from clipcut.demo.scenes import WEATHERS, draw_scene
from clipcut.encoder import encoder_for, parse_model
from clipcut.store.local import LocalRows
from support import SHARED, clustered, cosine_distances, f1, needs_shared


@pytest.fixture(scope="module")
def drawn():
    """The real model's vectors of drawn scenes, and their weathers."""
    tower, weathers = encoder_for(parse_model(DEFAULT_MODEL)).image_tower, np.repeat(WEATHERS, 40)
    return tower.encode([tower.prepare(draw_scene(weather, at)) for at, weather in enumerate(weathers)]), weathers


def more_like(drawn, rows, seed=0):
    """Fresh rows from a Gaussian fitted to each weather."""
    (vectors, weathers), random = drawn, np.random.default_rng(seed)
    labels, result = random.choice(WEATHERS, rows), np.empty((rows, 512), np.float32)
    for weather in WEATHERS:
        own = vectors[weathers == weather]
        mixes = random.standard_normal(((labels == weather).sum(), len(own)), np.float32) / len(own) ** 0.5
        result[labels == weather] = own.mean(axis=0) + mixes @ (own - own.mean(axis=0))
    return result, labels


@pytest.mark.parametrize("prompt", ["fog", "snow", "rain"])
def test_the_hits_are_the_matches_and_exactly_the_rows_within_the_cutoff(drawn, prompt):
    vectors, weathers = drawn
    result = Searcher.from_vectors(vectors).search(prompt)
    distances = cosine_distances(vectors, result.cutoff.vector)
    assert f1(result.ids, weathers == prompt) > 0.85
    assert set(result.ids) == set(np.flatnonzero(distances <= result.cutoff.threshold))
    probabilities = [hit.probability for hit in result.hits]
    assert probabilities == sorted(probabilities, reverse=True)
    assert result.estimates.precision == pytest.approx(np.mean(probabilities))


@pytest.mark.parametrize("prompt", ["giraffe", "a plate of sushi", "violin"])
def test_a_foreign_prompt_matches_nothing(drawn, prompt):
    result = Searcher.from_vectors(drawn[0]).search(prompt)
    assert (result.cutoff.status, result.ids) == ("no_match", [])
    assert -np.inf < result.cutoff.threshold < result.distances.min()


def test_the_order_of_the_rows_does_not_matter(drawn):
    vectors, _ = more_like(drawn, 60_000)
    order = np.random.default_rng(1).permutation(len(vectors))
    first, second = (Searcher.from_vectors(rows).search("night") for rows in (vectors, vectors[order]))
    assert first.cutoff.threshold == second.cutoff.threshold
    assert set(first.ids) == set(order[second.ids])


@pytest.mark.parametrize("prompt", ["fog", "snow", "giraffe"])
def test_the_cut_does_not_drift_with_size_and_reads_few_vectors(drawn, prompt, monkeypatch):
    read, original = [], LocalRows.vectors
    monkeypatch.setattr(
        LocalRows, "vectors", lambda rows, positions: read.extend(positions) or original(rows, positions)
    )
    (small, _), (large, _) = more_like(drawn, 2000), more_like(drawn, 200_000, seed=1)
    early = Searcher.from_vectors(small).search(prompt).cutoff
    read.clear()
    late = Searcher.from_vectors(large).search(prompt).cutoff
    assert len(read) < 2000
    assert late.status == early.status
    shares = [np.mean(cosine_distances(small, cutoff.vector) <= cutoff.threshold) for cutoff in (early, late)]
    assert shares[0] == pytest.approx(shares[1], abs=0.015)
    assert late.status == "no_match" or late.threshold == pytest.approx(early.threshold, abs=0.015)


def test_a_few_matches_are_found_in_a_large_collection(drawn):
    vectors, labels = more_like(drawn, 120_000)
    kept = labels != "snow"
    kept[np.flatnonzero(~kept)[:15]] = True
    assert f1(Searcher.from_vectors(vectors[kept]).search("snow").ids, labels[kept] == "snow") > 0.7


@pytest.mark.parametrize("rows", [5, 10, 25, 50, 100])
def test_small_collections(drawn, rows):
    vectors, weathers = (values[:: 200 // rows] for values in drawn)
    result = Searcher.from_vectors(vectors).search("snow")
    assert f1(result.ids, weathers == "snow") > 0.6


@pytest.mark.parametrize("picked", [[], [0], [0, 50, 100], [7] * 30])
def test_too_few_or_equal_rows_are_unsure(drawn, picked):
    result = Searcher.from_vectors(drawn[0][picked]).search("fog")
    assert (result.cutoff.status, result.ids) == ("unsure", [])


def test_prefer_nests_the_hits(drawn):
    searcher = Searcher.from_vectors(more_like(drawn, 3000)[0])
    tight, usual, loose = (set(searcher.search("sunny day", prefer=p).ids) for p in ("precision", "balanced", "recall"))
    assert tight <= usual <= loose
    assert tight < loose


def test_an_example_image_finds_its_kind(drawn, tmp_path):
    searcher, example = Searcher.from_vectors(drawn[0]), draw_scene("snow", 999)
    example.save(tmp_path / "example.png")
    assert f1(searcher.search(example).ids, drawn[1] == "snow") > 0.85
    assert searcher.search(tmp_path / "example.png").ids == searcher.search(example).ids
    assert searcher.search(Image.effect_mandelbrot((200, 200), (-2, -1, 1, 1), 50)).cutoff.status == "no_match"


def test_a_vector_from_any_model_finds_its_cluster():
    vectors, query, near = clustered(5000)
    assert f1(Searcher.from_vectors(vectors).search(query).ids, near) > 0.99


@pytest.mark.parametrize(
    ("query", "cause"),
    [(np.ones(3), "dimension 32"), (np.zeros(32), "no direction"), ("fog", "dimension 512"), ({}, "A query is")],
)
def test_a_bad_query_names_the_cause(query, cause):
    with pytest.raises(ClipcutError, match=cause):
        Searcher.from_vectors(clustered(50)[0]).search(query)


@needs_shared
def test_quality_on_the_labelled_sets():
    printed = subprocess.check_output([sys.executable, SHARED / "quality" / "score.py"], text=True)
    scores = {kind: values["ours"] for kind, values in json.loads(printed.splitlines()[-1]).items()}
    assert scores["common"] >= 0.76
    assert scores["rare"] >= 0.40
    assert scores["removed"] <= 50
    assert scores["foreign"] >= 0.90
