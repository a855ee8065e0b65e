"""Read requests to one selection of a live collection, within whatever limits its server has."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from clipcut.errors import CollectionError
from clipcut.store.connection import Client, Refusal, milvus_errors
from clipcut.store.expressions import all_of, bad_filter, field_in
from clipcut.store.layout import Layout
from clipcut.store.protocol import Key, Keys
from clipcut.store.server.index import Index
from clipcut.store.server.limits import Limits, looks_cut, stated_limit
from clipcut.support.arrays import Floats

_Answer = TypeVar("_Answer")


class OverLimit(Exception):
    """A search was more than the server does at once. The reader's limits now say what to ask for instead."""


@dataclass(frozen=True)
class Reader:
    client: Client
    layout: Layout
    index: Index
    filter: str
    partitions: tuple[str, ...]
    timeout: float
    is_lite: bool
    limits: Limits

    @property
    def key(self) -> str:
        return self.layout.schema.key.name

    def count(self, condition: str = "", strong: bool = True) -> int:
        """A strong read first waits until the server has applied every acknowledged write, about 0.2 s."""
        try:
            rows = self._query(self._selecting(condition), ["count(*)"], strong)
        except Refusal as error:
            if self.filter.strip() and any(word in error.cause for word in ("query plan", "expr", "column")):
                raise bad_filter(self.filter, error.cause) from error
            raise
        return rows[0]["count(*)"]

    def keys(self, condition: str, strong: bool = False, **options: Any) -> Keys:
        """One answer, which the server may have cut short."""
        return self._columns(condition, [self.key], strong, options)[0]

    def rows(self, keys: Iterable[Key], names: Sequence[str], strong: bool = False) -> dict[Key, dict[str, Any]]:
        """By key, that and the fields `names` of all those rows that exist, whatever the selection's own filter."""

        def ask(condition: str, strong: bool) -> tuple[list[Key], list[dict[str, Any]]]:
            rows = list(self._query(condition, list({self.key, *names}), strong))
            return [row[self.key] for row in rows], rows

        return {row[self.key]: row for rows in self._until_whole(keys, ask, strong) for row in rows}

    def vectors(self, keys: Iterable[Key], strong: bool = False) -> Iterator[tuple[Keys, Floats]]:
        """In parts, all those of the keys that exist, in any order, and their vectors as stored."""

        def ask(condition: str, strong: bool) -> tuple[list[Key], tuple[Keys, Floats]]:
            found, vectors = self._columns(condition, [self.key, self.layout.vector.name], strong, {})
            return found.tolist(), (found, vectors)

        return self._until_whole(keys, ask, strong)

    def search(self, queries: Floats, condition: str, limit: int, **parameters: Any) -> list[tuple[Keys, Floats]]:
        """Each query's keys and raw scores. Raises OverLimit."""
        try:
            answers = self._search(queries, condition, limit, parameters)
        except Refusal as refusal:
            self._learn_why(refusal, len(queries), limit, lambda k: self._search(queries[:1], condition, k, parameters))
            raise OverLimit from refusal
        if self.limits.learn_from_search([len(keys) for keys, _ in answers], limit):
            raise OverLimit
        return answers

    def require_vectors(self, need: str) -> None:
        if not self.index.gives_vectors:
            raise CollectionError(
                f"Collection {self.layout.schema.name!r} cannot be read completely: {need}, and reading vectors from "
                f"an index of type {self.index.type} can destroy them on a server before Milvus 2.3.10. Upgrade it, "
                "or use an index that holds the vectors: HNSW, IVF_FLAT or FLAT."
            )

    def _until_whole(
        self, keys: Iterable[Key], ask: Callable[[str, bool], tuple[list[Key], _Answer]], strong: bool
    ) -> Iterator[_Answer]:
        """Any answer may be cut short. So a row is gone only once a strong read of the lacking rows returns none."""
        lacking = list(keys)
        while lacking:
            asked, later = lacking[: self.limits.page_rows], lacking[self.limits.page_rows :]
            try:
                found, answer = ask(field_in(self.key, asked), strong)
            except Refusal as refusal:
                if len(asked) == 1 or not refusal.is_about_size:
                    raise
                self.limits.lower("answer_rows", len(asked) // 2)
                continue
            yield answer
            if len(found) < len(asked) and looks_cut(len(found)):
                self.limits.lower("answer_rows", len(found))
            got = set(found)
            lacking = [key for key in asked if key not in got and (found or not strong)] + later
            strong = strong or (len(got) < len(asked) and not looks_cut(len(got)))

    def _learn_why(self, refusal: Refusal, queries: int, limit: int, search_one: Callable[[int], object]) -> None:
        """Lower the limit that a search was over. If none was, the smallest search is refused too, and that raises."""
        stated = stated_limit(refusal.cause)
        name, asked = ("queries", queries) if "nq" in refusal.cause else ("top_k", limit)
        if stated and stated < asked:
            self.limits.lower(name, stated)
            return
        if queries == limit == 1:
            raise refusal
        search_one(1)
        try:
            search_one(limit)
        except Refusal:
            self.limits.lower("top_k", max(1, limit // 2))
        else:
            if queries == 1:  # it was refused for a reason that has passed
                raise refusal
            self.limits.lower("queries", queries // 2)

    def _search(
        self, queries: Floats, condition: str, limit: int, parameters: dict[str, Any]
    ) -> list[tuple[Keys, Floats]]:
        from clipcut.store.server import wire

        with milvus_errors(f"search collection {self.layout.schema.name!r}"):
            return wire.search(
                self.client,
                self.layout,
                self.timeout,
                consistency_level=_consistency(strong=False),
                data=list(queries.astype(np.float16 if self.layout.vector.type == "FLOAT16_VECTOR" else np.float32)),
                expr=all_of(self.filter, condition),
                partition_names=list(self.partitions),
                limit=limit,
                anns_field=self.layout.vector.name,
                output_fields=[self.key] if self.is_lite else [],  # given none, Lite returns every field
                param={"metric_type": self.index.metric, "params": {**self.index.exhaustive, **parameters}},
            )

    def _query(self, expression: str, names: Sequence[str], strong: bool) -> Sequence[dict[str, Any]]:
        with milvus_errors(f"read collection {self.layout.schema.name!r}"):
            return self.client.query(
                self.layout.schema.name,
                filter=expression,
                output_fields=list(names),
                partition_names=list(self.partitions) or None,
                consistency_level=_consistency(strong),
                timeout=self.timeout,
            )

    def _columns(self, condition: str, names: list[str], strong: bool, options: dict[str, Any]) -> tuple[Keys, Floats]:
        from clipcut.store.server import wire

        request = {"expr": self._selecting(condition), "output_fields": names, "partition_names": list(self.partitions)}
        with milvus_errors(f"read collection {self.layout.schema.name!r}"):
            return wire.query(
                self.client, self.layout, self.timeout, consistency_level=_consistency(strong), **request, **options
            )

    def _selecting(self, condition: str) -> str:
        # Given no expression at all, a server wants a limit, and Lite counts all partitions.
        any_key = '{0} >= ""' if self.layout.schema.key.type == "VARCHAR" else "{0} >= 0 or {0} < 0"
        return all_of(self.filter, condition) or any_key.format(self.key)


def _consistency(strong: bool) -> str:
    return "Strong" if strong else "Bounded"
