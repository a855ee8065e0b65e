"""Ready-made embeddings: .npy, Parquet, and clip-retrieval's pairs of both."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from clipcut.errors import InputError, first_line
from clipcut.media.sources import File
from clipcut.support.arrays import Floats
from clipcut.support.paths import is_url, to_stored
from clipcut.support.tables import PATH_COLUMNS, column_name
from clipcut_ingest.metadata import field_name, storable
from clipcut_ingest.rows import Row, new_row

BATCH_ROWS = 2048
_VECTOR_COLUMNS = ("embedding", "embeddings", "vector", "emb", "img_emb", "image_embedding")


@dataclass(frozen=True)
class VectorFile:
    file: File
    rows: int
    dimension: int
    _table: str | None
    """The Parquet file with the other columns."""
    _vector_column: str | None

    @classmethod
    def open(cls, file: File) -> "VectorFile":
        if is_url(file.path):
            raise InputError(f"Ready-made vectors must be on this machine. Download {file.path} first.")
        with _reading_errors(file.path):
            if file.path.lower().endswith(".parquet"):
                table = _parquet(file.path)
                column = _vector_column(file.path, table.schema_arrow)
                lengths = (len(v) for batch in table.iter_batches(64, columns=[column]) for v in batch[0] if v.is_valid)
                return cls(file, table.metadata.num_rows, next(lengths, 0), file.path, column)
            array = np.lib.format.open_memmap(file.path, "r")
            if array.ndim != 2 or array.dtype.kind not in "fi":
                raise InputError(
                    f"{file.path} holds {array.dtype} of shape {array.shape}, not (rows, dimension) numbers."
                )
            beside = _table_beside(Path(file.path))
            if beside and (rows := _parquet(beside).metadata.num_rows) != len(array):
                raise InputError(f"{file.path} has {len(array):,} vectors, but {beside} has {rows:,} rows.")
            return cls(file, len(array), array.shape[1], beside, None)

    def paths(self) -> Iterator[str]:
        return (row["path"] for rows, _ in self.batches() for row in rows)

    def batches(self) -> Iterator[tuple[list[Row], Floats]]:
        with _reading_errors(self.file.path):
            start = 0
            for records, vectors in self._batches():
                yield [self._row(start + at, record) for at, record in enumerate(records)], vectors
                start += len(records)

    def _batches(self) -> Iterator[tuple[list[Row], Floats]]:
        if not self._table:
            for start in range(0, self.rows, BATCH_ROWS):
                vectors = self._from_array(start, BATCH_ROWS)
                yield [{}] * len(vectors), vectors
            return
        table, start = _parquet(self._table), 0
        scalars = [each.name for each in table.schema_arrow if not _holds_vectors(each.type)]
        for batch in table.iter_batches(BATCH_ROWS, columns=[*scalars, *filter(None, [self._vector_column])]):
            vectors = self._from_column(batch[-1]) if self._vector_column else self._from_array(start, len(batch))
            yield batch.select(scalars).to_pylist() or [{}] * len(batch), vectors
            start += len(batch)

    def _from_array(self, start: int, rows: int) -> Floats:
        # Mapped afresh, so that pages already read do not pile up in this process's memory.
        return np.array(np.lib.format.open_memmap(self.file.path, "r")[start : start + rows], dtype=np.float32)

    def _from_column(self, column: Any) -> Floats:
        present = column.is_valid().to_numpy(zero_copy_only=False)
        if (column.value_lengths().drop_null().to_numpy() != self.dimension).any():
            raise InputError(f"The vectors in {self.file.path} are not all of dimension {self.dimension}.")
        vectors = np.full((len(column), self.dimension), np.nan, dtype=np.float32)
        vectors[present] = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, self.dimension)
        return vectors

    def _row(self, number: int, record: Row) -> Row:
        row, has_path = new_row(self.file, str(number)) | {"row": number}, False
        for heading, value in record.items():
            if not has_path and column_name(heading) in PATH_COLUMNS and isinstance(value, str) and value:
                path, has_path = self._picture_path(value), True
                row |= {"path": path, "folder": os.path.dirname(path)}
            elif heading in ("width", "height") and isinstance(value, int):
                row[heading] = value
            else:
                row[field_name(heading)] = storable(value)
        return row

    def _picture_path(self, given: str) -> str:
        """A relative path counts from the table's folder if a file is there; else it stays as given, like a URL."""
        joined = os.path.join(os.path.dirname(self.file.path), given)
        return to_stored(os.path.normpath(joined)) if not os.path.isabs(given) and os.path.isfile(joined) else given


def _table_beside(array: Path) -> str | None:
    numbered = re.fullmatch(r"img_emb(_\d+)", array.stem)
    table = array.parent.parent / "metadata" / f"metadata{numbered[1]}.parquet" if numbered else None
    return str(table) if table and table.exists() else None


def _parquet(path: str) -> Any:
    import pyarrow.parquet as pq

    return pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False)


def _holds_vectors(kind: pa.DataType) -> bool:
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    return is_list and pa.types.is_floating(kind.value_type)


def _vector_column(path: str, schema: pa.Schema) -> str:
    lists = [each.name for each in schema if _holds_vectors(each.type)]
    named = [name for name in lists if column_name(name) in _VECTOR_COLUMNS] or lists
    if len(named) != 1:
        found = f"several ({', '.join(named)}); call the one to use 'embedding'" if named else "none"
        raise InputError(f"{path} needs one column of float lists, and has {found}.")
    return named[0]


@contextmanager
def _reading_errors(path: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, EOFError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}") from error
