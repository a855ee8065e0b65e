"""From what the user named to files, each once and under its real path."""

import glob
import hashlib
import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from clipcut.errors import InputError, PictureError
from clipcut.media import remote
from clipcut.media.files import open_source
from clipcut.media.kinds import ARCHIVE_ENDINGS, PICTURE_ENDINGS, VIDEO_ENDINGS, in_system_folder, is_system_name
from clipcut.support import progress
from clipcut.support.paths import DiskSpelling, from_stored, is_url, to_stored

VECTOR_ENDINGS = (".npy", ".parquet")
_MEDIA_ENDINGS = PICTURE_ENDINGS + VIDEO_ENDINGS + ARCHIVE_ENDINGS


def stable_key(*parts: str) -> int:
    """63 bits: among 100 million rows, two share a key once in 1,800 collections."""
    return int.from_bytes(hashlib.sha256("\0".join(parts).encode()).digest()[:8]) >> 1


@dataclass(frozen=True, slots=True)
class File:
    path: str
    size: int
    mtime_ns: int

    @property
    def id(self) -> int:
        return stable_key(to_stored(self.path))

    @property
    def kind(self) -> Literal["picture", "video", "archive", "vectors"]:
        name = self.path.lower()
        if name.endswith(VIDEO_ENDINGS):
            return "video"
        if name.endswith(ARCHIVE_ENDINGS):
            return "archive"
        return "vectors" if name.endswith(VECTOR_ENDINGS) else "picture"


@dataclass
class Listing:
    files: dict[str, File] = field(default_factory=dict)
    folders: list[str] = field(default_factory=list)
    """The real paths of the folders that were named."""
    skipped: dict[str, str] = field(default_factory=dict)
    ignored: int = 0
    """Visible files in those folders whose endings mean no picture."""
    respelled: dict[str, str] = field(default_factory=dict)
    """For a folder that was named in another letter case than its own, that real path and the right one."""
    _spelling: DiskSpelling = field(default_factory=DiskSpelling)
    _visited: set[str] = field(default_factory=set)
    _real_folders: dict[str, str] = field(default_factory=dict)

    def add_source(self, source: str) -> None:
        if not os.path.isdir(source):
            folder, name = os.path.split(source)
            if folder not in self._real_folders:
                self._real_folders[folder] = self._real_folder(folder)
            self._add_file(self._spelling.within(self._real_folders[folder], name))
            return
        self.folders.append(root := self._real_folder(source))
        if vectors := sorted(glob.glob("img_emb/img_emb_*.npy", root_dir=root)):  # clip-retrieval's output
            for name in vectors:
                self._add_file(os.path.join(root, name))
            return
        waiting = [root]
        while waiting:
            waiting += reversed(self._read_folder(waiting.pop()))

    def add_url(self, url: str, must_exist: bool) -> None:
        remote.check_source(url)
        try:
            files, is_folder = remote.listed(url)
        except OSError as error:
            raise InputError(f"Cannot list {url}: {error}") from None
        if not files and must_exist:
            raise InputError(f"The source {url!r} does not exist, or holds no files.")
        self.skipped |= {} if files else {url: "No such file or directory"}
        self.folders += [url.rstrip("/")] * bool(files and is_folder)
        for path, version in files.items():
            below = path.removeprefix(os.path.dirname(url) if glob.has_magic(url) else url).split("/")
            if any(name.startswith(".") or is_system_name(name) for name in below) or path.endswith("/"):
                continue
            if path == url or _is_media(path):
                self.files[path] = File(path, *version)
            else:
                self.ignored += 1

    def _real_folder(self, folder: str) -> str:
        real = os.path.realpath(folder)
        if (spelt := self._spelling.of_path(real)) != real:
            self.respelled[real] = spelt
        return spelt

    def _read_folder(self, folder: str) -> list[str]:
        if folder in self._visited:
            return []
        self._visited.add(folder)
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError as error:
            self.skipped[folder] = error.strerror or "cannot be listed"
            return []
        folders = []
        for entry in entries:
            if entry.name.startswith(".") or is_system_name(entry.name):
                continue
            if os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir():
                folders.append(self._real_folder(entry.path) if entry.is_symlink() else os.path.realpath(entry.path))
            elif _is_media(entry.path):
                self._add_file(entry.path)
            else:
                self.ignored += 1
        return folders

    def _add_file(self, path: str) -> None:
        try:
            status = os.lstat(path)
            if stat.S_ISLNK(status.st_mode):
                status, target = os.stat(path), self._spelling.of_path(os.path.realpath(path))
                # Stores such as DVC link to nameless blobs, so there the link is the better name.
                path = target if target.lower().endswith(_MEDIA_ENDINGS) else path
        except OSError as error:
            self.skipped[path] = error.strerror or "cannot be read"
            return
        if stat.S_ISREG(status.st_mode):
            self.files[path] = File(path, status.st_size, status.st_mtime_ns)
        else:
            self.skipped[path] = "not a regular file"


def list_sources(sources: Iterable[str | os.PathLike[str]], listed: Iterable[str] = ()) -> Listing:
    """`sources` must exist, or be patterns that match. A missing one of the `listed` paths is only skipped."""
    listing = Listing()
    with progress.step("Listing files"):
        for source in (os.path.expanduser(from_stored(os.fspath(each))) for each in sources):
            if is_url(source):
                listing.add_url(source, must_exist=True)
                continue
            for match in [source] if os.path.exists(source) else _matches(source):
                listing.add_source(match)
        for path in listed:
            if is_url(path):
                listing.add_url(path, must_exist=False)
            elif not os.path.basename(path).startswith("._") and not in_system_folder(path):
                listing.add_source(path)
    return listing


def _matches(pattern: str) -> list[str]:
    matches = sorted(glob.glob(pattern, recursive=True))
    if not matches:
        raise InputError(
            f"The source {pattern!r} {'matches nothing' if glob.has_magic(pattern) else 'does not exist'}."
        )
    visible = (match for match in matches if not in_system_folder(match, below=pattern))
    return [
        match for match in visible if _is_media(match) or match.lower().endswith(VECTOR_ENDINGS) or os.path.isdir(match)
    ]


def _is_media(path: str) -> bool:
    # TypeScript and Qt's translations end in .ts too.
    if path.lower().endswith(".ts") and (is_url(path) or os.path.isfile(path)):
        with suppress(OSError, PictureError), open_source(path) as file:
            return b"\0" in (start := file.read(1024)) or not start
    return path.lower().endswith(_MEDIA_ENDINGS)
