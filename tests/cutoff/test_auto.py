import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from clipcut import ClipcutError, Searcher
from clipcut.cutoff.result import Estimates
from clipcut.defaults import FAST_MODEL
from clipcut.demo.scenes import draw_scene
from clipcut.encoder import encoder_for, parse_model
from clipcut.output.formats import summary
from clipcut.store.local.store import LocalRows
from helpers import SHARED, clustered, cosine_distances, f1, more_like, needs_shared

pytestmark = pytest.mark.slow


def searcher_of(vectors):
    return Searcher.from_vectors(vectors, model=FAST_MODEL)


@pytest.mark.parametrize("prompt", ["fog", "snow", "rain"])
def test_the_hits_are_the_matches_and_exactly_the_rows_within_the_cutoff(drawn, prompt):
    vectors, weathers = drawn
    result = searcher_of(vectors).search(prompt)
    distances = cosine_distances(vectors, result.cutoff.vector)
    assert f1(result.ids, weathers == prompt) > 0.85
    assert set(result.ids) == set(np.flatnonzero(distances <= result.cutoff.threshold))
    probabilities = [hit.probability for hit in result.hits]
    assert probabilities == sorted(probabilities, reverse=True)


@pytest.mark.parametrize("prompt", ["giraffe", "a plate of sushi", "violin"])
def test_a_foreign_prompt_matches_nothing(drawn, prompt):
    result = searcher_of(drawn[0]).search(prompt)
    assert (result.cutoff.status, result.ids) == ("no_match", [])
    assert -np.inf < result.cutoff.threshold < result.distances.min()


def test_the_order_of_the_rows_does_not_matter(drawn):
    vectors, _ = more_like(drawn, 60_000)
    order = np.random.default_rng(1).permutation(len(vectors))
    first, second = (searcher_of(rows).search("night") for rows in (vectors, vectors[order]))
    assert first.cutoff.threshold == second.cutoff.threshold
    assert set(first.ids) == set(order[second.ids])


@pytest.mark.parametrize("prompt", ["fog", "snow", "giraffe"])
def test_the_cut_does_not_drift_with_size_and_reads_few_vectors(drawn, prompt, monkeypatch):
    read, original = [], LocalRows.vectors
    monkeypatch.setattr(
        LocalRows, "vectors", lambda rows, positions: read.extend(positions) or original(rows, positions)
    )
    (small, _), (large, _) = more_like(drawn, 2000), more_like(drawn, 200_000, seed=1)
    early = searcher_of(small).search(prompt).cutoff
    read.clear()
    late = searcher_of(large).search(prompt).cutoff
    assert len(read) < 5000
    assert late.status == early.status
    shares = [np.mean(cosine_distances(small, cutoff.vector) <= cutoff.threshold) for cutoff in (early, late)]
    assert shares[0] == pytest.approx(shares[1], abs=0.015)


def test_a_few_matches_are_found_in_a_large_collection(drawn):
    vectors, labels = more_like(drawn, 120_000)
    kept = labels != "snow"
    kept[np.flatnonzero(~kept)[:15]] = True
    assert f1(searcher_of(vectors[kept]).search("snow").ids, labels[kept] == "snow") > 0.7


@pytest.mark.parametrize("rows", [5, 10, 25, 50, 100])
def test_small_collections(drawn, rows):
    vectors, weathers = (values[:: 200 // rows] for values in drawn)
    result = searcher_of(vectors).search("snow")
    assert f1(result.ids, weathers == "snow") > 0.6


@pytest.mark.parametrize("picked", [[], [0], [0, 50, 100], [7] * 30])
def test_too_few_or_equal_rows_are_unsure(drawn, picked):
    result = searcher_of(drawn[0][picked]).search("fog")
    assert (result.cutoff.status, result.ids) == ("unsure", [])


def test_prefer_nests_the_hits(drawn):
    searcher = searcher_of(more_like(drawn, 3000)[0])
    tight, usual, loose = (set(searcher.search("grey sky", prefer=p).ids) for p in ("precision", "balanced", "recall"))
    assert tight <= usual <= loose
    assert tight < loose


def test_an_example_image_finds_its_kind(drawn, tmp_path):
    searcher, example = searcher_of(drawn[0]), draw_scene("snow", 999)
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
        searcher_of(clustered(50)[0]).search(query)


def test_vectors_without_a_model_take_no_text(drawn):
    with pytest.raises(ClipcutError, match="Name it with model="):
        Searcher.from_vectors(drawn[0]).search("fog")


def test_a_texts_vector_is_never_sure_without_its_model(drawn):
    (vector,) = encoder_for(parse_model(FAST_MODEL)).prompt("snow")
    result = Searcher.from_vectors(drawn[0]).search(vector)
    assert (result.status, result.estimates.precision) == ("unsure", None)
    assert "Give model= or encoder=" in result.cutoff.reason


def test_estimates_are_ranges_and_only_for_the_hits_that_they_describe(drawn):
    noise = np.random.default_rng(0).normal(0, 0.015, (600, 512))  # or the drawings would count as copies
    searcher = searcher_of(more_like(drawn, 600)[0] + noise)
    result = searcher.search("snow")
    for name in ("precision", "recall", "matches"):
        low, high = getattr(result.estimates, f"{name}_range")
        assert low <= getattr(result.estimates, name) <= high
    assert result.estimates.scaled(10).matches_range[1] == 10 * result.estimates.matches_range[1]
    assert "% to " in summary(result)
    for options in ({"not_": ["night"]}, {"top": 5}, {"dedupe": 0.2}):
        assert searcher.search("snow", **options).estimates == Estimates()


@given(
    st.integers(0, 700),
    st.sampled_from([0, 1, 3, 200]),
    st.sampled_from([0, 1e-6, 1e-3, 0.03]),
    st.sampled_from(["fog", "giraffe", 0, 120]),
    st.integers(0, 99),
)
def test_any_mix_of_copies_gives_a_consistent_cutoff(drawn, rows, variety, noise, query, seed):
    random = np.random.default_rng(seed)
    vectors = drawn[0][random.choice(random.choice(200, variety + 1), rows)] + random.normal(0, noise, (rows, 512))
    searcher, query = searcher_of(vectors), query if isinstance(query, str) else drawn[0][query]
    tight, usual, loose = (searcher.search(query, prefer=prefer) for prefer in ("precision", "balanced", "recall"))
    assert set(tight.ids) <= set(usual.ids) <= set(loose.ids)
    assert np.isfinite(usual.cutoff.threshold)
    assert usual.status == "unsure" or bool(usual.ids) == (usual.status == "ok")
    chances = [hit.probability for hit in usual.hits]
    assert chances == sorted(chances, reverse=True)
    assert all(0 <= chance <= 1 for chance in chances)


@needs_shared
def test_quality_on_the_labelled_sets():
    printed = subprocess.check_output([sys.executable, SHARED / "quality" / "score.py"], text=True)
    scores = {kind: values["ours"] for kind, values in json.loads(printed.splitlines()[-1]).items()}
    # A guard against regressions: the shipped judge has seen these sets. docs/quality.md has the left-out figures.
    assert scores["common"] >= 0.76
    assert scores["rare"] >= 0.40
    assert scores["removed"] <= 75
    assert scores["foreign"] >= 0.8
