"""`auto` for an example image, or any vector: there is no vocabulary to give it a scale."""

from dataclasses import replace

import numpy as np

from clipcut.arrays import Floats, unit
from clipcut.cutoff.decision import MixtureFit, cut, no_match
from clipcut.cutoff.groups import group_centre, nearest_rank, rows_within
from clipcut.cutoff.mixture import at_rank, quantile
from clipcut.cutoff.ranking import Plan, Ranking, Sample
from clipcut.cutoff.result import Cutoff, rising
from clipcut.cutoff.shape import MIN_ROWS, shape_cutoff

_FEEDBACK = 0.8  # one image has many traits; its neighbours show which of them form a kind
_CENTRING = 0.75  # how much of the average row is taken out of the query
_REACH = 0.2  # neighbours count up to this share of the way from the nearest rows to the bulk
_COPY = 0.02  # a row this near is the example itself
_CLEAN = 0.97
_TRUST = 0.65  # a rough discount for look-alikes; not calibrated


class ExampleQuery:
    def __init__(self, vector: Floats, is_image: bool) -> None:
        self.vector = vector
        self._is_image = is_image

    def plan(self, ranking: Ranking, prefer: str) -> Plan:
        distances = ranking.distances
        as_given = Plan(self.vector, lambda _: shape_cutoff(distances, prefer))
        others = distances[rows_within(distances, _COPY) :]
        if len(others) < MIN_ROWS or (overview := ranking.overview()) is None:
            return as_given
        has_copy = len(others) < len(distances)
        if not has_copy and _is_stranger(distances, overview):
            reason = "The example is farther from these images than any of them is from its neighbours."
            # A given vector may be a text's, which is far from all images whatever they show.
            return Plan(self.vector, lambda _: no_match(distances, reason)) if self._is_image else as_given
        # Around a picture, even a clean valley may only part one camera from another.
        if not has_copy and not self._is_image:
            by_shape = shape_cutoff(distances, "balanced")
            if by_shape.status == "no_match" or _is_clean(by_shape):
                return as_given
        nearest = at_rank(others, max(nearest_rank(len(others)), len(others) / 200))
        reach = _REACH * max(quantile(others, 0.6) - nearest, 1e-6)
        centre = group_centre(ranking.pool(rows_within(distances, nearest + reach)), nearest + reach, reach / 2)
        turned = (1 - _FEEDBACK) * self.vector + _FEEDBACK * centre - _CENTRING * overview.vectors.mean(axis=0)
        return Plan(unit(turned).astype(np.float32), lambda again: _finish(rising(again), prefer))


def _is_stranger(distances: Floats, overview: Sample) -> bool:
    similarities = overview.vectors @ overview.vectors.T
    np.fill_diagonal(similarities, -1)
    return bool(distances[0] > 1 - similarities.max(axis=1).min())


def _is_clean(cutoff: Cutoff) -> bool:
    """Whether a valley sets a group of several rows well apart."""
    estimates = cutoff.estimates
    if cutoff.status != "ok" or not estimates:
        return False
    return min(estimates.precision or 0, estimates.recall or 0) > _CLEAN and estimates.matches > MIN_ROWS - 0.5


def _finish(distances: Floats, prefer: str) -> Cutoff:
    cutoff = shape_cutoff(distances, prefer)
    if not isinstance(cutoff.fit, MixtureFit):
        return cutoff
    fit, threshold = cutoff.fit, cutoff.threshold
    if cutoff.status == "no_match":
        threshold = at_rank(distances, nearest_rank(len(distances)))
        fit = replace(fit, probabilities=1.0 * (fit.histogram.centres <= threshold))
    reason = "These images resemble the example most, but one image does not say which of its traits is meant."
    return cut(distances, replace(fit, probabilities=_TRUST * fit.probabilities), threshold, "unsure", reason)
