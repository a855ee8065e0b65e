"""From a fitted mixture to a threshold."""

from dataclasses import dataclass

import numpy as np

from clipcut.cutoff.mixture import Histogram, Mixture
from clipcut.cutoff.result import Cutoff, Estimates, Fit, Status, below_all
from clipcut.support.arrays import Floats

BETAS = {"precision": 0.5, "balanced": 1.0, "recall": 2.0}
"""The cut maximises the expected F-beta score."""


@dataclass(frozen=True)
class MixtureFit:
    """The first `matching` components of `mixture` are the matches.

    `probabilities` holds the chance that a row at each of the histogram's centres is a match.
    """

    histogram: Histogram
    mixture: Mixture
    matching: int
    probabilities: Floats

    @classmethod
    def of(cls, histogram: Histogram, mixture: Mixture, matching: int = 1) -> "MixtureFit":
        own = mixture.memberships(histogram.centres)[:matching].sum(axis=0)
        # A wide component wins both far tails, but a nearer row is never the less likely match.
        peak = np.searchsorted(histogram.centres, mixture.means[:matching].max(initial=-np.inf)).clip(max=len(own) - 1)
        own[peak:] = np.minimum.accumulate(own[peak:])
        return cls(histogram, mixture, matching, np.maximum.accumulate(own[::-1])[::-1])

    def curves(self, distances: Floats) -> dict[str, Floats]:
        densities = np.exp(self.mixture.log_densities(distances))
        matches, rest = densities[: self.matching].sum(axis=0), densities[self.matching :].sum(axis=0)
        return {"mixture": matches + rest, "matches": matches, "the rest": rest}

    def probability(self, distances: Floats) -> Floats:
        return np.interp(distances, self.histogram.centres, self.probabilities)

    def threshold(self, prefer: str) -> float:
        """A row improves the expected F-beta while its probability is above that score over 1 + beta²."""
        centres, shares, weight = self.histogram.centres, self.histogram.shares, BETAS[prefer] ** 2
        found = np.cumsum(self.probabilities * shares)
        needed = (found / (weight * found[-1] + np.cumsum(shares))).max() * (1 - 1e-9)
        if self.probabilities[-1] >= needed:
            return float(centres[-1] + self.histogram.bin_width)
        last = np.flatnonzero(self.probabilities >= needed)[-1]
        crossing = np.interp(needed, self.probabilities[[last + 1, last]], centres[[last + 1, last]])
        return self.histogram.rounded(float(crossing))

    def overlap(self, threshold: float) -> float:
        """The rows that are expected on the wrong side, as a share of the expected matches."""
        wrong = np.where(self.histogram.centres <= threshold, 1 - self.probabilities, self.probabilities)
        return float(wrong @ self.histogram.shares / (self.probabilities @ self.histogram.shares))


def cut(distances: Floats, fit: MixtureFit, threshold: float, status: Status, reason: str) -> Cutoff:
    if threshold <= distances[0] + fit.histogram.bin_width / 4:  # keep the nearest row, clear of rounding
        threshold = float(distances[0]) + fit.histogram.bin_width / 4
    return Cutoff(threshold, status, "auto", reason, fit=fit, estimates=Estimates())


def no_match(distances: Floats, reason: str, fit: Fit | None = None) -> Cutoff:
    return Cutoff(below_all(distances), "no_match", "auto", reason, fit=fit, estimates=Estimates(matches=0.0))
