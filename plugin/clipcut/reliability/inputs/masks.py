"""Masks in COCO's run-length form, which is small enough to cache and quick to compare."""

from typing import Any

import numpy as np

from clipcut.errors import InputError, first_line
from clipcut.reliability.extra import require

Mask = dict[str, Any]


def encode(values: Any, size: tuple[int, int]) -> Mask:
    """From an image, array or tensor of this width and height. Values above 0.5 are the object."""
    if isinstance(values, dict):
        return from_coco(values, size)
    array = np.asarray(values.detach().float().cpu() if hasattr(values, "detach") else values)
    if array.shape not in (size[::-1], (1, *size[::-1])) or array.dtype.kind not in "biuf":
        raise InputError(f"a mask must be numbers in the image's shape, {size[::-1]}, not in {array.shape}.")
    return _as_text(_tools().encode(np.asfortranarray(array.reshape(size[::-1]) > 0.5, dtype=np.uint8)))


def from_coco(segmentation: Any, size: tuple[int, int]) -> Mask:
    """From polygons or run lengths. They are checked first, since pycocotools trusts them and can hang or crash."""
    tools, (width, height) = _tools(), size
    try:
        if not isinstance(segmentation, dict):
            polygons = [np.array(each, dtype=np.float64).reshape(-1, 2) for each in segmentation]
            if not all((np.abs(each) <= 4 * max(size)).all() for each in polygons):
                raise ValueError("a polygon lies far outside the image")
            if areas := [each.ravel().tolist() for each in polygons if len(each) > 2]:
                return _as_text(tools.merge(tools.frPyObjects(areas, height, width)))
            runs = [width * height]
        elif list(segmentation["size"]) != [height, width]:
            raise ValueError(f"its size is {segmentation['size']}, and the image's is {[height, width]}")
        else:
            runs = segmentation["counts"]
            runs = _runs(runs) if isinstance(runs, str | bytes) else runs
        if sum(runs) != width * height or min(runs) < 0:
            raise ValueError("its runs do not add up to the image")
        return _as_text(tools.frPyObjects({"size": [height, width], "counts": runs}, height, width))
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f"the segmentation is neither polygons nor run lengths: {first_line(error)}.") from None


def overlap(first: Mask, second: Mask) -> float:
    """Intersection over union of the foregrounds."""
    if first["size"] != second["size"]:
        raise InputError(f"Masks of one image differ in size: {first['size']} and {second['size']}.")
    return 1.0 if first == second else float(_tools().iou([first], [second], [0])[0, 0])


def bounds(mask: Mask) -> list[float]:
    """As COCO's x, y, width, height."""
    return _tools().toBbox(mask).tolist()


def decode(mask: Mask) -> Any:
    return _tools().decode(mask)


def _runs(text: str | bytes) -> list[int]:
    """COCO writes five bits a character, and from the fourth run on, the difference to the run before last."""
    runs: list[int] = []
    value = shift = 0
    for code in text.encode() if isinstance(text, str) else text:
        bits = code - 48
        value, shift = value | (bits & 31) << shift, shift + 5
        if shift > 35:
            raise ValueError("a run is too long")
        if not bits & 32:
            runs.append(value - (bool(bits & 16) << shift) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def _as_text(mask: Mask) -> Mask:
    return {"size": [int(length) for length in mask["size"]], "counts": mask["counts"].decode()}


def _tools() -> Any:
    return require("pycocotools.mask", "Segmentation")
