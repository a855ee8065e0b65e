"""`Searcher`, the way in to every kind of search."""

from collections.abc import Sequence
from datetime import UTC, datetime
from os import PathLike

from numpy.typing import ArrayLike

from clipcut.approximate import search_approximately
from clipcut.cutoff import check_method
from clipcut.defaults import DEFAULT_COLLECTION, DEFAULT_MODEL, DEFAULT_URI
from clipcut.errors import InputError
from clipcut.models import model_for
from clipcut.queries import Query
from clipcut.result import SearchResult
from clipcut.selection import Selection, with_fields
from clipcut.store.connection import REQUEST_TIMEOUT, Client
from clipcut.store.layout import Layout
from clipcut.store.live import LiveStore
from clipcut.store.local import LocalStore
from clipcut.store.opening import store_at, store_of_client
from clipcut.store.rows import Store


class Searcher:
    """Searches one collection, and never writes to it. Safe to share between threads.

    `model` and `vector_field` are for a collection made elsewhere. `timeout` is in seconds, for each request.
    """

    def __init__(
        self,
        client: Client,
        collection: str = DEFAULT_COLLECTION,
        *,
        model: str | None = None,
        vector_field: str | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> None:
        self._attach(store_of_client(client, collection, vector_field, timeout), model)

    @classmethod
    def open(
        cls,
        uri: str | PathLike[str] = DEFAULT_URI,
        collection: str = DEFAULT_COLLECTION,
        *,
        token: str = "",
        model: str | None = None,
        vector_field: str | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> "Searcher":
        """Search by URI. An embedded database is read without starting Milvus Lite, and is never created."""
        return cls.__new__(cls)._attach(store_at(uri, token, collection, vector_field, timeout), model)

    @classmethod
    def from_vectors(cls, vectors: ArrayLike, *, model: str = DEFAULT_MODEL) -> "Searcher":
        """Search a copy of `vectors`, shape (rows, dimension). Ids are row numbers."""
        return cls.__new__(cls)._attach(LocalStore.from_vectors(vectors), model)

    def snapshot(self) -> "Searcher":
        """A Searcher over a local copy of the rows as they are now. Its `as_of` says when that was."""
        now = datetime.now(UTC)
        return type(self).__new__(type(self))._attach(self._store.snapshot(), self._model, self.as_of or now)

    def _attach(self, store: Store, model: str | None, as_of: datetime | None = None) -> "Searcher":
        self._store, self._model, self.as_of = store, model, as_of
        model_for(self.layout.schema, model)  # a mistake shows here, not at the first search
        return self

    @property
    def layout(self) -> Layout:
        return self._store.describe()

    def search(
        self,
        query: Query,
        *,
        method: str = "auto",
        prefer: str = "balanced",
        filter: str = "",
        partitions: Sequence[str] = (),
        output_fields: Sequence[str] | None = None,
        approximate: bool = False,
    ) -> SearchResult:
        """All rows that match `query`: text, a PIL image, a Path to one, or a vector.

        The cutoff is fitted on the rows that `filter` and `partitions` admit. `output_fields` defaults to where each
        picture is. `approximate` fits a large server collection on a sample, and may miss hits.
        """
        check_method(method, prefer)
        result = None
        if approximate and isinstance(self._store, LiveStore):
            reader = self._store.reader(filter or "", _names(partitions))
            result = search_approximately(reader, model_for(reader.layout.schema, self._model), query, method, prefer)
        result = result or self.select(filter, partitions).search([query], method, prefer)[0]
        return with_fields(result, output_fields)

    def search_many(
        self,
        queries: Sequence[Query],
        *,
        method: str = "auto",
        prefer: str = "balanced",
        filter: str = "",
        partitions: Sequence[str] = (),
        output_fields: Sequence[str] | None = None,
    ) -> list[SearchResult]:
        """What `search` gives for each query, with the passes over the rows shared."""
        if isinstance(queries, str):
            raise InputError("search_many takes a list of queries. For one, use search.")
        results = self.select(filter, partitions).search(list(queries), method, prefer)
        return [with_fields(result, output_fields) for result in results]

    def select(self, filter: str = "", partitions: Sequence[str] = ()) -> Selection:
        """The rows that a search with this filter and these partitions would read now."""
        rows = self._store.select(filter or "", _names(partitions))
        model = model_for(rows.layout.schema, self._model)
        return Selection(rows, model, filter or "", _names(partitions), self.as_of)


def _names(partitions: Sequence[str]) -> tuple[str, ...]:
    return (partitions,) if isinstance(partitions, str) else tuple(partitions or ())
