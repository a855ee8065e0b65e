"""People's answers on a classification task, as counts in bins of visual change."""

import math
import posixpath
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from clipcut.errors import InputError
from clipcut.reliability.estimation.result import CHANGE_COLUMNS, change_in
from clipcut.reliability.requirements.names import KINDS, class_key, transformation_name
from clipcut.support.arrays import Floats
from clipcut.support.numbers import count
from clipcut.support.tables import PATH_COLUMNS, Row, errors_at, first_cell, read_rows

BINS = 100

_TOTALS = ("answers", "count")
_SUCCESSES = {"cp": ("correct", "num_accs"), "pp": ("agreeing", "num_pre")}
_ANSWERS, _TRUTHS = ("answer", "human_label"), ("truth", "ground_truth")
_IMAGES = ("original", "original_name", "image_link", *PATH_COLUMNS)


@dataclass
class Counts:
    """Bin u holds the changes above (u - 1) / 100, up to u / 100."""

    kind: str
    transformation: str
    on_originals: float | None = None
    answers: Floats = field(default_factory=lambda: np.zeros(BINS + 1))
    successes: Floats = field(default_factory=lambda: np.zeros(BINS + 1))

    def add(self, change: float, answers: float, successes: float) -> None:
        at = math.ceil(round(change * BINS, 9))
        self.answers[at] += answers
        self.successes[at] += successes


def read_counts(path: Path, kind: str | None, transformation: str | None) -> list[Counts]:
    rows = list(read_rows(path, CHANGE_COLUMNS))
    if not rows:
        raise InputError(f"{path} holds no answers.")
    columns, wanted = set(rows[0][1]), transformation and transformation_name(transformation)
    is_binned = columns.isdisjoint(_ANSWERS)
    needs = _SUCCESSES if is_binned else {"cp": _TRUTHS, "pp": _IMAGES}
    kinds = [each for each in ([kind] if kind else KINDS) if not columns.isdisjoint(needs[each])]
    if not kinds:
        missing = " or ".join(needs[each][0] for each in ([kind] if kind else KINDS))
        raise InputError(f"{path} has no column called {missing}{', nor one called answer' * is_binned}.")
    default = wanted or transformation_name(re.sub(r"^.*?[cp]_?p_", "", path.stem))
    found = (_from_bins if is_binned else _from_answers)(path, rows, kinds, default)
    if not (kept := [each for each in found if wanted in (None, each.transformation)]):
        raise InputError(f"{path} has no answers on copies{f' under {wanted}' if wanted else ''}.")
    return sorted(kept, key=lambda each: (each.transformation, each.kind))


def _from_bins(path: Path, rows: list[tuple[int, Row]], kinds: list[str], default: str) -> list[Counts]:
    found: dict[tuple[str, str], Counts] = {}
    for line, row in rows:
        name = transformation_name(row.get("transformation") or default)
        with errors_at(f"{path}, line {line}"):
            for kind in kinds:
                answers, successes = _count(row, _TOTALS), _count(row, _SUCCESSES[kind])
                if successes > answers:
                    raise InputError(f"{successes:g} of only {answers:g} answers cannot succeed.")
                found.setdefault((kind, name), Counts(kind, name)).add(change_in(row, True), answers, successes)
    return list(found.values())


def _from_answers(path: Path, rows: list[tuple[int, Row]], kinds: list[str], default: str) -> list[Counts]:
    on_originals: dict[str, Counter[str]] = defaultdict(Counter)
    right_on_originals, on_copies = [], []
    for line, row in rows:
        with errors_at(f"{path}, line {line}"):
            name = transformation_name(first_cell(row, ["transformation"]) if "transformation" in row else default)
            answer = class_key(first_cell(row, _ANSWERS))
            truth = class_key(first_cell(row, _TRUTHS)) if "cp" in kinds else None
            image = first_cell(row, _IMAGES) if "pp" in kinds else ""
            image = image if "original" in row or "original_name" in row else posixpath.basename(image)
            if name in ("original", "none") or ("transformation" not in row and not change_in(row, False)):
                on_originals[image][answer] += 1
                right_on_originals.append(answer == truth)
            else:
                on_copies.append((name, change_in(row, False), image, answer, truth))
    accuracy = float(np.mean(right_on_originals)) if right_on_originals else None
    usual = {image: max(sorted(votes), key=votes.__getitem__) for image, votes in on_originals.items()}
    found: dict[tuple[str, str], Counts] = {}
    for name, change, image, answer, truth in on_copies:
        for kind in kinds:
            counts = found.setdefault((kind, name), Counts(kind, name, accuracy))
            if (expected := truth if kind == "cp" else usual.get(image)) is not None:
                counts.add(change, 1, answer == expected)
    return list(found.values())


def _count(row: Row, names: tuple[str, ...]) -> int:
    return count(first_cell(row, names), next(name for name in names if name in row))
