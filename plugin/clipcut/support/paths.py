"""File names: as Milvus stores them, as a terminal shows them, and as users' tables give them."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import takewhile
from pathlib import Path, PurePath
from urllib.parse import unquote_to_bytes

from clipcut.errors import InputError

_ESCAPED = "file://"


def is_url(path: str) -> bool:
    """Whether it names a file that is not on this machine."""
    return bool(re.match(r"(?!file:)[a-z][a-z0-9+.-]+://", path, re.IGNORECASE))


def folders_above(path: str) -> Iterator[str]:
    """The nearest first. Unlike pathlib's `parents`, it keeps a URL whole."""
    while (parent := os.path.dirname(path)) != path and is_url(parent) == is_url(path):
        yield (path := parent)


def to_stored(path: str) -> str:
    """An absolute path verbatim or, where it is not valid UTF-8, as a percent-encoded file URI."""
    try:
        return os.fsencode(path).decode()
    except UnicodeDecodeError:
        return Path(path).as_uri()


def from_stored(stored: str) -> str:
    """The name to open, for a stored `path`."""
    return os.fsdecode(unquote_to_bytes(stored.removeprefix(_ESCAPED))) if stored.startswith(_ESCAPED) else stored


def below_common_folder(folders: Mapping[str, PurePath]) -> dict[str, tuple[str, ...]]:
    """Each absolute folder's names below the one that holds them all. Across Windows drives, the first is the drive."""
    parts = {key: (re.sub(r"\W+", "_", each.drive).strip("_"), *each.parts[1:]) for key, each in folders.items()}
    shared = len(_shared_start(parts.values()))
    return {key: each[shared:] for key, each in parts.items()}


def shortened(paths: Sequence[str]) -> tuple[str, list[str]]:
    """A folder, and the paths from there: the working folder, which is given as "", or else the one that holds all."""
    here = os.path.join(os.getcwd(), "")
    if os.path.dirname(os.getcwd()) != os.getcwd() and all(path.startswith(here) for path in paths):
        return "", [path.removeprefix(here) for path in paths]
    folder = os.sep.join(_shared_start(path.split(os.sep)[:-1] for path in paths))
    return folder, [path.removeprefix(folder + os.sep) if folder else path for path in paths]


def _shared_start(paths: Iterable[Sequence[str]]) -> list[str]:
    return [names[0] for names in takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))]


class DiskSpelling:
    """Spells names as their folders list them. Where a disk ignores letter case, `realpath` keeps what was typed."""

    def __init__(self) -> None:
        self._names_in = lru_cache(maxsize=64)(_names_in)

    def of_path(self, real: str) -> str:
        folder, name = os.path.split(real)
        return self.within(self.of_path(folder), name) if name else real

    def within(self, folder: str, name: str) -> str:
        """The path of `name` in a folder that is spelt rightly."""
        path = os.path.join(folder, name)
        if not os.path.lexists(os.path.join(folder, name.swapcase())) and name.isascii():
            return path  # this disk tells the cases apart, so the folder need not be listed
        listed, by_loose_name = self._names_in(folder)
        is_another_spelling = name not in listed and _loose(name) in by_loose_name and os.path.lexists(path)
        return os.path.join(folder, by_loose_name[_loose(name)]) if is_another_spelling else path


def _names_in(folder: str) -> tuple[set[str], dict[str, str]]:
    try:
        names = os.listdir(folder)
    except OSError:
        names = []
    return set(names), {_loose(name): name for name in names}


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
