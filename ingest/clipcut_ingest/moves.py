"""Follows a folder that was moved or renamed, without embedding its pictures again."""

import os

from clipcut import progress
from clipcut.errors import InputError
from clipcut.label_book import move_labels
from clipcut.paths import from_stored
from clipcut_ingest.changes import under
from clipcut_ingest.rows import Row, new_row, part_of
from clipcut_ingest.sources import Listing
from clipcut_ingest.target import Target


def follow_move(old: str, listing: Listing, target: Target) -> int:
    """Give the rows under `old` their files' new paths, and return how many that were.

    They keep their old size and time, so a file that also changed is still embedded again.
    """
    if len(listing.folders) != 1:
        raise InputError("--moved-from takes one source: the folder's new place.")
    old, (new,) = os.path.realpath(os.path.expanduser(old)), listing.folders
    if old == new:
        raise InputError(f"{new} cannot have moved from itself. Give the folder's earlier path as --moved-from.")
    moved, known = 0, 0
    # A file's last row goes last, since it marks the file as complete.
    filters = [f"({each}) and parts {sign} 0" for sign in ("==", ">") for each in under(old)]
    with progress.step("Following the move") as advance:
        for rows in (page for each in filters for page in target.pages_with_vectors(each)):
            renamed = {row["id"]: at_new for row in rows if (at_new := _renamed(row, old, new, listing))}
            if renamed:
                target.writer.put(list(renamed.values()))
                move_labels(target.place, {key: row["id"] for key, row in renamed.items()})
                target.writer.delete(list(renamed))
            moved, known = moved + len(renamed), known + len(rows)
            advance(len(rows))
    # With nothing left under the old path, this may be the same command again.
    if not moved and (known or not any(next(target.known(each, ["id"]), None) for each in under(new))):
        raise InputError(f"No row under {old} has its file under {new}. `clipcut search` shows the stored paths.")
    return moved


def _renamed(row: Row, old: str, new: str, listing: Listing) -> Row | None:
    path = from_stored(row["path"])
    file = listing.files.get(os.path.join(new, os.path.relpath(path, old)))
    if not file or "row" in row or path in listing.files:  # a ready-made vector belongs to its file of vectors
        return None
    fresh = new_row(file, part_of(row))
    return row | {name: fresh[name] for name in ("id", "path", "folder", "file_id")}
