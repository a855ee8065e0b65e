"""Names as people type them, and values as text can carry them."""

import math
import unicodedata
from collections.abc import Mapping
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


def as_json_values(value: Any) -> Any:
    """Numbers that JSON cannot hold become None, and values of other types become text."""
    if isinstance(value, str | int) or value is None:
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {name: as_json_values(each) for name, each in value.items()}
    return list(map(as_json_values, value)) if isinstance(value, list | tuple) else str(value)
