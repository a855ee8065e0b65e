"""What every method returns."""

from dataclasses import dataclass, field, replace
from typing import Literal, Protocol

import numpy as np

from clipcut.support.arrays import Floats

Status = Literal["ok", "no_match", "unsure"]
Range = tuple[float, float]


class Fit(Protocol):
    """The evidence behind a threshold."""

    def curves(self, distances: Floats) -> dict[str, Floats]:
        """Each fitted density at these distances, by name."""

    def probability(self, distances: Floats) -> Floats | None:
        """The estimated chance that a row at each distance is a match, if the method gives one."""


@dataclass(frozen=True)
class Estimates:
    """Middle guesses, and ranges meant to hold the truth four times in five. None where nothing supports a figure.

    docs/quality.md says how often they do.
    """

    precision: float | None = None
    recall: float | None = None
    matches: float | None = None
    precision_range: Range | None = None
    recall_range: Range | None = None
    matches_range: Range | None = None

    def scaled(self, factor: float) -> "Estimates":
        """For a collection with `factor` times as many rows."""
        if self.matches is None or self.matches_range is None:
            return self
        low, high = self.matches_range
        return replace(self, matches=self.matches * factor, matches_range=(low * factor, high * factor))


@dataclass(frozen=True, eq=False)
class Cutoff:
    """The hits are exactly the rows whose cosine distance to `vector` is at most `threshold`.

    `vector` is None when the cutoff was made from distances alone. `reason` explains `status` in plain words.
    """

    threshold: float
    status: Status
    method: str
    reason: str
    vector: Floats | None = field(default=None, repr=False)
    fit: Fit | None = field(default=None, repr=False)
    estimates: Estimates | None = None
    on_regions: bool = False
    """Whether a picture's distance is the least of its own vector's and its regions'."""


def unfittable(distances: Floats, method: str, min_rows: int) -> Cutoff | None:
    """The cutoff without hits for rising `distances` that are too few, or all equal. None for any others."""
    if not len(distances):
        reason = "There are no rows to search."
    elif len(distances) < min_rows:
        reason = f"{len(distances)} rows are too few to fit; this method needs {min_rows}."
    elif distances[-1] - distances[0] <= 1e-6 * max(abs(distances[0]), abs(distances[-1]), 1e-30):
        reason = "All rows are equally far from the query, so there is nothing to fit."
    else:
        return None
    return Cutoff(below_all(distances), "unsure", method, reason)


def rising(distances: Floats) -> Floats:
    """The finite distances in float64, in rising order."""
    return np.sort(distances[np.isfinite(distances)]).astype(np.float64, copy=False)


def below_all(distances: Floats) -> float:
    """A finite threshold that admits none of the distances, however they are rounded."""
    nearest = float(distances.min()) if len(distances) else 0.0
    return nearest - 1e-3 * max(1.0, abs(nearest))
