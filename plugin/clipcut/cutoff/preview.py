"""A few thousand rows of a large collection, on which a query can be sharpened before all rows are read."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from clipcut.cutoff.ranking import Method, Plan, Ranking, Source
from clipcut.support.arrays import Floats, Ints

PREVIEW_ROWS = 8000
PREVIEWED_FROM = 80_000  # with fewer rows, a preview takes as long as the pass that it may save


@runtime_checkable
class SourceWithParts(Source, Protocol):
    @property
    def keys(self) -> NDArray[Any]: ...

    def part(self, positions: Ints) -> Source | None:
        """The rows at these rising positions. None if the store gives no vectors."""


@dataclass(frozen=True)
class Preview:
    """`ranking` holds the rows of `whole` at `positions`."""

    ranking: Ranking
    positions: Ints
    whole: Source


@runtime_checkable
class PreviewingMethod(Method, Protocol):
    def plan_from_preview(self, preview: Preview, prefer: str) -> Plan | None:
        """None where the preview shows too little."""


def previews(whole: Source, vectors: Sequence[Floats]) -> list[Preview] | None:
    """One for each query vector. None where the rows are few, or cannot be read in part."""
    if not vectors or not isinstance(whole, SourceWithParts) or len(whole.keys) < PREVIEWED_FROM:
        return None
    if (part := whole.part(positions := drawn(whole.keys))) is None:
        return None
    return [
        Preview(Ranking(vector, by_row, part), positions, whole)
        for vector, by_row in zip(vectors, part.distances(np.array(vectors)), strict=True)
    ]


def drawn(keys: NDArray[Any]) -> Ints:
    """The positions of the keys with the lowest hashes.

    So every back end draws the same rows, a few new rows change few of them, and no pattern in the keys favours any.
    """
    numbers = keys if keys.dtype != object else np.array([zlib.crc32(key.encode()) for key in keys])
    hashes = numbers.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # as SplitMix64 mixes its state
        hashes = (hashes ^ (hashes >> np.uint64(shift))) * np.uint64(factor)
    return np.flatnonzero(hashes <= np.partition(hashes, PREVIEW_ROWS - 1)[PREVIEW_ROWS - 1])
