"""Thresholds for classification, by the method of Hu et al., ICSE 2022."""

from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from clipcut.errors import InputError
from clipcut.reliability.estimation.answers import BINS, Counts, read_counts
from clipcut.reliability.estimation.result import Estimate, Status, first_drop
from clipcut.reliability.estimation.spline import smoothed
from clipcut.reliability.requirements.names import KINDS, VARIANTS, chosen_from
from clipcut.support import progress

_MORE_THAN_ANSWERS, _MIN_BINS = 10, 4
_BARELY_CHANGED_SHARE = 0.05


@progress.step("Estimating")
def estimate_classification(
    answers: str | PathLike[str],
    *,
    kind: str | None = None,
    transformation: str | None = None,
    label: str | None = None,
    baseline: float | None = None,
    vif: str = "wavelet",
) -> list[Estimate]:
    """Return a threshold for each transformation in `answers`, a CSV of single answers or of counts for each bin.

    `kind` and `transformation` limit the estimates to one. `label` and `vif` say what the answers are about.
    `baseline` is people's accuracy on the originals, which counts for "cp" do not hold. Raises InputError, naming the
    line, if the file cannot be read or lacks what a kind needs.
    """
    kind, vif = kind and chosen_from(KINDS, kind, "The kind"), chosen_from(VARIANTS, vif, "The VIF variant")
    if baseline is not None and not 0 < baseline <= 1:
        raise InputError(f"The baseline is a share between 0 and 1, such as 0.97, not {baseline:g}.")

    def estimates() -> Iterator[Estimate]:
        for counts in read_counts(Path(answers), kind, transformation):
            accuracy = baseline or counts.on_originals
            if counts.kind == "cp" and accuracy is None:
                raise InputError(f"{answers} has no answers on originals. Give people's accuracy there as --baseline.")
            threshold, status = _threshold(counts, accuracy if counts.kind == "cp" else None)
            total = int(counts.answers.sum())
            yield Estimate(counts.kind, counts.transformation, label, None, threshold, vif, status, total)

    return list(estimates())


def _threshold(counts: Counts, baseline: float | None) -> tuple[float | None, Status]:
    bins = np.flatnonzero(counts.answers > _MORE_THAN_ANSWERS)
    if len(bins) < _MIN_BINS:
        return None, "not enough data"
    edges, answers, successes = bins / BINS, counts.answers[bins], counts.successes[bins]
    if baseline is None:
        lowest = np.searchsorted(answers.cumsum(), _BARELY_CHANGED_SHARE * answers.sum()) + 1
        baseline = float(successes[:lowest].sum() / answers[:lowest].sum())
    expected = np.rint(answers * smoothed(edges, successes / answers, answers).clip(0, 1))
    drop = first_drop([binomtest(int(k), int(n), baseline).pvalue for k, n in zip(expected, answers, strict=True)])
    return (float(edges[-2]), "no drop found") if drop is None else (float(edges[drop + 1]), "drop found")
