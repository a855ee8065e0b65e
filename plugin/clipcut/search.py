"""The search pipeline: query, all distances, cutoff, hits."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from clipcut.cutoff import check_method, find_cutoff
from clipcut.defaults import DEFAULT_COLLECTION, DEFAULT_MODEL
from clipcut.models import model_for
from clipcut.queries import Query, query_vector
from clipcut.result import SearchResult
from clipcut.store.connection import Client
from clipcut.store.live import LiveStore
from clipcut.store.local import LocalStore
from clipcut.store.rows import GONE, Store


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
        method: str = "paper",
        filter: str = "",
        partitions: Sequence[str] = (),
        output_fields: Sequence[str] | None = None,
    ) -> SearchResult:
        check_method(method)
        rows = self._store.select(filter, partitions)
        schema = rows.layout.schema
        if output_fields is None:
            output_fields = ["path"] if schema.has_field("path") else []
        schema.check_fields(output_fields)
        model = model_for(schema, self._model)
        vector = query_vector(query, model, rows.layout)
        distances = rows.distances(vector[None])[0].astype(np.float64)
        cutoff = replace(find_cutoff(distances, method), vector=vector)
        within = np.flatnonzero(distances <= cutoff.threshold)
        positions = within[np.argsort(distances[within], kind="stable")]
        return SearchResult(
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
