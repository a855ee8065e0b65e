"""The row that stands for one picture. docs/formats.md describes its fields."""

import os
from pathlib import Path
from typing import Any

from clipcut.media.sources import File, stable_key
from clipcut.store.expressions import starts_with
from clipcut.store.layout import DIGEST_FIELD
from clipcut.store.writer import FIELDS
from clipcut.support.paths import is_url, to_stored

Row = dict[str, Any]

OWN_FIELDS = frozenset({*FIELDS, "member", "time", "fps", "row", "taken_at", "bit_depth", DIGEST_FIELD})
"""Every other field is the user's metadata."""


def new_row(file: File, part: str | None = None) -> Row:
    """`part` names one picture of a file that holds many. The last of those to be stored gets `parts`."""
    path = to_stored(file.path)
    return {
        "id": file.id if part is None else stable_key(path, part),
        "path": path,
        "folder": to_stored(os.path.dirname(file.path)),
        "file_id": file.id,
        "size": file.size,
        "mtime_ns": file.mtime_ns,
        "width": 0,
        "height": 0,
        "parts": int(part is None),
    }


def part_of(row: Row) -> str | None:
    """What names a video's frame or an archive's member within its file."""
    return repr(float(row["time"])) if "time" in row else row.get("member")


def metadata_of(row: Row) -> Row:
    return {name: value for name, value in row.items() if name not in OWN_FIELDS}


def under(folder: str) -> list[str]:
    """The filters for a folder's rows: one for each way in which a path is stored."""
    if is_url(folder):
        return [starts_with("path", f"{folder}/")]
    prefixes = {to_stored(os.path.join(folder, "")), Path(folder).as_uri().rstrip("/") + "/"}
    return [starts_with("path", prefix) for prefix in sorted(prefixes)]
