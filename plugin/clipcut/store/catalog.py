"""Listing, describing and dropping collections."""

from contextlib import suppress
from dataclasses import dataclass

from clipcut.errors import StoreError
from clipcut.store.connection import REQUEST_TIMEOUT, Client, is_lite, milvus_errors
from clipcut.store.layout import Schema, missing_collection, schema_from_description


@dataclass(frozen=True)
class CollectionInfo:
    """`rows` is None for a server collection that is not loaded, where Milvus cannot count exactly."""

    schema: Schema
    rows: int | None


def collection_names(client: Client, timeout: float = REQUEST_TIMEOUT) -> list[str]:
    with milvus_errors("list its collections"):
        return sorted(client.list_collections(timeout=timeout))


def read_schema(client: Client, name: str, timeout: float = REQUEST_TIMEOUT) -> Schema:
    with milvus_errors(f"describe collection {name!r}"):
        if not client.has_collection(name, timeout=timeout):
            others: list[str] = []
            with suppress(StoreError):  # not every user may list them
                others = collection_names(client, timeout)
            raise missing_collection(name, others)
        return schema_from_description(client.describe_collection(name, timeout=timeout))


def is_loaded(client: Client, name: str, timeout: float = REQUEST_TIMEOUT, partition: str = "") -> bool:
    return client.get_load_state(name, partition, timeout=timeout)["state"].name == "Loaded"


def collection_info(client: Client, name: str) -> CollectionInfo:
    schema = read_schema(client, name)
    with milvus_errors(f"count collection {name!r}"):
        if is_lite(client):
            return CollectionInfo(schema, client.get_collection_stats(name, timeout=REQUEST_TIMEOUT)["row_count"])
        if not is_loaded(client, name):
            return CollectionInfo(schema, None)
        counted = client.query(name, output_fields=["count(*)"], consistency_level="Strong", timeout=REQUEST_TIMEOUT)
        return CollectionInfo(schema, counted[0]["count(*)"])


def drop_collection(client: Client, name: str) -> None:
    with milvus_errors(f"drop collection {name!r}"):
        client.drop_collection(name, timeout=REQUEST_TIMEOUT)
