"""Rows held on this machine: an array in memory, or a memory-mapped copy of a collection."""

import copy
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from clipcut.errors import InputError, first_line
from clipcut.store.layout import Field, Layout, Schema, check_partitions
from clipcut.store.local.columns import as_indices, as_numpy, values_at
from clipcut.store.local.regions import LocalRegions
from clipcut.store.protocol import Keys
from clipcut.support.arrays import Bools, Floats, Ints, unit
from clipcut.support.running import stop_if_cancelled
from clipcut.support.threads import in_order

DYNAMIC_COLUMN = "$meta"  # as Milvus names it; one JSON object a row
PARTITION_COLUMN = "$partition"
BLOCK_ROWS = 8192


class LocalStore:
    """`blocks` hold unit float32 vectors, in the order of `table`'s rows of scalar fields.

    Rows that are not `live` have been replaced or deleted, and are never selected.
    """

    place = None

    def __init__(
        self,
        layout: Layout,
        table: pa.Table,
        blocks: Sequence[Floats],
        partitions: Sequence[str] = (),
        live: Bools | None = None,
    ) -> None:
        self.layout = layout
        self.table = table
        self.blocks = blocks
        self.starts = np.cumsum([0, *map(len, blocks)])
        self.keys: Keys = as_numpy(table[layout.schema.key.name])
        self._partitions = partitions
        self._live = np.ones(len(self.keys), dtype=bool) if live is None else live
        self._regions: LocalRegions | None = None

    @classmethod
    def from_vectors(cls, vectors: ArrayLike) -> "LocalStore":
        try:
            matrix = np.asarray(vectors, dtype=np.float32, order="C")
        except (TypeError, ValueError) as error:
            raise InputError(f"Vectors must be numbers in rows of one length: {first_line(error)}") from None
        if matrix.ndim != 2 or not matrix.shape[1]:
            raise InputError(f"Vectors must have the shape (rows, dimension), not {matrix.shape}.")
        vector = Field("vector", "FLOAT_VECTOR", dimension=matrix.shape[1])
        layout = Layout(Schema("vectors", (Field("id", "INT64", is_key=True), vector)), vector)
        blocks = [unit(matrix[at : at + BLOCK_ROWS]) for at in range(0, len(matrix), BLOCK_ROWS)]
        return cls(layout, pa.table({"id": np.arange(len(matrix), dtype=np.int64)}), blocks)

    def describe(self) -> Layout:
        return self.layout

    def with_regions(self, regions: LocalRegions | None) -> "LocalStore":
        store = copy.copy(self)
        store._regions = regions
        return store

    def regions(self) -> LocalRegions | None:
        return self._regions

    def some_rows(self, filter: str, partitions: Sequence[str], enough: int) -> tuple["LocalRows", int]:
        return (rows := self.select(filter, partitions)), len(rows.keys)

    def sample(self, filter: str, partitions: Sequence[str]) -> None:
        return None

    def snapshot(self) -> "LocalStore":
        return self

    def select(self, filter: str = "", partitions: Sequence[str] = (), hopefully: bool = False) -> "LocalRows":
        kept = self._live.copy()
        if partitions:
            check_partitions(partitions, self._partitions)
            import pyarrow.compute as pc

            kept &= pc.is_in(self.table[PARTITION_COLUMN], pa.array(partitions)).to_numpy()
        if filter.strip():
            from clipcut.store.local.filters import matching

            kept &= matching(filter, self.layout.schema, self.table)
        return LocalRows(self, np.flatnonzero(kept))


class LocalRows:
    score_error, is_remote = 0.0, False

    def __init__(self, store: LocalStore, selected: Ints) -> None:
        self.layout = store.layout
        self.keys = store.keys[selected]
        self._store = store
        self._selected = selected

    def distances(self, queries: Floats) -> Floats:
        result = np.empty((len(queries), len(self.keys)), dtype=np.float32)
        columns = queries.astype(np.float32)

        def score(part: tuple[slice, Floats]) -> None:
            # One dot product a pair: a matrix product rounds a row differently by where it lies.
            result[:, part[0]] = np.vecdot(part[1][:, None], columns).T

        parts = self._gather(self._selected)
        for _ in in_order(score, parts) if len(self.keys) > 2 * BLOCK_ROWS else map(score, parts):
            stop_if_cancelled()
        return np.subtract(1, result, out=result)

    def distances_up_to(self, queries: Floats, reach: float) -> Floats:
        """As a product of matrices, which is quicker for many queries. Its rounding does not matter for copies."""
        columns = np.ascontiguousarray(queries.T, np.float32)
        result = np.empty((len(self.keys), len(queries)), dtype=np.float32)
        for span, block in self._gather(self._selected):
            np.matmul(block, columns, out=result[span])
            stop_if_cancelled()
        return np.subtract(1, result, out=result).T

    def part(self, positions: Ints) -> "LocalRows":
        """A copy of the keys and vectors alone, which is quicker to read several times than scattered rows."""
        selected = self._selected[positions]
        keys = self._store.table.select([self.layout.schema.key.name]).take(as_indices(selected))
        return LocalStore(self.layout, keys, [block for _, block in self._gather(selected)]).select()

    def vectors(self, positions: Ints) -> Floats:
        rising, order = np.unique(self._selected[positions], return_inverse=True)
        result = np.empty((len(rising), self.layout.dimension), dtype=np.float32)
        for span, block in self._gather(rising):
            result[span] = block
        return result[order]

    def fields(self, positions: Ints, names: Sequence[str]) -> list[dict[str, Any]]:
        schema, table, rows = self.layout.schema, self._store.table, self._selected[positions]
        result: list[dict[str, Any]] = [{} for _ in rows]
        for field in schema.scalars:
            if field.name in names or "*" in names:
                for row, value in zip(result, values_at(table[field.name], rows), strict=True):
                    row[field.name] = json.loads(value) if field.type == "JSON" and value else value
        dynamic = set(names) - {field.name for field in schema.scalars}
        if schema.dynamic and dynamic:
            # A plain name stands verbatim in the JSON of a row that has it, so most rows need no parsing.
            is_plain = all(name.isascii() and name.isidentifier() for name in dynamic)
            may_hold = re.compile("|".join(dynamic) if is_plain else '"').search
            for row, text in zip(result, values_at(table[DYNAMIC_COLUMN], rows), strict=True):
                if text and may_hold(text):
                    row.update(item for item in json.loads(text).items() if item[0] in dynamic or "*" in dynamic)
        return result

    def release(self) -> None:
        pass

    def _gather(self, rising: Ints) -> Iterator[tuple[slice, Floats]]:
        bounds = np.searchsorted(rising, self._store.starts)
        for block, start, low, high in zip(self._store.blocks, self._store.starts, bounds, bounds[1:], strict=False):
            if high > low:
                yield slice(low, high), block if high - low == len(block) else block[rising[low:high] - start]
