import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clipcut import ClipcutError, find_cutoff
from clipcut.cutoff.mixture import Histogram, Mixture, fit


def draw(rows, share, apart, seed=0):
    random = np.random.default_rng(seed)
    truth = np.arange(rows) < round(share * rows)
    return random.normal(0.8 - 0.015 * apart * truth, 0.015), truth


def f1(distances, truth, cutoff):
    hits = distances <= cutoff.threshold
    return 2 * (hits & truth).sum() / (hits.sum() + truth.sum())


def test_expectation_maximisation_recovers_known_parameters():
    start = Mixture(np.array([0.5, 0.5]), np.array([0.7, 0.85]), np.array([0.05, 0.05]))
    found = fit(Histogram.of(np.sort(draw(50_000, 0.3, 4)[0])), start, lambda mixture: mixture, 100)
    assert found.weights == pytest.approx([0.3, 0.7], abs=0.01)
    assert found.means == pytest.approx([0.74, 0.8], abs=0.001)
    assert found.deviations == pytest.approx([0.015, 0.015], abs=0.001)


@given(st.sampled_from([0.002, 0.02, 0.2, 0.5, 0.9]), st.integers(0, 1000))
def test_a_separate_group_is_found_whatever_its_share(share, seed):
    distances, truth = draw(10_000, share, 8, seed)
    cutoff = find_cutoff(distances)
    assert cutoff.status == "ok"
    assert f1(distances, truth, cutoff) > 0.94
    assert cutoff.fit.probability(distances).sum() == pytest.approx(truth.sum(), rel=0.1)


def test_ten_matches_are_found_among_200_000():
    distances, truth = draw(200_000, 0.00005, 9)
    assert f1(distances, truth, find_cutoff(distances)) > 0.9


@given(st.sampled_from([200, 2000, 50_000]), st.integers(0, 1000))
def test_one_bell_curve_is_no_match(rows, seed):
    distances, _ = draw(rows, 0, 0, seed)
    cutoff = find_cutoff(distances)
    assert cutoff.status == "no_match"
    assert -np.inf < cutoff.threshold < distances.min()


@pytest.mark.parametrize(("share", "apart"), [(0.2, 3), (0.05, 4), (0.5, 4), (0.3, 6)])
def test_the_threshold_does_not_drift_with_size(share, apart):
    small = np.median([find_cutoff(draw(2000, share, apart, seed)[0]).threshold for seed in range(5)])
    assert find_cutoff(draw(200_000, share, apart)[0]).threshold == pytest.approx(small, abs=0.003)


@pytest.mark.parametrize("rows", [5, 8, 20, 50, 200])
def test_small_collections(rows):
    distances, truth = draw(rows, 0.4, 20)
    assert f1(distances, truth, find_cutoff(distances)) == 1


def test_any_scale_gives_the_same_hits():
    distances, _ = draw(3000, 0.2, 5)
    hits = [((scaled := distances * scale - 7) <= find_cutoff(scaled).threshold).sum() for scale in (0.1, 1, 1e6)]
    assert max(hits) - min(hits) <= 1


def test_the_query_itself_and_a_far_stray_do_not_move_the_cut():
    distances, truth = draw(3000, 0.2, 6)
    assert f1(distances, truth, find_cutoff(np.r_[0.0, distances, 1e9])) > 0.98


def test_prefer_moves_the_cut():
    distances, _ = draw(5000, 0.3, 3)
    cutoffs = [find_cutoff(distances, prefer=prefer) for prefer in ("precision", "balanced", "recall")]
    assert cutoffs[0].threshold < cutoffs[1].threshold < cutoffs[2].threshold
    with pytest.raises(ClipcutError, match="cannot prefer"):
        find_cutoff(distances, "paper", prefer="recall")


@given(st.lists(st.floats(width=32) | st.sampled_from([0.0, 0.5, 1.0]), max_size=80))
def test_any_numbers_give_a_consistent_cutoff(values):
    cutoff, finite = find_cutoff(values), np.array([value for value in values if np.isfinite(value)])
    hits = (finite <= cutoff.threshold).sum()
    assert np.isfinite(cutoff.threshold)
    assert cutoff.threshold == find_cutoff(values[::-1]).threshold
    assert cutoff.reason
    assert hits > 0 if cutoff.status == "ok" else cutoff.status == "unsure" or hits == 0
    if cutoff.fit:
        assert (np.diff(cutoff.fit.probability(np.sort(finite))) <= 1e-12).all()


def test_it_needs_neither_torch_nor_milvus():
    script = "import sys, clipcut; clipcut.find_cutoff(range(99)); print({'torch', 'pymilvus'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
