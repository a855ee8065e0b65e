"""Compares files with the rows that the collection has of them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from clipcut.errors import InputError
from clipcut.paths import from_stored, to_stored
from clipcut.store.expressions import one_of, starts_with
from clipcut_ingest.rows import Row, metadata_of
from clipcut_ingest.sources import File, Listing
from clipcut_ingest.target import Target

DEFAULT_FPS = 1.0


@dataclass(frozen=True)
class Decoding:
    """None leaves a stored file as it was decoded, and gives a new one the default."""

    fps: float | None = None
    bit_depth: int | None = None

    def describes(self, file: File, row: Row) -> bool:
        if file.kind == "video" and self.fps not in (None, row.get("fps")):
            return False
        may_be_deep = "bit_depth" in row or file.kind == "archive"
        if may_be_deep and self.bit_depth not in (None, row.get("bit_depth")):
            return False
        return (row["size"], row["mtime_ns"]) == (file.size, file.mtime_ns)


@dataclass
class Job:
    """A file that is new, changed, or stored only in part."""

    file: File
    fps: float
    metadata: Row = field(default_factory=dict)
    """What its earlier rows had."""
    stored: set[int] = field(default_factory=set)
    outdated: list[int] = field(default_factory=list)


def compare(files: Sequence[File], target: Target, decoding: Decoding) -> tuple[list[Job], list[int]]:
    """The files that need work, and the ids of the others."""
    by_id = {file.id: file for file in files}
    last_rows = {row["file_id"]: row for row in target.known(f"parts > 0 and {one_of('file_id', by_id)}")}
    jobs, unchanged = {}, []
    for file_id, file in by_id.items():
        last = last_rows.get(file_id, {})
        if last and decoding.describes(file, last):
            unchanged.append(file_id)
        else:
            # Each row of a file of vectors has its own metadata, which the file brings again.
            carried = metadata_of(last) if file.kind != "vectors" else {}
            jobs[file_id] = Job(file, decoding.fps or last.get("fps", DEFAULT_FPS), carried)
            if last and file.kind == "picture":
                jobs[file_id].outdated.append(last["id"])
    if with_parts := [file_id for file_id, job in jobs.items() if job.file.kind != "picture"]:
        for row in target.known(
            one_of("file_id", with_parts), ["id", "file_id", "size", "mtime_ns", "fps", "bit_depth"]
        ):
            job = jobs[row["file_id"]]
            if decoding.describes(job.file, row):
                job.fps = row.get("fps", job.fps)
                job.stored.add(row["id"])
            else:
                job.outdated.append(row["id"])
    return list(jobs.values()), unchanged


def check_prunable(listing: Listing) -> None:
    if not listing.folders:
        raise InputError("Pruning needs a folder among the sources: it removes rows of files that are gone from it.")
    for folder in listing.folders:
        if not any(path.startswith(os.path.join(folder, "")) for path in listing.files):
            raise InputError(f"Refusing to prune: {folder} holds no pictures. Is its disk mounted?")


def gone_rows(listing: Listing, target: Target) -> list[int]:
    """The rows under the listed folders whose files no longer exist."""
    gone = set()
    for filter in (each for folder in listing.folders for each in under(folder)):
        for row in target.known(filter, ["id", "path"]):
            path = from_stored(row["path"])
            if path not in listing.files and _is_gone(path):
                gone.add(row["id"])
    return sorted(gone)


def under(folder: str) -> list[str]:
    """The filters for a folder's rows: one for each way in which a path is stored."""
    prefixes = {to_stored(os.path.join(folder, "")), Path(folder).as_uri().rstrip("/") + "/"}
    return [starts_with("path", prefix) for prefix in sorted(prefixes)]


def _is_gone(path: str) -> bool:
    try:
        os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return not any(parent.is_symlink() and not parent.exists() for parent in Path(path).parents)
    except OSError:  # no permission, or a disk that does not answer
        return False
    return False
