"""One side of a requirement's inequality: its metric over pairs of found and reference objects."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.requirements.names import class_key
from clipcut.reliability.verdicts.counting import CLAIMED, OBJECTS, Pair, Tally
from clipcut.reliability.verdicts.metrics import (
    FRACTIONS,
    average_precision,
    correct_column,
    precision_and_recall,
    ratio,
)
from clipcut.support.arrays import Floats

Measure = Callable[[Floats], Floats]
"""From weights on the images, shape (resamples, images), to a metric's values, shape (resamples, values)."""


class PairScorer:
    """Each image's pairs share its weight, so an image counts once however many copies it has.

    `classes` are those of mAP, and `scores` those at which precision and recall are taken.
    """

    def __init__(self, by_image: Sequence[Sequence[Pair]], classes: Sequence[str], scores: Sequence[float]) -> None:
        self.sizes = np.array([len(pairs) for pairs in by_image], dtype=np.intp)
        self._pairs = [pair for pairs in by_image for pair in pairs]
        self._image = np.repeat(np.arange(len(by_image)), self.sizes)
        self._share = 1 / self.sizes[self._image]
        self._classes, self._scores = classes, scores
        self._tally = cache(lambda label: Tally.of(self._pairs, label))

    def names(self, requirement: Requirement) -> list[str]:
        """Of the metric's values."""
        if requirement.metric != "PR":
            return [requirement.metric]
        places = [""] + [f" at {score:.2f}" for score in self._scores[1:]]
        return [name + place for place in places for name in ("precision", "recall")]

    def measure(self, requirement: Requirement) -> Measure:
        if requirement.metric == "accuracy":
            right = self._by_image(1.0 - self.errors(requirement))
            return lambda weights: ratio(weights @ right, weights @ (self.sizes > 0))[:, None]
        if requirement.metric == "PR":
            tally = self._tally(requirement.label)
            step = requirement.subtask if requirement.subtask in FRACTIONS else requirement.task
            counts = [self._by_image(tally.at(score)) for score in self._scores]
            return lambda weights: np.hstack([precision_and_recall(weights @ each, step) for each in counts])

        def mean_average_precision(weights: Floats) -> Floats:
            shared = weights[:, self._image] * self._share
            values = np.array([average_precision(each, requirement.task, shared) for each in self._of(requirement)])
            return ratio(np.nansum(values, axis=0), np.isfinite(values).sum(axis=0))[:, None]

        return mean_average_precision

    def references(self, requirement: Requirement) -> Floats:
        """Each image's reference objects of the class; for mAP, of the rarest class."""
        if requirement.metric == "accuracy":
            label = requirement.label and class_key(requirement.label)
            return self._by_image(np.array([not label or label in _labels(pair)[1] for pair in self._pairs], float))
        return min((self._by_image(each.at(np.inf)[:, OBJECTS]) for each in self._of(requirement)), key=np.sum)

    def errors(self, requirement: Requirement) -> Floats:
        """Each pair's wrong and missed objects, for the whole task."""
        if requirement.metric == "accuracy":
            label = requirement.label and class_key(requirement.label)
            sets = map(_labels, self._pairs)
            return np.array([(label in a) != (label in b) if label else a.isdisjoint(b) for a, b in sets], float)
        counts = np.sum([each.at(self._scores[0]) for each in self._of(requirement)], axis=0)
        return counts[:, CLAIMED] + counts[:, OBJECTS] - 2 * counts[:, correct_column(requirement.task)]

    def _of(self, requirement: Requirement) -> list[Tally]:
        return [self._tally(label) for label in ([requirement.label] if requirement.label else self._classes)]

    def _by_image(self, values: Floats) -> Floats:
        totals = np.zeros((len(self.sizes), *values.shape[1:]))
        np.add.at(totals, self._image, (values.T * self._share).T)
        return totals


def _labels(pair: Pair) -> tuple[set[str], set[str]]:
    found, reference = ({class_key(each.label) for each in side} for side in pair)
    return found, reference
