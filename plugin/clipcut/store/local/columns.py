"""Between Arrow and NumPy without a copy. Arrow's own conversions import pandas, which takes a fifth of a command."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clipcut.support.arrays import Ints


def as_numpy(column: pa.Array | pa.ChunkedArray) -> NDArray[Any]:
    """For a column without nulls."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    return np.array(column.to_pylist(), object) if pa.types.is_string(column.type) else np.from_dlpack(column)


def as_indices(rows: Ints) -> pa.Array:
    return pa.Array.from_buffers(pa.int64(), len(rows), [None, pa.py_buffer(np.ascontiguousarray(rows, np.int64))])


def values_at(column: pa.ChunkedArray, rows: Ints) -> list[Any]:
    return column.take(as_indices(rows)).to_pylist()
