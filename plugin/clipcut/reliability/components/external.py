"""For a model that runs elsewhere: the degraded images go out, and COCO-format predictions come back."""

import hashlib
import io
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from PIL import Image

from clipcut.errors import InputError
from clipcut.output.records import to_json
from clipcut.reliability.components.predictions import Found, render_copies
from clipcut.reliability.degradation.pool import Copy, Pool
from clipcut.reliability.degradation.study import Study
from clipcut.reliability.inputs import coco, masks
from clipcut.reliability.inputs.detections import Detection, box_of, score_of
from clipcut.reliability.inputs.images import Images, originals_of
from clipcut.reliability.requirements.generation import Requirement
from clipcut.reliability.requirements.names import class_key
from clipcut.reliability.settings import DEFAULTS, Settings
from clipcut.support import progress
from clipcut.support.files import check_writable, clear_unfinished, filling, write_file
from clipcut.support.tables import check_format, errors_at, read_json

FORMAT, VERSION = "clipcut.degraded", 1
INDEX = "images.json"


def export_degraded(
    requirements: Sequence[Requirement],
    images: Images,
    folder: str | PathLike[str],
    *,
    annotations: str | PathLike[str] | None = None,
    settings: Settings = DEFAULTS,
) -> Path:
    """Write each image that `check` would show a component into `folder`, and return the path of their list.

    `requirements`, `images`, `annotations` and `settings` are as for `check`, which must later be given the same.
    Raises InputError as `check` does, or if the folder is not empty.
    """
    root = Path(folder)
    clear_unfinished(root)
    if root.exists() and any(root.iterdir()):
        raise InputError(f"{root} is not empty. Choose a new folder, or give --predictions for the images in it.")
    study = Study.of(requirements, *originals_of(images, settings.group_by), annotations, settings)
    check_writable(root)
    pool = study.draw()
    names = [f"images/{number + 1:06}.png" for number in range(len(pool.owners()))]
    with filling(root, names, INDEX):
        (root / "images").mkdir()
        index = {
            "info": {"format": FORMAT, "version": VERSION, "seed": settings.seed, "left_out": pool.left_out},
            "images": _write_pictures(pool, root, names),
            "categories": _categories(study, annotations),
            "annotations": [],
        }
        write_file(root / INDEX, to_json(index))
    return root / INDEX


def _write_pictures(pool: Pool, root: Path, names: Sequence[str]) -> list[dict[str, Any]]:
    def as_png(image: Image.Image) -> bytes:
        image.save(file := io.BytesIO(), "PNG", compress_level=1)
        return file.getvalue()

    owners, listed = pool.owners(), list[dict[str, Any]]()
    with (
        progress.step("Exporting", len(owners)) as advance,
        closing(render_copies(list(owners), owners, as_png)) as pictures,
    ):
        for number, (copy, data) in enumerate(pictures, 1):
            subject, name = owners[copy], names[number - 1]
            (root / name).write_bytes(data)
            listed.append(
                {
                    "id": number,
                    "file_name": name,
                    "width": subject.size[0],
                    "height": subject.size[1],
                    "source": str(subject.original.location),
                    "transformation": copy.scale and copy.scale.transformation,
                    "parameters": copy.parameters,
                    "visual_change": subject.changes(copy.scale)[copy] if copy.scale else 0.0,
                    "key": _key(copy),
                }
            )
            advance(1)
    return listed


def _categories(study: Study, annotations: str | PathLike[str] | None) -> list[dict[str, Any]]:
    """The annotations' own, or else COCO's, and then any class of the requirements that they lack."""
    if annotations and (path := Path(annotations)).suffix.lower() == ".json":
        listed = [entry for _, entry in coco.entries(path, read_json(path), "categories")]
    else:
        from torchvision.models.detection import FasterRCNN_ResNet50_FPN_Weights as Weights

        names = enumerate(Weights.COCO_V1.meta["categories"])
        listed = [{"id": number, "name": name} for number, name in names if number and name != "N/A"]
    known = {class_key(entry["name"]) for entry in listed}
    last = max((entry["id"] for entry in listed if isinstance(entry["id"], int)), default=0)
    added = [label for label in study.classes if class_key(label) not in known]
    return listed + [{"id": number, "name": name} for number, name in enumerate(added, last + 1)]


def _key(copy: Copy) -> str:
    scale = copy.scale or ()
    return hashlib.sha256(
        repr([copy.digest, *scale, *(f"{each:.6f}" for each in copy.parameters)]).encode()
    ).hexdigest()[:24]


@dataclass(frozen=True)
class ImportedPredictions:
    name: str
    index: Path
    by_key: dict[str, list[tuple[str, str, dict[str, Any]]]]
    """For each exported image: each prediction's place, label and entry."""

    def on(self, pool: Pool, task: str, min_score: float) -> Found:
        found: Found = {}
        for copy, subject in pool.owners().items():
            if (rows := self.by_key.get(_key(copy))) is None:
                raise InputError(
                    f"{self.index} lacks a copy of {subject.original.location} that this check needs. "
                    "Give the same images and options as for the export."
                )
            detections = [_detection(*row, task, subject.size) for row in rows]
            if task != "classification":
                found[copy] = [each for each in detections if each.score >= min_score]
            elif detections:
                found[copy] = [Detection(max(detections, key=lambda each: each.score).label)]
            else:
                raise InputError(f"{self.name} has no label for a copy of {subject.original.location}.")
        return found


@progress.step("Reading predictions")
def read_predictions(folder: str | PathLike[str], file: str | PathLike[str]) -> ImportedPredictions:
    """Return the COCO results in `file`, for the images exported to `folder`, as a component for `check`.

    The file is a list, or a whole COCO file with its own images and categories. Raises InputError if it is neither.
    """
    index, path = Path(folder, INDEX), Path(file)
    exported, document = read_json(index), read_json(path)
    with errors_at(f"Cannot read {index}"):
        check_format(exported.get("info") if isinstance(exported, dict) else None, FORMAT, VERSION)
    document = document if isinstance(document, dict) else {"annotations": document}
    keys = {Path(each["file_name"]).name: each.get("key") for _, each in coco.entries(index, exported, "images")}

    def listed(section: str, name: str) -> dict[str, tuple[str, dict[str, Any]]]:
        source, content = (path, document) if section in document else (index, exported)
        return coco.by_id(source, content, section, name)

    images, classes = listed("images", "file_name"), listed("categories", "name")
    by_key: dict[Any, list[tuple[str, str, dict[str, Any]]]] = {key: [] for key in keys.values()}
    for where, entry in coco.entries(path, document, "annotations"):
        with errors_at(where):
            if (name := Path(coco.linked(entry, "image_id", images)["file_name"]).name) not in keys:
                raise InputError(f"its image {name} is not one of {index}.")
            label = entry.get("category_name") or coco.linked(entry, "category_id", classes)["name"]
            by_key[keys[name]].append((where, str(label), entry))
    return ImportedPredictions(str(path), index, by_key)


def _detection(where: str, label: str, entry: dict[str, Any], task: str, size: tuple[int, int]) -> Detection:
    with errors_at(where):
        if task == "classification":
            return Detection(label, score_of(entry.get("score", 1.0)))
        mask = masks.from_coco(coco.value(entry, "segmentation"), size) if task == "segmentation" else None
        box = masks.bounds(mask) if mask and "bbox" not in entry else coco.value(entry, "bbox")
        return Detection(label, score_of(coco.value(entry, "score")), box_of(box, as_size=True), mask)
