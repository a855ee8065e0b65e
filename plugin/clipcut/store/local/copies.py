"""A collection's rows as one Arrow table."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from clipcut.store.layout import Layout
from clipcut.store.local.columns import as_numpy
from clipcut.store.local.store import DYNAMIC_COLUMN, PARTITION_COLUMN, LocalStore
from clipcut.support.arrays import Bools, Floats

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


def copy_tables(layout: Layout, partitions: Sequence[str], blocks: Iterable[Block]) -> Iterator[pa.Table]:
    scalars = scalar_columns(layout).with_metadata({"partitions": json.dumps(partitions)})
    nothing = (scalars.empty_table(), np.zeros(0, np.float32))  # so that there is a schema
    for table, vectors in chain([nothing], blocks):
        packed = pa.FixedSizeListArray.from_arrays(vectors.ravel(), layout.dimension)
        yield table.cast(scalars).append_column(_VECTOR_COLUMN, packed)


def store_of_copy(layout: Layout, table: pa.Table, live: Bools | None = None) -> LocalStore:
    blocks = [as_numpy(chunk.values).reshape(-1, layout.dimension) for chunk in table[_VECTOR_COLUMN].chunks]
    partitions = json.loads(table.schema.metadata[b"partitions"])
    return LocalStore(layout, table.drop_columns(_VECTOR_COLUMN), blocks, partitions, live)
