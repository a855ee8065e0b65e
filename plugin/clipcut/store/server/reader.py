"""Single read requests to one selection of a live collection."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clipcut.errors import CollectionError, StoreError
from clipcut.store.connection import Client, milvus_errors
from clipcut.store.expressions import all_of, bad_filter, field_in
from clipcut.store.layout import Layout
from clipcut.store.protocol import Key, Keys
from clipcut.support.arrays import Floats

MAX_LIMIT = 16_384  # a server's cap on offset + limit

# For other types a server fetches vectors from its files, which can delete them (milvus-io/milvus#30651).
_TYPES_HOLDING_VECTORS = ("FLAT", "IVF_FLAT", "HNSW", "AUTOINDEX")


@dataclass(frozen=True)
class Index:
    type: str = "FLAT"
    metric: str = "COSINE"
    exhaustive: Mapping[str, int] = field(default_factory=dict)
    """Search parameters that make the index look at every row."""
    gives_vectors: bool = True


def read_index(client: Client, layout: Layout, lite: bool, timeout: float) -> Index:
    for name in client.list_indexes(layout.schema.name, layout.vector.name, timeout=timeout):
        index = client.describe_index(layout.schema.name, name, timeout=timeout)
        if index["field_name"] == layout.vector.name:
            index = {**index, **index.get("params", {})}
            kind, metric = index["index_type"], index["metric_type"]
            exhaustive = {"nprobe": int(index.get("nlist", 128))} if "IVF" in kind or kind == "SCANN" else {}
            holds_vectors = (
                kind in _TYPES_HOLDING_VECTORS
                or (kind == "DISKANN" and metric != "IP")
                or (kind == "SCANN" and str(index.get("with_raw_data", True)).lower() == "true")
            )
            return Index(kind, metric, exhaustive, lite or holds_vectors)
    return Index()


@dataclass(frozen=True)
class Reader:
    client: Client
    layout: Layout
    index: Index
    filter: str
    partitions: tuple[str, ...]
    timeout: float
    is_lite: bool

    @property
    def key(self) -> str:
        return self.layout.schema.key.name

    def count(self, condition: str = "", strong: bool = True) -> int:
        """A strong read first waits until the server has applied every acknowledged write, about 0.2 s."""
        try:
            rows = self.query(self._selecting(condition), ["count(*)"], strong)
        except StoreError as error:
            if self.filter.strip() and any(word in str(error) for word in ("query plan", "expr", "column")):
                raise bad_filter(self.filter, str(error).partition(": ")[2]) from error
            raise
        return rows[0]["count(*)"]

    def query(self, expression: str, names: Sequence[str], strong: bool = False) -> Sequence[dict[str, Any]]:
        """Scalar fields of the rows that satisfy `expression`, whatever the selection's own filter."""
        with milvus_errors(f"read collection {self.layout.schema.name!r}"):
            return self.client.query(
                self.layout.schema.name,
                filter=expression,
                output_fields=list(names),
                partition_names=list(self.partitions) or None,
                consistency_level=_consistency(strong),
                timeout=self.timeout,
            )

    def keys(self, condition: str, strong: bool = False, **options: Any) -> Keys:
        return self._columns(condition, [self.key], strong, options)[0]

    def vectors(self, keys: Iterable[Key], strong: bool) -> tuple[Keys, Floats]:
        """Those of the keys that exist, in any order, and their vectors as stored."""
        return self._columns(field_in(self.key, keys), [self.key, self.layout.vector.name], strong, {})

    def search(self, queries: Floats, condition: str, limit: int, **parameters: Any) -> list[tuple[Keys, Floats]]:
        """Each query's keys and raw scores."""
        from clipcut.store.server import wire

        with milvus_errors(f"search collection {self.layout.schema.name!r}"):
            return wire.search(
                self.client,
                self.layout,
                _consistency(strong=False),
                self.timeout,
                data=list(queries.astype(np.float16 if self.layout.vector.type == "FLOAT16_VECTOR" else np.float32)),
                expr=all_of(self.filter, condition),
                partition_names=list(self.partitions),
                limit=limit,
                anns_field=self.layout.vector.name,
                output_fields=[self.key] if self.is_lite else [],  # given none, Lite returns every field
                param={"metric_type": self.index.metric, "params": {**self.index.exhaustive, **parameters}},
            )

    def require_vectors(self, need: str) -> None:
        if not self.index.gives_vectors:
            raise CollectionError(
                f"Collection {self.layout.schema.name!r} cannot be read completely: {need}, and reading vectors from "
                f"an index of type {self.index.type} can destroy them on some servers. Use an index that holds the "
                "vectors: HNSW, IVF_FLAT or FLAT."
            )

    def _columns(self, condition: str, names: list[str], strong: bool, options: dict[str, Any]) -> tuple[Keys, Floats]:
        from clipcut.store.server import wire

        request = {"expr": self._selecting(condition), "output_fields": names, "partition_names": list(self.partitions)}
        with milvus_errors(f"read collection {self.layout.schema.name!r}"):
            return wire.query(self.client, self.layout, _consistency(strong), self.timeout, **request, **options)

    def _selecting(self, condition: str) -> str:
        # Given no expression at all, a server wants a limit, and Lite counts all partitions.
        any_key = '{0} >= ""' if self.layout.schema.key.type == "VARCHAR" else "{0} >= 0 or {0} < 0"
        return all_of(self.filter, condition) or any_key.format(self.key)


def _consistency(strong: bool) -> str:
    return "Strong" if strong else "Bounded"
