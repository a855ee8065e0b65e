"""A collection in Milvus Lite, searched through a cached copy for as long as Lite's files show no write."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa

from clipcut.errors import MissingError
from clipcut.store.connection import Client, check_embedded, embedded_servers
from clipcut.store.layout import Layout, Schema, check_regions, layout_of, regions_name
from clipcut.store.lite.files import LiteFiles, UnreadableFiles
from clipcut.store.local.cached import CachedCopy, forget
from clipcut.store.local.copies import copy_tables, scalar_columns, store_of_copy
from clipcut.store.local.regions import LocalRegions, region_tables
from clipcut.store.local.store import LocalStore
from clipcut.store.protocol import Rows, Store
from clipcut.store.region_rows import RegionBlock, region_block
from clipcut.store.server.store import LiveStore
from clipcut.support import cache, progress

_COPY_FORMAT = 2
_REGION_ROWS = 2048

_Read = TypeVar("_Read")


def embedded_home(client: Client) -> tuple[Path, str] | None:
    """The folder and the database name behind a client of a Milvus Lite that runs in this process."""
    config = getattr(client, "_config", None)  # pymilvus offers no public way to ask
    for port, path in embedded_servers().items():
        if config and config.address == f"127.0.0.1:{port}":
            return path, config.db_name
    return None


def forget_copies(root: Path, database: str, name: str) -> None:
    with suppress(UnreadableFiles, MissingError):
        forget(_entry(LiteFiles.find(root, database, name)))


def _entry(files: LiteFiles) -> Path:
    return cache.entry("copy", [str(files.folder.resolve()), _COPY_FORMAT])


class EmbeddedStore:
    """`live` opens the same collection through Milvus's API, for files that cannot be read directly."""

    def __init__(self, root: Path, database: str, name: str, vector_field: str | None, live: Callable[[], LiveStore]):
        self._root, self._database, self._name = root, database, name
        self._vector_field = vector_field
        self._live = live
        self._copy, self._regions = CachedCopy[LocalStore](), CachedCopy[LocalRegions]()

    @property
    def place(self) -> str:
        try:
            return str(self._files().folder.resolve())
        except UnreadableFiles:
            return str(self._root.resolve() / "collections" / self._name)

    def schema(self) -> Schema:
        try:
            return self._files().schema()
        except UnreadableFiles:
            return self._live().schema()

    def describe(self) -> Layout:
        return layout_of(self.schema(), self._vector_field)

    def select(self, filter: str = "", partitions: Sequence[str] = ()) -> Rows:
        return (self._current() or self._live()).select(filter, partitions)

    def sample(self, filter: str, partitions: Sequence[str]) -> None:
        return None

    def snapshot(self) -> LocalStore:
        current = self._current()
        return current.with_regions(self.regions()) if current else self._live().snapshot()

    def regions(self) -> LocalRegions | None:
        if not (pictures := self.describe()).schema.model:
            return None
        find = partial(LiteFiles.find, self._root, self._database, regions_name(pictures.schema.name))
        try:
            return _tried(lambda: self._regions_in(find(), pictures)) or self._live().regions()
        except MissingError:
            return None

    def scalars(self) -> Store:
        """The rows as they are now, for reading their fields alone. No vector is copied."""
        with suppress(UnreadableFiles):
            layout, files = self.describe(), self._files()
            columns = scalar_columns(layout)
            tables = [table.cast(columns) for table in files.tables(layout.schema)]
            return LocalStore(layout, pa.concat_tables([columns.empty_table(), *tables]).combine_chunks(), blocks=[])
        return self._live()

    def column(self, name: str) -> dict[Any, Any]:
        values = _tried(lambda: self._files().column(name))
        return self._live().column(name) if values is None else values

    def _files(self) -> LiteFiles:
        check_embedded(self._root)
        return LiteFiles.find(self._root, self._database, self._name)

    def _current(self) -> LocalStore | None:
        return _tried(lambda: self._copy_of(self._files()))

    def _copy_of(self, files: LiteFiles) -> LocalStore:
        fingerprint, layout = files.fingerprint(), layout_of(files.schema(), self._vector_field)

        def tables() -> Iterator[pa.Table]:
            with progress.step("Reading the collection") as advance:
                for table in copy_tables(layout, files.partitions(), files.blocks(layout)):
                    advance(len(table))
                    yield table

        path = Path(f"{_entry(files)}-{layout.schema.fields.index(layout.vector)}")
        return self._copy.current(path, fingerprint, tables, partial(store_of_copy, layout))

    def _regions_in(self, files: LiteFiles, pictures: Layout) -> LocalRegions:
        fingerprint, schema = files.fingerprint(), files.schema()
        check_regions(schema, pictures.schema.model_identity)

        def blocks() -> Iterator[RegionBlock]:
            for table in filter(len, files.tables(schema, ["boxes"], _REGION_ROWS)):
                corners = table["boxes"].combine_chunks().flatten()
                yield region_block(table["id"].to_pylist(), table["vectors"].to_pylist(), corners)

        return self._regions.current(
            _entry(files), fingerprint, lambda: region_tables(blocks(), pictures.dimension), LocalRegions
        )


def _tried(read: Callable[[], _Read]) -> _Read | None:
    """None if the files cannot be read directly."""
    for _ in range(3):  # a flush or a compaction can overtake the read
        with suppress(UnreadableFiles):
            return read()
    return None
