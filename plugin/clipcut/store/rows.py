"""What a search needs from any back end."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from clipcut.arrays import Floats, Ints
from clipcut.store.expressions import bad_filter, literal, names_in
from clipcut.store.layout import Layout

if TYPE_CHECKING:
    from clipcut.store.local import LocalStore

Key = int | str
Keys = NDArray[Any]  # int64, or object for strings

GONE = np.inf
"""The distance of a row that was deleted after it was selected."""


class Rows(Protocol):
    """The rows that one selection holds. A position is an index into `keys`."""

    layout: Layout
    keys: Keys

    def distances(self, queries: Floats) -> Floats:
        """Cosine distances to unit `queries`, shape (queries, rows); NaN for a zero or NaN vector."""

    def vectors(self, positions: Ints) -> Floats | None:
        """Unit vectors, shape (positions, dimension), or None where the store cannot give them."""

    def fields(self, positions: Ints, names: Sequence[str]) -> list[dict[str, Any]]:
        """The named fields ("*" for all) that each row has."""

    def release(self) -> None:
        """Free whatever was kept to make another pass quicker."""


class Store(Protocol):
    @property
    def place(self) -> str | None:
        """Names the collection among all others. None for rows that exist in memory only."""

    def describe(self) -> Layout: ...

    def select(self, filter: str = "", partitions: Sequence[str] = ()) -> Rows: ...

    def snapshot(self) -> "LocalStore": ...


def check_filter_names(store: Store, filter: str) -> None:
    """For a filter that admits nothing. With dynamic fields, Milvus takes a mistyped name for one that rows lack."""
    schema = store.describe().schema
    declared = [each.name for each in schema.scalars]
    for name in names_in(filter) if schema.dynamic else ():
        if name not in declared and not len(store.select(f"exists $meta[{literal(name)}]").keys):
            rows = store.select()
            if some := rows.fields(np.arange(0, len(rows.keys), len(rows.keys) // 50 + 1), ["*"]):
                known = ", ".join(dict.fromkeys(each for row in some for each in row))
                raise bad_filter(filter, f"no row has a field {name!r}. Rows have: {known}")


def key_array(keys: Sequence[Key], layout: Layout) -> Keys:
    return np.array(keys, dtype=np.int64 if layout.schema.key.type == "INT64" else object)
