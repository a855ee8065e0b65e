"""Milvus filter expressions over local rows, evaluated by Milvus Lite's own engine."""

import numpy as np
import pyarrow as pa
from milvus_lite.schema.types import CollectionSchema, DataType, FieldSchema
from milvus_lite.search.filter import FilterError, compile_filter, evaluate_mask

from clipcut.errors import first_line
from clipcut.store.expressions import bad_filter
from clipcut.store.layout import Schema
from clipcut.support import progress
from clipcut.support.arrays import Bools


@progress.step("Filtering")
def matching(filter: str, schema: Schema, table: pa.Table) -> Bools:
    fields = [
        FieldSchema(each.name, DataType[each.type], element_type=each.element_type and DataType[each.element_type])
        for each in schema.scalars
        if each.type in DataType.__members__
    ]
    try:
        compiled = compile_filter(
            filter,
            CollectionSchema(fields, enable_dynamic_field=schema.dynamic),
            default_timezone=schema.properties.get("timezone"),
        )
        # In parts, since a filter on dynamic fields parses every row's JSON at once.
        masks = [evaluate_mask(compiled, table.slice(at, 65_536)) for at in range(0, len(table), 65_536)]
    except (FilterError, pa.ArrowException, OverflowError, RecursionError) as error:
        raise bad_filter(filter, first_line(error)) from None
    return np.concatenate([np.zeros(0, dtype=bool), *masks])
