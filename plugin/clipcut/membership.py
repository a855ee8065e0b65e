"""Which rows a result holds: its cutoffs first, then labels, then thinning."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from clipcut import progress
from clipcut.arrays import Bools, Floats, Ints
from clipcut.cutoff.duplicates import distinct
from clipcut.defaults import DUPLICATE_DISTANCE
from clipcut.errors import CollectionError, InputError
from clipcut.result import Changes, SearchResult
from clipcut.store.rows import Rows


def with_members(result: SearchResult) -> SearchResult:
    """The result with its `positions` and `changes` worked out from its other fields."""
    keys, cut = result.rows.keys, _within_cutoffs(result)
    chosen = cut.copy()
    chosen[list(result.labels)] = list(result.labels.values())
    positions = np.flatnonzero(chosen)
    positions = positions[np.argsort(result.distances[positions], kind="stable")]
    duplicates = capped = positions[:0]
    if result.dedupe is not None:
        with progress.step("Dropping near-duplicates"):
            kept = distinct(read_vectors(result.rows, positions, "Dropping duplicates"), result.dedupe)
        positions, duplicates = positions[kept], positions[~kept]
    if result.max_per:
        kept = _within_caps(result, positions)
        positions, capped = positions[kept], positions[~kept]
    changes = Changes(*(tuple(keys[rows].tolist()) for rows in (chosen & ~cut, cut & ~chosen, duplicates, capped)))
    return replace(result, positions=positions, changes=changes, hit_fields=None)


def thinned(result: SearchResult, dedupe: bool | float, max_per: Mapping[str, int] | None) -> SearchResult:
    if not dedupe and not max_per:
        return result
    distance = DUPLICATE_DISTANCE if dedupe is True else float(dedupe) or None
    if distance is not None and not 0 < distance < 2:
        raise InputError(f"The distance of duplicates must lie between 0 and 2, not {dedupe}.")
    for name, cap in (max_per or {}).items():
        result.rows.layout.schema.check_fields([name])
        if cap < 1:
            raise InputError(f"The cap on {name!r} must be 1 or more, not {cap}.")
    return with_members(replace(result, dedupe=distance, max_per=dict(max_per or {})))


def recut(result: SearchResult, threshold: float, reason: str) -> SearchResult:
    """The same search, cut elsewhere."""
    cutoff = replace(result.cutoff, threshold=threshold, reason=reason)
    is_empty = not (result.distances <= threshold).any()
    status = "no_match" if is_empty else "unsure" if cutoff.status == "no_match" else cutoff.status
    return with_members(replace(result, cutoff=replace(cutoff, status=status, estimates=None)))


def read_vectors(rows: Rows, positions: Ints, purpose: str) -> Floats:
    vectors = rows.vectors(positions)
    if vectors is None:
        raise CollectionError(f"{purpose} needs vectors, which the index of {rows.layout.schema.name!r} does not hold.")
    return vectors


def _within_cutoffs(result: SearchResult) -> Bools:
    wanted, allowed = result.distances <= result.cutoff.threshold, np.isfinite(result.distances)
    for term in result.terms:
        inside = term.distances <= term.cutoff.threshold
        if term.role == "or":
            wanted |= inside
        else:
            allowed &= ~inside if term.role == "not" else inside
    return wanted & allowed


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
