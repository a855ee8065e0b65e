"""Moves a cutoff to fit labels: logistic regression on the vectors, with the unlabelled cutoff as its prior.

docs/methods.md explains what keeps one-sided and mistaken labels from swinging it.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from clipcut.cutoff.mixture import Histogram, at_rank, nearest_rank, quantile
from clipcut.cutoff.ranking import Ranking, nearest_to
from clipcut.support.arrays import Bools, Floats, Ints, sigmoid

# In log-odds: the prior's rise from the bulk of the rows to the nearest ones, and how far many labels may pull it.
_PRIOR_RISE = 9.0
_SLOPE_DEVIATION, _BIAS_DEVIATION, _VECTOR_DEVIATION = 0.5, 2.0, 7.0
_HALF_FREEDOM_LABELS = 30  # with this many labels, the prior's variance is half of its full size
_LABELS_A_RARER_ONE = 4  # labels count towards that up to this many for each one of the rarer answer
_DOUBTED_LOG_ODDS = 2.5  # a label counts half if the others give these odds against it
_ANCHORS_A_SIDE, _NEAREST_PROBES = 16, 12
_LEAST_ANCHOR_WEIGHT = 2  # in labels, for all anchors of one side together
_NEWTON_STEPS = 50
_REGION_ROUNDS = 3

LabelsByPosition = Mapping[int, bool]


@dataclass(frozen=True)
class Boundary:
    """A row's log-odds of matching are `slope * (threshold - distance to vector)`."""

    vector: Floats
    threshold: float
    slope: float

    def log_odds(self, distances: Floats) -> Floats:
        return self.slope * (self.threshold - distances)

    def probability(self, distances: Floats) -> Floats:
        return sigmoid(self.log_odds(distances))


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


@dataclass(frozen=True)
class _Evidence:
    """For each row: its label or, for an anchor, its prior chance of matching; and how much it counts."""

    targets: Floats
    weights: Floats
    is_label: Bools


class Learner:
    """`ranking` has a sample, and `threshold` is its cut without labels.

    `probes` are the positions of the nearest rows, and of a spread of the other hits: where to look for a first match.
    """

    def __init__(self, ranking: Ranking, threshold: float) -> None:
        distances, sample = ranking.distances, ranking.sample
        assert sample is not None
        nearest = at_rank(distances, nearest_rank(len(distances)))
        slope = _PRIOR_RISE / max(quantile(distances, 0.6) - nearest, 1e-3)
        self.prior = Boundary(ranking.vector, max(threshold, nearest), slope)
        self._ranking, self._vectors = ranking, dict[int, Floats]()
        self._centre = sample.vectors.mean(axis=0, dtype=np.float64)
        self._spread = max(float(np.sqrt(sample.vectors.var(axis=0).sum())), 1e-3)
        order = np.argsort(ranking.by_row, kind="stable")[: len(distances)]
        inside, outside = np.split(order, [np.searchsorted(distances, self.prior.threshold, side="right")])
        self._anchors = {True: _spaced(inside, np.linspace), False: _spaced(outside, np.geomspace)}
        self.probes = list(dict.fromkeys([*order[:_NEAREST_PROBES].tolist(), *self._anchors[True]]))

    def fit(self, labels: LabelsByPosition) -> Boundary:
        """With regions, a label does not say which it is about. So each fit takes the nearest to the fit before."""
        anchors, labelled = self._anchors_for(labels), sorted(labels)
        chances = self.prior.probability(self._ranking.by_row[list(anchors)])
        evidence = _Evidence(
            targets=np.r_[[labels[position] for position in labelled], chances],
            weights=np.r_[np.ones(len(labels)), list(anchors.values())],
            is_label=np.arange(len(labels) + len(anchors)) < len(labels),
        )
        vectors, boundary = self._read([*labelled, *anchors]), self.prior
        for _ in range(_REGION_ROUNDS if vectors.ndim == 3 else 1):
            boundary = self._fit(nearest_to(boundary.vector, vectors), evidence, _freedom(labels))
        return boundary

    def _anchors_for(self, labels: LabelsByPosition) -> dict[int, float]:
        """Unlabelled rows that keep their prior chance of matching, with how many labels each counts for.

        They make up for one-sided labels: someone who only crosses out wrong hits has let the right ones stand.
        """
        counts, anchors = Counter(labels.values()), dict[int, float]()
        for side, positions in self._anchors.items():
            weight = _LEAST_ANCHOR_WEIGHT + max(0, counts[not side] - counts[side])
            anchors |= {position: weight / len(positions) for position in positions if position not in labels}
        return anchors

    def _read(self, positions: list[int]) -> Floats:
        if new := [position for position in positions if position not in self._vectors]:
            vectors = self._ranking.source.vectors(np.array(new, np.intp))
            assert vectors is not None  # the ranking has a sample
            self._vectors.update(zip(new, np.nan_to_num(vectors), strict=True))  # a row may just have been deleted
        return np.array([self._vectors[position] for position in positions])

    def _fit(self, vectors: Floats, evidence: _Evidence, freedom: float) -> Boundary:
        prior = self.prior
        of_slope, of_bias = freedom * _SLOPE_DEVIATION, freedom * _BIAS_DEVIATION
        of_vector = freedom * _VECTOR_DEVIATION / self._spread
        expected = prior.log_odds(1 - vectors @ prior.vector.astype(np.float64))
        features = np.c_[of_slope * expected, np.full(len(vectors), of_bias), of_vector * (vectors - self._centre)]
        weights = _weights_without_mistakes(features, expected, evidence)
        slope, own = prior.slope * (1 + of_slope * weights[0]), of_vector * weights[2:]
        # All of it is linear in the row's vector, so it is again one vector and one threshold.
        direction = slope * prior.vector + own
        offset = slope * (prior.threshold - 1) + of_bias * weights[1] - own @ self._centre
        length = float(np.linalg.norm(direction))
        return Boundary((direction / length).astype(np.float32), float(1 + offset / length), length)


def _freedom(labels: LabelsByPosition) -> float:
    """The share of their full size that the prior's deviations get. Labels of one side alone say little."""
    matches = sum(labels.values())
    telling = min(len(labels), 1 + _LABELS_A_RARER_ONE * min(matches, len(labels) - matches))
    return float(np.sqrt(telling / (telling + _HALF_FREEDOM_LABELS)))


def _spaced(positions: Ints, spacing: Callable[[int, int, int], Floats]) -> list[int]:
    ranks = spacing(1, len(positions), _ANCHORS_A_SIDE).round().astype(np.intp) if len(positions) else positions
    return positions[np.unique(ranks) - 1].tolist()


def _weights_without_mistakes(features: Floats, offsets: Floats, evidence: _Evidence) -> Floats:
    """A fit can bend to any one label. So it is made again, with less weight on each that all the others contradict."""
    basis = _span_of(features)  # the weights lie in it, and it is small while labels are few
    reduced = features @ basis
    _, left_out_log_odds = _logistic_fit(reduced, offsets, evidence.targets, evidence.weights)
    support, prior_support = (2 * evidence.targets - 1) * np.array([left_out_log_odds, offsets])
    support += np.maximum(support, prior_support / 2).clip(max=0)  # less still where the prior is against it too
    credit = np.where(evidence.is_label, sigmoid(2 * (support + _DOUBTED_LOG_ODDS)), 1)
    return basis @ _logistic_fit(reduced, offsets, evidence.targets, credit * evidence.weights)[0]


def _span_of(rows: Floats) -> Floats:
    """Orthonormal columns. QR would do, but is ten times as slow while an ingest keeps the cores busy."""
    if len(rows) >= rows.shape[1]:
        return np.eye(rows.shape[1])
    return rows.T @ np.linalg.inv(np.linalg.cholesky(rows @ rows.T + 1e-8 * np.eye(len(rows)))).T


def _logistic_fit(features: Floats, offsets: Floats, targets: Floats, counts: Floats) -> tuple[Floats, Floats]:
    """The likeliest weights under a standard normal prior, and roughly each row's log-odds in a fit without it."""
    weights = np.zeros(features.shape[1])
    for _ in range(_NEWTON_STEPS):
        chances = sigmoid(log_odds := offsets + features @ weights)
        pulls, stiffness = counts * (targets - chances), counts * chances * (1 - chances)
        curvature = (features.T * stiffness) @ features + np.eye(len(weights))
        step = np.linalg.solve(curvature, features.T @ pulls - weights)
        largest = np.abs(features @ step).max()
        weights += step / max(1, largest / 2)  # a full step overshoots where the sigmoid is flat
        if largest < 1e-3:
            break
    variances = np.vecdot(features, np.linalg.solve(curvature, features.T).T)
    return weights, log_odds - pulls * variances / (1 - stiffness * variances)
