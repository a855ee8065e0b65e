"""The collection that an ingest reads and fills."""

import json
import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from clipcut.defaults import DEFAULT_MODEL
from clipcut.encoder import ModelName, parse_model
from clipcut.encoder.names import HubFile
from clipcut.errors import MissingError, ModelError
from clipcut.labels.book import follow_new_ids
from clipcut.store.connection import Client, check_embedded, connected, embedded_path
from clipcut.store.layout import DIGEST_FIELD, PREPROCESSING_PROPERTY, Schema, check_regions, regions_name
from clipcut.store.lite.store import EmbeddedStore
from clipcut.store.models import hub_file_of, model_for
from clipcut.store.opening import store_at, store_of_client
from clipcut.store.protocol import Key, Store
from clipcut.store.server.store import LiveStore
from clipcut.store.writer import RegionWriter, Writer, check_collection_name, check_own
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
        self._with_regions = self._pictures_with_regions()
        self.tags = self.schema.tags if self.schema else {}

    def give_up_tags(self, fields: Collection[str]) -> None:
        """Those that the user now sets count as metadata, which no tag replaces."""
        if not self.tags.keys().isdisjoint(fields):
            self.tags = {field: meaning for field, meaning in self.tags.items() if field not in fields}
            self.writer.record_tags(self.tags)

    @property
    def has_regions(self) -> bool:
        """Whether the collection had regions when the ingest began."""
        return self._with_regions is not None

    def lacks_regions(self, row: Row) -> bool:
        """Also where an interruption has left it the regions of another version of its picture."""
        return not row.get(DIGEST_FIELD) or (self._with_regions or {}).get(row["id"]) != row[DIGEST_FIELD]

    @cached_property
    def region_writer(self) -> RegionWriter:
        return self.writer.for_regions(self.model.identity)

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.client, self._name)

    @property
    def client(self) -> Client:
        if isinstance(self._client, str | os.PathLike):
            self._client = self._exits.enter_context(connected(os.fspath(self._client), self._token, create=True))
        return self._client

    @property
    def picture_side(self) -> int | None:
        """The size that the model reads, where the collection records it."""
        size = json.loads(self.schema.properties[PREPROCESSING_PROPERTY]).get("size") if self.schema else None
        return int(np.max(size)) if size else None

    @property
    def dimension(self) -> int | None:
        return next(each.dimension for each in self.schema.fields if each.is_vector) if self.schema else None

    def known(self, filter: str, names: Sequence[str] = ("*",)) -> Iterator[Row]:
        """The rows as they were when the ingest began, or on a server as they are now, without their vectors."""
        return (row for page in self.pages(filter, names) for row in page)

    def pages(self, filter: str, names: Sequence[str] = ("*",)) -> Iterator[list[Row]]:
        if self._known:
            rows = self._known.select(filter)
            for at in range(0, len(rows.keys), _PAGE_ROWS):
                page = np.arange(at, min(at + _PAGE_ROWS, len(rows.keys)))
                yield [row for row in rows.fields(page, names) if row]

    def put_with_vectors_of(self, rows: Mapping[int, Row]) -> None:
        """Store each row with the vector that is stored under its key in `rows`."""
        if rows:
            vectors = self.writer.vectors(list(rows))
            if self.has_regions and (moved := {key: row["id"] for key, row in rows.items() if key != row["id"]}):
                self.region_writer.copy(moved)
            self.writer.put([row | {"vector": vectors[key]} for key, row in rows.items() if key in vectors])

    def delete(self, keys: Sequence[int]) -> None:
        self.writer.delete(keys)
        if self.has_regions:  # afterwards, so that no picture is ever without its regions
            self.region_writer.delete(keys)

    def move_labels(self, new_keys: Mapping[Key, Key]) -> None:
        if self.place:
            follow_new_ids(self.place, new_keys)

    def reopen(self) -> None:
        """Let the rows written so far count as known."""
        self._known, self._with_regions = self._open(), self._pictures_with_regions()

    def rewrite(self, filter: str, change: Callable[[Row], Row]) -> int:
        """Store `change(row)` for each known row that it alters. Returns how many that were."""
        count = 0
        for page in self.pages(filter):
            changed = {row["id"]: new for row in page if (new := change(row)) != row}
            self.put_with_vectors_of(changed)
            count += len(changed)
        return count

    def put(
        self, rows: Sequence[Row], regions: Sequence[Row], preprocessing: Mapping[str, Any], weights: HubFile | None
    ) -> None:
        if not self.schema:
            self.schema = self.writer.create(len(rows[0]["vector"]), replace(self.model, pinned=weights), preprocessing)
            model_for(self.schema, str(self.model))  # another process may have won the race, with another model
        if weights and (recorded := hub_file_of(self.schema)) and recorded.sha256 != weights.sha256:
            raise ModelError(
                f"Collection {self._name!r} holds vectors of revision {recorded.revision[:12]} of {self.model}, and "
                "this ingest loaded another. Run it again, and it will load that one."
            )
        if regions:  # first, so that no picture is ever without them
            self.region_writer.put(regions)
        self.writer.put(rows)

    def _open(self) -> Store | None:
        if not self._is_embedded and not self.writer.existing():
            return None
        try:
            if isinstance(self._client, str | os.PathLike) and (path := embedded_path(os.fspath(self._client))):
                check_embedded(path)  # now, and not only once there is a row to write
            check_own((store := self._store(self._name)).schema())
        except MissingError:
            return None
        self.place = store.place
        return store.scalars() if isinstance(store, EmbeddedStore) else store

    def _pictures_with_regions(self) -> dict[int, str] | None:
        """Their digests, by id. None if there is no collection of regions."""
        try:
            schema = (store := self._store(regions_name(self._name))).schema()
        except MissingError:
            return None
        check_regions(schema, self.model.identity)
        if not self._is_embedded:
            self.region_writer.existing()  # a server must have it loaded
        return store.column("digest")

    @property
    def _is_embedded(self) -> bool:
        """Whether the database can be read from its files, without starting its engine."""
        return isinstance(self._client, str | os.PathLike) and bool(embedded_path(os.fspath(self._client)))

    def _store(self, name: str) -> EmbeddedStore | LiveStore:
        return (
            store_at(self._client, "", name, self._exits) if self._is_embedded else store_of_client(self._client, name)
        )
