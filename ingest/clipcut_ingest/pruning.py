"""Finds the rows whose files are gone."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path

from clipcut.errors import InputError
from clipcut.media import remote
from clipcut.media.kinds import in_system_folder
from clipcut.media.sources import Listing
from clipcut.support.paths import folders_above, from_stored, is_url
from clipcut_ingest.rows import under
from clipcut_ingest.target import Target

Confirm = Callable[[str, int], bool]
"""Says whether a folder, none of whose stored files is left, may lose that many rows."""


def check_prunable(listing: Listing) -> None:
    if not listing.folders:
        raise InputError("Pruning needs a folder among the sources: it removes rows of files that are gone from it.")
    for folder in listing.folders:
        if not any(
            path.startswith(f"{folder}/" if is_url(folder) else os.path.join(folder, "")) for path in listing.files
        ):
            raise InputError(f"Refusing to prune: {folder} holds no pictures. Is its disk mounted?")


class Pruning:
    """Asks its questions when it is made, so that nobody waits for them through a long ingest."""

    def __init__(self, listing: Listing, target: Target, confirm: Confirm) -> None:
        self._target = target
        self._gone: dict[str, set[int]] = defaultdict(set)
        self._roots = listing.folders
        occupied = set()
        for filter in (each for folder in listing.folders for each in under(folder)):
            for row in target.known(filter, ["id", "path"]):
                path = from_stored(row["path"])
                if path not in listing.files and _is_gone(path):
                    self._gone[path].add(row["id"])
                else:
                    occupied.add(os.path.dirname(path))
        occupied |= {parent for folder in occupied for parent in folders_above(folder)}
        emptied = {folder: self._highest_empty(folder, occupied) for folder in set(map(os.path.dirname, self._gone))}
        rows: Counter[str] = Counter()
        for path, ids in self._gone.items():
            if folder := emptied[os.path.dirname(path)]:
                rows[folder] += len(ids)
        self.spared = {folder: count for folder, count in sorted(rows.items()) if not confirm(folder, count)}
        self._gone = {
            path: ids for path, ids in self._gone.items() if emptied[os.path.dirname(path)] not in self.spared
        }

    def run(self) -> int:
        """Delete the rows whose files are still gone, and return how many that were."""
        if ids := [key for path, keys in self._gone.items() if _is_gone(path) for key in keys]:
            self._target.delete(ids)
        return len(ids)

    def _highest_empty(self, folder: str, occupied: set[str]) -> str | None:
        """None where the folder still has a stored file."""
        upwards = [folder, *folders_above(folder)]
        top = max(at for at, each in enumerate(upwards) if each in self._roots)
        return next((each for each in upwards[top::-1] if each not in occupied), None)


def _is_gone(path: str) -> bool:
    try:
        remote.version(path) if is_url(path) else os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return is_url(path) or not any(parent.is_symlink() and not parent.exists() for parent in Path(path).parents)
    except OSError:  # no permission, or a disk that does not answer
        return False
    return in_system_folder(path)
