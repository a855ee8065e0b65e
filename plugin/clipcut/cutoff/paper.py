"""The method of "CLIPping the Limits", section III. docs/methods.md lists what it leaves open."""

import warnings
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.optimize import OptimizeWarning, brentq, curve_fit

from clipcut.cutoff.result import Cutoff, Status, below_all, unfittable
from clipcut.support.arrays import Floats

BINS = 100
MIN_ROWS = 20  # with fewer, nearly every bin holds 0 or 1 and the fit follows single rows
_START_APART = 0.1  # deviations. From one point, as in the paper, only the CPU's rounding would part the two Gaussians

# Two Gaussians on one hump have a singular Jacobian; the choice of fit covers that.
warnings.filterwarnings("ignore", "Covariance of the parameters", OptimizeWarning, module=__name__)


@dataclass(frozen=True)
class Gaussian:
    height: float
    mean: float
    deviation: float

    def __call__(self, distances: Floats) -> Floats:
        return _one_gaussian(distances, self.height, self.mean, self.deviation)

    def log(self, distance: float) -> float:
        return np.log(self.height) - 0.5 * ((distance - self.mean) / self.deviation) ** 2


@dataclass(frozen=True)
class CurveFit:
    """Gaussians by rising mean, with the paper's delta (`uncertainty`) and epsilon (`error`)."""

    gaussians: tuple[Gaussian, ...]
    uncertainty: float
    error: float

    @property
    def threshold(self) -> float | None:
        """The crossing between two means, or mean - 2 deviations of one. None if there is no such point."""
        if any(gaussian.height <= 0 for gaussian in self.gaussians):
            return None
        if len(self.gaussians) == 1:
            return self.gaussians[0].mean - 2 * self.gaussians[0].deviation
        near, far = self.gaussians

        def lead(distance: float) -> float:  # falls all the way from one mean to the other
            return near.log(distance) - far.log(distance)

        return float(brentq(lead, near.mean, far.mean)) if lead(near.mean) > 0 > lead(far.mean) else None


@dataclass(frozen=True)
class PaperFit:
    """Both fits, each None if it did not converge, and the one that gave the threshold."""

    two_gaussians: CurveFit | None
    one_gaussian: CurveFit | None
    used: Literal["two_gaussians", "one_gaussian"] | None

    def curves(self, distances: Floats) -> dict[str, Floats]:
        curves = {}
        if self.two_gaussians:
            near, far = (gaussian(distances) for gaussian in self.two_gaussians.gaussians)
            curves = {"two Gaussians": near + far, "nearer Gaussian": near, "farther Gaussian": far}
        if self.one_gaussian:
            curves["one Gaussian"] = self.one_gaussian.gaussians[0](distances)
        return curves

    def probability(self, distances: Floats) -> None:
        return None


def paper_cutoff(distances: Floats) -> Cutoff:
    """`distances` are finite float64 values in rising order, shape (rows,)."""
    if refusal := unfittable(distances, "paper", MIN_ROWS):
        return refusal
    density, edges = np.histogram(distances, bins=BINS, density=True)
    centres = (edges[:-1] + edges[1:]) / 2
    mean, deviation = float(distances.mean()), float(distances.std())
    apart = _START_APART * deviation
    two = _fit(centres, density, [1.0, mean - apart, deviation, 1.0, mean + apart, deviation])
    return choose(two, _fit(centres, density, [1.0, mean, deviation]), distances)


def choose(two: CurveFit | None, one: CurveFit | None, distances: Floats) -> Cutoff:
    """The paper's figure 3."""
    if two is None:
        fallback = "the fit of two Gaussians did not converge"
    elif one and not two.uncertainty < 2 * one.uncertainty:
        fallback = "the fit of two Gaussians is too uncertain"
    elif one and not two.error < one.error:
        fallback = "two Gaussians fit no better"
    elif two.threshold is None:
        fallback = "the two Gaussians do not cross between their means"
    else:
        reason = "Two Gaussians fit best; the cut is where they cross."
        return _cut(distances, two.threshold, reason, PaperFit(two, one, "two_gaussians"))
    if one is None or one.threshold is None:
        reason = f"One Gaussian does not fit, and {fallback}."
        return Cutoff(below_all(distances), "unsure", "paper", reason, fit=PaperFit(two, one, None))
    reason = f"The cut is two deviations below the mean of one Gaussian, since {fallback}."
    return _cut(distances, one.threshold, reason, PaperFit(two, one, "one_gaussian"))


def _cut(distances: Floats, threshold: float, reason: str, fit: PaperFit) -> Cutoff:
    status: Status = "ok" if distances[0] <= threshold else "no_match"
    return Cutoff(threshold, status, "paper", reason if status == "ok" else f"{reason} No row is that near.", fit=fit)


def _one_gaussian(x: Floats, height: float, mean: float, deviation: float) -> Floats:
    return height * np.exp(-0.5 * ((x - mean) / deviation) ** 2)


def _gaussians(x: Floats, *parameters: float) -> Floats:
    return np.sum([_one_gaussian(x, *parameters[at : at + 3]) for at in range(0, len(parameters), 3)], axis=0)


def _fit(centres: Floats, density: Floats, start: list[float]) -> CurveFit | None:
    with np.errstate(all="ignore"):
        try:
            parameters, covariance = curve_fit(_gaussians, centres, density, p0=start)
        except RuntimeError:
            return None
        error = float(np.abs(_gaussians(centres, *parameters) - density).sum())
    if not np.isfinite([*parameters, error]).all() or not parameters[2::3].all():
        return None
    gaussians = [Gaussian(height, mean, abs(width)) for height, mean, width in parameters.reshape(-1, 3).tolist()]
    return CurveFit(tuple(sorted(gaussians, key=lambda g: g.mean)), float(np.trace(covariance)), error)
