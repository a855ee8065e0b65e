"""`Searcher`, the way in to every kind of search."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from typing import Any

from numpy.typing import ArrayLike

from clipcut.cutoff import check_method
from clipcut.defaults import DEFAULT_COLLECTION, DEFAULT_URI
from clipcut.errors import InputError
from clipcut.labels.answers import Answers, Labeller
from clipcut.labels.certification import Certificate, Certification
from clipcut.labels.refinement import Refinement
from clipcut.search.approximate import search_approximately
from clipcut.search.membership import narrowed
from clipcut.search.queries import Query
from clipcut.search.result import Role, SearchResult
from clipcut.search.saved_cutoff import SavedCutoff
from clipcut.search.selection import Selection, with_fields
from clipcut.store.connection import REQUEST_TIMEOUT, Client
from clipcut.store.expressions import checked
from clipcut.store.layout import Layout
from clipcut.store.local.store import LocalStore
from clipcut.store.models import model_for
from clipcut.store.opening import store_at, store_of_client
from clipcut.store.protocol import Store, explain_empty_filter
from clipcut.store.server.store import LiveStore
from clipcut.support import progress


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
    def from_vectors(cls, vectors: ArrayLike, *, model: str | None = None) -> "Searcher":
        """Search a copy of `vectors`, shape (rows, dimension). Ids are row numbers.

        `model` is the one that made them. Without it, the only queries are vectors.
        """
        return cls.__new__(cls)._attach(LocalStore.from_vectors(vectors), model)

    def snapshot(self) -> "Searcher":
        """A Searcher over a local copy of the rows as they are now. Its `as_of` says when that was."""
        now = datetime.now(UTC)
        copy = type(self).__new__(type(self))._attach(self._store.snapshot(), self._model)
        copy.as_of, copy._place = self.as_of or now, self._place or self._store.place
        return copy

    def _attach(self, store: Store, model: str | None) -> "Searcher":
        self._store, self._model = store, model
        self.as_of: datetime | None = None
        self._place: str | None = None  # a snapshot shares its source's labels
        model_for(self.layout.schema, model)  # a mistake shows here, not at the first search
        return self

    @property
    def layout(self) -> Layout:
        return self._store.describe()

    def search(
        self,
        query: "Query | SavedCutoff",
        *,
        method: str = "auto",
        prefer: str = "balanced",
        filter: str = "",
        partitions: Sequence[str] = (),
        output_fields: Sequence[str] | None = None,
        and_: Sequence[Query] = (),
        or_: Sequence[Query] = (),
        not_: Sequence[Query] = (),
        versus: Sequence[Query] = (),
        dedupe: bool | float = False,
        max_per: Mapping[str, int] | None = None,
        top: int | None = None,
        approximate: bool = False,
    ) -> SearchResult:
        """All rows that match `query`: text, a PIL image or Path, a list of those images, a vector, or a SavedCutoff.

        The cutoff is fitted on the rows that `filter` and `partitions` admit. Each further term has its own: a hit
        matches the query or any of `or_`, all of `and_` and none of `not_`, and is nearer to the query than to each
        of `versus`. `dedupe` (True, or a cosine distance) and `max_per` then thin the hits. `top` returns that many
        nearest rows instead, and `hit.matches` says which of them match. `output_fields` defaults to where each
        picture is. `approximate` fits a large server collection on a sample, and may miss hits.
        """
        check_method(method, prefer)
        further: dict[Role, Sequence[Query]] = {"or": or_, "and": and_, "not": not_, "versus": versus}
        parts = [(role, each) for role, given in further.items() for each in _listed(given)]
        if (isinstance(query, SavedCutoff) and (parts or approximate)) or (parts and approximate):
            raise InputError("Further terms, a saved cutoff and an approximate search cannot be combined.")
        if approximate and top is not None:
            raise InputError("An approximate search reads only the rows within its cut, so it cannot take top.")
        result = None
        if isinstance(query, SavedCutoff):
            result = self.select(filter, partitions).apply(query)
        else:
            if approximate and isinstance(self._store, LiveStore):
                reader = self._store.reader(checked(filter), _listed(partitions))
                model = model_for(reader.layout.schema, self._model)
                result = search_approximately(reader, model, self._store.place, query, method, prefer)
            result = result or self.select(filter, partitions).combine([("query", query), *parts], method, prefer)
        return with_fields(narrowed(result, dedupe, max_per, top), output_fields)

    def refine(
        self,
        query: Query,
        *,
        label: Labeller | None = None,
        budget: int = 40,
        filter: str = "",
        partitions: Sequence[str] = (),
        output_fields: Sequence[str] | None = None,
        dedupe: bool | float = False,
        max_per: Mapping[str, int] | None = None,
        top: int | None = None,
    ) -> SearchResult:
        """Search, then fit the cutoff to labels: the saved ones, and up to `budget` new ones from `label(id)`.

        `label` returns True, False, or None to pass. A labelled row is in or out as labelled.
        """
        refinement = Refinement(self.select(filter, partitions).search([query])[0])
        if label:
            refinement.ask(label, budget)
        return with_fields(narrowed(refinement.result(), dedupe, max_per, top), output_fields)

    def certify(
        self,
        result: "SearchResult | Query",
        *,
        label: Labeller,
        budget: int = 100,
        confidence: float = 0.95,
        min_precision: float | None = None,
        seed: int | None = None,
    ) -> Certificate:
        """Bound the precision of a result, or of `refine`'s for a query, by asking about up to `budget` random hits.

        With `min_precision`, the certificate's result is the loosest cut that was shown to reach it.
        """
        if not isinstance(result, SearchResult):
            result = self.refine(result)
        certification = Certification(result, Answers(result), confidence, min_precision, seed)
        certification.ask(label, budget)
        certificate = certification.certificate()
        if certificate.result is result:
            return certificate
        names = list(dict.fromkeys(name for fields in result.hit_fields or () for name in fields))
        return replace(certificate, result=with_fields(certificate.result, names))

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
        with progress.step("Collecting the hits"):
            return [with_fields(result, output_fields) for result in results]

    def select(self, filter: str = "", partitions: Sequence[str] = ()) -> Selection:
        """The rows that a search with this filter and these partitions would read now."""
        rows = self._store.select(checked(filter), _listed(partitions))
        if filter and not len(rows.keys):
            explain_empty_filter(self._store, filter)
        model = model_for(rows.layout.schema, self._model)
        return Selection(rows, model, filter or "", _listed(partitions), self.as_of, self._place or self._store.place)


def _listed(given: Any) -> tuple[Any, ...]:
    """One value where a list of them is meant counts as that list."""
    return tuple(given) if isinstance(given, list | tuple) else () if given is None else (given,)
