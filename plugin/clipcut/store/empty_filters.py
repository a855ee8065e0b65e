"""Tells a filter that rightly leaves rows out from one that is mistyped or outdated."""

import logging
from typing import Any

import numpy as np

from clipcut.errors import InputError
from clipcut.store.expressions import bad_filter, has_dynamic, lacks_any, names_in, types_compared_with
from clipcut.store.layout import Schema
from clipcut.store.protocol import Rows, Store

logger = logging.getLogger(__name__)


def explain_empty_filter(store: Store, filter: str) -> None:
    """Raise if a filter admits nothing by mistake. For a dynamic field, Milvus checks neither the name nor the type."""
    schema = store.describe().schema
    declared = [each.name for each in schema.scalars]
    for name in names_in(filter) if schema.dynamic else ():
        if name in declared:
            continue
        values = [row.get(name) for row in _some(store.select(has_dynamic(name)))]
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


def warn_of_untagged_rows(store: Store, schema: Schema, filter: str) -> None:
    for name in set(names_in(filter) if schema.tags else ()) & set(schema.tags):
        if untagged := len(store.select(lacks_any([name])).keys):
            logger.warning(
                "%s rows have not been tagged with %r, so this filter misses them. An ingest tags them as it ends.",
                f"{untagged:,}",
                name,
            )


def _some(rows: Rows) -> list[dict[str, Any]]:
    return rows.fields(np.arange(0, len(rows.keys), len(rows.keys) // 200 + 1), ["*"])


def _type_of(value: object) -> str:
    return "boolean" if isinstance(value, bool) else "number" if isinstance(value, int | float) else "text"
