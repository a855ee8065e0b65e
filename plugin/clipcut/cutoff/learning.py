"""Moves a cutoff to fit labels: logistic regression on the vectors, with the unlabelled cutoff as its prior."""

from dataclasses import dataclass

import numpy as np

from clipcut.cutoff.mixture import Histogram, at_rank, nearest_rank, quantile
from clipcut.cutoff.ranking import nearest_to
from clipcut.cutoff.result import Cutoff
from clipcut.support.arrays import Bools, Floats, sigmoid

# In log-odds: the prior's rise from the bulk of the rows to the nearest ones, and how far labels may pull it.
_PRIOR_RISE = 9.0
_SLOPE_DEVIATION, _BIAS_DEVIATION, _VECTOR_DEVIATION = 0.5, 5.0, 6.0
_NEWTON_STEPS = 50
_REGION_ROUNDS = 3


@dataclass(frozen=True)
class Boundary:
    """A row's log-odds of matching are `slope * (threshold - distance to vector)`."""

    vector: Floats
    threshold: float
    slope: float

    def probability(self, distances: Floats) -> Floats:
        return sigmoid(self.slope * (self.threshold - distances))


@dataclass(frozen=True)
class BoundaryFit:
    boundary: Boundary
    histogram: Histogram | None

    def probability(self, distances: Floats) -> Floats:
        return self.boundary.probability(distances)

    def curves(self, distances: Floats) -> dict[str, Floats]:
        if not self.histogram:
            return {}
        window = np.hanning(15)
        smooth = np.convolve(self.histogram.shares, window / window.sum(), "same") / self.histogram.bin_width
        density, share = np.interp(distances, self.histogram.centres, smooth), self.probability(distances)
        return {"matches": density * share, "the rest": density * (1 - share)}


class Learner:
    def __init__(self, start: Cutoff, distances: Floats, sample: Floats) -> None:
        """`distances` are to `start.vector` and rise; `sample` holds unit vectors spread over the rows."""
        assert start.vector is not None
        nearest = at_rank(distances, nearest_rank(len(distances)))
        slope = _PRIOR_RISE / max(quantile(distances, 0.6) - nearest, 1e-3)
        self.prior = Boundary(start.vector, max(start.threshold, nearest), slope)
        self._centre = sample.mean(axis=0, dtype=np.float64)
        self._scale = _VECTOR_DEVIATION / max(float(np.sqrt(sample.var(axis=0).sum())), 1e-3)

    def fit(self, vectors: Floats, answers: Bools) -> Boundary:
        """`vectors` are the labelled rows' as `Source.vectors` gives them.

        A label does not say which region it is about. So each fit takes those that are nearest to the fit before.
        """
        boundary = self.prior
        for _ in range(_REGION_ROUNDS if vectors.ndim == 3 else 1):
            boundary = self._fit(nearest_to(boundary.vector, vectors), answers)
        return boundary

    def _fit(self, vectors: Floats, answers: Bools) -> Boundary:
        prior = self.prior
        expected = prior.slope * (prior.threshold - 1 + vectors @ prior.vector.astype(np.float64))
        bias = np.full(len(vectors), _BIAS_DEVIATION)
        features = np.c_[_SLOPE_DEVIATION * expected, bias, self._scale * (vectors - self._centre)]
        weights = _most_probable_weights(features, expected, answers)
        slope, own = prior.slope * (1 + _SLOPE_DEVIATION * weights[0]), self._scale * weights[2:]
        # All of it is linear in the row's vector, so it is again one vector and one threshold.
        direction = slope * prior.vector + own
        offset = slope * (prior.threshold - 1) + _BIAS_DEVIATION * weights[1] - own @ self._centre
        length = float(np.linalg.norm(direction))
        return Boundary((direction / length).astype(np.float32), float(1 + offset / length), length)


def _most_probable_weights(features: Floats, offsets: Floats, answers: Bools) -> Floats:
    """Under a standard normal prior. They lie in the span of the rows, which is small while labels are few."""
    basis = np.linalg.qr(features.T)[0]
    reduced, weights = features @ basis, np.zeros(basis.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(offsets + reduced @ weights)
        curvature = (reduced.T * (chances * (1 - chances))) @ reduced + np.eye(len(weights))
        step = np.linalg.solve(curvature, reduced.T @ (answers - chances) - weights)
        largest = np.abs(reduced @ step).max()
        weights += step / max(1, largest / 2)  # a full step overshoots where the sigmoid is flat
        if largest < 1e-3:
            break
    return basis @ weights
