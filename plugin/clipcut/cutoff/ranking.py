"""One query's ranking of a collection, and the bounded samples of vectors that `auto` reads from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from clipcut.arrays import Floats, Ints
from clipcut.cutoff.result import Cutoff, rising

ReadVectors = Callable[[Ints], Floats | None]

SAMPLE_ROWS = 128
POOL_ROWS = 1000
_RUNS = 32
_MARGIN = 5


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
class Sample:
    """Unit vectors and their distances, nearest first."""

    vectors: Floats
    distances: Floats


class Ranking:
    """Rows are sampled by rank, not by id, so that any order or back end gives the same sample."""

    def __init__(self, vector: Floats, distances: Floats, read_vectors: ReadVectors) -> None:
        self.vector = vector
        self._order = np.argsort(distances)[: np.isfinite(distances).sum()]
        self.distances = rising(distances)
        self._read_vectors = read_vectors

    def overview(self) -> Sample | None:
        """Rows spread evenly over the whole ranking. None if the store gives no vectors."""
        return self._sample(len(self.distances), SAMPLE_ROWS)

    def pool(self, group_rows: int) -> Sample:
        """Rows spread evenly over the nearest group and the four times as many behind it."""
        # In steps, so that one row more or less in the group seldom changes the sample.
        reach = POOL_ROWS * 1.25 ** np.ceil(np.log(max(1, 5 * group_rows / POOL_ROWS)) / np.log(1.25))
        sample = self._sample(min(int(reach), len(self.distances)), POOL_ROWS)
        assert sample is not None
        return sample

    def _sample(self, reach: int, size: int) -> Sample | None:
        runs, length = (1, reach) if reach <= size else (_RUNS, size // _RUNS)
        starts = ((np.arange(runs) + 0.5) * reach / runs - length / 2).astype(np.intp)
        wanted = (starts[:, None] + np.arange(length)).ravel()
        # Rounding swaps neighbouring ranks. Reading a margin and ranking again in float64 undoes that.
        margins = (starts[:, None] + np.arange(-_MARGIN, length + _MARGIN)).ravel()
        read = np.unique(margins.clip(0, len(self._order) - 1))
        vectors = self._read_vectors(self._order[read])
        if vectors is None:
            return None
        exact = 1 - np.einsum("ij,j->i", vectors, self.vector, dtype=np.float64)
        kept = np.argsort(exact)[np.searchsorted(read, wanted)]
        kept = kept[np.isfinite(exact[kept])]  # a row may have been deleted since the scan
        return Sample(vectors[kept], exact[kept])
