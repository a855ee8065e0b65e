"""The rows of a result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from clipcut.media.crops import Box
from clipcut.store.protocol import Key, Rows
from clipcut.support.arrays import Ints

_FEW_HITS = 1000  # their fields take one quick request


@dataclass(frozen=True, slots=True)
class Hit:
    """One row of a result: its id, its cosine distance to the cutoff's vector, and the fields that were asked for."""

    id: Key
    distance: float
    fields: Mapping[str, Any]
    probability: float | None = None
    """The estimated chance that this row is a match. The paper's method and a saved cutoff give none."""
    matches: bool = True
    """False only in a search with `top`, for a row on the far side of the cut."""
    box: Box | None = None
    """In a collection with regions, the nearest one: x0, y0, x1 and y1, as fractions of the upright picture."""


class HitFields:
    """The fields `names` of the hits at `positions`. Those of many hits are read only when asked for."""

    def __init__(self, rows: Rows, positions: Ints, names: Sequence[str]) -> None:
        self._rows, self._positions, self._names = rows, positions, names
        self._all: list[dict[str, Any]] | None = None
        if names and len(positions) <= _FEW_HITS:
            self.load()

    def load(self) -> None:
        if self._all is None and self._names:
            self._all = self._rows.fields(self._positions, self._names)

    def of(self, span: slice) -> list[dict[str, Any]]:
        positions = self._positions[span]
        if len(positions) == len(self._positions):
            self.load()
        if self._all is not None:
            return self._all[span]
        return self._rows.fields(positions, self._names) if self._names else [{} for _ in positions]

    def __getstate__(self) -> dict[str, Any]:
        self.load()
        return vars(self) | {"_rows": None}
