"""File names: as Milvus stores them, as a terminal shows them, and as users' tables give them."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from urllib.parse import unquote_to_bytes

from clipcut.errors import InputError

_ESCAPED = "file://"


def to_stored(path: str) -> str:
    """An absolute path verbatim or, where it is not valid UTF-8, as a percent-encoded file URI."""
    try:
        return os.fsencode(path).decode()
    except UnicodeDecodeError:
        return Path(path).as_uri()


def from_stored(stored: str) -> str:
    """The name to open, for a stored `path`."""
    return os.fsdecode(unquote_to_bytes(stored.removeprefix(_ESCAPED))) if stored.startswith(_ESCAPED) else stored


class PathFinder:
    """Finds the stored paths that a name in a user's table means."""

    def __init__(self, stored: Iterable[str], base: Path) -> None:
        self._base = base
        self._real_folder = lru_cache(maxsize=4096)(os.path.realpath)
        self._stored = {from_stored(path): path for path in stored}
        self._by_name: dict[str, list[str]] | None = None

    def find(self, name: str) -> list[str]:
        """The path that `name` is from the table's folder; failing that, all that end in it, in any letter case."""
        if "\0" in name:
            return []
        folder, file = os.path.split(os.path.join(self._base, from_stored(name)))
        if exact := self._stored.get(name) or self._stored.get(os.path.join(self._real_folder(folder), file)):
            return [exact]
        if os.path.islink(link := os.path.join(folder, file)) and os.path.realpath(link) in self._stored:
            return [self._stored[os.path.realpath(link)]]
        if self._by_name is None:
            self._by_name = defaultdict(list)
            for path in self._stored:
                parts = _loose(path).split("/")
                # Also by folder and name, since a name such as 0001.jpg may recur in every drive.
                for ending in {parts[-1], "/".join(parts[-2:])}:
                    self._by_name[ending].append(path)
        ending = posixpath.normpath(_loose(name)).lstrip("/")
        candidates = self._by_name.get("/".join(ending.split("/")[-2:]), [])
        return [self._stored[path] for path in candidates if f"/{_loose(path)}".endswith(f"/{ending}")]

    def find_one(self, name: str, where: str) -> str | None:
        found = self.find(name)
        if len(found) > 1:
            raise InputError(f"{where}: {name!r} could be {found[0]} or {found[1]}. Give more of its path.")
        return found[0] if found else None


def _loose(path: str) -> str:
    return unicodedata.normalize("NFC", path).replace("\\", "/").casefold()
