"""Matches detections to reference objects, and counts what each subtask got right."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from clipcut.reliability.inputs import masks
from clipcut.reliability.inputs.detections import Detection
from clipcut.reliability.requirements.names import class_key
from clipcut.support.arrays import Floats, Ints

BOX_OVERLAP, MASK_OVERLAP = 0.5, 0.25

CLAIMED, PLACED, COVERED, RIGHT, OUTLINED, OBJECTS = range(6)
"""The columns of a count. The papers call them P, A, B, TP, TS and N."""

Pair = tuple[Sequence[Detection], Sequence[Detection]]
"""What was found in one image, and its reference."""


@dataclass(frozen=True)
class Tally:
    """One class in many pairs, as events that each add to a pair's counts from their score down."""

    pairs: int
    pair: Ints
    score: Floats
    counts: Floats

    @classmethod
    def of(cls, pairs: Sequence[Pair], label: str) -> "Tally":
        rows = [(at, *event) for at, pair in enumerate(pairs) for event in _events(*pair, class_key(label))]
        table = np.array(rows, dtype=np.float64).reshape(-1, 1 + len(_Event._fields))
        return cls(len(pairs), pair=table[:, 0].astype(np.intp), score=table[:, 1], counts=table[:, 2:])

    def at(self, min_score: float) -> Floats:
        """Each pair's counts, shape (pairs, 6)."""
        kept = self.score >= min_score
        return np.column_stack([np.bincount(self.pair[kept], each, self.pairs) for each in self.counts[kept].T])


class _Event(NamedTuple):
    """What is added to each column of a count, at this score and all lower ones."""

    score: float
    claimed: bool = False
    placed: bool = False
    covered: bool = False
    right: bool = False
    outlined: bool = False
    objects: int = 0


def _events(found: Sequence[Detection], reference: Sequence[Detection], label: str) -> list[_Event]:
    """Greedy and one to one, by falling score. So a duplicate is an error of localisation."""
    found = sorted(found, key=lambda each: -each.score)
    overlaps = _overlaps(found, reference)
    own = [at for at, each in enumerate(reference) if class_key(each.label) == label]
    free = [at for at in own if not reference[at].ignored]
    events = [_Event(np.inf, objects=len(free))]
    for at in free:
        if best := next((each for each, row in zip(found, overlaps, strict=True) if row[at] > BOX_OVERLAP), None):
            events.append(_Event(best.score, covered=True))
    for each, row in zip(found, overlaps, strict=True):
        if class_key(each.label) != label:
            continue
        touched = [at for at, overlap in enumerate(row) if overlap > BOX_OVERLAP]
        if (match := max((at for at in touched if at in free), key=row.__getitem__, default=None)) is not None:
            free.remove(match)
            mask = reference[match].mask
            outlined = bool(each.mask and mask) and masks.overlap(each.mask, mask) > MASK_OVERLAP
            events.append(_Event(each.score, claimed=True, placed=True, right=True, outlined=outlined))
        elif not any(at in own and reference[at].ignored for at in touched):
            is_on_another_class = any(at not in own and not reference[at].crowd for at in touched)
            events.append(_Event(each.score, claimed=True, placed=is_on_another_class))
    return events


def _overlaps(found: Sequence[Detection], reference: Sequence[Detection]) -> list[list[float]]:
    """Intersection over union, or for a crowd over the detection, as in COCO."""
    first, second = (np.reshape([each.box or () for each in boxes], (-1, 4)) for boxes in (found, reference))
    sides = np.minimum(first[:, None, 2:], second[:, 2:]) - np.maximum(first[:, None, :2], second[:, :2])
    shared = sides.clip(0).prod(axis=-1)
    areas, others = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=-1) for boxes in (first, second))
    whole = areas[:, None] + (others - shared) * [not each.crowd for each in reference]
    same = (first[:, None] == second).all(axis=-1) * 1.0  # an empty box still matches itself
    return np.divide(shared, whole, out=same, where=whole > 0).tolist()
