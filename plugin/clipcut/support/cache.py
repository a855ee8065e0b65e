"""The user's private cache folder. Everything in it can be computed again."""

import hashlib
import json
import logging
import os
import shutil
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from platformdirs import user_cache_path

from clipcut.errors import InputError
from clipcut.support import files
from clipcut.support.arrays import Floats

DEFAULT_LIMIT_GB = 10
_SEALED_TIME = 10**9  # every entry gets this modification time, so that any later write shows

logger = logging.getLogger(__name__)


def folder() -> Path:
    # A subfolder, so that eviction and clear() never touch other files under CLIPCUT_CACHE_DIR.
    return Path(os.environ.get("CLIPCUT_CACHE_DIR") or user_cache_path("clipcut")) / "clipcut-entries"


def limit_bytes() -> int:
    value = os.environ.get("CLIPCUT_CACHE_GB") or DEFAULT_LIMIT_GB
    try:
        return int(float(value) * 1e9)
    except (ValueError, OverflowError):
        raise InputError(f"CLIPCUT_CACHE_GB must be a number of gigabytes, not {value!r}.") from None


def entry(kind: str, key: object) -> Path:
    """Where the entry for a JSON-serialisable key lies, whether or not it exists."""
    return folder() / f"{kind}-{_digest(key)}"


def seal(path: Path) -> tuple[int, int] | None:
    """Identifies an entry that nothing has changed since it was written. None for any other, or a missing one."""
    with suppress(OSError):
        status = path.stat()
        if status.st_mtime == _SEALED_TIME:
            return status.st_ino, status.st_size
    return None


def mark_used(path: Path) -> None:
    with suppress(OSError):
        os.utime(path, (time.time(), _SEALED_TIME))


def warn_unwritable(error: Exception) -> None:
    logger.warning("Cannot write to the cache (%s). Set CLIPCUT_CACHE_DIR to a writable folder.", error)


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """Yield a scratch file that replaces `path` only once it is whole. Call `evict` when that has been opened."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with files.writing(path) as file:
        os.chmod(file.name, 0o600)
        yield file
    mark_used(path)  # only now: Windows sets a written file's time again when it is closed


class KeyValues:
    """Bytes by JSON-serialisable keys, in one entry. Safe to share between threads.

    If the cache cannot be written, or `identity` is None, it keeps nothing. What is damaged counts as missing.
    """

    def __init__(self, kind: str, identity: object) -> None:
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._path = entry(kind, identity)
        if identity is None:
            return
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            evict()
            self._database = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            warn_unwritable(error)
        self._run("PRAGMA synchronous = OFF")
        self._run("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB, checksum INTEGER)")

    def get(self, key: object) -> bytes | None:
        rows = self._run("SELECT value, checksum FROM entries WHERE key = ?", _digest(key))
        return next((value for value, checksum in rows if zlib.crc32(value) == checksum), None)

    def put(self, key: object, value: bytes) -> None:
        self._run("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", _digest(key), value, zlib.crc32(value))

    def clear(self) -> None:
        self._run("DELETE FROM entries")

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
                mark_used(self._path)
            self._database = None

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._database.execute(statement, values).fetchall() if self._database else []
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):
                    warn_unwritable(error)
                else:  # the file is damaged
                    self._path.unlink(missing_ok=True)
                self._database = None
                return []


def vectors(kind: str, identity: str, texts: Sequence[str], compute: Callable[[], Floats]) -> Floats:
    """One model's vectors for some texts, one row each. They are computed only if they are not cached."""
    with closing(KeyValues(kind, identity)) as cached:
        if (stored := cached.get(texts)) is None:
            cached.put(texts, stored := compute().astype("<f4").tobytes())
    return np.frombuffer(stored, "<f4").reshape(len(texts), -1).copy()


def size_bytes() -> int:
    return sum(status.st_size for _, status in _entries())


def clear() -> None:
    with suppress(FileNotFoundError):
        shutil.rmtree(folder())


def _digest(key: object) -> str:
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]


def _entries() -> Iterator[tuple[Path, os.stat_result]]:
    for path in folder().glob("*"):
        with suppress(FileNotFoundError):  # another process evicted it
            yield path, path.stat()


def evict() -> None:
    """Keep the most recently used entries that fit the limit."""
    room = limit_bytes()
    for path, status in sorted(_entries(), key=lambda item: -item[1].st_atime):
        abandoned = path.name.startswith(files.SCRATCH_PREFIX) and time.time() - status.st_ctime > 3600
        if status.st_size <= room and not abandoned:
            room -= status.st_size
        else:
            with suppress(OSError):
                path.unlink()
