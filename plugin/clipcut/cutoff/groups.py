"""Where a group of matches would lie, given how widely matches scatter, and how to sharpen a query towards it.

`width` is that scatter: the standard deviation of the matches' distances. Other lengths are multiples of it.
"""

import numpy as np

from clipcut.arrays import Floats, unit
from clipcut.cutoff.decision import MixtureFit
from clipcut.cutoff.mixture import Histogram, Mixture, at_rank, fit, quantile
from clipcut.cutoff.ranking import Sample

DEPTH = 2.6  # a group reaches this far behind its front
GAP = 2.2  # the rest of the collection is centred at least this far behind the matches
_FRONT_SHARE = 0.02
_ROUNDS = 50


def nearest_rank(rows: int) -> float:
    """The fifth row stands for the nearest ones, since the first few are erratic; in a small collection, the first."""
    return min(4, rows / 400)


def front(distances: Floats, width: float) -> float:
    """The distance that the nearest 2% of the nearest group reach. Unlike the minimum, it holds still as rows grow."""
    rank = nearest_rank(len(distances))
    while True:
        edge = at_rank(distances, rank)
        deeper = _FRONT_SHARE * rows_within(distances, edge + (DEPTH + 0.4) * width) - 1
        if deeper <= rank:
            return edge
        rank = deeper


def rows_within(distances: Floats, limit: float) -> int:
    return int(np.searchsorted(distances, limit, side="right"))


def fit_group(distances: Floats, histogram: Histogram, width: float) -> MixtureFit:
    """Matches of this width, free in place and number, before a background of two Gaussians."""

    def constrain(mixture: Mixture) -> Mixture:
        means = np.maximum(mixture.means, mixture.means[0] + np.array([0, GAP, GAP]) * width)
        return Mixture(mixture.weights, means, _deviations(mixture, width))

    start = _start(distances, 0.1, front(distances, width) + DEPTH / 2 * width)
    return MixtureFit.of(histogram, fit(histogram, start, constrain, _ROUNDS))


def fit_few(distances: Floats, histogram: Histogram, width: float) -> MixtureFit:
    """A handful of matches at the very front. Nothing in the distances marks them out, so they are held in place."""
    rank = nearest_rank(len(distances))
    mean, expected = at_rank(distances, rank) + 0.4 * width, (3 * rank + 1) / len(distances)

    def constrain(mixture: Mixture) -> Mixture:
        weights = np.r_[np.sqrt(mixture.weights[0] * expected), mixture.weights[1:]]
        means = np.r_[mean, np.maximum(mixture.means[1:], mean)]
        return Mixture(weights / weights.sum(), means, _deviations(mixture, width / 2))

    return MixtureFit.of(histogram, fit(histogram, _start(distances, expected, mean), constrain, _ROUNDS))


def group_centre(pool: Sample, edge: float, width: float) -> Floats:
    """The mean vector of the rows before `edge`, which is softened so that no single row decides."""
    weights = 1 - np.tanh((pool.distances - edge) / width) + 1e-9
    return (weights / weights.sum()).astype(np.float32) @ pool.vectors


def sharpen(vector: Floats, centre: Floats, average: Floats, share: float) -> tuple[Floats, float]:
    """Turn the query towards what sets its group apart from the `average` row.

    Returns the unit vector, and the factor by which distances have stretched.
    """
    contrast = centre - average
    if not contrast @ contrast > 1e-12:
        return vector, 1.0
    # Scaled so that the group keeps its lead over the average row.
    turned = (1 - share) * vector + share * contrast * (vector @ contrast) / (contrast @ contrast)
    return unit(turned).astype(np.float32), float(1 / np.linalg.norm(turned))


def _start(distances: Floats, share: float, mean: float) -> Mixture:
    means = np.array([mean, quantile(distances, 0.25), quantile(distances, 0.75)])
    return Mixture(np.array([share, (1 - share) / 2, (1 - share) / 2]), means, np.full(3, 0.7 * distances.std()))


def _deviations(mixture: Mixture, own: float) -> Floats:
    return np.r_[own, np.maximum(mixture.deviations[1:], own / 4)]
