"""A result's events as a folder of clips, with a manifest."""

import math
import os
from pathlib import Path
from typing import Any

from clipcut.errors import InputError
from clipcut.media.locations import Location
from clipcut.output.records import to_json
from clipcut.output.sets import MANIFEST, check_present, check_target, free_names, manifest
from clipcut.search.result import SearchResult
from clipcut.support import progress
from clipcut.support.files import clear_unfinished, filling, write_file
from clipcut.support.paths import to_stored

FORMAT, VERSION = "clipcut.clips", 1


def export_clips(
    result: SearchResult, folder: str | os.PathLike[str], *, gap: float = 2.0, padding: float = 1.0
) -> Path:
    """Write each event of `result` into `folder` as an MP4 file without sound, and return the manifest's path.

    `gap` is as for `SearchResult.events`, and `padding` adds that many seconds before and after each event. Raises
    InputError if the folder holds a set already or a video is gone, and PictureError if one cannot be read.
    """
    from clipcut.media.clips import write_clip

    if not 0 <= padding < math.inf:
        raise InputError(f"The padding must be 0 seconds or more, not {padding}.")
    root, events = Path(folder).resolve(), result.events(gap)
    check_target(root)
    check_present([event.path for event in events])
    clear_unfinished(root)
    stems = [f"{os.path.splitext(each.path)[0]}_{each.start:07.1f}-{each.end:07.1f}.mp4" for each in events]
    names = free_names(root, list(map(Location, stems)))
    clips: list[dict[str, Any]] = []
    with filling(root, names, MANIFEST), progress.step("Writing clips", len(events)) as advance:
        for event, name in zip(events, names, strict=True):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            with open(root / name, "xb") as file:
                start, end = write_clip(event.path, max(0, event.start - padding), event.end + padding, file)
            own = {"path": to_stored(event.path), "end": min(event.end, end), "clip_start": start, "clip_end": end}
            clips.append({"file": name, **vars(event), **own})
            advance(1)
        own = {"format": FORMAT, "version": VERSION, "gap": gap, "padding": padding, "clips": clips}
        write_file(root / MANIFEST, to_json(manifest(result) | own))
    return root / MANIFEST
