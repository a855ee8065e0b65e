"""The one way to a source file's bytes."""

import hashlib
import os
from typing import BinaryIO

from clipcut.errors import PictureError, first_line

_DIGEST_CHARACTERS = 32


def open_source(path: str) -> BinaryIO:
    """A file that can seek. Raises PictureError if it cannot be opened."""
    try:
        return open(path, "rb")
    except OSError as error:
        raise unreadable(error) from error


def version_of(path: str) -> tuple[int, int] | None:
    """Changes when the file does. None if there is no such file."""
    try:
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
