"""The boxes, labels and masks that people gave for a detection task."""

import base64
import io
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from clipcut.errors import InputError, first_line
from clipcut.evaluation.labels import LABEL_COLUMNS
from clipcut.reliability.estimation.result import CHANGE_COLUMNS, change_in
from clipcut.reliability.inputs import masks
from clipcut.reliability.inputs.annotations import box_in
from clipcut.reliability.inputs.detections import CORNERS, Box, Detection
from clipcut.reliability.requirements.names import class_key, transformation_name
from clipcut.support.numbers import count
from clipcut.support.tables import PATH_COLUMNS, errors_at, first_cell, read_rows


@dataclass(frozen=True)
class Shown:
    """A degraded image of the experiment."""

    name: str
    original: str
    transformation: str
    change: float


def read_pairs(path: Path, transformation: str | None) -> list[Shown]:
    pairs: dict[str, Shown] = {}
    wanted = transformation and transformation_name(transformation)
    for line, row in read_rows(path, CHANGE_COLUMNS):
        with errors_at(f"{path}, line {line}"):
            name, original = (
                first_cell(row, ("img_name", *PATH_COLUMNS)),
                first_cell(row, ("original", "original_name")),
            )
            kind = first_cell(
                {"given": wanted} | row if wanted else row, ("transformation", "transformation_name", "given")
            )
            shown = Shown(name, original, transformation_name(kind), change_in(row, False))
            if pairs.setdefault(name, shown) != shown:
                raise InputError(f"an earlier line describes {name} differently.")
    if not (kept := [each for each in pairs.values() if wanted in (None, each.transformation)]):
        raise InputError(f"{path} has no pairs{f' under {wanted}' if wanted else ''}.")
    return kept


def read_votes(path: Path) -> dict[str, list[Detection]]:
    """Each box with the label that most people gave it, scored by that label's share of the votes."""
    votes: dict[tuple[str, Box], Counter[str]] = defaultdict(Counter)
    for line, row in read_rows(path, CORNERS):
        with errors_at(f"{path}, line {line}"):
            cast = count(first_cell(row, ["votes"]), "votes") if "votes" in row else 1
            if not cast:
                raise InputError(f"votes must be a count of at least 1, not {row['votes']!r}.")
            votes[first_cell(row, PATH_COLUMNS), box_in(row)][class_key(first_cell(row, LABEL_COLUMNS))] += cast
    found = defaultdict(list)
    for (image, box), counts in sorted(votes.items()):
        label = max(sorted(counts), key=counts.__getitem__)
        found[image].append(Detection(label, counts[label] / counts.total(), box))
    return dict(found)


def with_masks(votes: dict[str, list[Detection]], path: Path) -> dict[str, list[Detection]]:
    """Only the boxes that someone outlined, with their masks."""
    outlines = {}
    for line, row in read_rows(path, CORNERS):
        with errors_at(f"{path}, line {line}"):
            outlines[first_cell(row, PATH_COLUMNS), box_in(row)] = _mask(first_cell(row, ["mask_png_base64"]))
    return {
        image: [
            replace(each, mask=mask) for each in detections if each.box and (mask := outlines.get((image, each.box)))
        ]
        for image, detections in votes.items()
    }


def _mask(text: str) -> masks.Mask:
    try:
        with Image.open(io.BytesIO(base64.b64decode(text, validate=True)), formats=["PNG"]) as image:
            inside = np.asarray(image).reshape(image.height, image.width, -1)
    except (ValueError, OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"the mask is not a PNG file in base64: {first_line(error)}.") from None
    return masks.encode(inside[..., :3].any(axis=-1) if inside.shape[-1] != 2 else inside[..., 0] > 0, image.size)
