"""A collection's rows as one Arrow file, which is searched through a memory map."""

import json
import mmap
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, BinaryIO

import pyarrow as pa

from clipcut.store.layout import Layout
from clipcut.store.local.store import DYNAMIC_COLUMN, PARTITION_COLUMN, LocalStore
from clipcut.support.arrays import Floats

Block = tuple[pa.Table, Floats]
"""Scalar fields, and the unit vectors of the same rows."""

_VECTOR_COLUMN = "$vector"
_TYPES = {
    "BOOL": pa.bool_(),
    "INT8": pa.int8(),
    "INT16": pa.int16(),
    "INT32": pa.int32(),
    "INT64": pa.int64(),
    "FLOAT": pa.float32(),
    "DOUBLE": pa.float64(),
    "TIMESTAMPTZ": pa.timestamp("us", "UTC"),
}


@dataclass(frozen=True)
class StoredCopy:
    store: LocalStore
    fingerprint: str


def scalar_columns(layout: Layout) -> pa.Schema:
    """The types that Milvus Lite uses, since its filter engine reads these columns."""
    columns = {
        each.name: pa.list_(_TYPES.get(each.element_type, pa.string()))
        if each.element_type
        else _TYPES.get(each.type, pa.string())
        for each in layout.schema.scalars
    }
    extra = [DYNAMIC_COLUMN] * layout.schema.dynamic + [PARTITION_COLUMN]
    return pa.schema(columns | dict.fromkeys(extra, pa.string()))


def scalar_table(layout: Layout, rows: Sequence[Mapping[str, Any]], partition: str) -> pa.Table:
    """The table for rows as pymilvus gives them."""
    declared = {each.name: each.type for each in layout.schema.scalars}
    convert = {"JSON": json.dumps, "ARRAY": list, "TIMESTAMPTZ": datetime.fromisoformat}
    columns = {name: [row.get(name) for row in rows] for name in declared}
    for name, kind in declared.items():
        if kind in convert:
            columns[name] = [None if value is None else convert[kind](value) for value in columns[name]]  # type: ignore[operator]
    columns[DYNAMIC_COLUMN] = [json.dumps({name: row[name] for name in row if name not in declared}) for row in rows]
    return pa.table(columns | {PARTITION_COLUMN: [partition] * len(rows)}, scalar_columns(layout))


def write_copy(
    file: BinaryIO, layout: Layout, partitions: Sequence[str], blocks: Iterable[Block], fingerprint: str = ""
) -> None:
    scalars = scalar_columns(layout)
    columns = scalars.append(pa.field(_VECTOR_COLUMN, pa.list_(pa.float32(), layout.dimension)))
    columns = columns.with_metadata({"partitions": json.dumps(partitions), "fingerprint": fingerprint})
    with pa.ipc.new_file(file, columns) as writer:
        for table, vectors in blocks:
            if len(table):
                packed = pa.FixedSizeListArray.from_arrays(vectors.ravel(), layout.dimension)
                writer.write(table.cast(scalars).append_column(_VECTOR_COLUMN, packed).combine_chunks())
    file.flush()


def read_copy(file: BinaryIO, layout: Layout) -> StoredCopy:
    """The file may be closed, replaced or deleted afterwards."""
    mapped = pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    table = pa.ipc.open_file(mapped).read_all()
    blocks = [chunk.values.to_numpy().reshape(len(chunk), -1) for chunk in table[_VECTOR_COLUMN].chunks]
    partitions, fingerprint = (table.schema.metadata[name].decode() for name in (b"partitions", b"fingerprint"))
    return StoredCopy(
        LocalStore(layout, table.drop_columns(_VECTOR_COLUMN), blocks, json.loads(partitions)), fingerprint
    )


def temporary_copy(layout: Layout, partitions: Sequence[str], blocks: Iterable[Block]) -> LocalStore:
    """A copy in a nameless file, which goes when the store does."""
    with tempfile.TemporaryFile() as file:
        write_copy(file, layout, partitions, blocks)
        return read_copy(file, layout).store
