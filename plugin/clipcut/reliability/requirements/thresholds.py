"""How much visual change people tolerate: the published values, and users' own."""

from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from clipcut.errors import InputError
from clipcut.reliability.requirements.names import KINDS, SUBTASKS, VARIANTS, chosen_from, transformation_name
from clipcut.support.tables import Row, errors_at, number_in, read_json, read_rows

ICRAF = "Hu et al., ICSE 2022 (ImageNet, car or not)"
DECOMPOVISION = "Hu et al., FSE 2023 (VOC 2012)"

# (t_c, t_p)
_CLASSIFICATION = {
    "brightness": (0.87, 0.87),
    "contrast": (0.77, 0.28),
    "blur": (0.98, 0.94),
    "frost": (0.84, 0.91),
    "noise": (0.91, 0.91),
    "jpeg": (0.94, 0.94),
    "rgb_shift": (0.82, 0.26),
    "colour_jitter": (0.48, 0.48),
}
# (t_c, t_p) for L, C|L and S|C,L
_DETECTION = {
    ("frost", "person"): ((0.9, 0.7), (0.9, 0.3), (0.6, 0.3)),
    ("frost", "bus"): ((0.9, 0.3), (0.7, 0.3), (0.7, 0.3)),
    ("brightness", "person"): ((0.9, 0.2), (0.9, 0.8), (0.5, 0.2)),
    ("brightness", "bird"): ((0.8, 0.9), (0.9, 0.8), (0.8, 0.9)),
}


@dataclass(frozen=True)
class Threshold:
    """`subtask` is None for classification, and `label` is None where the value is for any class."""

    kind: str
    transformation: str
    label: str | None
    subtask: str | None
    value: float
    vif: str
    origin: str = "your own"

    def __post_init__(self) -> None:
        if not 0 < self.value <= 1:
            raise InputError(f"A threshold is a visual change above 0 and at most 1, not {self.value:g}.")


def published() -> Iterator[Threshold]:
    for transformation, values in _CLASSIFICATION.items():
        for kind, value in zip(KINDS, values, strict=True):
            yield Threshold(kind, transformation, "car", None, value, "wavelet", ICRAF)
    for (transformation, label), by_subtask in _DETECTION.items():
        for subtask, values in zip(SUBTASKS["segmentation"], by_subtask, strict=True):
            for kind, value in zip(KINDS, values, strict=True):
                yield Threshold(kind, transformation, label, subtask, value, "pixel", DECOMPOVISION)


def read_thresholds(file: str | PathLike[str]) -> list[Threshold]:
    """Return the thresholds in `file`, a CSV or JSON table as `estimate` writes it. Rows without one are passed over.

    Raises InputError, naming the row, if it cannot be read.
    """
    path, found = Path(file), dict[tuple[str | None, ...], Threshold]()
    for place, row in _rows(path):
        with errors_at(f"{path}, {place}"):
            if missing := [name for name in ("kind", "transformation", "vif") if not row.get(name)]:
                raise InputError(f"there is no {missing[0]}.")
            if not row.get("threshold"):
                continue
            kind, transformation = chosen_from(KINDS, row["kind"], "kind"), transformation_name(row["transformation"])
            subtask = chosen_from(SUBTASKS["segmentation"], row["subtask"], "subtask") if row.get("subtask") else None
            key = (kind, transformation, row.get("class") or None, subtask)
            threshold = Threshold(
                *key, number_in(row, "threshold"), chosen_from(VARIANTS, row["vif"], "vif"), path.name
            )
            if found.setdefault(key, threshold) != threshold:
                raise InputError("an earlier row gives another threshold for the same case.")
    if not found:
        raise InputError(f"{path} holds no threshold.")
    return list(found.values())


def _rows(path: Path) -> Iterator[tuple[str, Row]]:
    if path.suffix.lower() != ".json":
        yield from ((f"line {line}", row) for line, row in read_rows(path, ["threshold"]))
        return
    rows = read_json(path)
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{path} must hold a list of objects, as `clipcut requirements estimate` writes it.")
    for at, row in enumerate(rows, 1):
        yield f"entry {at}", {name: str(value) for name, value in row.items() if value is not None}
