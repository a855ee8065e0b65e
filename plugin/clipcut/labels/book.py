"""The labels that users have given, as a log to which entries are only added. docs/formats.md describes the file."""

import os
import re
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_data_path

from clipcut.errors import ClipcutError, first_line
from clipcut.store.lite.files import database_of
from clipcut.store.protocol import Key
from clipcut.support.text import storable

VERSION = 2
_FILE_IN_DATABASE = "clipcut-labels.sqlite"
_CREATE = """
CREATE TABLE answers (
    prompt TEXT NOT NULL, row NOT NULL, matches INTEGER, given_ns INTEGER NOT NULL, collection TEXT NOT NULL,
    signature BLOB NOT NULL, digest TEXT NOT NULL, file_version TEXT NOT NULL, location TEXT NOT NULL,
    PRIMARY KEY (prompt, row, given_ns, collection, signature, digest, file_version)
) WITHOUT ROWID"""
_FROM_VERSION_1 = (
    "INSERT INTO answers SELECT prompt, row, matches, rowid, collection, signature, '', '', '' FROM labels"
)


class Entry(NamedTuple):
    """An answer about one row, with what shows whether a row with that id holds the same picture."""

    prompt: str
    row: Key
    matches: bool | None
    """None takes an earlier answer back."""
    given_ns: int
    collection: str
    signature: bytes
    digest: str
    file_version: str
    location: str
    """The picture's `path`, `member` and `time`, as JSON."""


def labels_file() -> Path:
    return Path(os.environ.get("CLIPCUT_DATA_DIR") or user_data_path("clipcut")) / "labels.sqlite"


def prompt_key(text: str) -> str:
    """A query in the one spelling under which its labels are saved. Upper-case AND, OR, NOT and VERSUS join terms."""
    words = storable(text).split()
    return " ".join(word if re.fullmatch("AND|OR|NOT|VERSUS", word) else word.lower() for word in words)


class LabelBook:
    """The user's file, which outlives any collection, and a copy inside `database`, which travels with that.

    Each entry is on disk when its call returns.
    """

    def __init__(self, database: Path | None = None) -> None:
        self._travelling = database / _FILE_IN_DATABASE if database else None

    def read(self, prompt: str | None = None) -> list[Entry]:
        """The entries of one prompt or of all, the oldest first."""
        entries = {entry for path in self._paths() for entry in _read(path, prompt)}
        return sorted(entries, key=lambda entry: entry.given_ns)

    def add(self, entries: Sequence[Entry]) -> None:
        if entries:
            _add(labels_file(), entries)
            if self._travelling:
                with suppress(ClipcutError):  # the database may be read-only
                    _add(self._travelling, entries)

    def complete(self, entries: Sequence[Entry], prompt: str | None) -> None:
        """Add to each file those of the entries that it lacks. Reading labels must not fail over that."""
        for path in self._paths() if entries else ():
            with suppress(ClipcutError):
                if lacking := set(entries) - set(_read(path, prompt)):
                    _add(path, lacking)

    def _paths(self) -> list[Path]:
        return [labels_file(), *filter(None, [self._travelling])]


def _read(path: Path, prompt: str | None) -> list[Entry]:
    if not path.exists():
        return []
    with _opened(path) as book:
        condition, values = ("", []) if prompt is None else ("WHERE prompt = ?", [prompt])
        rows = book.execute(f"SELECT * FROM answers {condition}", values)
        return [
            Entry(name, row, None if matches is None else bool(matches), *rest) for name, row, matches, *rest in rows
        ]


def _add(path: Path, entries: Iterable[Entry]) -> None:
    with _opened(path) as book:
        book.executemany("INSERT OR IGNORE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", entries)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.touch(mode=0o666 if path.name == _FILE_IN_DATABASE else 0o600)  # as open as the database's own files
        with closing(sqlite3.connect(path, timeout=30)) as book:
            if _version(book) != VERSION:
                _upgrade(book, path)
            with book:
                yield book
    except (sqlite3.Error, OSError) as error:
        remedy = "Set CLIPCUT_DATA_DIR" if path == labels_file() else "Repair that file, or move it away"
        raise ClipcutError(f"Cannot keep labels in {path}: {first_line(error)}. {remedy}.") from error


def _upgrade(book: sqlite3.Connection, path: Path) -> None:
    with book:
        book.execute("BEGIN IMMEDIATE")  # all or nothing, and one process at a time
        if (version := _version(book)) > VERSION:
            raise ClipcutError(f"The labels in {path} were saved by a newer release. Upgrade clipcut.")
        if version < VERSION:
            book.execute(_CREATE)
        if version == 1:
            book.execute(_FROM_VERSION_1)
            book.execute("DROP TABLE labels")
        book.execute(f"PRAGMA user_version = {VERSION}")


def _version(book: sqlite3.Connection) -> int:
    return book.execute("PRAGMA user_version").fetchone()[0]


def follow_new_ids(place: str, new_keys: Mapping[Key, Key]) -> None:
    """For rows whose ids change. The entries under the old ids stay, for any other collection that has those."""
    book = LabelBook(database_of(place))
    book.add([entry._replace(row=new_keys[entry.row]) for entry in book.read() if entry.row in new_keys])
