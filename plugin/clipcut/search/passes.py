"""Runs methods over a store's rows, with all of them sharing each pass."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np

from clipcut.cutoff.preview import PreviewingMethod, previews
from clipcut.cutoff.ranking import Method, Plan, Ranking, Source, nearest_to
from clipcut.cutoff.result import Cutoff
from clipcut.store.protocol import ERROR_MARGIN, ROUNDING
from clipcut.support import progress
from clipcut.support.arrays import Floats, Ints, unit
from clipcut.support.running import timed

_SETTLED_ROWS = 16_384


class Settling(Protocol):
    @property
    def score_error(self) -> float: ...

    def vectors(self, positions: Ints) -> Floats | None: ...


class Searched(Source, Settling, Protocol):
    """Rows, or pictures by their regions."""


@progress.step("Searching")
@timed("fit")
def find_cutoffs(rows: Searched, methods: Sequence[Method], prefer: str) -> list[tuple[Cutoff, Floats]]:
    """Each method's cutoff, with every row's distance to its vector."""
    previewed = _plans_from_previews(rows, methods, prefer)
    asked = [(plan or method).vector for plan, method in zip(previewed, methods, strict=True)]
    distances = list(measure(rows, asked))
    plans = [
        plan or method.plan(Ranking(method.vector, first, rows), prefer)
        for plan, method, first in zip(previewed, methods, distances, strict=True)
    ]
    if turned := [at for at, plan in enumerate(plans) if plan.vector is not asked[at]]:
        for at, again in zip(turned, measure(rows, [plans[at].vector for at in turned]), strict=True):
            distances[at] = again
    cutoffs = [replace(plan.finish(final), vector=plan.vector) for plan, final in zip(plans, distances, strict=True)]
    return [(cutoff, settle(rows, cutoff, final)) for cutoff, final in zip(cutoffs, distances, strict=True)]


def _plans_from_previews(rows: Source, methods: Sequence[Method], prefer: str) -> list[Plan | None]:
    able = {at: method for at, method in enumerate(methods) if isinstance(method, PreviewingMethod)}
    with timed("distances"):
        found = previews(rows, [method.vector for method in able.values()])
    plans = {at: able[at].plan_from_preview(each, prefer) for at, each in zip(able, found or (), strict=False)}
    return [plans.get(at) for at in range(len(methods))]


@timed("distances")
def measure(rows: Source, vectors: Sequence[Floats]) -> Floats:
    """One pass over all rows."""
    return rows.distances(np.array(vectors))


def settle(rows: Settling, cutoff: Cutoff, distances: Floats, around: float | None = None) -> Floats:
    """The distances in float64, recomputed for rows so near the threshold that an error could pick their side.

    Those rows show the scores' error where it matters. If it is larger than was thought, more rows are recomputed.
    """
    assert cutoff.vector is not None
    query, distances = unit(cutoff.vector.astype(np.float64)), distances.astype(np.float64)
    gaps = np.abs(distances - (cutoff.threshold if around is None else around))
    margin = ROUNDING + rows.score_error * (1 if around is None else 2)  # a rank's own distance may be off too
    while len(close := np.flatnonzero(gaps < margin)[:_SETTLED_ROWS]):
        gaps[close] = np.inf
        if (vectors := rows.vectors(close)) is None:
            break
        exact = 1 - nearest_to(query, unit(vectors.astype(np.float64))) @ query
        exact = np.where(np.isfinite(exact), exact, distances[close])
        margin = max(margin, ERROR_MARGIN * np.abs(exact - distances[close]).max() * bool(rows.score_error))
        distances[close] = exact
    return distances
