import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipcut import Searcher
from clipcut.cutoff import preview
from clipcut.defaults import FAST_MODEL
from clipcut.store.local.store import LocalRows
from helpers import assert_complete, f1, more_like

ROWS = 90_000


@pytest.fixture
def full_passes(monkeypatch):
    """Gets the number of query vectors of each pass over all rows."""
    passes = []

    def counting(read):
        def counted(rows, queries, *reach):
            passes.extend([len(queries)] * (len(rows.keys) == ROWS))
            return read(rows, queries, *reach)

        return counted

    for name in ("distances", "distances_up_to"):
        monkeypatch.setattr(LocalRows, name, counting(getattr(LocalRows, name)))
    return passes


@pytest.fixture(scope="module")
def varied(drawn):
    """With noise, so that no row is a near-copy of another."""
    vectors, weathers = more_like(drawn, ROWS)
    return vectors + np.random.default_rng(0).standard_normal(vectors.shape, np.float32) * 0.015, weathers


@given(st.integers(-(2**62), 2**62), st.sampled_from([1, 2, 1000, 2**18]), st.integers(2, 12))
def test_a_preview_favours_no_stretch_of_the_keys_and_none_of_several_cameras_that_take_turns(first, step, cameras):
    positions = preview.drawn(first + step * np.arange(ROWS))
    for group in (positions % cameras, positions * cameras // ROWS):
        np.testing.assert_allclose(np.bincount(group), preview.PREVIEW_ROWS / cameras, rtol=0.16)


@pytest.mark.parametrize("keys", [np.arange(ROWS), np.array([f"夜/{n}.jpg" for n in range(ROWS)], object)])
def test_a_preview_holds_the_same_rows_in_any_order_and_nearly_so_after_an_ingest(keys):
    chosen, shuffled = set(keys[preview.drawn(keys)]), np.random.default_rng(0).permutation(keys)
    assert len(chosen) == preview.PREVIEW_ROWS
    assert set(shuffled[preview.drawn(shuffled)]) == chosen
    assert len(set(keys[preview.drawn(keys[:-900])]) & chosen) > 0.98 * len(chosen)


@pytest.mark.parametrize("parked", [0, 40_000])
def test_common_matches_take_one_full_pass_even_beside_a_crowd(varied, full_passes, parked):
    vectors, is_snow = varied[0].copy(), varied[1] == "snow"
    vectors[:parked], is_snow[:parked] = vectors[varied[1] == "rain"][0], False
    result = Searcher.from_vectors(vectors, model=FAST_MODEL).search("snow")
    assert full_passes == [1]
    assert_complete(result, vectors)
    assert f1(result.ids, is_snow) > 0.95
    assert result.cutoff.estimates.matches == pytest.approx(is_snow.sum(), rel=0.2)
    assert (result.cutoff.fit.signs.histogram.rows == ROWS) == (not parked)


def test_matches_that_a_preview_lacks_are_found_as_without_it(varied, monkeypatch):
    vectors, is_snow = varied[0].copy(), varied[1] == "snow"
    kept = np.setdiff1d(np.flatnonzero(is_snow), preview.drawn(np.arange(ROWS)))[:60]
    vectors[np.setdiff1d(np.flatnonzero(is_snow), kept)] = np.nan
    searcher = Searcher.from_vectors(vectors, model=FAST_MODEL)
    found = searcher.search("snow").ids
    assert len(set(found) & set(kept)) > 50
    monkeypatch.setattr(preview, "PREVIEWED_FROM", np.inf)
    assert searcher.search("snow").ids == found


def test_queries_with_and_without_a_preview_share_their_pass(varied, full_passes):
    searcher, queries = Searcher.from_vectors(varied[0], model=FAST_MODEL), ["violin", varied[0][0], "snow"]
    together = searcher.search_many(queries)
    assert full_passes == [3, 1]  # the example is turned after the first
    assert [each.ids for each in together] == [searcher.search(query).ids for query in queries]
