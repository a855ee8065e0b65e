"""Pictures inside tar files, such as WebDataset shards. Nothing is ever extracted to disk."""

import os
import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from clipcut.errors import PictureError, first_line
from clipcut.paths import PICTURE_ENDINGS

MAX_MEMBER_BYTES = 2**29


def members(path: str) -> Iterator[tuple[str, bytes]]:
    """Each picture's name and bytes, in one pass."""
    with _archive(path) as archive:
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # it would keep every header
            if _is_picture(member):
                yield member.name, _read(archive, member)
        archive.fileobj.seek(archive.offset)
        if archive.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
            raise PictureError("the archive breaks off before its end mark")


def read_member(path: str, name: str) -> bytes:
    with _archive(path) as archive:
        member = _index(path, os.stat(path).st_mtime_ns).get(name)
        if member is None:
            raise PictureError(f"the archive has no member {name!r}")
        return _read(archive, member)


@lru_cache(maxsize=32)
def _index(path: str, version: int) -> dict[str, tarfile.TarInfo]:
    with _archive(path) as archive:
        return {member.name: member for member in archive if _is_picture(member)}


def _is_picture(member: tarfile.TarInfo) -> bool:
    hidden = any(part.startswith(".") and part.strip(".") for part in member.name.split("/"))
    return member.isfile() and not hidden and posixpath.basename(member.name).lower().endswith(PICTURE_ENDINGS)


def _read(archive: tarfile.TarFile, member: tarfile.TarInfo) -> bytes:
    if member.size > MAX_MEMBER_BYTES:
        raise PictureError(f"{member.name} is past the limit of {MAX_MEMBER_BYTES // 2**20} MB for a member")
    file = archive.extractfile(member)
    assert file
    return file.read()


@contextmanager
def _archive(path: str) -> Iterator[tarfile.TarFile]:
    try:
        with tarfile.open(path, errors="backslashreplace") as archive:
            yield archive
    except (tarfile.TarError, OSError, EOFError, zlib.error) as error:
        raise PictureError(getattr(error, "strerror", None) or first_line(error).rstrip(":")) from error
