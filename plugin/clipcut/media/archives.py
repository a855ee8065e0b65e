"""Pictures inside tar and zip files, such as WebDataset shards. Nothing is ever extracted to disk."""

import lzma
import tarfile
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import IO, BinaryIO

from clipcut.errors import PictureError
from clipcut.media.files import open_source, unreadable, version_of
from clipcut.media.kinds import PICTURE_ENDINGS, VIDEO_ENDINGS, is_system_name

MAX_MEMBER_BYTES = 2**29
_ERRORS = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, NotImplementedError, EOFError, OSError)


def members(path: str) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Each picture's name, and a function that reads it or says why it cannot. Call that before taking the next."""
    with _archive_errors(), open_source(path) as file:
        if _is_zip(path):
            zipped = zipfile.ZipFile(file)
            for name in filter(_is_media, dict.fromkeys(zipped.namelist())):
                yield name, partial(_from_zip, zipped, name)
            return
        archive = _tar(file)
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            if member.isfile() and _is_media(member.name):
                yield member.name, partial(_from_tar, archive, member)
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise PictureError("the archive breaks off before its end mark")


def read_member(path: str, name: str) -> bytes:
    try:
        with _archive_errors(), open_source(path) as file:
            if _is_zip(path):
                return _from_zip(_open_zip(path, version_of(path)), name)
            return _from_tar(_tar(file), _tar_index(path, version_of(path))[name])
    except KeyError:
        raise PictureError(f"the archive has no member {name!r}") from None


@lru_cache(maxsize=32)
def _tar_index(path: str, version: object) -> dict[str, tarfile.TarInfo]:
    with open_source(path) as file:
        return {member.name: member for member in _tar(file) if member.isfile()}


@lru_cache(maxsize=8)
def _open_zip(path: str, version: object) -> zipfile.ZipFile:
    """Kept open, since opening one reads its whole index."""
    archive = zipfile.ZipFile(file := open_source(path))
    weakref.finalize(archive, file.close)
    return archive


def _tar(file: BinaryIO) -> tarfile.TarFile:
    return tarfile.open(fileobj=file, errors="backslashreplace")


def _is_zip(path: str) -> bool:
    return path.lower().endswith(".zip")


def _is_media(name: str) -> bool:
    is_hidden = any(is_system_name(part) or (part.startswith(".") and part.strip(".")) for part in name.split("/"))
    is_video = name.lower().endswith(VIDEO_ENDINGS) and not name.lower().endswith(".ts")  # that may be TypeScript
    return not is_hidden and (is_video or name.lower().endswith(PICTURE_ENDINGS))


def _from_zip(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.flag_bits & 1:
        raise PictureError("it is encrypted")
    return _read(name, member.file_size, partial(archive.open, member))


def _from_tar(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    return _read(member.name, member.size, partial(archive.extractfile, member))


def _read(name: str, size: int, open_member: Callable[[], IO[bytes] | None]) -> bytes:
    if not name.lower().endswith(PICTURE_ENDINGS):
        raise PictureError("a video inside an archive is not read; extract it")
    if size > MAX_MEMBER_BYTES:
        raise PictureError(f"it is past the limit of {MAX_MEMBER_BYTES // 2**20} MB for a member")
    with _archive_errors():
        file = open_member()
        assert file
        with file:
            return file.read(size)


@contextmanager
def _archive_errors() -> Iterator[None]:
    try:
        yield
    except _ERRORS as error:
        raise unreadable(error) from error
