"""The labels that a user has given, kept between runs. docs/formats.md describes the file."""

import os
import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
from platformdirs import user_data_path

from clipcut.arrays import Floats
from clipcut.errors import ClipcutError, first_line
from clipcut.store.rows import Key

VERSION = 1
_SIGNATURE_VALUES = 16
_SCHEMA = """
CREATE TABLE IF NOT EXISTS labels (
    collection TEXT NOT NULL, prompt TEXT NOT NULL, row NOT NULL, signature BLOB NOT NULL, matches INTEGER NOT NULL,
    PRIMARY KEY (collection, prompt, row)
)"""


def labels_file() -> Path:
    return Path(os.environ.get("CLIPCUT_DATA_DIR") or user_data_path("clipcut")) / "labels.sqlite"


def signature(vector: Floats) -> Floats:
    """Enough of a row's unit vector to tell that the row now shows another picture."""
    return np.array([part.sum() for part in np.array_split(vector, _SIGNATURE_VALUES)], dtype="<f4")


class LabelBook:
    """One prompt's labels in one collection. Each change is on disk when its call returns."""

    def __init__(self, collection: str, prompt: str) -> None:
        self._scope = (_text(collection), _text(prompt))

    def read(self) -> dict[Key, tuple[Floats, bool]]:
        """Each labelled row's signature and answer."""
        if not labels_file().exists():
            return {}
        with _database() as database:
            query = "SELECT row, signature, matches FROM labels WHERE collection = ? AND prompt = ? ORDER BY rowid"
            rows = database.execute(query, self._scope)
            return {key: (np.frombuffer(stored, "<f4"), bool(matches)) for key, stored, matches in rows}

    def write(self, key: Key, vector: Floats, matches: bool) -> None:
        with _database() as database:
            values = (*self._scope, key, signature(vector).tobytes(), matches)
            database.execute("INSERT OR REPLACE INTO labels VALUES (?, ?, ?, ?, ?)", values)

    def forget(self, key: Key) -> None:
        with _database() as database:
            database.execute("DELETE FROM labels WHERE collection = ? AND prompt = ? AND row = ?", (*self._scope, key))


def move_labels(collection: str | None, new_keys: Mapping[Key, Key]) -> None:
    """For rows whose ids change. `collection` is None where labels are not saved."""
    if collection and labels_file().exists():
        with _database() as database:
            labelled = database.execute("SELECT DISTINCT row FROM labels WHERE collection = ?", [_text(collection)])
            changes = [(new_keys[key], _text(collection), key) for (key,) in labelled if key in new_keys]
            database.executemany("UPDATE OR REPLACE labels SET row = ? WHERE collection = ? AND row = ?", changes)


def _text(name: str) -> str:
    return name.encode(errors="backslashreplace").decode()


@contextmanager
def _database() -> Iterator[sqlite3.Connection]:
    path = labels_file()
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        with closing(sqlite3.connect(path, timeout=30)) as database, database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise ClipcutError(f"The labels in {path} were saved by a newer release. Upgrade clipcut.")
            if not version:
                database.execute(_SCHEMA)
                database.execute(f"PRAGMA user_version = {VERSION}")
            yield database
    except (sqlite3.Error, OSError) as error:
        raise ClipcutError(f"Cannot keep labels in {path}: {first_line(error)}. Set CLIPCUT_DATA_DIR.") from error
