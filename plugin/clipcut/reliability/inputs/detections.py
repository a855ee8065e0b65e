"""What a component finds in an image, or an annotation says is there."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clipcut.errors import InputError, first_line
from clipcut.reliability.inputs import masks

Box = tuple[float, float, float, float]
CORNERS = ("xmin", "ymin", "xmax", "ymax")

_FORMS = "a list of {'label', 'score', 'box': [xmin, ymin, xmax, ymax]}, or a dict of 'labels', 'scores' and 'boxes'"
_PLURALS = {"labels": "label", "scores": "score", "boxes": "box", "masks": "mask"}


@dataclass(frozen=True, slots=True)
class Detection:
    """`box` is in pixels, as xmin, ymin, xmax, ymax. A classification has none."""

    label: str
    score: float = 1.0
    box: Box | None = None
    mask: Any = None
    """An array of the image's shape or, inside clipcut, COCO's run-length form."""
    ignored: bool = False
    """A difficult object or a crowd: finding it earns nothing and costs nothing."""
    crowd: bool = False


def box_of(values: Any, as_size: bool = False) -> Box:
    """From four corners, or with `as_size` from COCO's x, y, width, height."""
    try:
        listed = [values[name] for name in CORNERS] if isinstance(values, Mapping) else _plain(values)
        left, top, right, bottom = map(float, () if isinstance(listed, str) else listed)
    except (TypeError, ValueError, KeyError, OverflowError):
        raise InputError(f"a box must be four numbers, not {str(values)[:80]}.") from None
    box = (left, top, left + right, top + bottom) if as_size else (left, top, right, bottom)
    if not all(map(math.isfinite, box)) or box[2] < left or box[3] < top:
        raise InputError(f"the box {[left, top, right, bottom]} is not finite, or has a negative width or height.")
    return box


def score_of(value: Any) -> float:
    if not isinstance(score := _plain(value), int | float) or not 0 <= score <= 1:
        raise InputError(f"a score must be a number from 0 to 1, not {str(score)[:80]}.")
    return float(score)


def parse(output: Any, task: str, size: tuple[int, int]) -> list[Detection]:
    """A component's answer for an image of this width and height."""
    if task == "classification":
        return [Detection(_label(output["label"] if isinstance(output, Mapping) and "label" in output else output))]
    if isinstance(output, Mapping) and "labels" in output:
        columns = {name: output[plural] for plural, name in _PLURALS.items() if plural in output}
        try:
            output = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
        except (TypeError, ValueError) as error:
            raise InputError(f"its {', '.join(output)} must be lists of one length: {first_line(error)}.") from None
    if isinstance(output, str) or not isinstance(output, Sequence):
        raise InputError(f"for {task} it must return {_FORMS}, not {type(output).__name__}.")
    return [_detection(each, task, size) for each in output]


def _detection(given: Any, task: str, size: tuple[int, int]) -> Detection:
    if isinstance(given, Detection):
        given = {name: getattr(given, name) for name in _PLURALS.values()}
    if not isinstance(given, Mapping) or "label" not in given or not {"box", "bbox"} & set(given):
        raise InputError(f"for {task} it must return {_FORMS}. One entry is {str(given)[:80]}.")
    mask = None
    if task == "segmentation":
        if given.get("mask") is None:
            raise InputError("for segmentation, each detection needs a 'mask'.")
        mask = masks.encode(given["mask"], size)
    box = box_of(given["box"]) if "box" in given else box_of(given["bbox"], as_size=True)
    return Detection(_label(given["label"]), score_of(given.get("score", 1.0)), box, mask)


def _label(value: Any) -> str:
    label = value.label if isinstance(value, Detection) else _plain(value)
    if not isinstance(label, str | int):
        raise InputError(f"a label must be text or a whole number, not {str(label)[:80]}.")
    return str(label)


def _plain(value: Any) -> Any:
    """Tensors and arrays as Python values."""
    return value.tolist() if hasattr(value, "tolist") else value


def agree(first: Sequence[Detection], second: Sequence[Detection]) -> bool:
    """Equal, but for the rounding that differs between runs on a GPU."""
    return len(first) == len(second) and all(
        (one.label, one.mask) == (other.label, other.mask)
        and np.allclose([one.score, *(one.box or ())], [other.score, *(other.box or ())], rtol=1e-4, atol=1e-5)
        for one, other in zip(first, second, strict=True)
    )
