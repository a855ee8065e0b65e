"""What a search needs from any back end."""

from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from clipcut.errors import CollectionError
from clipcut.store.layout import Layout
from clipcut.support.arrays import Floats, Ints

Key = int | str
Keys = NDArray[Any]  # int64, or object for strings

GONE = np.inf
"""The distance of a row that was deleted after it was selected."""

ROUNDING = 2e-6
"""What a distance computed in float32 can be off by."""

ERROR_MARGIN = 4
"""The largest error that a sample of scores shows, times this, is taken to bound that of all."""


class OutdatedKeys(Exception):
    """The first pass over rows that were selected `hopefully` shows that they have changed. Select them again."""


class RowReader(Protocol):
    """Some rows of a collection, of which more can be read. A position is an index into `keys`."""

    @property
    def layout(self) -> Layout: ...

    @property
    def keys(self) -> Keys: ...

    def vectors(self, positions: Ints) -> Floats | None:
        """Unit vectors, shape (positions, dimension), or None where the store cannot give them."""

    def fields(self, positions: Ints, names: Sequence[str]) -> list[dict[str, Any]]:
        """The named fields ("*" for all) that each row has."""


class Rows(RowReader, Protocol):
    """The rows that one selection holds."""

    @property
    def is_remote(self) -> bool:
        """Whether reading more of them takes a request."""

    @property
    def score_error(self) -> float:
        """How far the distances given so far may be off, beyond rounding. The vectors give the true ones."""

    def distances(self, queries: Floats) -> Floats:
        """Cosine distances to unit `queries`, shape (queries, rows); NaN for a zero or NaN vector."""

    def release(self) -> None:
        """Free whatever was kept to make another pass quicker."""


class RowSample(Protocol):
    """The `keys` and `vectors` of a uniform sample from a selection of `total` rows."""

    layout: Layout
    keys: Keys
    vectors: Floats
    total: int

    def stand_in(self, query: Floats) -> tuple[Rows, Keys]:
        """Rows for fitting, distributed like the whole selection's, and the keys that were read to make them."""

    def within(self, query: Floats, threshold: float) -> tuple[Rows, Floats, float | None]:
        """The rows that range searches find, their distances, and the share of the sample's hits among them."""


class Regions(Protocol):
    """The regions of a collection's pictures. A slot is the index of a picture among those that have them."""

    def slots_of(self, keys: Ints) -> Ints:
        """-1 for a picture without regions."""

    def cosines(self, slots: Ints, queries: Floats) -> Iterator[tuple[Ints, Floats]]:
        """In parts: indices into `slots`, and their cosines to unit `queries`, shape (pictures, regions, queries)."""

    def vectors(self, slots: Ints, out: Floats) -> None:
        """Write the unit vectors into `out`, shape (slots, regions, dimension), where a picture has them."""

    def boxes(self, slots: Ints, regions: Ints) -> Floats:
        """One region's box for each slot; NaN for a picture without regions."""


class Store(Protocol):
    @property
    def place(self) -> str | None:
        """Names the collection among all others. None for rows that exist in memory only."""

    def describe(self) -> Layout: ...

    def select(self, filter: str = "", partitions: Sequence[str] = (), hopefully: bool = False) -> Rows:
        """`hopefully` allows keys from an earlier call. Then the first pass may raise OutdatedKeys."""

    def some_rows(self, filter: str, partitions: Sequence[str], enough: int) -> tuple[Rows, int]:
        """The selection or, where that is quicker, a uniform sample of at least `enough` rows; and its full size."""

    def sample(self, filter: str, partitions: Sequence[str]) -> RowSample | None:
        """None where reading every row costs about as little."""

    def regions(self) -> Regions | None:
        """As they are now. None for a collection that has none."""

    def snapshot(self) -> "Store":
        """A local copy of the rows as they are now."""


def read_vectors(rows: RowReader, positions: Ints, purpose: str) -> Floats:
    vectors = rows.vectors(positions)
    if vectors is None:
        raise CollectionError(f"{purpose} needs vectors, which the index of {rows.layout.schema.name!r} does not hold.")
    return vectors


def key_array(keys: Sequence[Key], layout: Layout) -> Keys:
    return np.array(keys, dtype=np.int64 if layout.schema.key.type == "INT64" else object)
