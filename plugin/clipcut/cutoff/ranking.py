"""One query's ranking of a collection, and the bounded sample of vectors that `auto` reads from it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, runtime_checkable

import numpy as np

from clipcut.cutoff.result import Cutoff, rising
from clipcut.support.arrays import Floats, Ints

NEAREST_ROWS = 160
_RUNS, _RUN_ROWS = 44, 8
SAMPLE_ROWS = NEAREST_ROWS + _RUNS * _RUN_ROWS
_MARGIN = 4


class Source(Protocol):
    """The rows of a store, as far as a method needs them."""

    def distances(self, queries: Floats) -> Floats: ...

    def vectors(self, positions: Ints) -> Floats | None:
        """Shape (positions, dimension). Where a row is as near as its nearest region, that has an axis in between."""


@runtime_checkable
class SourceByRegion(Source, Protocol):
    def whole_distances(self, queries: Floats) -> Floats:
        """Of the pictures' own vectors alone, which is a far shorter pass."""


@runtime_checkable
class SourceByRange(Source, Protocol):
    def distances_up_to(self, queries: Floats, reach: float) -> Floats:
        """As `distances`, but quicker, since a row farther than `reach` may get NaN."""


def nearest_to(query: Floats, vectors: Floats) -> Floats:
    """One vector a row, from what `Source.vectors` gives."""
    if vectors.ndim == 2:
        return vectors
    return vectors[np.arange(len(vectors)), (vectors @ query.astype(vectors.dtype)).argmax(axis=1)]


@dataclass(frozen=True)
class Plan:
    """The final query vector, and the function that turns every row's distance to it into a cutoff."""

    vector: Floats
    finish: Callable[[Floats], Cutoff]


class Method(Protocol):
    """A query as one method reads it. It ranks by `vector` first, and may then choose another."""

    vector: Floats

    def plan(self, ranking: "Ranking", prefer: str) -> Plan: ...


@dataclass(frozen=True)
class WeightedSample:
    """Unit vectors, nearest first. Each stands for as many rows of the ranking as its weight says."""

    vectors: Floats
    weights: Floats
    regions: Floats | None = None
    """All vectors of each row, where `vectors` has only the nearest."""

    def scores(self, directions: Floats) -> Floats:
        """Each row's best cosine to one direction, or to each of several.

        The query's score is the best of many, so a rival's must be too, or any query would seem to stand out.
        """
        if self.regions is None:
            return self.vectors @ directions.T
        rows, regions, dimension = self.regions.shape
        return (
            (self.regions.reshape(-1, dimension) @ directions.T)
            .reshape(rows, regions, *directions.shape[:-1])
            .max(axis=1)
        )

    @cached_property
    def shares(self) -> Floats:
        return (self.weights / self.weights.sum()).astype(np.float32)

    @cached_property
    def mean(self) -> Floats:
        """An estimate of the mean of all rows."""
        return self.shares @ self.vectors

    @cached_property
    def similarities(self) -> Floats:
        return self.vectors @ self.vectors.T

    def products_about(self, centre: Floats) -> Floats:
        """The dot product of each pair of vectors, after `centre` is taken from all."""
        along = self.vectors @ centre
        return self.similarities - along - along[:, None] + centre @ centre

    def deviation(self, direction: Floats) -> float:
        """An estimate of how widely all rows scatter along a unit vector."""
        return max(float(np.sqrt(self.shares @ (self.vectors @ direction - self.mean @ direction) ** 2)), 1e-6)


class Ranking:
    """`by_row` holds each row's distance to `vector`, and `distances` the finite ones in rising order."""

    def __init__(self, vector: Floats, by_row: Floats, source: Source) -> None:
        self.vector, self.by_row, self.source = vector, by_row, source
        self.distances = rising(by_row)

    def turned(self, vector: Floats, by_row: Floats) -> "Ranking":
        """The rows that count in this ranking, by their distances to another vector."""
        return Ranking(vector, np.where(np.isfinite(self.by_row), by_row, np.nan), self.source)

    @cached_property
    def sample(self) -> WeightedSample | None:
        """The nearest rows, and ever fewer of the farther ones. None if the store gives no vectors."""
        ranks, weights = _sampled_ranks(len(self.distances))
        if (found := self.rows_at(ranks)) is None:
            return None
        _, vectors = found
        nearest = nearest_to(self.vector, vectors)
        exists = np.isfinite(nearest[:, 0])  # a row may have been deleted since the scan
        return WeightedSample(nearest[exists], weights[exists], vectors[exists] if vectors.ndim == 3 else None)

    def rows_at(self, ranks: Ints) -> tuple[Ints, Floats] | None:
        """Their positions and vectors. Rows are picked by rank, not by id, so any order or back end gives the same."""
        # Rounding swaps neighbouring ranks. Reading a margin and ranking again in float64 undoes that.
        read = np.unique((ranks[:, None] + np.arange(-_MARGIN, _MARGIN + 1)).clip(0, len(self.distances) - 1))
        counted = np.flatnonzero(np.isfinite(self.by_row))  # a NaN takes NumPy off its fast sort
        positions = counted[np.argsort(self.by_row[counted])[read]]
        if (vectors := self.source.vectors(positions)) is None:
            return None
        exact = 1 - np.einsum("ij,j->i", nearest_to(self.vector, vectors), self.vector, dtype=np.float64)
        kept = np.argsort(exact)[np.searchsorted(read, ranks)]
        return positions[kept], vectors[kept]


def _sampled_ranks(rows: int) -> tuple[Ints, Floats]:
    """Ranks and their weights. Behind the nearest rows, a run is taken from each of ever longer stretches."""
    if rows <= SAMPLE_ROWS:
        return np.arange(rows), np.ones(rows)
    growth = (rows / SAMPLE_ROWS) ** (np.arange(_RUNS) / _RUNS)
    lengths = _RUN_ROWS + (rows - SAMPLE_ROWS) * growth / growth.sum()
    starts = (NEAREST_ROWS + np.cumsum(lengths) - (lengths + _RUN_ROWS) / 2).astype(np.intp)
    runs = (starts[:, None] + np.arange(_RUN_ROWS)).ravel()
    return np.r_[np.arange(NEAREST_ROWS), runs], np.r_[np.ones(NEAREST_ROWS), np.repeat(lengths / _RUN_ROWS, _RUN_ROWS)]
