"""A result's pictures as a folder, with a manifest that says how they were chosen."""

import os
import shutil
from datetime import UTC, datetime
from itertools import count
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Any

import clipcut
from clipcut import archives, progress
from clipcut.errors import InputError
from clipcut.export.formats import overview
from clipcut.export.records import to_json
from clipcut.locations import Location, why_gone
from clipcut.paths import check_writable
from clipcut.result import SearchResult
from clipcut.saved_cutoff import SavedCutoff
from clipcut.tables import check_format, explained, read_json

if TYPE_CHECKING:
    from clipcut.certification import Certificate

FORMAT, VERSION = "clipcut.manifest", 1
MANIFEST = "manifest.json"


def manifest(result: SearchResult, certificate: "Certificate | None" = None) -> dict[str, Any]:
    made = datetime.now(UTC).isoformat(timespec="seconds")
    proof = certificate and {name: value for name, value in vars(certificate).items() if name != "result"}
    return {
        "format": FORMAT,
        "version": VERSION,
        "clipcut": clipcut.__version__,
        "made": made,
        "as_of": result.as_of,
        **overview(result),
        "hits": len(result.positions),
        "certificate": proof,
        "cutoff": SavedCutoff.of(result).document(),
    }


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """An exported set's manifest. None if the file of that name is another program's."""
    document = read_json(path := folder / MANIFEST)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        return None
    with explained(f"Cannot read {path}"):
        check_format(document, FORMAT, VERSION)
        files = document.get("files")
        if not isinstance(files, list) or not all(isinstance(each, dict) and "file" in each for each in files):
            raise InputError("its list of files is damaged.")
    return document


def check_target(folder: Path) -> None:
    if os.path.lexists(folder / MANIFEST):
        raise InputError(f"{folder} already holds an exported set. Choose another folder, so that the two do not mix.")
    check_writable(folder)


@progress.shown("Exporting the set")
def export_set(
    result: SearchResult,
    folder: str | os.PathLike[str],
    *,
    link: bool = False,
    certificate: "Certificate | None" = None,
) -> Path:
    """Copy or link the hits' pictures into `folder`, and return the manifest's path.

    Subfolders are kept, and nothing that exists is overwritten. Video frames and tar members become files.
    """
    root = Path(folder).resolve()
    check_target(root)
    hits = list(result.iter_hits(Location.field_names(result.rows.layout.schema)))
    if any("path" not in hit.fields for hit in hits):
        raise InputError("These rows have no `path` field, so there are no pictures to export.")
    locations = [Location.of(hit.fields) for hit in hits]
    if missing := [path for path in dict.fromkeys(each.path for each in locations) if not os.path.isfile(path)]:
        raise InputError(f"{len(missing):,} of the hits' files are gone. {why_gone(missing[0])}")
    common = os.path.commonpath([os.path.dirname(os.path.abspath(each.path)) for each in locations] or ["/"])
    root.mkdir(parents=True, exist_ok=True)
    files, written = [], list[Path]()
    try:
        with progress.step("Writing pictures", len(hits)) as advance:
            for hit, location in zip(hits, locations, strict=True):
                written.append(_free_name(root, _relative_name(location, common)))
                _write(location, written[-1], link)
                own = {"id": hit.id, "distance": hit.distance, "probability": hit.probability}
                files.append({"file": written[-1].relative_to(root).as_posix(), **hit.fields, **own})
                advance(1)
        with (root / MANIFEST).open("xb") as file:
            file.write(to_json(manifest(result, certificate) | {"files": files}))
    except BaseException:  # half a set would pass for a whole one
        for path in written:
            path.unlink(missing_ok=True)
        raise
    return root / MANIFEST


def _relative_name(location: Location, common: str) -> Path:
    name = Path(os.path.relpath(location.path, common))
    if location.time is not None:
        return name / f"{location.time:011.4f}.png"
    inside = PurePosixPath((location.member or "").replace("\\", "/").replace(":", "_")).parts
    return name.joinpath(*(part for part in inside if part.strip("./")))


def _free_name(root: Path, relative: Path) -> Path:
    path = root / relative
    if not path.parent.resolve().is_relative_to(root):
        raise InputError(f"{path.parent} is a link that leads out of {root}. Choose another folder.")
    path.parent.mkdir(parents=True, exist_ok=True)
    names = (path if number == 1 else path.with_stem(f"{path.stem}-{number}") for number in count(1))
    return next(name for name in names if not os.path.lexists(name))


def _write(location: Location, path: Path, link: bool) -> None:
    if link and location.member is None and location.time is None:
        path.symlink_to(os.path.abspath(location.path))
        return
    with path.open("xb") as file:
        if location.time is not None:
            location.picture().image.save(file, "PNG", compress_level=1)
        elif location.member is not None:
            file.write(archives.read_member(location.path, location.member))
        else:
            with open(location.path, "rb") as source:
                shutil.copyfileobj(source, file)
