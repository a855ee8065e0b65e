"""From a row's fields back to its picture."""

import io
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from clipcut.errors import InputError, PictureError
from clipcut.media.files import open_source
from clipcut.media.kinds import ARCHIVE_ENDINGS, VIDEO_ENDINGS
from clipcut.store.connection import shown
from clipcut.store.layout import Layout
from clipcut.store.protocol import RowReader
from clipcut.support.arrays import Ints
from clipcut.support.paths import from_stored, is_url

if TYPE_CHECKING:
    from clipcut.media.pictures import Picture

PLACE_FIELDS = ("path", "member", "time")


@dataclass(frozen=True)
class Location:
    """A file, a `member` of an archive, or the frame of a video at a `time`."""

    path: str
    member: str | None = None
    time: float | None = None
    bit_depth: int | None = None

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> "Location":
        if not isinstance(fields.get("path"), str):
            raise PictureError("the row has no path")
        path = from_stored(fields["path"])
        member = fields.get("member") if path.lower().endswith(ARCHIVE_ENDINGS) else None
        time = fields.get("time") if path.lower().endswith(VIDEO_ENDINGS) else None
        return cls(path, member, time, fields.get("bit_depth"))

    def __str__(self) -> str:
        part = f" at {self.time} s" if self.time is not None else f": {self.member}" if self.member else ""
        return self.path + part

    def open(self) -> BinaryIO:
        """The picture as a file. For a video's frame, that is a PNG."""
        if self.member is not None:
            from clipcut.media.archives import read_member

            return io.BytesIO(read_member(self.path, self.member))
        if self.time is None:
            return open_source(self.path)
        self.picture().image.save(file := io.BytesIO(), "PNG", compress_level=1)
        file.seek(0)
        return file

    def picture(self, side: int | None = None) -> "Picture":
        from clipcut.media.pictures import open_picture  # here, so that a search does not load the decoders

        if self.time is not None:
            from clipcut.media.videos import frame_at

            return frame_at(self.path, self.time)
        return open_picture(self.open(), side, self.bit_depth, self.member or self.path)


def place_names(layout: Layout) -> list[str]:
    """The collection's fields that say where a row's picture is."""
    others = PLACE_FIELDS[1:] if layout.schema.model else ()
    return [name for name in (layout.path_field, *others) if layout.schema.has_field(name)]


def place_fields(rows: RowReader, positions: Ints, more: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Those fields, and the fields `more`. The path is called `path`, whichever field holds it."""
    own, found = rows.layout.path_field, rows.fields(positions, [*place_names(rows.layout), *more])
    for fields in found if own != "path" else ():
        fields["path"] = fields.get(own) if own in more else fields.pop(own, None)
    return found


def picture_fields(rows: RowReader, positions: Ints, more: Sequence[str] = ()) -> list[dict[str, Any]]:
    """As `place_fields`, with all that `Location.of` reads."""
    names = filter(rows.layout.schema.has_field, ("member", "time", "bit_depth"))
    return place_fields(rows, positions, [*names, *more])


def required_picture_fields(rows: RowReader, positions: Ints, more: Sequence[str] = ()) -> list[dict[str, Any]]:
    """As `picture_fields`, for work that needs every row's picture."""
    found = picture_fields(rows, positions, more)
    check_paths([fields.get("path") for fields in found], rows.layout)
    return found


def check_paths(paths: Sequence[object], layout: Layout) -> None:
    if lacking := sum(not isinstance(path, str) or not path for path in paths):
        raise InputError(
            f"{lacking:,} of these {len(paths):,} rows have no `{layout.path_field}` field with a file's name. If "
            "another field holds that, name it with --path-field (path_field= in Python)."
        )


def why_gone(path: str) -> str:
    """The cause and the remedy, for a row whose file does not exist."""
    if is_url(path):
        return f"{shown(path)} is gone, or these credentials may not read it."
    missing = [folder for folder in Path(path).parents if not os.path.exists(folder)]
    if not missing or not os.path.isabs(path):
        return f"{path} is gone. `clipcut ingest FOLDER --prune` removes the rows of deleted files."
    return (
        f"The folder {missing[-1]} is not on this machine. If it moved, run: "
        f"clipcut ingest NEW_PLACE --moved-from {shlex.quote(str(missing[-1]))}"
    )
