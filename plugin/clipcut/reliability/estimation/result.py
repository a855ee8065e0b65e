"""An estimated threshold."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from clipcut.errors import InputError
from clipcut.support.tables import Row, number_in

Status = Literal["drop found", "no drop found", "not enough data"]

CHANGE_COLUMNS = ("visual_change", "delta_v", "vif", "iqa")
_SIGNIFICANCE = 0.05


@dataclass(frozen=True)
class Estimate:
    """With "no drop found", `threshold` is only as far as the answers reach. With "not enough data", it is None."""

    kind: str
    transformation: str
    label: str | None
    subtask: str | None
    threshold: float | None
    vif: str
    status: Status
    answers: int

    def document(self) -> dict[str, Any]:
        return {"class" if name == "label" else name: value for name, value in vars(self).items()}


def first_drop(p_values: Sequence[float]) -> int | None:
    """The first of two consecutive bins that both differ significantly from the baseline."""
    return next((at for at in range(len(p_values) - 1) if max(p_values[at : at + 2]) < _SIGNIFICANCE), None)


def change_in(row: Row, iqa_is_change: bool) -> float:
    """The published files call visual change IQA when they are binned, and VIF IQA when they are not."""
    name = next((name for name in CHANGE_COLUMNS if name in row), CHANGE_COLUMNS[0])
    value, is_vif = number_in(row, name), name == "vif" or (name == "iqa" and not iqa_is_change)
    if not 0 <= value <= (2 if is_vif else 1):
        raise InputError(f"{name} is {row[name]}, and {'VIF' if is_vif else 'visual change'} runs from 0 to 1.")
    return round(max(0.0, 1 - value) if is_vif else value, 12)  # so that 1 - 0.7 lies on its bin's edge
