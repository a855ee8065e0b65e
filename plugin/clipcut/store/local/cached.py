"""A local copy that is kept in the cache for as long as its source's fingerprint stays the same."""

import json
import mmap
import tempfile
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import BinaryIO, Generic, TypeVar

import pyarrow as pa

from clipcut.support import cache

Tables = Callable[[], Iterable[pa.Table]]
"""Reads the source. The tables have one schema, and there is at least one."""

_Opened = TypeVar("_Opened")


class CachedCopy(Generic[_Opened]):
    """Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: tuple[object, _Opened] | None = None

    def current(self, path: Path, fingerprint: str, tables: Tables, opened: Callable[[pa.Table], _Opened]) -> _Opened:
        """Take the `fingerprint` first, so that a write during the read makes the copy stale."""
        with self._lock:
            if not self._held or self._held[0] != (path, fingerprint, cache.seal(path)):
                table = _from_cache(path, fingerprint)
                value = opened(_into_cache(path, fingerprint, tables) if table is None else table)
                self._held = (path, fingerprint, cache.seal(path)), value
            return self._held[1]


def in_temporary_file(tables: Iterable[pa.Table]) -> pa.Table:
    """The file has no name, and goes when the table does."""
    with tempfile.TemporaryFile() as file:
        return _written(file, tables, "")


def _from_cache(path: Path, fingerprint: str) -> pa.Table | None:
    if cache.seal(path):
        with suppress(OSError, ValueError, KeyError, pa.ArrowException), path.open("rb") as file:
            table = _mapped(file)
            if json.loads(table.schema.metadata[b"fingerprint"]) == fingerprint:
                cache.mark_used(path)
                return table
    return None


def _into_cache(path: Path, fingerprint: str, tables: Tables) -> pa.Table:
    try:
        with cache.writing(path) as file:
            return _written(file, tables(), fingerprint)
    except OSError as error:
        cache.warn_unwritable(error)
        return in_temporary_file(tables())


def _written(file: BinaryIO, tables: Iterable[pa.Table], fingerprint: str) -> pa.Table:
    first = next(tables := iter(tables))
    schema = first.schema.with_metadata((first.schema.metadata or {}) | {b"fingerprint": json.dumps(fingerprint)})
    with pa.ipc.new_file(file, schema) as writer:
        for table in chain([first], tables):
            if len(table):
                writer.write(table.combine_chunks())
    file.flush()
    return _mapped(file)


def _mapped(file: BinaryIO) -> pa.Table:
    """The file may be closed, replaced or deleted afterwards."""
    return pa.ipc.open_file(pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))).read_all()
