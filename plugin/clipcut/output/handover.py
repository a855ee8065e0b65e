"""An exported set's pictures as COCO JSON or as Label Studio tasks, for a labelling tool."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from clipcut.errors import InputError
from clipcut.media.locations import Location, required_picture_fields
from clipcut.output.sets import MANIFEST, free_names, read_manifest
from clipcut.search.hits import Hit
from clipcut.search.result import SearchResult
from clipcut.support import progress
from clipcut.support.text import storable
from clipcut.support.threads import in_order
from clipcut.support.version import __version__

LOCAL_FILES = "/data/local-files/?d="

Folder = str | os.PathLike[str] | None


@dataclass(frozen=True)
class _Picture:
    file: str
    hit: Hit
    width: int
    height: int

    @property
    def source(self) -> dict[str, Any]:
        """The id is text, since JavaScript would round it."""
        return {"clipcut_id": str(self.hit.id), "source": storable(str(Location.of(self.hit.fields)))}


def to_coco(result: SearchResult, folder: Folder = None, *, suggest_boxes: bool = False) -> dict[str, Any]:
    """Return COCO JSON for the pictures of `result`, named as `export_set` wrote them into `folder`, or would.

    The query is the one category. With `suggest_boxes`, each hit's best region is an annotation of it.
    Raises InputError if there are no regions to suggest, or the folder holds another set.
    """
    images, annotations = [], list[dict[str, Any]]()
    for number, each in enumerate(_pictures(result, folder, suggest_boxes), 1):
        size = {"width": each.width, "height": each.height}
        images.append({"id": number, "file_name": each.file, **size, **each.source, "distance": each.hit.distance})
        if suggest_boxes and each.hit.box and each.hit.matches:
            box = _corner_and_size(each.hit, each.width, each.height)
            own = {"bbox": box, "area": box[2] * box[3], "iscrowd": 0, "segmentation": [], **_score(each.hit)}
            annotations.append({"id": len(annotations) + 1, "image_id": number, "category_id": 1, **own})
    return {
        "info": {"description": f"{result.title}, found by clipcut {__version__}"},
        "licenses": [],
        "images": images,
        "annotations": annotations,
        "categories": [{"id": 1, "name": _label(result), "supercategory": ""}],
    }


def to_label_studio(
    result: SearchResult, folder: Folder = None, *, suggest_boxes: bool = False, url_prefix: str | None = None
) -> list[dict[str, Any]]:
    """Return Label Studio tasks for the pictures of `result`. `folder` and `suggest_boxes` are as for `to_coco`.

    Each picture's address is `url_prefix` and then its name. By default that is the folder's name among Label Studio's
    local files. Boxes become predictions for a `RectangleLabels` named `label`, on an `Image` named `image`.
    """
    if url_prefix is None:
        url_prefix = LOCAL_FILES + (f"{quote(os.fsencode(Path(folder).resolve().name))}/" if folder else "")
    tasks = []
    for each in _pictures(result, folder, suggest_boxes):
        data = {"image": url_prefix + quote(os.fsencode(each.file)), **each.source, "distance": each.hit.distance}
        tasks.append(task := dict[str, Any](data=data))
        if suggest_boxes and each.hit.box and each.hit.matches:
            value = dict(zip(("x", "y", "width", "height"), _corner_and_size(each.hit, 100, 100), strict=True))
            region = {
                "id": "clipcut",
                "from_name": "label",
                "to_name": "image",
                "type": "rectanglelabels",
                "original_width": each.width,
                "original_height": each.height,
                "value": value | {"rotation": 0, "rectanglelabels": [_label(result)]},
            }
            task["predictions"] = [{"model_version": f"clipcut {__version__}", "result": [region], **_score(each.hit)}]
    return tasks


def check_has_boxes(result: SearchResult) -> None:
    if all(term.boxes is None for term in result.all_terms):
        raise InputError(f"There are no boxes to suggest, since {result.collection!r} was ingested without --regions.")


def _pictures(result: SearchResult, folder: Folder, suggest_boxes: bool) -> Iterator[_Picture]:
    if suggest_boxes:
        check_has_boxes(result)
    sizes = ["width", "height"] if result.layout.schema.model else []
    hits = result.hits_at(result.positions, required_picture_fields(result, result.positions, sizes))
    unknown = [hit for hit in hits if not hit.fields.get("width")]
    with progress.step("Reading the pictures' sizes", len(unknown)):
        read = dict(zip([hit.id for hit in unknown], in_order(_size_of, unknown), strict=True))
    for name, hit in zip(_names(hits, folder), hits, strict=True):
        yield _Picture(name, hit, *read.get(hit.id) or (hit.fields["width"], hit.fields["height"]))


def _names(hits: list[Hit], folder: Folder) -> list[str]:
    root = Path(folder).resolve() if folder else None
    if not root or not (root / MANIFEST).exists():
        return free_names(root, [Location.of(hit.fields) for hit in hits])
    files = {each.get("id"): each["file"] for each in (read_manifest(root) or {}).get("files", ())}
    if any(hit.id not in files for hit in hits):
        raise InputError(f"{root} holds another set than these hits. Export them into a new folder.")
    return [files[hit.id] for hit in hits]


def _size_of(hit: Hit) -> tuple[int, int]:
    try:
        picture = (location := Location.of(hit.fields)).picture(side=1)
    except InputError as error:
        raise InputError(f"Cannot tell the size of {location}: {error}.") from error
    return picture.width, picture.height


def _corner_and_size(hit: Hit, width: int, height: int) -> list[float]:
    assert hit.box
    x0, y0, x1, y1 = hit.box
    return [round(each, 2) for each in (x0 * width, y0 * height, (x1 - x0) * width, (y1 - y0) * height)]


def _score(hit: Hit) -> dict[str, float]:
    return {} if hit.probability is None else {"score": round(hit.probability, 4)}


def _label(result: SearchResult) -> str:
    return storable(result.all_terms[0].name)
