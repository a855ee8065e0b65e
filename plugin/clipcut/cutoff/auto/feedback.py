"""Turns a query towards what its nearest rows have in common."""

import numpy as np

from clipcut.cutoff.auto.neighbours import Neighbours
from clipcut.cutoff.ranking import WeightedSample
from clipcut.support.arrays import Floats, unit

_KNEE = 0.4  # above this share of the best scores, where the cut is likely to fall, differences count three times
_RIDGE = 0.001


def towards_group(sample: WeightedSample, vector: Floats, trust_in_neighbours: float) -> Floats:
    """The unit vector whose scores come closest to `vector`'s own, after those have spread among neighbours."""
    own = (sample.vectors @ vector - sample.mean @ vector) / sample.deviation(vector)
    scores = Neighbours.of(sample).spread(own, trust_in_neighbours)
    wanted = scores + np.logaddexp(0, 2 * (scores - _KNEE * np.sort(scores)[-8:].mean()))
    # Ridge regression, in the form that solves for one weight a row.
    products = sample.products_about(centre := sample.vectors.mean(axis=0))
    products[np.diag_indices_from(products)] += _RIDGE * products.trace() + 1e-4
    weights = np.linalg.solve(products, (wanted - wanted.mean()).astype(np.float32))
    fitted = unit(weights @ (sample.vectors - centre))
    return fitted if np.isfinite(fitted).all() else vector


def blend(sample: WeightedSample, start: Floats, end: Floats, share: float) -> Floats:
    """The unit vector whose scores, counted in deviations, lie this `share` of the way from `start`'s to `end`'s."""
    return unit((1 - share) / sample.deviation(start) * start + share / sample.deviation(end) * end).astype(np.float32)
