"""Creating and filling clipcut's own collections. docs/formats.md describes them."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

from clipcut.encoder import ModelName
from clipcut.errors import CollectionError, InputError, StoreError
from clipcut.store import layout
from clipcut.store.catalog import read_schema
from clipcut.store.connection import REQUEST_TIMEOUT, Client, is_lite, milvus_errors
from clipcut.store.expressions import field_in
from clipcut.store.layout import (
    REGIONS_FORMAT_PROPERTY,
    REGIONS_FORMAT_VERSION,
    REGIONS_MODEL_PROPERTY,
    Schema,
    check_regions,
    regions_name,
)
from clipcut.store.region_rows import REGION_FIELDS, REGIONS_A_PICTURE
from clipcut.store.server.reader import Reader
from clipcut.store.server.store import LiveStore
from clipcut.support import progress
from clipcut.support.arrays import Floats

FIELDS = {
    "id": "INT64",
    "vector": "FLOAT_VECTOR",
    "path": "VARCHAR",
    "folder": "VARCHAR",
    "file_id": "INT64",
    "size": "INT64",
    "mtime_ns": "INT64",
    "width": "INT64",
    "height": "INT64",
    "parts": "INT64",
}
MAX_TEXT_BYTES = 16_384
_LOAD_TIMEOUT = 600.0
_REGION_ROWS = 256  # 4 MB a request


def check_collection_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z_]\w{0,254}", name, re.ASCII):
        raise InputError(f"{name!r} cannot name a collection. Use letters, digits and _, and start with a letter.")


def check_own(schema: Schema) -> None:
    schema.check_format()
    if layout.FORMAT_PROPERTY not in schema.properties or {each.name: each.type for each in schema.fields} != FIELDS:
        raise CollectionError(
            f"clipcut did not make collection {schema.name!r} and will not write to it. Give another --collection."
        )


class Writer:
    """Writes a collection of pictures."""

    _FIELDS, _VECTOR, _METRIC, _TEXT_BYTES = FIELDS, "vector", "COSINE", MAX_TEXT_BYTES

    def __init__(self, client: Client, name: str) -> None:
        self._client = client
        self.name = name
        self._reader: Reader | None = None
        with milvus_errors("tell its version"):
            self._is_lite = is_lite(client)

    def existing(self) -> Schema | None:
        """The collection's schema, once it is ready to be read and written. None if there is no collection."""
        with milvus_errors(f"look for collection {self.name!r}"):
            if not self._client.has_collection(self.name, timeout=REQUEST_TIMEOUT):
                return None
        schema = read_schema(self._client, self.name)
        self._check(schema)
        # Lite searches exactly without an index, and FLAT would store every vector twice.
        if not self._is_lite:
            self._index_and_load()
        return schema

    def create(self, dimension: int, model: ModelName, preprocessing: Mapping[str, Any]) -> Schema:
        """Returns the schema that now exists, which another process may have made first."""
        properties = {
            layout.FORMAT_PROPERTY: str(layout.FORMAT_VERSION),
            layout.MODEL_PROPERTY: str(model),
            layout.IDENTITY_PROPERTY: model.identity,
            layout.PREPROCESSING_PROPERTY: json.dumps(preprocessing),
        }
        if model.pinned:
            properties[layout.HUB_FILE_PROPERTY] = json.dumps(vars(model.pinned))
        return self._create(dimension, properties)

    def record_tags(self, tags: Mapping[str, Any]) -> None:
        with milvus_errors(f"record the tags of {self.name!r}"):
            properties = {layout.TAGS_PROPERTY: json.dumps(tags)}
            self._client.alter_collection_properties(self.name, properties, timeout=REQUEST_TIMEOUT)

    def for_regions(self, model_identity: str) -> "RegionWriter":
        return RegionWriter(self._client, self.name, model_identity)

    def put(self, rows: Sequence[Mapping[str, Any]]) -> None:
        """Store rows, each replacing any row with its key."""
        from clipcut.store.server import wire

        # Lite's insert replaces, while its upsert would keep the old row's dynamic fields.
        method = "Insert" if self._is_lite else "Upsert"
        if rows:
            with milvus_errors(f"store rows in {self.name!r}"):
                wire.write(self._client, method, self.name, self._FIELDS, rows, REQUEST_TIMEOUT)

    def vectors(self, keys: Sequence[int]) -> dict[int, Floats]:
        """As stored, for those of the keys that exist."""
        self._reader = self._reader or LiveStore(self._client, self.name).reader()
        parts = self._reader.vectors(keys, strong=True)
        return {key: vector for found, vectors in parts for key, vector in zip(found.tolist(), vectors, strict=True)}

    def delete(self, keys: Sequence[int]) -> None:
        with milvus_errors(f"delete rows from {self.name!r}"):
            for at in range(0, len(keys), 10_000):
                self._client.delete(self.name, filter=field_in("id", keys[at : at + 10_000]), timeout=REQUEST_TIMEOUT)

    def _check(self, schema: Schema) -> None:
        check_own(schema)

    def _create(self, dimension: int, properties: Mapping[str, str]) -> Schema:
        from pymilvus import DataType, MilvusClient

        schema = MilvusClient.create_schema(enable_dynamic_field=True)
        options = {"FLOAT_VECTOR": {"dim": dimension}, "VARCHAR": {"max_length": self._TEXT_BYTES}}
        for name, kind in self._FIELDS.items():
            schema.add_field(name, DataType[kind], is_primary=name == "id", **options.get(kind, {}))
        try:
            with milvus_errors(f"create collection {self.name!r}"):
                self._client.create_collection(self.name, schema=schema, properties=properties, timeout=REQUEST_TIMEOUT)
        except StoreError:
            if not self.existing():
                raise
        return self.existing() or read_schema(self._client, self.name)

    @progress.step("Loading the collection")
    def _index_and_load(self) -> None:
        with milvus_errors(f"load collection {self.name!r}"):
            if not self._client.list_indexes(self.name, self._VECTOR, timeout=REQUEST_TIMEOUT):
                index = self._client.prepare_index_params()
                index.add_index(self._VECTOR, index_type="FLAT", metric_type=self._METRIC)
                self._client.create_index(self.name, index, timeout=_LOAD_TIMEOUT)
            self._client.load_collection(self.name, timeout=_LOAD_TIMEOUT)


class RegionWriter(Writer):
    """Writes the regions of the collection `pictures`."""

    _FIELDS, _VECTOR, _METRIC, _TEXT_BYTES = REGION_FIELDS, "boxes", "L2", 65_535

    def __init__(self, client: Client, pictures: str, model_identity: str) -> None:
        """Their collection is made if it does not exist."""
        super().__init__(client, regions_name(pictures))
        self._model_identity = model_identity
        if not self.existing():
            properties = {
                REGIONS_FORMAT_PROPERTY: str(REGIONS_FORMAT_VERSION),
                REGIONS_MODEL_PROPERTY: model_identity,
            }
            self._create(4 * REGIONS_A_PICTURE, properties)

    def put(self, rows: Sequence[Mapping[str, Any]]) -> None:
        for at in range(0, len(rows), _REGION_ROWS):
            super().put(rows[at : at + _REGION_ROWS])

    def copy(self, new_keys: Mapping[int, int]) -> None:
        """Store the regions of some pictures again, under their new keys."""
        reader, keys = LiveStore(self._client, self.name).reader(), list(new_keys)
        for at in range(0, len(keys), _REGION_ROWS):
            rows = reader.rows(keys[at : at + _REGION_ROWS], list(REGION_FIELDS), strong=True).values()
            self.put([dict(row) | {"id": new_keys[row["id"]]} for row in rows])

    def _check(self, schema: Schema) -> None:
        check_regions(schema, self._model_identity)
