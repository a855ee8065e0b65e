"""A local copy that is kept in the cache for as long as its source's fingerprint stays the same."""

import hashlib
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

    def current(self, entry: Path, fingerprint: str, tables: Tables, opened: Callable[[pa.Table], _Opened]) -> _Opened:
        """Take the `fingerprint` first, so that a write during the read makes the copy stale."""
        # Each version has a file of its own, since Windows cannot replace one that is mapped.
        path = Path(f"{entry}.{hashlib.sha256(fingerprint.encode()).hexdigest()[:32]}")
        with self._lock:
            if not self._held or self._held[0] != (path, cache.seal(path)):
                self._held = None  # so that the older file can be removed
                table = _from_cache(path)
                value = opened(_into_cache(entry, path, tables) if table is None else table)
                self._held = (path, cache.seal(path)), value
            return self._held[1]


def forget(entry: Path) -> None:
    """Remove the copies of every version, and of any entry whose name begins alike."""
    for path in entry.parent.glob(f"{entry.name}*"):
        with suppress(OSError):  # on Windows, a search still has it mapped
            path.unlink()


def in_temporary_file(tables: Iterable[pa.Table]) -> pa.Table:
    """The file has no name, and goes when the table does."""
    with tempfile.TemporaryFile() as file:
        _write(file, tables)
        return _mapped(file)


def _from_cache(path: Path) -> pa.Table | None:
    if cache.seal(path):
        with suppress(OSError, ValueError, pa.ArrowException), path.open("rb") as file:
            table = _mapped(file)
            cache.mark_used(path)
            return table
    return None


def _into_cache(entry: Path, path: Path, tables: Tables) -> pa.Table:
    for older in {entry, *entry.parent.glob(f"{entry.name}.*")} - {path}:
        with suppress(OSError):
            older.unlink()
    failure = None
    try:
        with cache.writing(path) as file:
            _write(file, tables())
    except OSError as error:
        failure = error
    table = _from_cache(path)  # after a failure, another process may have written it
    cache.evict()
    if table is None and failure:
        cache.warn_unwritable(failure)
    return in_temporary_file(tables()) if table is None else table


def _write(file: BinaryIO, tables: Iterable[pa.Table]) -> None:
    first = next(tables := iter(tables))
    with pa.ipc.new_file(file, first.schema) as writer:
        for table in chain([first], tables):
            if len(table):
                writer.write(table.combine_chunks())
    file.flush()


def _mapped(file: BinaryIO) -> pa.Table:
    """The file may be closed afterwards."""
    return pa.ipc.open_file(pa.py_buffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))).read_all()
