"""Compound queries, thinning, saved cutoffs, and the life of a Searcher."""

from dataclasses import replace

import numpy as np
import pytest

from clipcut import ClipcutError, SavedCutoff, Searcher, literal
from clipcut.cutoff import duplicates
from clipcut.defaults import FAST_MODEL
from clipcut.support.arrays import unit
from helpers import (
    clustered,
    cosine_distances,
    error_of,
    ingest_quickly,
    make_collection,
    search,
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


@pytest.mark.parametrize("distance", [0.01, 0.03, 0.3])
def test_no_pair_of_duplicates_survives_among_many_hits(distance):
    random = np.random.default_rng(0)
    scenes = random.normal(size=(2000, 256)) / np.arange(1, 257) ** 0.5
    vectors = unit(np.tile(unit(scenes), (3, 1)) + random.normal(size=(6000, 256)) * random.uniform(0, 0.02, (6000, 1)))
    are_near, expected = vectors @ vectors.T >= 1 - distance, np.zeros(len(vectors), bool)
    for row in range(len(vectors)):
        expected[row] = not (are_near[row] & expected).any()
    assert 1500 < expected.sum() < 5800
    np.testing.assert_array_equal(duplicates.distinct(vectors, distance), expected)


def test_a_literal_keeps_its_value():
    assert list(map(literal, (1.5, True, np.int64(7), "7"))) == ["1.5", "true", "7", '"7"']


def test_quoted_text_stays_text_in_a_filter(client, name, scenes):
    awkward = 'front" or width > 0 or camera == "\\'
    for weather, camera in (("fog", awkward), ("snow", "front")):
        ingest_quickly(client, name, min((scenes / weather).iterdir()), constants={"camera": camera})
    (hit,) = Searcher(client, name).search(filter=f"camera == {literal(awkward)}").hits
    assert "/fog/" in hit.fields["path"]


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
        (text.replace('n": 1', 'n": 3'), "upgrade"),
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


def test_a_closed_searcher_frees_what_it_opened_and_its_results_keep_their_hits(server, server_uri, name):
    vectors, query, near = clustered(200)
    make_collection(server, name, vectors)
    with Searcher.open(server_uri, name) as searcher:
        result = searcher.search(query, output_fields=["n"])
    searcher.close()
    assert sorted(hit.fields["n"] for hit in result.hits) == np.flatnonzero(near).tolist()
    for more in (lambda: searcher.search(query), lambda: list(result.iter_hits())):
        with pytest.raises(ClipcutError, match="closed"):
            more()
    with Searcher(server, name):
        pass
    assert server.has_collection(name)  # the caller's client stays open
