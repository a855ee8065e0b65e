"""What the retrievers share: the hits under the cutoff, from a framework's embedding object."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from clipcut.cutoff import check_method
from clipcut.cutoff.result import Status
from clipcut.errors import InputError
from clipcut.search.hits import Hit
from clipcut.search.query.reading import Query
from clipcut.search.result import SearchResult
from clipcut.searcher import Searcher
from clipcut.store.expressions import all_of
from clipcut.support.arrays import unit

_PROBE = "a photo of a dog."
_SAME_VECTOR = 0.9999  # a cosine; hosted models do not repeat themselves exactly


@contextmanager
def needing_extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This retriever needs {error.name}. Install it with: pip install 'clipcut[{name}]'"
        ) from error


@dataclass
class QueryEmbedder:
    """Frameworks embed one query a call, and documents in batches. The batch serves where both give the same."""

    one_query: Callable[[str], Any]
    documents: Callable[[list[str]], Any]

    def __call__(self, texts: list[str]) -> Any:
        if len(texts) > 1 and self._embeds_both_alike:
            return self.documents(texts)
        return [self.one_query(text) for text in texts]

    @cached_property
    def _embeds_both_alike(self) -> bool:
        as_query, as_document = unit(np.array([self.one_query(_PROBE), *self.documents([_PROBE])], np.float64))
        return bool(as_query @ as_document >= _SAME_VECTOR)


@dataclass
class Retrieval:
    """The Searcher is opened on first use, since a framework makes its collection only with the first document."""

    open_searcher: Callable[[], Searcher]
    max_hits: int | None
    prefer: str
    filter: str
    partitions: tuple[str, ...]
    _searcher: Searcher | None = None
    _opening: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        check_method("auto", self.prefer)
        if self.max_hits is not None and (not isinstance(self.max_hits, Integral) or self.max_hits < 1):
            raise InputError(f"max_hits must be a whole number of 1 or more, not {self.max_hits!r}.")

    def searcher(self) -> Searcher:
        with self._opening:
            self._searcher = self._searcher or self.open_searcher()
            return self._searcher

    def find(self, query: Query, filter: str = "") -> tuple[list[Hit], Status]:
        """The hits have all their fields. `filter` narrows the retriever's own."""
        return self._with_fields(self.searcher().search(query, **self._options(filter)))

    async def afind(self, query: Query, filter: str = "") -> tuple[list[Hit], Status]:
        searcher = self._searcher or await asyncio.to_thread(self.searcher)
        return await asyncio.to_thread(self._with_fields, await searcher.asearch(query, **self._options(filter)))

    def _options(self, filter: str) -> dict[str, Any]:
        both = all_of(self.filter, filter)
        return {"prefer": self.prefer, "filter": both, "partitions": self.partitions, "output_fields": ()}

    def _with_fields(self, result: SearchResult) -> tuple[list[Hit], Status]:
        hits = result.page(limit=self.max_hits, output_fields=["*"])
        return [hit for hit in hits if hit.fields], result.status  # a row that was just deleted has none


def text_of(hit: Hit, text_field: str) -> str:
    if not isinstance(text := hit.fields.get(text_field), str):
        raise InputError(
            f"Row {hit.id!r} has no text in {text_field!r}. Name the field with text_field=: {', '.join(hit.fields)}."
        )
    return text
