"""The rows of an embedded collection at one instant, which stay readable whatever Milvus Lite does next.

Lite only appends to its log, and never changes a flushed file. So it is enough to map each file up to its length then.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from clipcut.errors import StoreError, first_line
from clipcut.store.layout import Schema
from clipcut.store.local.store import BLOCK_ROWS, DYNAMIC_COLUMN, PARTITION_COLUMN
from clipcut.support.arrays import Bools

_Rows: TypeAlias = pa.Table | pa.RecordBatch


@dataclass(frozen=True)
class Moment:
    """Its tables hold the scalar fields, the vector fields that are asked for, and each row's partition."""

    folder: Path
    schema: Schema
    partitions: list[str]
    flushed_version: str
    """The same for as long as only the log has changed."""
    data_files: Sequence[tuple[str, pa.Buffer]]
    """Each with its partition."""
    delete_files: Sequence[pa.Buffer]
    log_files: Mapping[str, pa.Buffer]
    """By name, oldest first."""

    def tables(self) -> Iterator[pa.Table]:
        """All live rows, without their vectors."""
        for table in self.flushed():
            yield table.filter(self.is_untouched_by_log(table))
        for table in self.logged():
            yield table.filter(self.is_live_in_log)

    def column(self, name: str) -> dict[Any, Any]:
        """One declared field of the live rows, by key."""
        fields = tuple(each for each in self.schema.fields if each.is_key or each.name == name)
        tables = replace(self, schema=replace(self.schema, fields=fields, dynamic=False)).tables()
        return {row[self._key]: row[name] for table in tables for row in table.to_pylist()}

    def count(self) -> int:
        deleted, written = self._flushed_events()
        return int(_newest(deleted + self._logged_deletes, written + self.logged_inserts, self._key).sum())

    def flushed(self, vector_fields: Sequence[str] = (), rows: int = BLOCK_ROWS) -> Iterator[pa.Table]:
        """The rows that were live at the last flush."""
        import pyarrow.parquet as pq

        names, live, at = self._columns(vector_fields), _newest(*self._flushed_events(), self._key), 0
        for partition, data in self.data_files:
            with self._damage_reported():
                for batch in pq.ParquetFile(data, buffer_size=2**20, pre_buffer=False).iter_batches(
                    rows, columns=names
                ):
                    table = pa.Table.from_batches([batch]).select(names)
                    table = table.append_column(PARTITION_COLUMN, pa.repeat(partition, len(batch)))
                    kept, at = live[at : at + len(table)], at + len(table)
                    yield table if kept.all() else table.filter(kept)

    def logged(self, vector_fields: Sequence[str] = (), skipped_inserts: int = 0) -> list[pa.Table]:
        """The rows of the `logged_inserts`, live or not: one table, or none. It refers to the mapped log."""
        if not (batches := self.logged_inserts[skipped_inserts:]):
            return []
        table = pa.Table.from_batches(batches)
        return [table.select(self._columns(vector_fields)).append_column(PARTITION_COLUMN, table["_partition"])]

    @cached_property
    def logged_inserts(self) -> list[pa.RecordBatch]:
        """Those of a later moment with the same `flushed_version` begin with these."""
        return self._batches("wal_data")

    @property
    def is_live_in_log(self) -> Bools:
        """For each logged row."""
        return _newest(self._logged_deletes, self.logged_inserts, self._key)

    def is_untouched_by_log(self, flushed: pa.Table) -> Bools:
        """For each of these rows, whether the log neither replaces nor deletes it."""
        if not (events := self.logged_inserts + self._logged_deletes):
            return np.ones(len(flushed), dtype=bool)
        import pyarrow.compute as pc

        return ~pc.is_in(flushed[self._key], _joined(events, self._key)).to_numpy()

    @cached_property
    def _logged_deletes(self) -> list[pa.RecordBatch]:
        return self._batches("wal_delta")

    @property
    def _key(self) -> str:
        return self.schema.key.name

    def _columns(self, vector_fields: Sequence[str]) -> list[str]:
        return [*(each.name for each in self.schema.scalars), *[DYNAMIC_COLUMN] * self.schema.dynamic, *vector_fields]

    def _flushed_events(self) -> tuple[list[pa.Table], list[pa.Table]]:
        import pyarrow.parquet as pq

        with self._damage_reported():
            deleted, written = (
                [pq.ParquetFile(data).read([self._key, "_seq"]) for data in files]
                for files in (self.delete_files, [data for _, data in self.data_files])
            )
        return deleted, written

    def _batches(self, kind: str) -> list[pa.RecordBatch]:
        batches = []
        for data in (data for name, data in self.log_files.items() if name.startswith(kind)):
            # The last may be half written. Lite too takes a log to end at the first batch that is not whole.
            with suppress(pa.ArrowInvalid, OSError):
                for batch in pa.ipc.open_stream(data):
                    batch.validate(full=True)
                    batches.append(batch)
        return batches

    @contextmanager
    def _damage_reported(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowException, OSError) as error:
            raise damaged(self.folder, error) from error


def damaged(folder: Path, error: Exception) -> StoreError:
    return StoreError(f"The files in {folder} are damaged: {first_line(error)}")


def _joined(parts: Sequence[_Rows], name: str) -> pa.Array:
    columns = [part[name] for part in parts]
    return pa.concat_arrays([each.combine_chunks() if isinstance(each, pa.ChunkedArray) else each for each in columns])


def _newest(deleted: Sequence[_Rows], written: Sequence[_Rows], key: str) -> Bools:
    """For each written row, whether it is the last thing that happened to its key."""
    events = [*deleted, *written]
    if not any(map(len, written)):
        return np.zeros(0, dtype=bool)
    codes = _joined(events, key).dictionary_encode().indices.to_numpy()
    order = np.lexsort((_joined(events, "_seq").to_numpy(), codes))
    last = np.zeros(len(order), dtype=bool)
    last[order[np.r_[np.diff(codes[order]) != 0, True]]] = True
    return last[sum(map(len, deleted)) :]
