"""The search pipeline: query, all distances, cutoff, hits."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from clipcut.cutoff import check_method
from clipcut.defaults import DEFAULT_COLLECTION, DEFAULT_MODEL
from clipcut.models import model_for
from clipcut.queries import Query, prepare
from clipcut.result import SearchResult
from clipcut.scan import find_cutoffs, within
from clipcut.store.connection import Client, connect
from clipcut.store.live import LiveStore
from clipcut.store.local import LocalStore
from clipcut.store.rows import GONE, Rows, Store


class Searcher:
    """Searches one collection, and never writes to it."""

    def __init__(
        self,
        client: Client,
        collection: str = DEFAULT_COLLECTION,
        *,
        model: str | None = None,
        vector_field: str | None = None,
    ) -> None:
        self._attach(LiveStore(client, collection, vector_field), model)

    @classmethod
    def open(
        cls, uri: str, collection: str, *, token: str = "", model: str | None, vector_field: str | None
    ) -> "Searcher":
        return cls(connect(uri, token), collection, model=model, vector_field=vector_field)

    @classmethod
    def from_vectors(cls, vectors: ArrayLike, *, model: str = DEFAULT_MODEL) -> "Searcher":
        """Search a copy of `vectors`, shape (rows, dimension). Ids are row numbers."""
        searcher = cls.__new__(cls)
        searcher._attach(LocalStore.from_vectors(vectors), model)
        return searcher

    def _attach(self, store: Store, model: str | None) -> None:
        self._store = store
        self._model = model
        model_for(store.describe().schema, model)

    def search(
        self,
        query: Query,
        *,
        method: str = "auto",
        prefer: str = "balanced",
        filter: str = "",
        partitions: Sequence[str] = (),
        output_fields: Sequence[str] | None = None,
    ) -> SearchResult:
        return self.search_rows(self.rows(filter, partitions), [query], method, prefer, output_fields)[0]

    def rows(self, filter: str = "", partitions: Sequence[str] = ()) -> Rows:
        return self._store.select(filter, partitions)

    def search_rows(
        self, rows: Rows, queries: Sequence[Query], method: str, prefer: str, output_fields: Sequence[str] | None
    ) -> list[SearchResult]:
        check_method(method, prefer)
        schema = rows.layout.schema
        if output_fields is None:
            output_fields = ["path"] if schema.has_field("path") else []
        schema.check_fields(output_fields)
        model = model_for(schema, self._model)
        methods, results = [prepare(query, method, model, rows.layout) for query in queries], []
        for query, (cutoff, distances) in zip(queries, find_cutoffs(rows, methods, prefer), strict=True):
            positions = within(cutoff, distances)
            results.append(
                SearchResult(
                    query if isinstance(query, str) else None,
                    str(model) if model else None,
                    cutoff,
                    int(np.isfinite(distances).sum()),
                    int((distances != GONE).sum()),
                    rows.keys,
                    distances,
                    positions,
                    rows.fields(positions, output_fields),
                )
            )
        return results
