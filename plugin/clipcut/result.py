"""What a search returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from clipcut.arrays import Floats, Ints
from clipcut.cutoff.result import Cutoff, Estimates
from clipcut.store.rows import Key, Keys


@dataclass(frozen=True, slots=True)
class Hit:
    id: Key
    distance: float
    fields: Mapping[str, Any]
    probability: float | None = None
    """The estimated chance that this row is a match. The paper's method gives none."""


@dataclass(frozen=True, eq=False, repr=False)
class SearchResult:
    """The rows within `cutoff`, nearest first.

    Of the `total` rows that the filter and partitions admit, `scanned` were compared with the query. The others,
    `left_out`, hold a zero or NaN vector.
    """

    prompt: str | None
    model: str | None
    cutoff: Cutoff
    scanned: int
    total: int
    keys: Keys
    """Every selected row's id, in the order of `distances`."""
    distances: Floats
    """Every selected row's distance to `cutoff.vector`; not finite for a row that was left out."""
    positions: Ints
    """Where the hits lie in `keys` and `distances`."""
    hit_fields: Sequence[Mapping[str, Any]] | None = field(default=None)

    @property
    def left_out(self) -> int:
        return self.total - self.scanned

    @cached_property
    def ids(self) -> list[Key]:
        return self.keys[self.positions].tolist()

    @cached_property
    def hits(self) -> list[Hit]:
        fields = self.hit_fields or [{} for _ in self.positions]
        distances, fit = self.distances[self.positions], self.cutoff.fit
        estimated = fit.probability(distances) if fit else None
        probabilities = [None] * len(distances) if estimated is None else estimated.tolist()
        return list(map(Hit, self.ids, distances.tolist(), fields, probabilities))

    @property
    def estimates(self) -> Estimates | None:
        return self.cutoff.estimates

    def __repr__(self) -> str:
        return f"<SearchResult {self.prompt!r}: {len(self.positions)} of {self.total} rows, {self.cutoff.status}>"
