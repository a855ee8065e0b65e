"""What a search needs from any back end."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from clipcut.errors import InputError
from clipcut.store.expressions import bad_filter, literal, names_in, types_compared_with
from clipcut.store.layout import Layout
from clipcut.support.arrays import Floats, Ints

if TYPE_CHECKING:
    from clipcut.store.local.store import LocalStore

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


def explain_empty_filter(store: Store, filter: str) -> None:
    """Raise if a filter admits nothing by mistake. For a dynamic field, Milvus checks neither the name nor the type."""
    schema = store.describe().schema
    declared = [each.name for each in schema.scalars]
    for name in names_in(filter) if schema.dynamic else ():
        if name in declared:
            continue
        values = [row.get(name) for row in _some(store.select(f"exists $meta[{literal(name)}]"))]
        if not values and (some := _some(store.select())):
            known = ", ".join(dict.fromkeys(each for row in some for each in row))
            raise bad_filter(filter, f"no row has a field {name!r}. Rows have: {known}")
        compared, held = types_compared_with(name, filter), set(map(_type_of, values))
        if values and compared and compared.isdisjoint(held):
            raise InputError(
                f"Cannot use the filter {filter[:200]!r}: it compares {name} with a {min(compared)} value, and that "
                f"field holds values such as {values[0]!r:.80}. Text needs quotes; to change a field's type, ingest "
                "again with --type."
            )


def _some(rows: Rows) -> list[dict[str, Any]]:
    return rows.fields(np.arange(0, len(rows.keys), len(rows.keys) // 200 + 1), ["*"])


def _type_of(value: object) -> str:
    return "boolean" if isinstance(value, bool) else "number" if isinstance(value, int | float) else "text"


def key_array(keys: Sequence[Key], layout: Layout) -> Keys:
    return np.array(keys, dtype=np.int64 if layout.schema.key.type == "INT64" else object)
