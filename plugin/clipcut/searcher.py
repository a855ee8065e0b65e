"""`Searcher`, the way in to every kind of search."""

import logging
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime
from os import PathLike
from typing import Any, Self
from weakref import WeakSet

from numpy.typing import ArrayLike

from clipcut.cutoff import check_method
from clipcut.defaults import DEFAULT_COLLECTION, DEFAULT_URI
from clipcut.encoder.own import Content, Embed
from clipcut.errors import InputError, StoreError
from clipcut.labels import tagging
from clipcut.labels.answers import Answers, Labeller
from clipcut.labels.certification import Certificate, Certification
from clipcut.labels.refinement import Refinement
from clipcut.search.approximate import scan_sample
from clipcut.search.membership import Thinning, checked_thinning
from clipcut.search.overview import SAMPLE_ROWS, Overview, overview_of
from clipcut.search.query.encoders import EncoderChoice, Encoders
from clipcut.search.query.reading import Query, foresee
from clipcut.search.result import SearchResult, finish
from clipcut.search.saved_cutoff import SavedCutoff
from clipcut.search.scan import Scope
from clipcut.search.selection import Selection, further_parts
from clipcut.search.tags import Tags
from clipcut.search.turns import Turns
from clipcut.store.connection import REQUEST_TIMEOUT, Client
from clipcut.store.empty_filters import explain_empty_filter, warn_of_untagged_rows
from clipcut.store.expressions import checked
from clipcut.store.layout import ChosenFields, Layout
from clipcut.store.local.store import LocalStore
from clipcut.store.opening import store_at, store_of_client
from clipcut.store.protocol import OutdatedKeys, Store
from clipcut.support import progress
from clipcut.support.arrays import one_or_more
from clipcut.support.running import Timings, stopwatch, timed

logger = logging.getLogger(__name__)


class Searcher:
    """Searches one collection, and never writes to it. Safe to share between threads, and a context manager.

    Each method raises InputError for an argument that cannot be used, ModelError if a model is unknown, unavailable
    or not the collection's, and StoreError if Milvus fails or the Searcher is closed. All are ClipcutErrors.

    Args:
        client: A MilvusClient. It stays the caller's to close.
        collection: The name of a collection, or an alias.
        model: The open_clip model that made the vectors, for a collection that does not record it.
        encoder: Any other text encoder: a function from a list of texts to an array with one row a text.
        encoder_name: Names that encoder's model and version. Only with it are its vectors cached on disk.
        content: With an encoder, whether the rows are "pictures" or "text". By default the vectors show which.
        vector_field: The field to search, where there are several.
        path_field: The field that names each row's file, if it is not `path`.
        timeout: The seconds after which a request to Milvus fails.
    """

    _open_store: Store | None

    def __init__(
        self,
        client: Client,
        collection: str = DEFAULT_COLLECTION,
        *,
        model: str | None = None,
        encoder: Embed | None = None,
        encoder_name: str | None = None,
        content: Content | None = None,
        vector_field: str | None = None,
        path_field: str | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> None:
        store = store_of_client(client, collection, ChosenFields(vector_field, path_field), timeout)
        self._attach(store, EncoderChoice(model, encoder, encoder_name, content))

    @classmethod
    def open(
        cls,
        uri: str | PathLike[str] = DEFAULT_URI,
        collection: str = DEFAULT_COLLECTION,
        *,
        token: str = "",
        model: str | None = None,
        encoder: Embed | None = None,
        encoder_name: str | None = None,
        content: Content | None = None,
        vector_field: str | None = None,
        path_field: str | None = None,
        timeout: float = REQUEST_TIMEOUT,
    ) -> Self:
        """A Searcher with its own connection to `uri`, under `token`. The other arguments are the class's.

        An embedded database is read without starting Milvus Lite, and is never created.
        """
        choice = EncoderChoice(model, encoder, encoder_name, content)
        store = store_at(uri, token, collection, exits := ExitStack(), ChosenFields(vector_field, path_field), timeout)
        return cls.__new__(cls)._attach(store, choice, exits)

    @classmethod
    def from_vectors(
        cls,
        vectors: ArrayLike,
        *,
        model: str | None = None,
        encoder: Embed | None = None,
        encoder_name: str | None = None,
        content: Content | None = None,
    ) -> Self:
        """A Searcher over a copy of `vectors`, shape (rows, dimension). Ids are row numbers.

        `model`, `encoder`, `encoder_name` and `content` are the class's. Without them, the only queries are vectors.
        """
        choice = EncoderChoice(model, encoder, encoder_name, content)
        return cls.__new__(cls)._attach(LocalStore.from_vectors(vectors), choice)

    def snapshot(self) -> Self:
        """A Searcher over a local copy of the rows as they are now. Its `as_of` says when that was."""
        now = datetime.now(UTC)
        copy = type(self).__new__(type(self))._attach(self._store.snapshot(), self._encoders)
        copy.as_of, copy._place = self.as_of or now, self.place
        return copy

    def close(self) -> None:
        """Let go of the rows, and of any connection that `open` made. Results keep their hits."""
        with self._results_lock:
            results = list(self._results)
        for result in results:
            with suppress(StoreError):  # the connection is lost already
                result.hit_fields.load()
        self._open_store = None
        self._exits.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def layout(self) -> Layout:
        """The collection's schema, and the vector field that is searched."""
        return self._store.describe()

    @property
    def place(self) -> str | None:
        """Names the collection among all others, as its labels do. None for vectors in memory."""
        return self._place or self._store.place

    def search(
        self,
        query: "Query | SavedCutoff | None" = None,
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
        """Return all rows that match `query`, nearest first, with the cutoff that chose them.

        Args:
            query: Text, a PIL image, Path or Crop, a list of those, a vector, or a SavedCutoff. None gives every row
                that the filter and the partitions admit.
            method: "auto", or "paper".
            prefer: "precision", "balanced" or "recall".
            filter, partitions: A Milvus expression, and names. The cutoff is fitted on the rows that they admit.
            output_fields: The fields of each hit; "*" for all. By default, those that say where its picture is.
            and_, or_, not_: Further queries, each with its own cutoff. A hit matches the query or any of `or_`, all
                of `and_`, and none of `not_`.
            versus: Look-alikes. A hit is nearer to the query than to each of them.
            dedupe: Drop near-duplicates: True, or their cosine distance.
            max_per: Keep this many of the nearest hits for each value of a field.
            top: Return this many nearest rows whatever the cut. `hit.matches` says which match.
            approximate: Fit a large server collection on a sample. It may miss hits. Regions are searched exactly.
        """
        check_method(method, prefer)
        thinning, is_saved = checked_thinning(dedupe, max_per, top), isinstance(query, SavedCutoff)
        parts = further_parts(and_, or_, not_, versus)
        if is_saved + bool(parts) + approximate > 1:
            raise InputError("Further terms, a saved cutoff and an approximate search cannot be combined.")
        if query is None and (parts or approximate or not (checked(filter).strip() or partitions)):
            raise InputError("Say what to look for. Without a query, give a filter, and no further terms.")
        if approximate and top is not None:
            raise InputError("An approximate search reads only the rows within its cut, so it cannot take top.")

        def run(hopefully: bool) -> SearchResult:
            if approximate and (sample := self._store.sample(checked(filter), one_or_more(partitions))):
                scan, rows = scan_sample(sample, *self._scope(sample.layout, filter, partitions), query, method, prefer)
            else:
                selection = self._select(filter, partitions, hopefully)
                scan, rows = selection.scan(query, parts, method, prefer), selection.rows
            result = finish(scan, rows, {}, thinning, output_fields)
            rows.release()  # a result outlives its search, so it must not hold on to vectors
            return result

        with self._turn([query, *(each for _, each in parts)], method) as timings:
            try:
                result = run(hopefully=True)
            except OutdatedKeys:
                result = run(hopefully=False)
        return self._handed_out(result, timings)

    async def asearch(self, query: "Query | SavedCutoff | None" = None, **options: Any) -> SearchResult:
        """`search` with the same `query` and `options`, on a thread of this Searcher's, so the event loop runs on.

        A cancelled search stops within one step. A model's loading, a call to an encoder and a request are finished.
        """

        def search() -> SearchResult:
            (result := self.search(query, **options)).hit_fields.load()  # or reading the hits would block the loop
            return result

        return await self._turns.in_thread(search)

    def warm_up(self, *, images: bool = False) -> Self:
        """Do now what makes a first search slow: load the model, embed the everyday words, and read the collection.

        With `images`, also load the part of the model that reads example images. Returns this Searcher.
        """
        encoders = self._encoders.at(self.layout)
        self.search(encoders.warmed_up(images), output_fields=())
        return self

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
        """Return what `search` gives for each of `queries`, with the same arguments and shared passes over the rows."""
        if isinstance(queries, str):
            raise InputError("search_many takes a list of queries. For one, use search.")
        with self._turn(queries := list(queries), method) as timings:
            selection = self.select(filter, partitions)
            scans = selection.scan_each(queries, method, prefer)
            selection.rows.release()
            with progress.step("Collecting the hits"):
                results = [finish(scan, selection.rows, {}, Thinning(), output_fields) for scan in scans]
        return [self._handed_out(result, timings) for result in results]

    def refine(
        self,
        query: Query,
        *,
        label: Labeller | None = None,
        budget: int = 40,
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
    ) -> SearchResult:
        """Return the result for `query` with its cutoff fitted to labels. A labelled row is in or out as labelled.

        Args:
            label: Given a row's id, it returns True, False, or None to pass. Its answers are saved, and the saved
                ones are used with or without it. They are about the whole query, with its further terms.
            budget: The most rows to ask about. The other arguments are those of `search`.
        """
        thinning, selection = checked_thinning(dedupe, max_per, top), self.select(filter, partitions)
        refinement = Refinement(selection, [("query", query), *further_parts(and_, or_, not_, versus)])
        if label:
            refinement.ask(label, budget)
        result = refinement.result(thinning, output_fields)
        selection.rows.release()
        return result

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
        """Return a lower bound on the precision of a result, from labels on hits drawn at random.

        Args:
            result: A result with hits and without `top`, or a query, which is refined with its saved labels.
            label, budget: As for `refine`. An answer of None counts as a wrong hit.
            confidence: The chance that the bound holds.
            min_precision: If given, the certificate's result is the loosest cut that was shown to reach it.
            seed: Seeds the order of the hits.
        """
        if not isinstance(result, SearchResult):
            result = self.refine(result)
        certification = Certification(result, Answers(result, result), confidence, min_precision, seed)
        certification.ask(label, budget)
        return certification.certificate()

    def tag(
        self,
        *,
        groups: Mapping[str, Sequence[str]] | None = None,
        tags: Sequence[str] = (),
        filter: str = "",
        partitions: Sequence[str] = (),
    ) -> Tags:
        """Return a value of each group and tag for every row. Saved labels are used.

        Args:
            groups: Prompts that exclude each other, by the group's name. A row gets one of them, or None.
            tags: Prompts that a row matches or not, as `refine` would find.
            filter, partitions: As for `search`.
        """
        with self._turn():
            return tagging.tag(self.select(filter, partitions), groups or {}, tags)

    def overview(self, *, filter: str = "", partitions: Sequence[str] = ()) -> Overview:
        """Return what a sample of the rows holds. `filter` and `partitions` are as for `search`."""
        with self._turn():
            rows, total = self._store.some_rows(checked(filter), one_or_more(partitions), SAMPLE_ROWS)
            if filter and not total:
                explain_empty_filter(self._store, filter)
            return overview_of(rows, total, self._encoders.at(rows.layout), filter)

    def select(self, filter: str = "", partitions: Sequence[str] = ()) -> Selection:
        """Return the rows that a search with this `filter` and these `partitions` would read now."""
        return self._select(filter, partitions, hopefully=False)

    @timed("select")
    def _select(self, filter: str, partitions: Sequence[str], hopefully: bool) -> Selection:
        rows = self._store.select(checked(filter), one_or_more(partitions), hopefully)
        if filter and not len(rows.keys):
            explain_empty_filter(self._store, filter)
        if filter:
            warn_of_untagged_rows(self._store, rows.layout.schema, filter)
        logger.debug("Selected %s rows of %r.", f"{len(rows.keys):,}", rows.layout.schema.name)
        scope, encoders = self._scope(rows.layout, filter, partitions)
        return Selection(scope, rows, encoders, self._store.regions)

    @property
    def _store(self) -> Store:
        if self._open_store is None:
            raise StoreError("This Searcher is closed. Open another.")
        return self._open_store

    @contextmanager
    def _turn(self, queries: Sequence[object] = (), method: str = "auto") -> Iterator[Timings]:
        with stopwatch() as timings:
            foresee(self._encoders.own, queries)  # before the turn, since a hosted encoder is slow and needs no memory
            with self._turns.one():
                if method == "auto" and (early := self._encoders.early_work(queries)):
                    self._turns.meanwhile(early)  # while Milvus applies its latest writes
                yield timings

    def _handed_out(self, result: SearchResult, timings: Timings) -> SearchResult:
        logger.debug("%r in %.1f ms. %s", result, 1000 * timings["total"], result.cutoff.reason)
        with self._results_lock:
            self._results.add(result := replace(result, timings=timings))
        return result

    def _attach(self, store: Store, encoders: EncoderChoice, exits: ExitStack | None = None) -> Self:
        self._open_store = store
        self._encoders, self._exits, self._turns = encoders, exits or ExitStack(), Turns()
        self._results, self._results_lock = WeakSet[SearchResult](), threading.Lock()
        self.as_of: datetime | None = None
        self._place: str | None = None  # a snapshot shares its source's labels
        try:
            encoders.at(self.layout)  # a mistake shows here, not at the first search
        except BaseException:
            self.close()
            raise
        return self

    def _scope(self, layout: Layout, filter: str, partitions: Sequence[str]) -> tuple[Scope, Encoders]:
        encoders = self._encoders.at(layout)
        scope = Scope(
            layout=layout,
            model=encoders.name,
            model_identity=encoders.identity,
            place=self.place,
            filter=filter or "",
            partitions=one_or_more(partitions),
            as_of=self.as_of,
        )
        return scope, encoders
