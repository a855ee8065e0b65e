"""The images under check: a search's hits, an exported set, or files."""

import hashlib
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from clipcut.errors import InputError, PictureError
from clipcut.media.locations import Location, required_picture_fields
from clipcut.media.sources import list_sources
from clipcut.output.formats import summary
from clipcut.output.sets import MANIFEST, read_manifest
from clipcut.reliability.settings import Settings
from clipcut.search.result import SearchResult
from clipcut.support.arrays import Ints, Pixels

MAX_PIXELS = 64_000_000

Images: TypeAlias = SearchResult | str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


@dataclass(frozen=True)
class Original:
    location: Location
    group: str
    """Images of one group are not independent, so they are resampled together."""
    names: tuple[str, ...]
    """The paths by which annotations may know it."""

    def pixels(self) -> Pixels:
        image = self.location.picture().image
        if image.width * image.height > MAX_PIXELS:
            raise PictureError(f"it is past the limit of {MAX_PIXELS // 10**6} megapixels for a check")
        return np.asarray(image)


def digest_of(pixels: Pixels) -> str:
    return f"{pixels.shape[1]}x{pixels.shape[0]}-{hashlib.sha256(pixels.data).hexdigest()[:32]}"


def originals_of(images: Images, group_by: str | None) -> tuple[list[Original], dict[str, str]]:
    """The images, and the reason for each file that is not among them."""
    if isinstance(images, SearchResult):
        if not images.ids:
            raise InputError(f"There are no images to check. {summary(images)} Labels can help: see `clipcut refine`.")
        return originals_at(images, images.positions, group_by), {}
    sources = [images] if isinstance(images, str | os.PathLike) else list(images)
    sets = [Path(source) for source in sources if Path(source, MANIFEST).is_file()]
    originals, left_out, plain = [], {}, [source for source in sources if Path(source) not in sets]
    for folder in sets:
        if (manifest := read_manifest(folder)) is None:
            plain.append(folder)
        else:
            originals += [_exported(folder, fields, group_by) for fields in manifest["files"]]
    listing = list_sources(plain)
    for path, file in listing.files.items():
        if file.kind == "picture":
            originals.append(_original(Location(path), {"path": path}, group_by))
        else:
            left_out[path] = "it is not a single picture; ingest it, and check a search's hits"
    if not originals:
        raise InputError(f"There are no pictures in {', '.join(map(str, sources))}.")
    return originals, listing.skipped | left_out


def originals_at(result: SearchResult, positions: Ints, group_by: str | None) -> list[Original]:
    rows = required_picture_fields(result, positions, [group_by] if group_by and group_by != "folder" else [])
    return [_original(Location.of(fields), fields, group_by) for fields in rows]


def sampled(originals: Sequence[Original], settings: Settings) -> list[Original]:
    """In one order, so that a run does not depend on how its images were listed."""
    ordered = sorted(dict.fromkeys(originals), key=lambda each: str(each.location))
    chosen = np.random.default_rng(settings.seed).permutation(len(ordered))[: settings.sample]
    return [ordered[at] for at in np.sort(chosen)]


def _exported(folder: Path, fields: Mapping[str, Any], group_by: str | None) -> Original:
    location = Location(os.path.join(folder.resolve(), fields["file"]), bit_depth=fields.get("bit_depth"))
    return _original(location, fields, group_by)


def _original(location: Location, fields: Mapping[str, Any], group_by: str | None) -> Original:
    source = Location.of(fields)
    names = tuple(
        {os.path.join(each.path, each.member or "").rstrip("/") for each in (location, source) if each.time is None}
    )
    if not group_by:
        return Original(location, str(source) if source.time is None else source.path, names)
    value = os.path.dirname(fields["path"]) if group_by == "folder" else fields.get(group_by)
    if value is None:
        raise InputError(f"{location} has no field {group_by!r} to group by. Files have only 'folder'.")
    return Original(location, str(value), names)
