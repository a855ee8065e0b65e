"""Which rows of a scan are its hits: its cutoffs first, then labels, then thinning."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral

import numpy as np

from clipcut.cutoff.duplicates import distinct
from clipcut.defaults import DUPLICATE_DISTANCE
from clipcut.errors import InputError
from clipcut.search.scan import Scan, fields_of
from clipcut.store.protocol import Key, RowReader, read_vectors
from clipcut.support import progress
from clipcut.support.arrays import Bools, Ints
from clipcut.support.running import timed


@dataclass(frozen=True)
class Changes:
    """The ids that were added to, or taken from, the rows within the cutoffs."""

    labelled_in: tuple[Key, ...] = ()
    labelled_out: tuple[Key, ...] = ()
    duplicates: tuple[Key, ...] = ()
    capped: tuple[Key, ...] = ()


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Thinning:
    dedupe: float | None = None
    """Drop a hit within this cosine distance of a nearer one."""
    max_per: Mapping[str, int] = field(default_factory=dict)
    top: int | None = None
    """If given, the hits are this many nearest rows, whether or not they match."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Members(Thinning):
    labels: Mapping[int, bool]
    """The labels that were applied, by position."""
    matching: Bools
    """Which rows match, by the cutoffs and then the labels."""
    positions: Ints
    """Those of the hits, nearest first."""
    changes: Changes


def checked_thinning(dedupe: bool | float, max_per: Mapping[str, int] | None, top: int | None) -> Thinning:
    """From a caller's arguments, which are checked."""
    if top is not None and (not isinstance(top, Integral) or top < 1):
        raise InputError(f"top must be a whole number of 1 or more, not {top!r}.")
    distance = DUPLICATE_DISTANCE if dedupe is True else float(dedupe or 0) or None
    if distance is not None and not 0 < distance < 2:
        raise InputError(f"The distance of duplicates must lie between 0 and 2, not {dedupe}.")
    for name, cap in (max_per or {}).items():
        if cap < 1:
            raise InputError(f"The cap on {name!r} must be 1 or more, not {cap}.")
    return Thinning(dedupe=distance, max_per=dict(max_per or {}), top=top and int(top))


@timed("members")
def members_of(scan: Scan, labels: Mapping[int, bool], thinning: Thinning, rows: RowReader) -> Members:
    scan.layout.schema.check_fields(list(thinning.max_per))
    (matching, by_labels), top = _as_labelled(scan, labels), thinning.top
    candidates = np.flatnonzero(np.isfinite(scan.distances) if top else matching)
    candidates = candidates[np.argsort(scan.distances[candidates], kind="stable")]
    reach = top or len(candidates)
    positions, duplicates, capped = _thin(candidates[:reach], thinning, rows)
    while top and len(positions) < top and reach < len(candidates):
        reach *= 2
        positions, duplicates, capped = _thin(candidates[:reach], thinning, rows)
    changes = replace(by_labels, duplicates=_ids(scan, duplicates), capped=_ids(scan, capped))
    return Members(
        **fields_of(thinning, Thinning), labels=labels, matching=matching, positions=positions[:top], changes=changes
    )


def relabelled(scan: Scan, members: Members, labels: Mapping[int, bool]) -> Members:
    """With other labels, but without thinning again: no near-duplicate takes the place of a rejected hit."""
    (matching, by_labels), before = _as_labelled(scan, labels), members.changes
    positions = np.r_[members.positions[matching[members.positions]], np.flatnonzero(matching & ~members.matching)]
    return Members(
        **fields_of(members, Thinning),
        labels=labels,
        matching=matching,
        positions=positions[np.argsort(scan.distances[positions], kind="stable")],
        changes=replace(by_labels, duplicates=before.duplicates, capped=before.capped),
    )


def _as_labelled(scan: Scan, labels: Mapping[int, bool]) -> tuple[Bools, Changes]:
    within, matching = scan.within_cutoffs, scan.within_cutoffs.copy()
    matching[list(labels)] = list(labels.values())
    return matching, Changes(_ids(scan, matching & ~within), _ids(scan, within & ~matching))


def _ids(scan: Scan, which: Ints | Bools) -> tuple[Key, ...]:
    return tuple(scan.keys[which].tolist())


def _thin(positions: Ints, thinning: Thinning, rows: RowReader) -> tuple[Ints, Ints, Ints]:
    """The rows that stay, the duplicates, and those over a cap."""
    duplicates = capped = positions[:0]
    if thinning.dedupe is not None:
        with progress.step("Dropping near-duplicates", len(positions)) as advance:
            kept = distinct(read_vectors(rows, positions, "Dropping duplicates"), thinning.dedupe, advance)
        positions, duplicates = positions[kept], positions[~kept]
    if thinning.max_per:
        kept = _within_caps(positions, thinning.max_per, rows)
        positions, capped = positions[kept], positions[~kept]
    return positions, duplicates, capped


@progress.step("Capping")
def _within_caps(positions: Ints, caps: Mapping[str, int], rows: RowReader) -> Bools:
    hits = rows.fields(positions, list(caps))
    for name in caps:
        if hits and not any(name in hit for hit in hits):
            raise InputError(f"Cannot cap by {name!r}: no hit has that field.")
    counts: Counter[tuple[str, str]] = Counter()
    kept = np.zeros(len(hits), dtype=bool)
    for at, hit in enumerate(hits):
        groups = [(name, json.dumps(hit[name], default=str)) for name in caps if hit.get(name) is not None]
        if all(counts[name, value] < caps[name] for name, value in groups):
            kept[at] = True
            counts.update(groups)
    return kept
