"""Runs methods over a store's rows, with all of them sharing each pass."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from clipcut.cutoff.ranking import Method, Ranking, Source, nearest_to
from clipcut.cutoff.result import Cutoff
from clipcut.support import progress
from clipcut.support.arrays import Floats, unit

_ROUNDING = 2e-6  # what a distance computed in float32 can be off by
_SETTLED_ROWS = 4096


@progress.step("Searching")
def find_cutoffs(rows: Source, methods: Sequence[Method], prefer: str) -> list[tuple[Cutoff, Floats]]:
    """Each method's cutoff, with every row's distance to its vector."""
    distances = list(rows.distances(np.array([method.vector for method in methods])))
    plans = [
        method.plan(Ranking(method.vector, first, rows), prefer)
        for method, first in zip(methods, distances, strict=True)
    ]
    if turned := [at for at, plan in enumerate(plans) if plan.vector is not methods[at].vector]:
        for at, again in zip(turned, rows.distances(np.array([plans[at].vector for at in turned])), strict=True):
            distances[at] = again
    cutoffs = [replace(plan.finish(final), vector=plan.vector) for plan, final in zip(plans, distances, strict=True)]
    return [(cutoff, settle(rows, cutoff, final)) for cutoff, final in zip(cutoffs, distances, strict=True)]


def settle(rows: Source, cutoff: Cutoff, distances: Floats) -> Floats:
    """The distances in float64, recomputed for rows so near the threshold that rounding would pick their side."""
    assert cutoff.vector is not None
    distances = distances.astype(np.float64)
    close = np.flatnonzero(np.abs(distances - cutoff.threshold) < _ROUNDING)
    for at in range(0, len(close), _SETTLED_ROWS):
        part = close[at : at + _SETTLED_ROWS]
        if (vectors := rows.vectors(part)) is not None:
            query = unit(cutoff.vector.astype(np.float64))
            exact = 1 - nearest_to(query, unit(vectors.astype(np.float64))) @ query
            distances[part] = np.where(np.isfinite(exact), exact, distances[part])
    return distances
