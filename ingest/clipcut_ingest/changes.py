"""Compares files with the rows that the collection has of them."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace

from clipcut.media.sources import File
from clipcut.store.expressions import field_in
from clipcut.store.layout import DIGEST_FIELD
from clipcut_ingest.rows import Row, metadata_of, part_of
from clipcut_ingest.target import Target

DEFAULT_FPS = 1.0
_FILES_A_READ = 16  # each may have a million rows


@dataclass(frozen=True)
class Decoding:
    """None leaves a stored file as it was decoded, and gives a new one the default."""

    fps: float | None = None
    bit_depth: int | None = None
    lacks_regions: Callable[[Row], bool] | None = None
    """Where regions are wanted: whether a row has none."""

    def describes(self, file: File, row: Row) -> bool:
        if self.lacks_regions and file.kind != "vectors" and self.lacks_regions(row):
            return False
        if file.kind == "video" and self.fps not in (None, row.get("fps")):
            return False
        may_be_deep = "bit_depth" in row or file.kind == "archive"
        if may_be_deep and self.bit_depth not in (None, row.get("bit_depth")):
            return False
        return (row["size"], row["mtime_ns"]) == (file.size, file.mtime_ns)


class EarlierMetadata:
    """The user's fields on a file's stored rows, for the rows that replace them.

    The fields `tags` say what a picture shows, so they pass only to the same picture.
    """

    def __init__(self, rows: Sequence[Row], tags: Collection[str]) -> None:
        self._tags: dict[tuple[str, str | None], Row] = {}
        by_picture: dict[tuple[str, str | None], list[Row]] = defaultdict(list)
        for row in rows:
            fields = metadata_of(row)
            if (tagged := {name: fields.pop(name) for name in tags if name in fields}) and row.get(DIGEST_FIELD):
                self._tags[row[DIGEST_FIELD], part_of(row)] = tagged
            by_picture[row["path"], part_of(row)].append(fields)
        own = {picture: _in_common(fields) for picture, fields in by_picture.items()}
        self._common = _in_common(list(own.values()))
        self._own = {picture: fields for picture, fields in own.items() if fields != self._common}

    def of(self, row: Row) -> Row:
        """What the same picture had or, for a new one, what all had."""
        fields = self._own.get((row["path"], part_of(row)), self._common) if self._own else self._common
        return fields | self._tags.get((row.get(DIGEST_FIELD, ""), part_of(row)), {}) if self._tags else fields


@dataclass
class Job:
    """A file that is new, changed, or stored only in part."""

    file: File
    fps: float
    metadata: EarlierMetadata
    stored: set[int] = field(default_factory=set)
    """The ids of its rows that are up to date."""
    outdated: set[int] = field(default_factory=set)
    """The ids of its other rows. They stay until the whole file is stored anew."""
    marked_complete: list[int] = field(default_factory=list)
    """The ids of the rows whose `parts` says that an earlier version is stored whole."""
    bit_depths: dict[str, int] = field(default_factory=dict)
    """How its pictures were decoded before, by their digests."""


@dataclass(frozen=True)
class Comparison:
    jobs: list[Job]
    unchanged: list[int]
    """The ids of the files that are stored whole."""
    vouched_for: list[int]
    """The last rows of those videos among them that were stored without a digest, and prove to be decoded rightly."""


def compare(files: Sequence[File], target: Target, decoding: Decoding) -> Comparison:
    by_id = {file.id: file for file in files}
    last_rows = {row["file_id"]: row for row in target.known(f"parts > 0 and {field_in('file_id', by_id)}")}
    comparison, with_parts = Comparison([], [], []), []
    for file_id, file in by_id.items():
        last = last_rows.get(file_id)
        if last and decoding.describes(file, last) and not _was_misread(file, last):
            comparison.unchanged.append(file_id)
            if file.kind == "video" and DIGEST_FIELD not in last:
                comparison.vouched_for.append(last["id"])
        elif file.kind == "picture":
            comparison.jobs.append(_job(file, [last] if last else [], decoding, target.tags))
        else:
            with_parts.append(file)
    for at in range(0, len(with_parts), _FILES_A_READ):
        some, rows = with_parts[at : at + _FILES_A_READ], defaultdict(list)
        for row in target.known(field_in("file_id", [file.id for file in some])):
            rows[row["file_id"]].append(row)
        comparison.jobs.extend(_job(file, rows[file.id], decoding, target.tags) for file in some)
    return comparison


def _job(file: File, rows: Sequence[Row], decoding: Decoding, tags: Collection[str]) -> Job:
    # Frames are written in order, so the first has the rate of the latest run, even of an interrupted one.
    first = min(rows, key=lambda row: row.get("time", 0)) if file.kind == "video" and rows else {}
    job = Job(file, decoding.fps or first.get("fps", DEFAULT_FPS), EarlierMetadata(rows, tags))
    wanted = replace(decoding, fps=job.fps)
    for row in rows:
        is_current = wanted.describes(file, row) and (file.kind != "video" or row.get(DIGEST_FIELD))
        (job.stored if is_current else job.outdated).add(row["id"])
        if row["parts"] and file.kind != "picture":
            job.marked_complete.append(row["id"])
        if row.get("bit_depth") and row.get(DIGEST_FIELD):
            job.bit_depths[row[DIGEST_FIELD]] = row["bit_depth"]
    return job


def _was_misread(file: File, last: Row) -> bool:
    """Rows without a digest come from a decoder that knew no joined clips, mirroring or HDR."""
    if file.kind != "video" or DIGEST_FIELD in last:
        return False
    from clipcut.media.videos import needs_correction

    return needs_correction(file.path)


def _in_common(fields: Sequence[Row]) -> Row:
    if len(fields) < 2:
        return fields[0] if fields else {}
    return {name: value for name, value in fields[0].items() if all(each.get(name) == value for each in fields)}
