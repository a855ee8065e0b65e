"""Pictures inside tar and zip files, such as WebDataset shards. Nothing is ever extracted to disk."""

import lzma
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from typing import IO

from clipcut.errors import PictureError, first_line
from clipcut.support.paths import PICTURE_ENDINGS, VIDEO_ENDINGS, is_system_name

MAX_MEMBER_BYTES = 2**29


def members(path: str) -> Iterator[tuple[str, Callable[[], bytes]]]:
    """Each picture's name, and a function that reads it or says why it cannot. Call that before taking the next."""
    with _archive_errors():
        if _is_zip(path):
            with zipfile.ZipFile(path) as zipped:
                for name in filter(_is_media, dict.fromkeys(zipped.namelist())):
                    yield name, partial(_from_zip, zipped, name)
            return
        with _open_tar(path) as archive:
            while member := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
                if member.isfile() and _is_media(member.name):
                    yield member.name, partial(_from_tar, archive, member)
            archive.fileobj.seek(archive.offset)
            if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                raise PictureError("the archive breaks off before its end mark")


def read_member(path: str, name: str) -> bytes:
    try:
        with _archive_errors():
            version = os.stat(path).st_mtime_ns
            if _is_zip(path):
                return _from_zip(_indexed_zip(path, version), name)
            with _open_tar(path) as archive:
                return _from_tar(archive, _tar_index(path, version)[name])
    except KeyError:
        raise PictureError(f"the archive has no member {name!r}") from None


@lru_cache(maxsize=32)
def _tar_index(path: str, version: int) -> dict[str, tarfile.TarInfo]:
    with _open_tar(path) as archive:
        return {member.name: member for member in archive if member.isfile()}


@lru_cache(maxsize=8)
def _indexed_zip(path: str, version: int) -> zipfile.ZipFile:
    """Kept open, since opening one reads its whole index."""
    return zipfile.ZipFile(path)


def _is_zip(path: str) -> bool:
    return path.lower().endswith(".zip")


def _open_tar(path: str) -> tarfile.TarFile:
    return tarfile.open(path, errors="backslashreplace")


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
    except (
        tarfile.TarError,
        zipfile.BadZipFile,
        NotImplementedError,
        OSError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        raise PictureError(getattr(error, "strerror", None) or first_line(error).rstrip(":")) from error
