"""The one way to a source file's bytes."""

import hashlib
import os
from typing import BinaryIO

from clipcut.errors import PictureError, first_line
from clipcut.media import remote
from clipcut.media.kinds import PICTURE_ENDINGS
from clipcut.support.paths import is_url

_DIGEST_CHARACTERS = 32


def open_source(path: str) -> BinaryIO:
    """A file that can seek. Raises PictureError if it cannot be opened."""
    try:
        return remote.opened(path, path.lower().endswith(PICTURE_ENDINGS)) if is_url(path) else open(path, "rb")
    except OSError as error:
        raise unreadable(error) from error


def version_of(path: str) -> tuple[int, int] | None:
    """Changes when the file does. None if there is no such file."""
    try:
        if is_url(path):
            return remote.version(path)
        status = os.stat(path)
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def digest_of(file: BinaryIO) -> str:
    """Names the content of a file, which is left at its start."""
    try:
        digest = hashlib.file_digest(file, "sha256")  # type: ignore[call-overload]
        file.seek(0)
    except OSError as error:
        raise unreadable(error) from error
    return digest.hexdigest()[:_DIGEST_CHARACTERS]


def unreadable(error: Exception) -> PictureError:
    """A system's or a decoder's error as the reason why a picture cannot be read."""
    return PictureError(getattr(error, "strerror", None) or first_line(error).rstrip(":"))
