"""A collection read through Milvus's API, afresh for each search, and never written to."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from clipcut.errors import CollectionError
from clipcut.store.catalog import is_loaded, read_schema
from clipcut.store.connection import REQUEST_TIMEOUT, Client, is_lite_version, milvus_errors
from clipcut.store.layout import (
    USUAL_FIELDS,
    ChosenFields,
    Layout,
    Schema,
    check_partitions,
    check_regions,
    layout_of,
    regions_name,
)
from clipcut.store.local.cached import CachedCopy, in_temporary_file
from clipcut.store.local.copies import Block, copy_tables, scalar_table, store_of_copy
from clipcut.store.local.regions import LocalRegions, region_tables
from clipcut.store.local.store import BLOCK_ROWS, LocalStore
from clipcut.store.protocol import Keys
from clipcut.store.region_rows import RegionBlock, region_block
from clipcut.store.server import sampling
from clipcut.store.server.index import read_index
from clipcut.store.server.keys import all_keys
from clipcut.store.server.limits import Limits
from clipcut.store.server.reader import Reader
from clipcut.store.server.rows import LiveRows, in_parallel
from clipcut.support import cache, progress

_REGION_ROWS = 512  # 8 MB an answer


class LiveStore:
    def __init__(
        self, client: Client, name: str, chosen: ChosenFields = USUAL_FIELDS, timeout: float = REQUEST_TIMEOUT
    ):
        self._client = client
        self._name = name
        self._chosen = chosen
        self._timeout = timeout
        self._regions = CachedCopy[LocalRegions]()
        self._limits = Limits()
        self._latest: tuple[object, Keys] = (None, np.zeros(0))  # listing keys takes as long as a pass

    @property
    def place(self) -> str:
        config = self._client._config  # pymilvus offers no public way to ask
        return f"{config.address}/{config.db_name or 'default'}/{self._name}"

    def schema(self) -> Schema:
        return read_schema(self._client, self._name, self._timeout)

    def describe(self) -> Layout:
        return layout_of(self.schema(), self._chosen)

    def select(self, filter: str = "", partitions: Sequence[str] = (), hopefully: bool = False) -> LiveRows:
        reader = self.reader(filter, partitions)
        scope, (earlier_scope, keys) = (reader.layout, filter, tuple(partitions)), self._latest
        with progress.step("Waiting for Milvus"):
            count = reader.count()
        if not (is_reused := hopefully and scope == earlier_scope and count == len(keys)):
            self._latest = scope, (keys := all_keys(reader, count))
        rows = LiveRows(reader, keys, may_be_rough=lambda: not self._has_regions(reader.layout.schema))
        rows.are_keys_remembered = is_reused
        return rows

    def some_rows(self, filter: str, partitions: Sequence[str], enough: int) -> tuple[LiveRows, int]:
        total = (reader := self.reader(filter, partitions)).count()
        is_worth_it = total >= 3 * sampling.SAMPLE_ROWS >= 6 * enough
        return LiveRows(reader, sampling.sample_keys(reader, total) if is_worth_it else all_keys(reader)), total

    def sample(self, filter: str, partitions: Sequence[str]) -> sampling.LiveSample | None:
        total = (reader := self.reader(filter, partitions)).count()
        is_worth_it = total >= 3 * sampling.SAMPLE_ROWS and not self._has_regions(reader.layout.schema)
        return sampling.LiveSample(reader, total) if is_worth_it else None

    def snapshot(self) -> LocalStore:
        reader = self.reader()
        reader.require_vectors("a snapshot holds its vectors")
        # Milvus hides the partitions of a collection that has a partition key.
        named = [] if any(each.is_partition_key for each in reader.layout.schema.fields) else self.partitions()
        readers = [replace(reader, partitions=(name,)) for name in named] or [reader]
        table = in_temporary_file(copy_tables(reader.layout, named, _blocks(readers)))
        return store_of_copy(reader.layout, table).with_regions(self.regions())

    def regions(self) -> LocalRegions | None:
        """A server cannot score them. They are copied, and again only when a row's checksum has changed."""
        pictures = self.describe()
        if not self._has_regions(pictures.schema):
            return None
        store = LiveStore(self._client, regions_name(pictures.schema.name), timeout=self._timeout)
        check_regions(store.schema(), pictures.schema.model_identity)
        checksums = store.column("checksum")
        fingerprint = hashlib.sha256(repr(checksums).encode()).hexdigest()
        return self._regions.current(
            regions_entry(store.place),
            fingerprint,
            lambda: region_tables(_region_blocks(store.reader(), list(checksums)), pictures.dimension),
            LocalRegions,
        )

    def column(self, name: str) -> dict[Any, Any]:
        """One field of all rows, by rising key."""
        rows = self.select()
        found = zip(rows.keys.tolist(), rows.fields(np.arange(len(rows.keys)), [name]), strict=True)
        return {key: fields[name] for key, fields in found if fields}

    def _has_regions(self, schema: Schema) -> bool:
        with milvus_errors(f"look for the regions of {self._name!r}"):
            return bool(schema.model) and self._client.has_collection(regions_name(schema.name), timeout=self._timeout)

    def partitions(self) -> list[str]:
        with milvus_errors(f"list the partitions of {self._name!r}"):
            return list(self._client.list_partitions(self._name, timeout=self._timeout))

    def reader(self, filter: str = "", partitions: Sequence[str] = ()) -> Reader:
        layout, client, timeout = self.describe(), self._client, self._timeout
        if partitions:
            check_partitions(partitions, self.partitions())
        with milvus_errors(f"open collection {self._name!r}"):
            version = client.get_server_version(timeout=timeout)
            if lite := is_lite_version(version):  # Lite forgets that a collection was loaded whenever it is reopened
                client.load_collection(self._name, timeout=timeout)
            elif not all(is_loaded(client, self._name, timeout, name) for name in partitions or [""]):
                raise CollectionError(
                    f"Collection {self._name!r} is not loaded, and clipcut does not spend a server's memory unasked. "
                    f"Load it with client.load_collection({self._name!r})."
                )
            index = read_index(client, layout, version, timeout)
        return Reader(client, layout, index, filter, tuple(partitions), timeout, lite, self._limits)


def regions_entry(place: str) -> Path:
    return cache.entry("regions", place)


def _region_blocks(reader: Reader, keys: list[int]) -> Iterator[RegionBlock]:
    def read(some: list[int]) -> list[dict[str, Any]]:
        return list(reader.rows(some, ["vectors", "boxes"]).values())

    parts = (keys[at : at + _REGION_ROWS] for at in range(0, len(keys), _REGION_ROWS))
    for rows in filter(None, in_parallel(read, parts)):
        yield region_block(*([row[name] for row in rows] for name in ("id", "vectors", "boxes")))


def _blocks(readers: Sequence[Reader]) -> Iterator[Block]:
    listed = [(reader, all_keys(reader)) for reader in readers]
    with progress.step("Copying the collection", sum(len(keys) for _, keys in listed)) as advance:
        for reader, keys in listed:
            for at in range(0, len(keys), BLOCK_ROWS):
                rows = LiveRows(reader, keys[at : at + BLOCK_ROWS])
                vectors, fields = rows.vectors(everything := np.arange(len(rows.keys))), rows.fields(everything, ["*"])
                assert vectors is not None
                remain = np.flatnonzero(list(map(bool, fields)))  # a row deleted meanwhile has no fields
                yield (
                    scalar_table(reader.layout, [fields[i] for i in remain], "".join(reader.partitions)),
                    vectors[remain],
                )
                advance(len(everything))
