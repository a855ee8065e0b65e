"""Names as people type them."""

import unicodedata
from typing import Any


def normalised(name: str) -> str:
    """Equal for "Traffic_Light" and "traffic light.": in lower case, with single spaces between its words."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").casefold().split()).rstrip(".")


def printable(text: str) -> str:
    """Text with control characters escaped, so that it takes one line and cannot steer a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def storable(text: str) -> str:
    """Text that UTF-8 can hold. A file name may have bytes that it cannot."""
    return text.encode(errors="backslashreplace").decode()


def listed(given: Any) -> list[Any]:
    """One name, where several may be given, counts as a list of that one."""
    return [given] if isinstance(given, str) else list(given)
