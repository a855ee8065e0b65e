"""Ground truth: COCO JSON, VOC XML, a CSV of boxes or, for classification, labels as `evaluate` takes them."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from clipcut.errors import InputError
from clipcut.evaluation.labels import LABEL_COLUMNS, labelled_entries
from clipcut.reliability.inputs import coco, masks
from clipcut.reliability.inputs.detections import CORNERS, Box, Detection, box_of
from clipcut.support import progress
from clipcut.support.tables import PATH_COLUMNS, Row, check_size, errors_at, first_cell, number_in, read_json, read_rows


@dataclass
class Annotated:
    """One image. `names` are what it may be called, the surest first."""

    where: str
    names: tuple[str, ...]
    size: tuple[float, float] | None = None
    objects: list[tuple[str, Detection]] = field(default_factory=list)

    def detections(self, size: tuple[int, int]) -> list[Detection]:
        """Masks are drawn only now, since a file may cover far more images than a check."""
        if self.size and all(self.size) and self.size != size:
            raise InputError(
                f"{self.where}: it is for an image of {self.size[0]:g} x {self.size[1]:g}, and the upright picture is "
                f"{size[0]} x {size[1]}. Annotate the pictures as they are."
            )
        found = []
        for where, each in self.objects:
            with errors_at(where):
                found.append(each if each.mask is None else replace(each, mask=masks.from_coco(each.mask, size)))
        return found


def read_annotations(path: Path, task: str) -> list[Annotated]:
    has_boxes = task in ("detection", "segmentation")
    with progress.step("Reading annotations"):
        if path.suffix.lower() == ".json":
            return _from_coco(path, task, has_boxes)
        files = sorted(path.rglob("[!.]*.[xX][mM][lL]")) if path.is_dir() else [path] * (path.suffix.lower() == ".xml")
        if task == "segmentation":
            raise InputError(f"{path} holds no masks. Correctness of segmentation needs COCO JSON.")
        if files:
            return [_from_voc(file, path) for file in files]
        if has_boxes and path.is_dir():
            raise InputError(f"{path} holds no VOC XML files. For COCO, name the JSON file itself.")
        return _from_box_table(path) if has_boxes else _from_labels(path)


def box_in(row: Row) -> Box:
    return box_of([number_in(row, name) for name in CORNERS])


def _from_coco(path: Path, task: str, has_boxes: bool) -> list[Annotated]:
    document = read_json(path)
    images, classes = (
        coco.by_id(path, document, "images", "file_name"),
        coco.by_id(path, document, "categories", "name"),
    )
    found = {}
    for key, (where, image) in images.items():
        with errors_at(where):
            found[key] = Annotated(where, (image["file_name"],), _size({k: str(v or "") for k, v in image.items()}))
    for where, entry in coco.entries(path, document, "annotations"):
        with errors_at(where):
            image, label = coco.linked(entry, "image_id", images), coco.linked(entry, "category_id", classes)["name"]
            box = box_of(coco.value(entry, "bbox"), as_size=True) if has_boxes else None
            crowd, mask = _is_set(entry.get("iscrowd")), entry.get("segmentation") if task == "segmentation" else None
            if task == "segmentation" and not mask:
                raise InputError("there is no segmentation.")
            ignored = crowd or _is_set(entry.get("ignore"))
            found[str(image["id"])].objects.append((where, Detection(label, 1.0, box, mask, ignored, crowd)))
    return list(found.values())


def _from_voc(file: Path, root: Path) -> Annotated:
    check_size(file)
    try:
        tree = ElementTree.parse(file).getroot()
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{file} is not valid XML: {error}.") from None
    if tree.tag != "annotation":
        raise InputError(f"{file} is not VOC XML: it begins with <{tree.tag}>, not <annotation>.")
    # Tools and people rename files and leave <filename> as it was, so the file's own name comes first.
    own = [file.name] if file == root else [file.relative_to(root).as_posix(), file.name]
    with errors_at(str(file)):
        names = (*own, *filter(None, [_texts(tree).get("filename")]))
        found = Annotated(str(file), names, _size(_texts(tree.find("size"))))
    for at, each in enumerate(tree.findall("object"), 1):
        with errors_at(where := f"{file}, object {at}"):
            found.objects.append((where, _voc_object(_texts(each) | _texts(each.find("bndbox")), "name")))
    return found


def _from_box_table(path: Path) -> list[Annotated]:
    found: dict[str, Annotated] = {}
    for line, row in read_rows(path, CORNERS):
        with errors_at(where := f"{path}, line {line}"):
            name = first_cell(row, (*PATH_COLUMNS, "image_id"))
            found.setdefault(name, Annotated(where, (name,))).objects.append((where, _voc_object(row, *LABEL_COLUMNS)))
    return list(found.values())


def _from_labels(path: Path) -> list[Annotated]:
    found: dict[str, Annotated] = {}
    for where, name, _, labels in labelled_entries(path):
        objects = [(where, Detection(label.strip())) for label in labels if label.strip()]
        found.setdefault(name, Annotated(where, (name,))).objects += objects
    return list(found.values())


def _voc_object(row: Row, *label_names: str) -> Detection:
    left, top, right, bottom = box_in(row)
    box = (left - 1, top - 1, right, bottom)  # VOC counts pixels from 1, and includes both ends
    return Detection(first_cell(row, label_names), box=box, ignored=_is_set(row.get("difficult")))


def _texts(element: ElementTree.Element | None) -> Row:
    return {child.tag: (child.text or "").strip() for child in (() if element is None else element)}


def _size(row: Row) -> tuple[float, float] | None:
    return (number_in(row, "width"), number_in(row, "height")) if row.get("width") and row.get("height") else None


def _is_set(flag: Any) -> bool:
    return str(flag).casefold() in ("1", "1.0", "true", "yes")
