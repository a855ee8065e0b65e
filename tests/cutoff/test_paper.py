import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from clipcut import ClipcutError, find_cutoff
from clipcut.cutoff.paper import CurveFit, Gaussian, choose

NEAR, FAR, WHOLE = Gaussian(10, 0.70, 0.01), Gaussian(10, 0.80, 0.01), Gaussian(10, 0.78, 0.02)
DISTANCES = np.linspace(0.6, 0.9, 100)


def ideal(mean, deviation, rows):
    return norm.ppf((np.arange(rows) + 0.5) / rows, mean, deviation)


def test_two_gaussians_are_recovered_and_cut_where_they_cross():
    cutoff = find_cutoff(np.r_[ideal(0.74, 0.012, 3000), ideal(0.80, 0.012, 7000)], "paper")
    near, far = cutoff.fit.two_gaussians.gaussians
    assert (cutoff.status, cutoff.fit.used) == ("ok", "two_gaussians")
    assert [near.mean, far.mean, near.deviation] == pytest.approx([0.74, 0.80, 0.012], abs=2e-4)
    assert cutoff.threshold == pytest.approx(0.77 + 0.012**2 * np.log(3 / 7) / 0.06, abs=2e-4)
    assert cutoff.fit.one_gaussian is not None


@pytest.mark.parametrize("seed", range(10))
def test_rounding_does_not_decide_the_fit(seed):
    distances = np.r_[ideal(0.74, 0.012, 3000), ideal(0.80, 0.012, 7000)]
    noisy = find_cutoff(distances + np.random.default_rng(seed).normal(0, 1e-7, len(distances)), "paper")
    assert noisy.threshold == pytest.approx(find_cutoff(distances, "paper").threshold, abs=1e-5)


def test_one_gaussian_is_cut_two_deviations_below_its_mean():
    cutoff = find_cutoff(ideal(0.8, 0.02, 10_000), "paper")
    assert cutoff.fit.used == "one_gaussian"
    assert cutoff.threshold == pytest.approx(0.76, abs=2e-4)


@pytest.mark.parametrize(
    ("two", "used", "threshold"),
    [
        (CurveFit((NEAR, FAR), uncertainty=1.9, error=0.9), "two_gaussians", 0.75),
        (CurveFit((NEAR, FAR), uncertainty=2.0, error=0.9), "one_gaussian", 0.74),
        (CurveFit((NEAR, FAR), uncertainty=np.inf, error=0.9), "one_gaussian", 0.74),
        (CurveFit((NEAR, FAR), uncertainty=1.0, error=1.0), "one_gaussian", 0.74),
        (CurveFit((Gaussian(-1, 0.7, 0.01), FAR), 1.0, 0.5), "one_gaussian", 0.74),
        (CurveFit((Gaussian(0.1, 0.795, 0.01), FAR), 1.0, 0.5), "one_gaussian", 0.74),
        (None, "one_gaussian", 0.74),
    ],
)
def test_the_choice_between_the_fits(two, used, threshold):
    cutoff = choose(two, CurveFit((WHOLE,), uncertainty=1.0, error=1.0), DISTANCES)
    assert (cutoff.fit.used, cutoff.threshold) == (used, pytest.approx(threshold))


def test_two_gaussians_serve_when_one_does_not_converge():
    assert choose(CurveFit((NEAR, FAR), 5.0, 5.0), None, DISTANCES).fit.used == "two_gaussians"


@pytest.mark.parametrize("one", [None, CurveFit((Gaussian(-3, 0.8, 0.01),), 1.0, 1.0)])
def test_no_usable_fit_is_unsure(one):
    cutoff = choose(None, one, DISTANCES)
    assert cutoff.status == "unsure"
    assert cutoff.threshold < DISTANCES[0]


def test_a_negative_width_counts_by_its_size(monkeypatch):
    monkeypatch.setattr(
        "clipcut.cutoff.paper.curve_fit", lambda *_, p0: (np.array([9, 0.8, -0.02]), np.eye(3) * len(p0))
    )
    assert find_cutoff(DISTANCES, "paper").threshold == pytest.approx(0.76)


@pytest.mark.parametrize("distances", [[], [0.5], np.linspace(0, 1, 19), [0.7] * 500, [0.0] * 500])
def test_too_few_or_equal_distances_are_unsure_with_no_hits(distances):
    cutoff = find_cutoff(distances, "paper")
    assert cutoff.status == "unsure"
    assert np.isfinite(cutoff.threshold)
    assert not (np.array(distances) <= cutoff.threshold).any()


@given(st.lists(st.floats(width=32), max_size=120))
def test_any_numbers_give_a_finite_threshold_whatever_their_order(distances):
    cutoff = find_cutoff(distances, "paper")
    assert np.isfinite(cutoff.threshold)
    assert cutoff.threshold == find_cutoff(distances[::-1], "paper").threshold


@pytest.mark.parametrize(
    ("arguments", "cause"), [(([[1, 2]],), "1-D"), ((["a"],), "numbers"), (([1], "magic"), "Unknown method")]
)
def test_bad_arguments_name_the_cause(arguments, cause):
    with pytest.raises(ClipcutError, match=cause):
        find_cutoff(*arguments)
