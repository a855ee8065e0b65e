"""What every method returns."""

from dataclasses import dataclass, field
from typing import Literal, Protocol

from clipcut.arrays import Floats

Status = Literal["ok", "no_match", "unsure"]


class Fit(Protocol):
    """The evidence behind a threshold."""

    def curves(self, distances: Floats) -> dict[str, Floats]:
        """Each fitted density at these distances, by name."""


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


def below_all(distances: Floats) -> float:
    """A finite threshold that admits none of the distances, however they are rounded."""
    nearest = float(distances.min()) if len(distances) else 0.0
    return nearest - 1e-3 * max(1.0, abs(nearest))
