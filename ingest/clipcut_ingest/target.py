"""The collection that an ingest reads and fills."""

import json
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import cached_property
from typing import Any

import numpy as np

from clipcut.defaults import DEFAULT_MODEL
from clipcut.encoder import ModelName, parse_model
from clipcut.errors import MissingError
from clipcut.labels.saved import follow_new_ids
from clipcut.search.membership import read_vectors
from clipcut.store.connection import REQUEST_TIMEOUT, Client, connected, embedded_path
from clipcut.store.layout import PREPROCESSING_PROPERTY, Schema
from clipcut.store.lite.store import EmbeddedStore
from clipcut.store.models import model_for
from clipcut.store.opening import store_at, store_of_client
from clipcut.store.protocol import Key, Store
from clipcut.store.writer import Writer, check_collection_name, check_own
from clipcut_ingest.rows import Row

_PAGE_ROWS = 2048


class Target:
    """Embedded Milvus is started, and the collection made, only when there is a row to write."""

    def __init__(
        self, client: "Client | str | os.PathLike[str]", name: str, token: str, model: str | None, exits: ExitStack
    ) -> None:
        check_collection_name(name)
        self._client, self._name, self._token, self._exits = client, name, token, exits
        self.place: str | None = None
        self._known = self._open()
        self.schema: Schema | None = self._known.describe().schema if self._known else None
        self.model: ModelName = (self.schema and model_for(self.schema, model)) or parse_model(model or DEFAULT_MODEL)

    @cached_property
    def writer(self) -> Writer:
        if isinstance(self._client, str | os.PathLike):
            self._client = self._exits.enter_context(connected(os.fspath(self._client), self._token))
        return Writer(self._client, self._name)

    @property
    def picture_side(self) -> int | None:
        """The size that the model reads, where the collection records it."""
        size = json.loads(self.schema.properties[PREPROCESSING_PROPERTY]).get("size") if self.schema else None
        return int(np.max(size)) if size else None

    @property
    def dimension(self) -> int | None:
        return next(each.dimension for each in self.schema.fields if each.is_vector) if self.schema else None

    def known(self, filter: str, names: Sequence[str] = ("*",)) -> Iterator[Row]:
        """Rows of a collection that existed when the ingest began."""
        if self._known:
            rows = self._known.select(filter)
            for page in _pages(len(rows.keys)):
                yield from (row for row in rows.fields(page, names) if row)

    def pages_with_vectors(self, filter: str) -> Iterator[list[Row]]:
        if self._known:
            rows = self._known.select(filter)
            for page in _pages(len(rows.keys)):
                pairs = zip(rows.fields(page, ["*"]), read_vectors(rows, page, "Rewriting rows"), strict=True)
                yield [row | {"vector": vector} for row, vector in pairs if row]

    def move_labels(self, new_keys: Mapping[Key, Key]) -> None:
        if self.place:
            follow_new_ids(self.place, new_keys)

    def reopen(self) -> None:
        """Let the rows written so far count as known."""
        self._known = self._open()

    def rewrite(self, filter: str, change: Callable[[Row], Row]) -> int:
        """Store `change(row)` for each known row that it alters. Returns how many that were."""
        assert self._known
        rows, count = self._known.select(filter), 0
        for page in _pages(len(rows.keys)):
            pairs = zip(page, rows.fields(page, ["*"]), strict=True)
            if changed := {at: new for at, row in pairs if row and (new := change(row)) != row}:
                vectors = read_vectors(rows, np.array(list(changed)), "Rewriting rows")
                self.writer.put([row | {"vector": v} for row, v in zip(changed.values(), vectors, strict=True)])
                count += len(changed)
        return count

    def put(self, rows: Sequence[Row], preprocessing: Mapping[str, Any]) -> None:
        if not self.schema:
            self.schema = self.writer.create(
                len(rows[0]["vector"]), str(self.model), self.model.identity, preprocessing
            )
            model_for(self.schema, str(self.model))  # another process may have won the race, with another model
        self.writer.put(rows)

    def _open(self) -> Store | None:
        if isinstance(self._client, str | os.PathLike) and embedded_path(os.fspath(self._client)):
            store = store_at(self._client, "", self._name, "vector", REQUEST_TIMEOUT)
        else:
            if not self.writer.existing():
                return None
            store = store_of_client(self._client, self._name, "vector", REQUEST_TIMEOUT)
        try:
            self.place = store.place
        except MissingError:
            return None
        if not isinstance(store, EmbeddedStore):
            return store
        check_own(store.schema())
        return store.snapshot()  # or each write would make the copy stale


def _pages(rows: int) -> Iterator[Any]:
    return (np.arange(at, min(at + _PAGE_ROWS, rows)) for at in range(0, rows, _PAGE_ROWS))
