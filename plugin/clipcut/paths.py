"""File names as Milvus stores them."""

import os
from pathlib import Path
from urllib.parse import unquote_to_bytes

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


def printable(text: str) -> str:
    """Text with control characters escaped, so that it takes one line and cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
