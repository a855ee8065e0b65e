"""Thresholds for each subtask's PR curve, by the method of Hu et al., FSE 2023."""

import math
import posixpath
from collections.abc import Sequence
from itertools import product
from os import PathLike
from pathlib import Path

import numpy as np
from scipy.stats import binom

from clipcut.errors import InputError
from clipcut.reliability.estimation.result import Estimate, Status, first_drop
from clipcut.reliability.estimation.votes import Shown, read_pairs, read_votes, with_masks
from clipcut.reliability.inputs.annotations import Annotated, read_annotations
from clipcut.reliability.inputs.detections import Detection
from clipcut.reliability.inputs.truth import without_ending
from clipcut.reliability.requirements.names import KINDS, SUBTASKS, VARIANTS, chosen_from
from clipcut.reliability.verdicts.counting import OBJECTS, Pair, Tally
from clipcut.reliability.verdicts.metrics import FRACTIONS
from clipcut.support import progress
from clipcut.support.arrays import Floats
from clipcut.support.text import listed

_BINS, _MIN_TRIALS, _BARELY_CHANGED = 10, 5, 0.2

_Answers = dict[str, list[Detection]]


@progress.step("Estimating")
def estimate_detection(
    votes: str | PathLike[str],
    pairs: str | PathLike[str],
    classes: Sequence[str],
    *,
    annotations: str | PathLike[str] | None = None,
    masks: str | PathLike[str] | None = None,
    kind: str | None = None,
    transformation: str | None = None,
    vif: str = "pixel",
) -> list[Estimate]:
    """Return a threshold for each of the `classes` and subtasks, from people's `votes` on the copies in `pairs`.

    `masks` adds the subtask S|C,L, and `annotations` the kind "cp". `kind` and `transformation` limit the estimates to
    one, and `vif` names the variant of the visual changes. Raises InputError, naming the line, for an unreadable file.
    """
    kinds = [chosen_from(KINDS, kind, "The kind")] if kind else list(KINDS if annotations else ["pp"])
    vif, classes = chosen_from(VARIANTS, vif, "The VIF variant"), listed(classes)
    if not classes:
        raise InputError("Thresholds for detection are for a class. Name one, such as --class person.")
    if "cp" in kinds and not annotations:
        raise InputError("--kind cp compares with ground truth. Give --annotations, or leave out --kind cp.")
    boxes, shown = read_votes(Path(votes)), read_pairs(Path(pairs), transformation)
    if not any(each.name in boxes for each in shown):
        raise InputError(f"No image of {pairs}, such as {shown[0].name}, has votes in {votes}.")
    answers = dict.fromkeys(SUBTASKS["detection"], boxes) | ({"S|C,L": with_masks(boxes, Path(masks))} if masks else {})
    truth = _truth(Path(annotations), bool(masks)) if annotations and "cp" in kinds else {}
    estimates = []
    for name, each_kind, label, subtask in product(
        sorted({each.transformation for each in shown}), kinds, classes, answers
    ):
        own = [each for each in shown if each.transformation == name]
        baseline, degraded, changes = _pairs(own, answers[subtask], truth if each_kind == "cp" else None, subtask)
        counts = Tally.of(degraded, label).at(0)
        threshold, status = _threshold(Tally.of(baseline, label).at(0).sum(axis=0), counts, changes, subtask)
        estimates.append(
            Estimate(each_kind, name, label, subtask, threshold, vif, status, int(counts[:, OBJECTS].sum()))
        )
    return estimates


def _truth(path: Path, wants_masks: bool) -> dict[str, Annotated]:
    task = "segmentation" if wants_masks and path.suffix.lower() == ".json" else "detection"
    return {_stem(each.names[0]): each for each in read_annotations(path, task)}


def _pairs(
    shown: list[Shown], answers: _Answers, truth: dict[str, Annotated] | None, subtask: str
) -> tuple[list[Pair], list[Pair], Floats]:
    """Only images that have answers take part: no answer does not mean that nobody saw anything."""
    references = answers
    if truth is not None:
        known = {each.original: truth[stem] for each in shown if (stem := _stem(each.original)) in truth}
        references = {name: _objects(each, subtask == "S|C,L") for name, each in known.items()}
    shown = [each for each in shown if each.name in answers and each.original in references]
    degraded: list[Pair] = [(answers[each.name], references[each.original]) for each in shown]
    if truth is None:
        baseline = [pair for pair, each in zip(degraded, shown, strict=True) if each.change <= _BARELY_CHANGED]
    else:
        baseline = [(answers[name], reference) for name, reference in references.items() if name in answers]
    return baseline, degraded, np.array([each.change for each in shown])


def _objects(annotated: Annotated, outlined_only: bool) -> list[Detection]:
    if not outlined_only:
        return [each for _, each in annotated.objects]
    size = annotated.size
    return [each for each in annotated.detections((int(size[0]), int(size[1]))) if each.mask] if size else []


def _threshold(baseline: Floats, counts: Floats, changes: Floats, subtask: str) -> tuple[float | None, Status]:
    """The smaller of the ranges of precision and of recall, where all detections count: the point with most data."""
    bins = np.zeros((_BINS, counts.shape[1]))
    np.add.at(bins, np.array([max(0, math.ceil(round(each * _BINS, 9)) - 1) for each in changes], np.intp), counts)
    ranges: list[tuple[float, Status]] = []
    for part, whole in FRACTIONS[subtask]:
        usable = np.flatnonzero(bins[:, whole] >= _MIN_TRIALS)
        if len(usable) < 2 or baseline[whole] < _MIN_TRIALS:
            return None, "not enough data"
        drop = first_drop(binom.cdf(bins[usable, part], bins[usable, whole], baseline[part] / baseline[whole]).tolist())
        ranges.append(
            (int(usable[-1]) / _BINS, "no drop found") if drop is None else (int(usable[drop]) / _BINS, "drop found")
        )
    return min(ranges)


def _stem(name: str) -> str:
    return without_ending(posixpath.basename(name))
