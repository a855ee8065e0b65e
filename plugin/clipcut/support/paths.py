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

RAW_ENDINGS = (
    *(".dng", ".cr2", ".cr3", ".crw", ".nef", ".nrw", ".arw", ".sr2", ".srf", ".raf", ".orf", ".rw2", ".rwl"),
    *(".pef", ".srw", ".3fr", ".iiq", ".mrw", ".erf", ".kdc", ".x3f"),
)
PICTURE_ENDINGS = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif"),
    *(".avif", ".heic", ".heif", ".hif", ".pgm", ".ppm", *RAW_ENDINGS),
)
VIDEO_ENDINGS = (
    *(".mp4", ".m4v", ".mov", ".3gp", ".mkv", ".webm", ".avi", ".wmv", ".asf", ".flv", ".ogv", ".mxf"),
    *(".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".h264", ".264", ".hevc", ".h265", ".265"),
)
ARCHIVE_ENDINGS = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".zip")
_SYSTEM_FOLDERS = frozenset(
    {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", ".@__thumb"}  # Synology and QNAP
    | {"$recycle.bin", "system volume information", "__macosx", "lost+found"}
)
_ESCAPED = "file://"


def is_system_name(name: str) -> bool:
    """Whether it is a folder in which a NAS or a system keeps thumbnails, snapshots or deleted files."""
    return name.lower() in _SYSTEM_FOLDERS


def in_system_folder(path: str, below: str = "") -> bool:
    """Folders that `below` names do not count, since the user chose them."""
    return any(is_system_name(part) and part not in below for part in path.split(os.sep))


def to_stored(path: str) -> str:
    """An absolute path verbatim or, where it is not valid UTF-8, as a percent-encoded file URI."""
    try:
        return os.fsencode(path).decode()
    except UnicodeDecodeError:
        return Path(path).as_uri()


def from_stored(stored: str) -> str:
    """The name to open, for a stored `path`."""
    return os.fsdecode(unquote_to_bytes(stored.removeprefix(_ESCAPED))) if stored.startswith(_ESCAPED) else stored


def printable(text: str) -> str:
    """Text with control characters escaped, so that it takes one line and cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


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
