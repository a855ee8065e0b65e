"""Joins annotations to the images under check."""

import os
from collections.abc import Sequence
from pathlib import Path

from clipcut.errors import InputError
from clipcut.media.kinds import PICTURE_ENDINGS
from clipcut.reliability.inputs.annotations import Annotated, read_annotations
from clipcut.reliability.inputs.images import Original
from clipcut.support.paths import PathFinder

UNANNOTATED = "it has no annotation"


def annotations_for(originals: Sequence[Original], source: Path, task: str) -> dict[Original, Annotated]:
    """An image that the annotations do not mention is missing here, since it is not known to be empty."""
    annotations = read_annotations(source, task)
    owners = {name: each for each in originals for name in each.names}
    stems: dict[str, list[Original]] = {}
    for name, each in owners.items():
        stems.setdefault(without_ending(name), []).append(each)
    exact, loose = (PathFinder(names, source.absolute().parent) for names in (owners, stems))

    def candidates(name: str) -> list[Original]:
        found = [owners[path] for path in exact.find(name)]
        return list(dict.fromkeys(found or [one for stem in loose.find(without_ending(name)) for one in stems[stem]]))

    ranked: dict[Original, tuple[int, Annotated]] = {}
    for annotated in annotations:
        rank, found = next(
            ((at, some) for at, name in enumerate(annotated.names) if (some := candidates(name))), (0, [])
        )
        if len(found) > 1:
            raise InputError(f"{annotated.where}: it could be for {found[0].location} or {found[1].location}.")
        for original in found:
            earlier = ranked.setdefault(original, (rank, annotated))
            if earlier[0] == rank and earlier[1] is not annotated:
                raise InputError(f"{earlier[1].where} and {annotated.where} are both for {original.location}.")
            ranked[original] = min(earlier, (rank, annotated), key=lambda each: each[0])
    if not ranked:
        example = f" Its first is for {annotations[0].names[0]!r}." if annotations else ""
        raise InputError(f"No annotation in {source} is for an image such as {originals[0].location}.{example}")
    return {original: ranked[original][1] for original in originals if original in ranked}


def without_ending(name: str) -> str:
    return os.path.splitext(name)[0] if name.lower().endswith((*PICTURE_ENDINGS, ".xml")) else name
