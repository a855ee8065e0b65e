"""A result's pictures as a folder, with a manifest that says how they were chosen."""

import logging
import os
import shutil
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from clipcut.errors import InputError
from clipcut.labels.certification import Certificate
from clipcut.media.files import version_of
from clipcut.media.locations import Location, required_picture_fields, why_gone
from clipcut.output.records import to_json
from clipcut.search.result import SearchResult
from clipcut.search.saved_cutoff import SavedCutoff
from clipcut.support import progress
from clipcut.support.files import check_writable, clear_unfinished, filling, write_file
from clipcut.support.paths import below_common_folder, is_url
from clipcut.support.tables import check_format, errors_at, read_json
from clipcut.support.threads import in_order
from clipcut.support.version import __version__

FORMAT, VERSION = "clipcut.manifest", 1
MANIFEST = "manifest.json"
_WINDOWS_LACKS_PRIVILEGE, _PARALLEL_REQUESTS = 1314, 16

logger = logging.getLogger(__name__)


def manifest(result: SearchResult, certificate: Certificate | None = None) -> dict[str, Any]:
    made = datetime.now(UTC).isoformat(timespec="seconds")
    return {
        "format": FORMAT,
        "version": VERSION,
        "clipcut": __version__,
        "made": made,
        "as_of": result.as_of,
        **result.overview(),
        "hits": len(result.positions),
        "certificate": certificate and certificate.figures(),
        "cutoff": SavedCutoff.of(result).document(),
    }


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """An exported set's manifest. None if the file of that name is another program's."""
    document = read_json(path := folder / MANIFEST)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        return None
    with errors_at(f"Cannot read {path}"):
        check_format(document, FORMAT, VERSION)
        files = document.get("files")
        if not isinstance(files, list) or not all(isinstance(each, dict) and "file" in each for each in files):
            raise InputError("its list of files is damaged.")
    return document


def check_target(folder: Path) -> None:
    if os.path.lexists(folder / MANIFEST):
        raise InputError(f"{folder} already holds an exported set. Choose another folder, so that the two do not mix.")
    check_writable(folder)


def check_present(paths: Sequence[str]) -> None:
    paths = list(dict.fromkeys(paths))
    versions = in_order(version_of, paths, _PARALLEL_REQUESTS) if any(map(is_url, paths)) else map(version_of, paths)
    if missing := [path for path, version in zip(paths, versions, strict=True) if not version]:
        raise InputError(f"{len(missing):,} of the hits' files are gone. {why_gone(missing[0])}")


@progress.step("Exporting the set")
def export_set(
    result: SearchResult,
    folder: str | os.PathLike[str],
    *,
    link: bool = False,
    certificate: Certificate | None = None,
) -> Path:
    """Copy the pictures of `result` into `folder`, and return the manifest's path.

    `link` makes symbolic links, and a `certificate` goes into the manifest. Raises InputError if the folder holds a
    set already or a hit's file is gone, and PictureError if one cannot be read.

    Subfolders are kept, and nothing that exists is overwritten. Frames, members and remote pictures are copied.
    What an interrupted export left in the folder is removed first.
    """
    root = Path(folder).resolve()
    check_target(root)
    hits = result.hits_at(result.positions, required_picture_fields(result, result.positions))
    locations = [Location.of(hit.fields) for hit in hits]
    check_present([each.path for each in locations])
    clear_unfinished(root)
    names = free_names(root, locations)
    with filling(root, names, MANIFEST), progress.step("Writing pictures", len(hits)) as advance:
        for parent in {os.path.dirname(name) for name in names}:
            (root / parent).mkdir(parents=True, exist_ok=True)
        files = []
        for hit, location, name in zip(hits, locations, names, strict=True):
            link = _write_picture(location, os.path.join(root, name), link)
            own: dict[str, Any] = {
                "id": hit.id,
                "id_str": str(hit.id),
                "distance": hit.distance,
                "probability": hit.probability,
            }
            own |= {"box": hit.box} if hit.box else {}
            files.append({"file": name, **hit.fields, **own} | ({"matches": hit.matches} if result.top else {}))
            advance(1)
        write_file(root / MANIFEST, to_json(manifest(result, certificate) | {"files": files}))
    return root / MANIFEST


def _write_picture(location: Location, path: str, link: bool) -> bool:
    """Returns whether to go on making links."""
    if link and location.member is None and location.time is None and not is_url(location.path):
        try:
            os.symlink(os.path.abspath(location.path), path)
            return True
        except OSError as error:
            if getattr(error, "winerror", None) != _WINDOWS_LACKS_PRIVILEGE:
                raise
            logger.warning("Windows makes links only in Developer Mode or for an administrator. Copying instead.")
            link = False
    with location.open() as source, open(path, "xb") as file:
        shutil.copyfileobj(source, file)
    return link


def free_names(root: Path | None, locations: Sequence[Location]) -> list[str]:
    """Each picture's name within the set at `root`, or within a new one.

    This works on strings: pathlib would take longer than the copying.
    """
    sources = {os.path.dirname(each.path) for each in locations}
    relative = below_common_folder(
        {each: Path(os.path.abspath(each.partition(":/")[2] if is_url(each) else each)) for each in sources}
    )
    names, taken = [], set()  # in one letter case, since some disks ignore it
    for location in locations:
        source, file = os.path.split(location.path)
        inside = (location.member or "").replace("\\", "/").replace(":", "_").split("/")
        if location.time is not None:
            inside = [f"{location.time:011.4f}.png"]
        stem, ending = os.path.splitext("/".join((*relative[source], file, *filter(_is_a_name, inside))))
        name, number = stem + ending, 1
        while name.casefold() in taken or (root and os.path.lexists(os.path.join(root, name))):
            number += 1
            name = f"{stem}-{number}{ending}"
        names.append(name)
        taken.add(name.casefold())
    for folder in {os.path.dirname(name) for name in names}:
        if root and not (root / folder).resolve().is_relative_to(root):
            raise InputError(f"{root / folder} is a link that leads out of {root}. Choose another folder.")
    return names


def _is_a_name(part: str) -> bool:
    """Not empty, and not the dots with which a member's name could climb out of the set."""
    return bool(part.strip("."))
