"""Follows a folder that was moved or renamed, without embedding its pictures again."""

import os
from dataclasses import dataclass

from clipcut.errors import InputError
from clipcut.media import remote
from clipcut.media.files import version_of
from clipcut.media.sources import File, Listing
from clipcut.store.expressions import field_in
from clipcut.support import progress
from clipcut.support.paths import from_stored, is_url
from clipcut_ingest.rows import Row, metadata_of, new_row, part_of, under
from clipcut_ingest.target import Target


def follow_move(old: str, listing: Listing, target: Target) -> int:
    """Give the rows under `old` their new paths, and return how many that were.

    They keep their old size and time, so a file that also changed is embedded again, and a deleted one can be pruned.
    """
    if is_url(old):
        remote.check_source(old)
    if len(listing.folders) != 1:
        raise InputError("--moved-from takes one source: the folder's new place.")
    move = _Move(
        old.rstrip("/") if is_url(old) else os.path.realpath(os.path.expanduser(old)), listing.folders[0], listing
    )
    if move.old == move.new:
        raise InputError(f"{move.new} cannot have moved from itself. Give its earlier path as --moved-from.")
    with progress.step("Looking for the moved files"):
        rows = (row for each in under(move.old) for row in target.known(each, ["path", "size", "row"]))
        arrived = [move.has_arrived(row) for row in rows if move.concerns(row)]
    if not arrived and any(next(target.known(each, ["id"]), None) for each in under(move.new)):
        return 0  # the same command again
    if not arrived or sum(arrived) < len(arrived) / 2:
        raise InputError(
            f"Of {len(arrived):,} rows under {move.old}, {sum(arrived):,} have their file under {move.new}. "
            "Check both paths; `clipcut search` shows the stored ones."
        )
    _follow(move, len(arrived), target)
    return len(arrived)


def follow_spellings(listing: Listing, target: Target) -> int:
    """Move the rows that lie under a folder's name as it was typed, and not as the disk spells it."""
    moved = 0
    for typed, spelt in listing.respelled.items():
        move = _Move(typed, spelt, listing)
        if rows := sum(move.concerns(row) for each in under(typed) for row in target.known(each, ["path", "row"])):
            _follow(move, rows, target)
            target.reopen()
            moved += rows
    return moved


def _follow(move: "_Move", rows: int, target: Target) -> None:
    # A file's last row goes last, since it marks the file as complete.
    filters = [f"({each}) and parts {sign} 0" for sign in ("==", ">") for each in under(move.old)]
    names = ["file_id", "parts"]
    ingested = [row for each in under(move.new) for row in target.known(each, names)]
    begun, complete = {row["file_id"] for row in ingested}, {row["file_id"] for row in ingested if row["parts"]}
    with progress.step("Following the move", rows) as advance:
        for page in (page for each in filters for page in target.pages(each)):
            if renamed := {row["id"]: move.renamed(row) for row in page if move.concerns(row)}:
                target.move_labels({key: row["id"] for key, row in renamed.items()})
                _store_moved(renamed, begun, complete, target)
                target.delete(list(renamed))
                advance(len(renamed))


def _store_moved(rows: dict[int, Row], begun: set[int], complete: set[int], target: Target) -> None:
    """`rows` are by their old ids. A file that was ingested at its new place keeps those rows, and gains metadata."""
    earlier = {row["file_id"]: metadata_of(row) for row in rows.values() if row["file_id"] in begun}
    later = {}
    if earlier:
        later = {row["file_id"]: metadata_of(row) for row in target.known(field_in("file_id", earlier))}
        target.rewrite(field_in("file_id", earlier), lambda row: earlier[row["file_id"]] | row)
    # Rows from two runs may not fit together, so such a file is left for the ingest to complete.
    moved = {
        key: row | later.get(row["file_id"], {}) | {"parts": 0} if row["file_id"] in begun else row
        for key, row in rows.items()
        if row["file_id"] not in complete
    }
    target.put_with_vectors_of(moved)


@dataclass(frozen=True)
class _Move:
    old: str
    new: str
    listing: Listing

    def concerns(self, row: Row) -> bool:
        """Not a ready-made vector, which belongs to its file of vectors, nor a file that stayed behind."""
        path = from_stored(row["path"])
        has_left = self._new_path(row) in self.listing.files or not version_of(path)
        return "row" not in row and path not in self.listing.files and has_left

    def has_arrived(self, row: Row) -> bool:
        file = self.listing.files.get(self._new_path(row))
        return file is not None and file.size == row["size"]

    def renamed(self, row: Row) -> Row:
        fresh = new_row(File(self._new_path(row), row["size"], row["mtime_ns"]), part_of(row))
        return row | {name: fresh[name] for name in ("id", "path", "folder", "file_id")}

    def _new_path(self, row: Row) -> str:
        return os.path.join(self.new, os.path.relpath(from_stored(row["path"]), self.old))
