"""One row of a result."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clipcut.media.crops import Box
from clipcut.store.protocol import Key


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
