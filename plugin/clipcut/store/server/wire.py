"""Reads and writes by column. MilvusClient handles each value in Python, which takes most of a scan or an import.

The requests, the channel and the retries are still pymilvus's, through names that it does not document.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from google.protobuf.wrappers_pb2 import BytesValue
from pymilvus import DataType
from pymilvus.client.entity_helper import convert_to_json
from pymilvus.client.field_data_extractors import row_validity
from pymilvus.client.prepare import Prepare
from pymilvus.client.ts_utils import construct_guarantee_ts, update_collection_ts
from pymilvus.client.utils import check_status
from pymilvus.decorators import retry_on_rpc_failure
from pymilvus.grpc_gen import milvus_pb2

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


def write(
    client: Client, method: str, name: str, types: Mapping[str, str], rows: Sequence[Mapping[str, Any]], timeout: float
) -> None:
    """`method` is Insert or Upsert. `types` has those of the declared fields, and any other field is dynamic."""
    message = getattr(milvus_pb2, f"{method}Request")(collection_name=name, num_rows=len(rows))
    for field, kind in types.items():
        column, values = message.fields_data.add(field_name=field, type=DataType[kind]), [row[field] for row in rows]
        if kind == "FLOAT_VECTOR":
            column.vectors.dim = len(values[0])
            column.vectors.float_vector.MergeFromString(_packed(np.array(values, "<f4").tobytes()))
        else:
            (column.scalars.long_data if kind == "INT64" else column.scalars.string_data).data.extend(values)
    dynamic = message.fields_data.add(field_name="$meta", type=DataType.JSON, is_dynamic=True).scalars.json_data
    dynamic.data.extend(convert_to_json({key: row[key] for key in row if key not in types}) for row in rows)
    answer = _send(client, method, message, timeout=timeout)
    # As pymilvus does, so that the client's own reads with Session consistency see these rows.
    update_collection_ts(name, answer.timestamp, client._get_connection().server_address, client._config.db_name)


def _packed(floats: bytes) -> bytes:
    """A FloatArray as it is sent. Packed floats in field 1 are encoded exactly as bytes in field 1 are."""
    return BytesValue(value=floats).SerializeToString()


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
