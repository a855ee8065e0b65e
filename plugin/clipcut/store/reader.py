"""Single read requests to one selection of a live collection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clipcut.arrays import Floats
from clipcut.errors import CollectionError, StoreError
from clipcut.store.connection import Client, explained
from clipcut.store.expressions import all_of, bad_filter
from clipcut.store.layout import Layout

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

    @property
    def any_key(self) -> str:
        key = self.key
        return f'{key} >= ""' if self.layout.schema.key.type == "VARCHAR" else f"{key} >= 0 or {key} < 0"

    def count(self, condition: str = "", strong: bool = True) -> int:
        """A strong read first waits until the server has applied every acknowledged write, about 0.2 s."""
        # Given no expression at all, Lite counts the whole collection whatever the partitions.
        try:
            rows = self.query(condition or ("" if self.filter.strip() else self.any_key), ["count(*)"], strong)
        except StoreError as error:
            if self.filter.strip() and any(word in str(error) for word in ("query plan", "expression", "column")):
                raise bad_filter(self.filter, str(error).partition(": ")[2]) from error
            raise
        return rows[0]["count(*)"]

    def query(
        self, condition: str, names: Sequence[str], strong: bool = False, filtered: bool = True, **options: Any
    ) -> Sequence[dict[str, Any]]:
        with explained(f"read collection {self.layout.schema.name!r}"):
            return self.client.query(
                self.layout.schema.name,
                filter=all_of(self.filter, condition) if filtered else condition,
                output_fields=list(names),
                strict_float32=True,
                **self._options(strong),
                **options,
            )

    def search(self, queries: Floats, condition: str, limit: int, **parameters: Any) -> list[tuple[Any, Floats]]:
        """Each query's keys and raw scores."""
        with explained(f"search collection {self.layout.schema.name!r}"):
            answers = self.client.search(
                self.layout.schema.name,
                list(queries.astype(np.float16 if self.layout.vector.type == "FLOAT16_VECTOR" else np.float32)),
                filter=all_of(self.filter, condition),
                limit=limit,
                anns_field=self.layout.vector.name,
                output_fields=[self.key],  # given none, Lite returns every field
                search_params={"metric_type": self.index.metric, "params": {**self.index.exhaustive, **parameters}},
                **self._options(strong=False),
            )
        return [(hits.ids, np.array(hits.distances, dtype=np.float64)) for hits in answers]

    def vectors_of(self, rows: Sequence[dict[str, Any]]) -> Floats:
        """The float32 vectors in the answer to a query that asked for them; NaN for a null."""
        result = np.full((len(rows), self.layout.dimension), np.nan, dtype=np.float32)
        for at, row in enumerate(rows):
            value = row[self.layout.vector.name]
            if value is not None and len(value):
                half = self.layout.vector.type == "FLOAT16_VECTOR"
                result[at] = (
                    np.frombuffer(value[0] if isinstance(value, list) else value, np.float16) if half else value
                )
        return result

    def require_vectors(self, need: str) -> None:
        if not self.index.gives_vectors:
            raise CollectionError(
                f"Collection {self.layout.schema.name!r} cannot be read completely: {need}, and reading vectors from "
                f"an index of type {self.index.type} can destroy them on some servers. Use an index that holds the "
                "vectors: HNSW, IVF_FLAT or FLAT."
            )

    def _options(self, strong: bool) -> dict[str, Any]:
        return {
            "partition_names": list(self.partitions) or None,
            "consistency_level": "Strong" if strong else "Bounded",
            "timeout": self.timeout,
        }
