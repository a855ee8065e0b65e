import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import clipcut
from clipcut import Searcher
from clipcut.cutoff.duplicates import distinct
from clipcut.cutoff.kinds import copies_and_oddness
from clipcut.output.surveys import overview_text
from clipcut.support.arrays import unit
from helpers import make_collection, run


@given(st.integers(1, 60), st.integers(0, 1000))
def test_the_duplicates_are_those_that_dedupe_drops(rows, seed):
    vectors = unit(np.random.default_rng(seed).normal(size=(rows, 3)))
    sets, _ = copies_and_oddness(vectors, 0.03)
    assert sorted(row for each in sets for row in each[1:]) == np.flatnonzero(~distinct(vectors, 0.03)).tolist()


def test_planted_copies_and_strays_are_found_in_a_sample(client, name, monkeypatch):
    random = np.random.default_rng(0)
    vectors = np.eye(32)[np.arange(1200) % 3] + random.normal(size=(1200, 32)) / 12
    vectors[:240], vectors[-40:] = vectors[0], random.normal(size=(40, 32))
    make_collection(client, name, vectors.astype(np.float32))
    monkeypatch.setattr("clipcut.search.overview.SAMPLE_ROWS", 100)
    monkeypatch.setattr("clipcut.searcher.SAMPLE_ROWS", 100)
    monkeypatch.setattr("clipcut.store.server.sampling.SAMPLE_ROWS", 300)
    found = Searcher(client, name).overview()
    assert (found.total, found.sampled, found.words) == (1200, 100, [])
    assert found.duplicate_share == pytest.approx(0.2, abs=0.12)
    assert all(each.id < 240 for each in found.duplicates[0].examples)
    assert found.oddest[0].id >= 1160
    assert sum(kind.share for kind in found.kinds) == pytest.approx(1)


@pytest.mark.parametrize("rows", [0, 1, 2, 25])
def test_few_rows_or_equal_ones(rows, tmp_path):
    found = Searcher.from_vectors(np.r_[np.ones((rows, 8)), np.zeros((1, 8))]).overview()
    assert (found.sampled, len(found.kinds)) == (rows, min(rows, 1))
    assert f"has {rows + 1} rows".encode() in overview_text(found)
    clipcut.save_overview(found, tmp_path / "overview.html")


def test_the_command_names_the_weathers_and_writes_a_report(database, tmp_path):
    text = run("overview", "--report", "overview.html").stdout
    assert all(word in text for word in ("fog", "snow", "night", "The oddest", "Near-duplicates"))
    assert (tmp_path / "overview.html").read_text().count("data:image/jpeg") > 30
    found = json.loads(run("overview", "--format", "json", "--filter", 'folder like "%/fog"').stdout)
    assert found["total"] == 16 and "/fog/" in found["oddest"][0]["path"]


def test_pairs_of_duplicates_are_counted_though_the_sample_holds_few():
    vectors = np.random.default_rng(0).normal(size=(20_000, 64))
    found = Searcher.from_vectors(np.r_[vectors, vectors[:10_000]]).overview()
    assert (found.sampled, found.duplicates_among) == (5000, 30_000)
    assert found.duplicate_share == pytest.approx(1 / 3, abs=0.05)
