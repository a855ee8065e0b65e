"""Which rows a result holds: its cutoffs first, then labels, then thinning."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral

import numpy as np

from clipcut.cutoff.auto.assessment import Assessment
from clipcut.cutoff.duplicates import distinct
from clipcut.cutoff.result import Estimates
from clipcut.defaults import DUPLICATE_DISTANCE
from clipcut.errors import CollectionError, InputError
from clipcut.search.result import Changes, SearchResult
from clipcut.store.protocol import Rows
from clipcut.support import progress
from clipcut.support.arrays import Bools, Floats, Ints


def with_members(result: SearchResult) -> SearchResult:
    """The result with its `positions` and `changes` worked out from its other fields."""
    cut, chosen = result.within_cutoffs, result.matching
    candidates = np.flatnonzero(np.isfinite(result.distances) if result.top else chosen)
    candidates = candidates[np.argsort(result.distances[candidates], kind="stable")]
    reach = result.top or len(candidates)
    positions, duplicates, capped = _thin(result, candidates[:reach])
    while result.top and len(positions) < result.top and reach < len(candidates):
        reach *= 2
        positions, duplicates, capped = _thin(result, candidates[:reach])
    altered = (chosen & ~cut, cut & ~chosen, duplicates, capped)
    changes = Changes(*(tuple(result.rows.keys[rows].tolist()) for rows in altered))
    return replace(result, positions=positions[: result.top], changes=changes, hit_fields=None)


def narrowed(
    result: SearchResult, dedupe: bool | float, max_per: Mapping[str, int] | None, top: int | None
) -> SearchResult:
    if not dedupe and not max_per and top is None:
        return result
    if top is not None and (not isinstance(top, Integral) or top < 1):
        raise InputError(f"top must be a whole number of 1 or more, not {top!r}.")
    distance = DUPLICATE_DISTANCE if dedupe is True else float(dedupe) or None
    if distance is not None and not 0 < distance < 2:
        raise InputError(f"The distance of duplicates must lie between 0 and 2, not {dedupe}.")
    for name, cap in (max_per or {}).items():
        result.rows.layout.schema.check_fields([name])
        if cap < 1:
            raise InputError(f"The cap on {name!r} must be 1 or more, not {cap}.")
    return with_members(replace(result, dedupe=distance, max_per=dict(max_per or {}), top=top and int(top)))


def without_top(result: SearchResult) -> SearchResult:
    """For a picture of the cut, in which a row beyond it must not pass for a hit."""
    return with_members(replace(result, top=None)) if result.top else result


def recut(result: SearchResult, threshold: float, reason: str) -> SearchResult:
    """The same search, cut elsewhere."""
    cutoff, hits = result.cutoff, int((result.distances <= threshold).sum())
    status = "no_match" if not hits else "unsure" if cutoff.status == "no_match" else cutoff.status
    estimates = cutoff.estimates and Estimates()
    if isinstance(cutoff.fit, Assessment) and not result.approximation:
        estimates = cutoff.fit.estimates(threshold, hits)
    moved = replace(cutoff, threshold=threshold, reason=reason, status=status, estimates=estimates)
    return with_members(replace(result, cutoff=moved))


def read_vectors(rows: Rows, positions: Ints, purpose: str) -> Floats:
    vectors = rows.vectors(positions)
    if vectors is None:
        raise CollectionError(f"{purpose} needs vectors, which the index of {rows.layout.schema.name!r} does not hold.")
    return vectors


def _thin(result: SearchResult, positions: Ints) -> tuple[Ints, Ints, Ints]:
    """The rows that stay, the duplicates, and those over a cap."""
    duplicates = capped = positions[:0]
    if result.dedupe is not None:
        with progress.step("Dropping near-duplicates"):
            kept = distinct(read_vectors(result.rows, positions, "Dropping duplicates"), result.dedupe)
        positions, duplicates = positions[kept], positions[~kept]
    if result.max_per:
        kept = _within_caps(result, positions)
        positions, capped = positions[kept], positions[~kept]
    return positions, duplicates, capped


@progress.shown("Capping")
def _within_caps(result: SearchResult, positions: Ints) -> Bools:
    rows = result.rows.fields(positions, list(result.max_per))
    for name in result.max_per:
        if rows and not any(name in row for row in rows):
            raise InputError(f"Cannot cap by {name!r}: no hit has that field.")
    counts: Counter[tuple[str, str]] = Counter()
    kept = np.zeros(len(rows), dtype=bool)
    for at, row in enumerate(rows):
        groups = [(name, json.dumps(row[name], default=str)) for name in result.max_per if row.get(name) is not None]
        if all(counts[group] < result.max_per[group[0]] for group in groups):
            kept[at] = True
            counts.update(groups)
    return kept
