"""A collection in Milvus Lite, searched through a copy that follows Lite's files."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from clipcut.errors import MissingError
from clipcut.store.connection import Client, check_readable, embedded_servers
from clipcut.store.layout import ChosenFields, Layout, Schema, check_regions, layout_of, regions_name
from clipcut.store.lite.files import LiteFiles, UnreadableFiles
from clipcut.store.lite.mirror import Form, Mirror
from clipcut.store.lite.moment import Moment
from clipcut.store.local.cached import forget
from clipcut.store.local.copies import Block, copy_tables, scalar_columns, store_of_copy
from clipcut.store.local.regions import LocalRegions, region_tables
from clipcut.store.local.store import BLOCK_ROWS, LocalStore
from clipcut.store.protocol import Rows, Store
from clipcut.store.region_rows import RegionBlock, region_block
from clipcut.store.server.store import LiveStore
from clipcut.support import cache, progress
from clipcut.support.arrays import unit
from clipcut.support.threads import in_order

_COPY_FORMAT = 2
_REGION_ROWS = 2048


def embedded_home(client: Client) -> tuple[Path, str] | None:
    """The folder and the database name behind a client of a Milvus Lite that runs in this process."""
    config = getattr(client, "_config", None)  # pymilvus offers no public way to ask
    for port, path in embedded_servers().items():
        if config and config.address == f"127.0.0.1:{port}":
            return path, config.db_name
    return None


def forget_copies(root: Path, database: str, name: str) -> None:
    with suppress(UnreadableFiles, MissingError):
        forget(_entry(LiteFiles.find(root, database, name).folder))


def _entry(folder: Path) -> Path:
    return cache.entry("copy", [str(folder.resolve()), _COPY_FORMAT])


class EmbeddedStore:
    """`live` opens the same collection through Milvus's API, for files that cannot be read directly."""

    def __init__(self, root: Path, database: str, name: str, chosen: ChosenFields, live: Callable[[], LiveStore]):
        self._root, self._database, self._name = root, database, name
        self._chosen = chosen
        self._live = live
        self._rows, self._regions = Mirror[LocalStore](), Mirror[LocalRegions]()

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
        return layout_of(self.schema(), self._chosen)

    def select(self, filter: str = "", partitions: Sequence[str] = (), hopefully: bool = False) -> Rows:
        return (self._current() or self._live()).select(filter, partitions)

    def some_rows(self, filter: str, partitions: Sequence[str], enough: int) -> tuple[Rows, int]:
        return (self._current() or self._live()).some_rows(filter, partitions, enough)

    def sample(self, filter: str, partitions: Sequence[str]) -> None:
        return None

    def snapshot(self) -> LocalStore:
        current = self._current()
        return current.with_regions(self.regions()) if current else self._live().snapshot()

    def regions(self) -> LocalRegions | None:
        if not (pictures := self.describe()).schema.model:
            return None
        try:
            files = LiteFiles.find(self._root, self._database, regions_name(pictures.schema.name))
            return self._regions.current(files, partial(_form_of_regions, pictures))
        except UnreadableFiles:
            return self._live().regions()
        except MissingError:
            return None

    def scalars(self) -> Store:
        """The rows as they are now, for reading their fields alone. No vector is copied."""
        with suppress(UnreadableFiles):
            moment = self._files().moment()
            columns = scalar_columns(layout := layout_of(moment.schema, self._chosen))
            tables = [table.cast(columns) for table in moment.tables()]
            return LocalStore(layout, pa.concat_tables([columns.empty_table(), *tables]).combine_chunks(), blocks=[])
        return self._live()

    def column(self, name: str) -> dict[Any, Any]:
        with suppress(UnreadableFiles):
            return self._files().moment().column(name)
        return self._live().column(name)

    def _files(self) -> LiteFiles:
        check_readable(self._root)
        return LiteFiles.find(self._root, self._database, self._name)

    def _current(self) -> LocalStore | None:
        with suppress(UnreadableFiles):
            return self._rows.current(self._files(), self._form_of_rows)
        return None

    def _form_of_rows(self, moment: Moment) -> Form[LocalStore]:
        layout = layout_of(moment.schema, self._chosen)

        def convert(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
            with progress.step("Reading the collection") as advance:
                blocks = in_order(partial(_block, layout=layout), tables, workers=1)  # while the next is read
                for table in copy_tables(layout, moment.partitions, blocks):
                    advance(len(table))
                    yield table

        entry = Path(f"{_entry(moment.folder)}-{layout.schema.fields.index(layout.vector)}")
        return Form(entry, layout.vector.name, BLOCK_ROWS, convert, partial(store_of_copy, layout))


def _block(table: pa.Table, layout: Layout) -> Block:
    column = table[layout.vector.name].combine_chunks()
    vectors = np.full((len(table), layout.dimension), np.nan, dtype=np.float32)
    present = column.is_valid().to_numpy(zero_copy_only=False)
    vectors[present] = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, layout.dimension)
    return table.drop_columns(layout.vector.name), unit(vectors)


def _form_of_regions(pictures: Layout, moment: Moment) -> Form[LocalRegions]:
    check_regions(moment.schema, pictures.schema.model_identity)

    def block(table: pa.Table) -> RegionBlock:
        corners = table["boxes"].combine_chunks().flatten()
        return region_block(table["id"].to_pylist(), table["vectors"].to_pylist(), corners)

    def convert(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
        return region_tables(map(block, filter(len, tables)), pictures.dimension)

    return Form(_entry(moment.folder), "boxes", _REGION_ROWS, convert, LocalRegions)
