"""What a run has computed, saved as it goes, so that the next one can resume."""

import hashlib
import json
import sqlite3
import threading
from contextlib import suppress
from typing import Any

import PIL

import clipcut
from clipcut.support import cache


class Journal:
    """JSON values in the cache. If that cannot be written, the run goes on without. Safe to share between threads."""

    def __init__(self, kind: str, identity: object) -> None:
        """An `identity` of None keeps nothing."""
        self._lock = threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._path = cache.entry(kind, [clipcut.__version__, PIL.__version__, identity])
        if identity is None:
            return
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            cache.evict()
            self._database = sqlite3.connect(self._path, timeout=30, isolation_level=None, check_same_thread=False)
        except (OSError, sqlite3.Error) as error:
            cache.warn_unwritable(error)
        self._run("PRAGMA synchronous = OFF")
        self._run("CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value TEXT)")

    def get(self, key: object) -> Any:
        rows = self._run("SELECT value FROM entries WHERE key = ?", _digest(key))
        with suppress(ValueError, TypeError):
            return json.loads(rows[0][0]) if rows else None
        return None

    def put(self, key: object, value: object) -> None:
        self._run("INSERT OR REPLACE INTO entries VALUES (?, ?)", _digest(key), json.dumps(value))

    def clear(self) -> None:
        self._run("DELETE FROM entries")

    def close(self) -> None:
        with self._lock:
            if self._database:
                self._database.close()
                cache.mark_used(self._path)
            self._database = None

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                return self._database.execute(statement, values).fetchall() if self._database else []
            except sqlite3.DatabaseError as error:
                if isinstance(error, sqlite3.OperationalError):
                    cache.warn_unwritable(error)
                else:  # damaged
                    self._path.unlink(missing_ok=True)
                self._database = None
                return []


def _digest(key: object) -> bytes:
    return hashlib.sha256(json.dumps(key).encode()).digest()[:16]
