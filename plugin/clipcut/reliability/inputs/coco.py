"""COCO's JSON, for annotations and for predictions."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clipcut.errors import InputError
from clipcut.support.tables import errors_at


def entries(path: Path, document: Any, section: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of one list, each with its place for a message."""
    listed = document.get(section) if isinstance(document, dict) else None
    if not isinstance(listed, list):
        raise InputError(f"{path} is not COCO JSON: it has no list called {section!r}.")
    for at, entry in enumerate(listed, 1):
        where = f"{path}, entry {at} of {section}"
        if not isinstance(entry, dict):
            raise InputError(f"{where}: it must be an object, not {str(entry)[:80]}.")
        yield where + (f" (id {str(entry['id'])[:40]})" if "id" in entry else ""), entry


def value(entry: dict[str, Any], name: str) -> Any:
    if entry.get(name) is None:
        raise InputError(f"there is no {name}.")
    return entry[name]


def by_id(path: Path, document: Any, section: str, name: str) -> dict[str, tuple[str, dict[str, Any]]]:
    """The entries of a list that must each have an id and a `name`."""
    found: dict[str, tuple[str, dict[str, Any]]] = {}
    for where, entry in entries(path, document, section):
        with errors_at(where):
            if not isinstance(value(entry, name), str):
                raise InputError(f"its {name} must be text.")
            if found.setdefault(str(value(entry, "id")), (where, entry))[1] != entry:
                raise InputError("an earlier entry has the same id.")
    return found


def linked(entry: dict[str, Any], name: str, known: dict[str, tuple[str, dict[str, Any]]]) -> dict[str, Any]:
    """The image or category that an entry refers to."""
    if (key := str(value(entry, name))) not in known:
        raise InputError(f"its {name} {key[:40]} is not among the {'images' if name == 'image_id' else 'categories'}.")
    return known[key][1]
