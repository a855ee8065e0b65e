"""What a search returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from clipcut.arrays import Floats, Ints
from clipcut.cutoff.result import Cutoff, Estimates
from clipcut.store.rows import Key, Rows

_HITS_A_FETCH = 16_384


@dataclass(frozen=True, slots=True)
class Hit:
    id: Key
    distance: float
    fields: Mapping[str, Any]
    probability: float | None = None
    """The estimated chance that this row is a match. The paper's method gives none."""


@dataclass(frozen=True, eq=False)
class Approximation:
    """`recall` is the share of the sample's hits that the range search found; None if the sample has none."""

    sample_rows: int
    recall: float | None
    distances: Floats = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SearchResult:
    """The rows within `cutoff`, nearest first.

    Of the `total` rows that the filter and partitions admit, `scanned` were compared with the query, and `left_out`
    hold a zero or NaN vector. The two add up to `total` unless the search was approximate.
    """

    prompt: str | None
    model: str | None
    collection: str
    filter: str
    partitions: tuple[str, ...]
    as_of: datetime | None
    """When the snapshot that was searched was taken. None for a search of the collection itself."""
    cutoff: Cutoff
    scanned: int
    total: int
    left_out: int
    rows: Rows
    distances: Floats
    """The distance to `cutoff.vector` of each of `rows.keys`; not finite for a row that was left out."""
    positions: Ints
    """Where the hits lie in `rows.keys` and `distances`."""
    hit_fields: Sequence[Mapping[str, Any]] | None = None
    approximation: Approximation | None = None

    @cached_property
    def ids(self) -> list[Key]:
        return self.rows.keys[self.positions].tolist()

    @cached_property
    def hits(self) -> list[Hit]:
        return self.hits_at(self.positions, self.hit_fields or [{} for _ in self.positions])

    @property
    def estimates(self) -> Estimates | None:
        return self.cutoff.estimates

    @property
    def fitted_distances(self) -> Floats:
        distances = self.approximation.distances if self.approximation else self.distances
        return distances[np.isfinite(distances)]

    def iter_hits(self, output_fields: Sequence[str] = ("*",)) -> Iterator[Hit]:
        """The hits with these fields, read a page at a time as the iteration reaches it."""
        self.rows.layout.schema.check_fields(output_fields)
        for at in range(0, len(self.positions), _HITS_A_FETCH):
            page = self.positions[at : at + _HITS_A_FETCH]
            yield from self.hits_at(page, self.rows.fields(page, output_fields))

    def hits_at(self, positions: Ints, fields: Sequence[Mapping[str, Any]]) -> list[Hit]:
        distances, fit = self.distances[positions], self.cutoff.fit
        estimated = fit.probability(distances) if fit else None
        probabilities = [None] * len(distances) if estimated is None else estimated.tolist()
        return list(map(Hit, self.rows.keys[positions].tolist(), distances.tolist(), fields, probabilities))

    def __repr__(self) -> str:
        return f"<SearchResult {self.prompt!r}: {len(self.positions)} of {self.total} rows, {self.cutoff.status}>"
