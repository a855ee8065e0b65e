"""Reads by column. MilvusClient makes Python objects for each value, which takes 80% of a scan.

The requests, the channel and the retries are still pymilvus's, through names that it does not document.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from pymilvus.client.field_data_extractors import row_validity
from pymilvus.client.prepare import Prepare
from pymilvus.client.ts_utils import construct_guarantee_ts
from pymilvus.client.utils import check_status
from pymilvus.decorators import retry_on_rpc_failure

from clipcut.store.connection import Client
from clipcut.store.layout import Layout
from clipcut.store.protocol import Keys
from clipcut.support.arrays import Floats


def search(client: Client, layout: Layout, timeout: float, **request: Any) -> list[tuple[Keys, Floats]]:
    """Each query's keys and raw scores."""
    build = Prepare.search_requests_with_expr
    results = _read(client, "Search", build, layout, request, timeout=timeout).results
    keys, scores = _keys(results.ids.int_id, results.ids.str_id, layout), np.array(results.scores, dtype=np.float64)
    ends = np.cumsum(list(results.topks) or [0] * len(request["data"]))[:-1]
    return list(zip(np.split(keys, ends), np.split(scores, ends), strict=True))


def query(client: Client, layout: Layout, timeout: float, **request: Any) -> tuple[Keys, Floats]:
    """The keys and, if they were asked for, the float32 vectors; NaN for a null one."""
    answer = _read(client, "Query", Prepare.query_request, layout, request, timeout=timeout)
    columns = {column.field_name: column for column in answer.fields_data}
    scalars = columns[layout.schema.key.name].scalars
    keys = _keys(scalars.long_data, scalars.string_data, layout)
    if layout.vector.name not in request["output_fields"] or not len(keys):
        return keys, np.zeros((0, layout.dimension), dtype=np.float32)
    column = columns[layout.vector.name]
    half = layout.vector.type == "FLOAT16_VECTOR"
    values = np.frombuffer(column.vectors.float16_vector, "<f2") if half else np.array(column.vectors.float_vector.data)
    stored, present = values.reshape(-1, layout.dimension), np.array(row_validity(column), dtype=bool)
    vectors = np.full((len(keys), layout.dimension), np.nan, dtype=np.float32)
    vectors[present if len(stored) < len(keys) else slice(None)] = stored
    return keys, vectors


def _keys(integers: Any, strings: Any, layout: Layout) -> Keys:
    if layout.schema.key.type == "INT64":
        return np.array(integers.data, dtype=np.int64)
    return np.array(list(strings.data), dtype=object)


def _read(
    client: Client, method: str, build: Callable[..., Any], layout: Layout, request: dict[str, Any], timeout: float
) -> Any:
    # It must see the whole request: a timestamp beside `iterator` makes Milvus 2.5 read the rows as of that time.
    use_default = construct_guarantee_ts(layout.schema.name, request)
    message = build(collection_name=layout.schema.name, use_default_consistency=use_default, **request)
    return _send(client, method, message, timeout=timeout)


@retry_on_rpc_failure(max_back_off=0.3)  # type: ignore[untyped-decorator]
def _send(client: Client, method: str, message: Any, timeout: float) -> Any:
    metadata = client._generate_call_context().to_grpc_metadata()
    answer = getattr(client._get_connection()._stub, method)(message, timeout=timeout, metadata=metadata)
    check_status(answer.status)
    return answer
