"""A collection in Milvus Lite, searched through a cached copy for as long as Lite's files show no write."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from clipcut.store.connection import Client, check_embedded, embedded_servers
from clipcut.store.layout import Layout, Schema, layout_of
from clipcut.store.lite.files import LiteFiles, UnreadableFiles
from clipcut.store.local.copies import Block, read_copy, scalar_columns, temporary_copy, write_copy
from clipcut.store.local.store import LocalStore
from clipcut.store.protocol import Rows, Store
from clipcut.store.server.store import LiveStore
from clipcut.support import cache, progress

_COPY_FORMAT = 1


def embedded_home(client: Client) -> tuple[Path, str] | None:
    """The folder and the database name behind a client of a Milvus Lite that runs in this process."""
    config = getattr(client, "_config", None)  # pymilvus offers no public way to ask
    for port, path in embedded_servers().items():
        if config and config.address == f"127.0.0.1:{port}":
            return path, config.db_name
    return None


def forget_copies(root: Path, database: str, name: str) -> None:
    with suppress(UnreadableFiles):
        for path in cache.folder().glob(f"{_entry(LiteFiles.find(root, database, name)).name}*"):
            path.unlink(missing_ok=True)


def _entry(files: LiteFiles) -> Path:
    return cache.entry("copy", [str(files.folder.resolve()), _COPY_FORMAT])


class EmbeddedStore:
    """`live` opens the same collection through Milvus's API, for files that cannot be read directly."""

    def __init__(self, root: Path, database: str, name: str, vector_field: str | None, live: Callable[[], LiveStore]):
        self._root, self._database, self._name = root, database, name
        self._vector_field = vector_field
        self._live = live
        self._lock = threading.Lock()
        self._held: tuple[object, LocalStore] | None = None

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
        return self._current() or self._live().snapshot()

    def scalars(self) -> Store:
        """The rows as they are now, for reading their fields alone. No vector is copied."""
        with suppress(UnreadableFiles):
            layout, files = self.describe(), self._files()
            columns = scalar_columns(layout)
            tables = [table.cast(columns) for table in files.tables(layout.schema)]
            return LocalStore(layout, pa.concat_tables([columns.empty_table(), *tables]).combine_chunks(), blocks=[])
        return self._live()

    def _files(self) -> LiteFiles:
        check_embedded(self._root)
        return LiteFiles.find(self._root, self._database, self._name)

    def _current(self) -> LocalStore | None:
        with self._lock:
            for _ in range(3):  # a flush or a compaction can overtake the read
                with suppress(UnreadableFiles):
                    return self._refresh(self._files())
        return None

    def _refresh(self, files: LiteFiles) -> LocalStore:
        fingerprint = files.fingerprint()  # taken first, so that a write during the read makes the copy stale
        layout = layout_of(files.schema(), self._vector_field)
        path = Path(f"{_entry(files)}-{layout.schema.fields.index(layout.vector)}")
        if not self._held or self._held[0] != (path, fingerprint, cache.seal(path)):
            store = _cached(path, layout, fingerprint) or _copied(path, files, layout, fingerprint)
            self._held = (path, fingerprint, cache.seal(path)), store
        return self._held[1]


def _cached(path: Path, layout: Layout, fingerprint: str) -> LocalStore | None:
    if cache.seal(path):
        with suppress(OSError, ValueError, KeyError, pa.ArrowException), path.open("rb") as file:
            copy = read_copy(file, layout)
            if copy.fingerprint == fingerprint:
                cache.mark_used(path)
                return copy.store
    return None


def _copied(path: Path, files: LiteFiles, layout: Layout, fingerprint: str) -> LocalStore:
    def blocks() -> Iterator[Block]:
        with progress.step("Reading the collection") as advance:
            for block in files.blocks(layout):
                advance(len(block[0]))
                yield block

    try:
        with cache.writing(path) as file:
            write_copy(file, layout, files.partitions(), blocks(), fingerprint)
            return read_copy(file, layout).store
    except OSError as error:
        cache.warn_unwritable(error)
        return temporary_copy(layout, files.partitions(), blocks())
