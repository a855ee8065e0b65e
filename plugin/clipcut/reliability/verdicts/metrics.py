"""Precision, recall and AP from counts. A ratio without a denominator is undefined, and NaN."""

import numpy as np

from clipcut.reliability.verdicts.counting import CLAIMED, COVERED, OBJECTS, OUTLINED, PLACED, RIGHT, Tally
from clipcut.support.arrays import Floats

FRACTIONS = {
    "L": ((PLACED, CLAIMED), (COVERED, OBJECTS)),
    "C|L": ((RIGHT, PLACED), (RIGHT, COVERED)),
    "S|C,L": ((OUTLINED, RIGHT), (OUTLINED, RIGHT)),
    "detection": ((RIGHT, CLAIMED), (RIGHT, OBJECTS)),
    "segmentation": ((OUTLINED, CLAIMED), (OUTLINED, OBJECTS)),
    "retrieval": ((RIGHT, CLAIMED), (RIGHT, OBJECTS)),
}
"""For each subtask and task, the numerator and denominator of precision and of recall."""


def correct_column(task: str) -> int:
    """The column that counts a task's wholly correct detections."""
    (correct, _), _ = FRACTIONS[task]
    return correct


def ratio(part: Floats, whole: Floats) -> Floats:
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=whole > 0)


def precision_and_recall(counts: Floats, step: str) -> Floats:
    """From shape (..., 6) to (..., 2)."""
    return np.stack([ratio(counts[..., part], counts[..., whole]) for part, whole in FRACTIONS[step]], axis=-1)


def average_precision(tally: Tally, task: str, weights: Floats) -> Floats:
    """The area under the precision envelope, by VOC's all-point rule, for each row of weights on the pairs."""
    objects = weights @ tally.at(np.inf)[:, OBJECTS]
    events = np.flatnonzero(tally.counts[:, CLAIMED])
    events = events[np.argsort(-tally.score[events], kind="stable")]
    ends = np.flatnonzero(np.diff(tally.score[events], append=-np.inf))  # equal scores enter together
    claims = weights[:, tally.pair[events]]
    right = np.cumsum(claims * tally.counts[events, correct_column(task)], axis=1)[:, ends]
    precision = right / np.cumsum(claims, axis=1)[:, ends].clip(1e-12)
    envelope = np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]
    return ratio((envelope * np.diff(right, axis=1, prepend=0)).sum(axis=1), objects)
