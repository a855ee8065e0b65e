"""From thresholds to atomic requirements: Procedures 1, 2 and 3 of Hu et al., FSE 2023."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from clipcut.errors import InputError
from clipcut.reliability.requirements.names import (
    KINDS,
    SUBTASKS,
    TRANSFORMATIONS,
    VARIANTS,
    WEATHERS,
    chosen_from,
    class_key,
    transformation_name,
)
from clipcut.reliability.requirements.thresholds import Threshold, published
from clipcut.support.text import listed

_Table = dict[tuple[str | None, str | None], Threshold]  # by class and subtask
_IN_WORDS = {
    "L": "localisation (L)",
    "C|L": "labelling (C|L)",
    "S|C,L": "masks (S|C,L)",
    "AP": "average precision",
    "mAP": "mean average precision",
    "frozen": "the frozen cutoff",
    "refitted": "the refitted cutoff",
}


@dataclass(frozen=True)
class Requirement:
    """`metric` must not fall, on average over all copies whose visual change is at most `threshold`.

    `subtask` is None for the whole task, and `label` is None for all classes together.
    """

    kind: str
    task: str
    subtask: str | None
    label: str | None
    metric: str
    transformation: str
    threshold: float
    vif: str
    origin: str

    def describe(self) -> str:
        what = self.in_words(self.subtask or (self.task if self.metric == "PR" else self.metric))
        return f"{what}{f' for {self.label}' if self.label else ''} under {self.transformation}"

    def in_words(self, name: str) -> str:
        """The name of a subtask or a metric, for people. Without annotations, nothing shows what is accurate."""
        return "agreement" if (name, self.kind) == ("accuracy", "pp") else _IN_WORDS.get(name, name)

    def document(self) -> dict[str, Any]:
        return {"class" if name == "label" else name: value for name, value in vars(self).items()}


def generate(
    task: str,
    transformations: str | Sequence[str],
    classes: str | Sequence[str] = (),
    *,
    kind: str = "pp",
    thresholds: float | Mapping[str, float] | Iterable[Threshold] = (),
    vif: str | None = None,
    borrow: str | None = None,
) -> list[Requirement]:
    """Return the atomic requirements on a `task`, for each of the `transformations` and `classes`.

    Args:
        kind: "pp" preserves the task's predictions, and "cp" its correctness.
        thresholds: These come before the published ones: one number for all, one for each subtask, or a table.
        vif: The variant that all thresholds must be on.
        borrow: The class whose thresholds stand in for classes that have none.

    Raises:
        InputError: A name is unknown, a threshold is missing, or the thresholds are on two VIF variants.
    """
    task, kind = chosen_from(SUBTASKS, task, "The task"), chosen_from(KINDS, kind, "The kind")
    vif = vif and chosen_from(VARIANTS, vif, "The VIF variant")
    names = list(dict.fromkeys(map(transformation_name, listed(transformations))))
    labels = list({class_key(label): label.strip() for label in listed(classes)}.values())
    if not names or not all(map(class_key, labels)):
        raise InputError("Name at least one transformation, such as frost, and leave no class empty.")
    if not labels and SUBTASKS[task]:
        raise InputError(f"Requirements on {task} are for a class. Name one, such as --class person.")
    known = [*_own(thresholds, task, kind, vif), *published()]
    requirements, steps = [], _or_none(SUBTASKS[task])
    for name in names:
        chosen_from(
            dict.fromkeys([*TRANSFORMATIONS, *(each.transformation for each in known)]), name, "A transformation"
        )
        candidates = [each for each in known if (each.kind, each.transformation) == (kind, name)]
        table = {key: _look_up(candidates, name, *key, borrow) for key in product(_or_none(labels), steps)}
        _check_variant(table, vif)
        requirements += _compose(task, table) if SUBTASKS[task] else _accuracies(table)
    return requirements


def _accuracies(table: _Table) -> list[Requirement]:
    return [_atomic("classification", None, label, "accuracy", each) for (label, _), each in table.items()]


def _compose(task: str, table: _Table) -> list[Requirement]:
    """Procedure 3. With one class it is Procedure 1, since mAP is then AP."""
    labels = list(dict.fromkeys(label for label, _ in table))
    smallest = min(table.values(), key=lambda each: each.value)
    parts = [each for key in table for each in _subtask_requirements(task, key, table)]
    composed = [_atomic(task, None, label, "PR", smallest) for label in labels]
    whole = (labels[0], "AP") if len(labels) == 1 else (None, "mAP")
    return [*parts, *composed, _atomic(task, None, *whole, smallest)]


def _subtask_requirements(task: str, key: tuple[str | None, str | None], table: _Table) -> list[Requirement]:
    """Procedure 2. Passing on average up to 0.9 does not imply passing up to 0.6, so smaller thresholds count too."""
    own = table[key]
    reached = {each.value: each for each in (*table.values(), own) if each.value <= own.value}
    return [_atomic(task, key[1], key[0], "PR", reached[value]) for value in sorted(reached, reverse=True)]


def _atomic(task: str, subtask: str | None, label: str | None, metric: str, at: Threshold) -> Requirement:
    return Requirement(at.kind, task, subtask, label, metric, at.transformation, at.value, at.vif, at.origin)


def _own(
    given: float | Mapping[str, float] | Iterable[Threshold], task: str, kind: str, vif: str | None
) -> list[Threshold]:
    values: dict[str | None, float]
    if isinstance(given, int | float):
        values = dict.fromkeys(_or_none(SUBTASKS[task]), given)
    elif not isinstance(given, Mapping):
        return list(given)
    elif given and not SUBTASKS[task]:
        raise InputError("Classification has no subtasks. Give its threshold as one number.")
    else:
        values = {chosen_from(SUBTASKS[task], name, f"A subtask of {task}"): value for name, value in given.items()}
    variant = vif or ("pixel" if SUBTASKS[task] else "wavelet")
    return [Threshold(kind, name, None, *each, variant) for name, each in product(TRANSFORMATIONS, values.items())]


def _look_up(
    candidates: list[Threshold], transformation: str, label: str | None, subtask: str | None, borrow: str | None
) -> Threshold:
    candidates = [each for each in candidates if each.subtask == subtask]
    lender = borrow or (None if label else "car")
    for wanted in (label, lender) if lender else (label,):
        fitting = [each for each in candidates if not each.label or class_key(each.label) == class_key(wanted or "")]
        if fitting:
            found = next((each for each in fitting if each.label and each.origin == fitting[0].origin), fitting[0])
            return found if wanted == label else replace(found, origin=f"borrowed from {wanted}: {found.origin}")
    if transformation in WEATHERS and not candidates:
        raise InputError(
            f"There is no published threshold for {transformation}. Give your own, as in --threshold 0.5: the visual "
            "change, from 0 to 1, up to which your model must hold."
        )
    others = ", ".join(dict.fromkeys(each.label for each in candidates if each.label))
    raise InputError(
        f"There is no published threshold for {label!r} under {transformation}{f' ({subtask})' if subtask else ''}. "
        "Give your own with --threshold or --thresholds"
        + (f", or --borrow that of a class that has one: {others}." if others else ".")
    )


def _check_variant(table: _Table, vif: str | None) -> None:
    first = next(iter(table.values()))
    for each in table.values():
        if each.vif != (vif or first.vif):
            raise InputError(
                f"The threshold {each.value:g} ({each.origin}) is on {each.vif} VIF, so it cannot be used with "
                f"{vif or first.vif} VIF. The two scales differ: give all thresholds on one."
            )


def _or_none(names: Sequence[str]) -> Sequence[str | None]:
    return names or (None,)
