"""Reads a collection straight from Milvus Lite's files: ten times faster than through its API, and with no write.

The layout is Lite's own, so only the format versions and the names below are read. Others go through the API.
"""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from clipcut.errors import CollectionError, StoreError, first_line
from clipcut.store.layout import Field, Layout, Schema, missing_collection
from clipcut.store.local.copies import Block
from clipcut.store.local.store import BLOCK_ROWS, DYNAMIC_COLUMN, PARTITION_COLUMN
from clipcut.support.arrays import Bools, unit

_SCHEMA_FORMAT = _MANIFEST_FORMAT = 2
_IN_A_DATABASE = re.compile(r"collections|databases|LOCK|(aliases|database_properties)\.json.*|clipcut-.*|\..*")
_IN_A_COLLECTION = re.compile(r"partitions|snapshots|wal|(schema|manifest)\.json.*|\..*")
_IN_THE_LOG = re.compile(r"wal_(data|delta)_\d+\.arrow|\..*")
_NEW_MANIFEST = {"manifest_format_version": _MANIFEST_FORMAT, "partitions": {"_default": {}}}


class UnreadableFiles(Exception):
    """The files are of a kind that only Milvus Lite can read, or it rewrote them during the read."""


def collection_names_in(home: Path) -> list[str]:
    _check_names(home, _IN_A_DATABASE)
    for folder in (folders := sorted(home.glob("collections/[!.]*"))):
        _check_names(folder, _IN_A_COLLECTION)
    return [folder.name for folder in folders if (folder / "schema.json").exists()]


def _check_names(folder: Path, known: re.Pattern[str]) -> None:
    """Anything else may hold writes, which a search of the known files would silently miss."""
    with suppress(FileNotFoundError, NotADirectoryError):
        if not all(map(known.fullmatch, os.listdir(folder))):
            raise UnreadableFiles


def database_of(place: str) -> Path | None:
    """The embedded database that holds the collection with this `Store.place`. None for a server's."""
    folder = Path(place)
    if not folder.is_absolute() or folder.parent.name != "collections" or not folder.is_dir():
        return None
    home = folder.parents[1]
    return home.parents[1] if home.parent.name == "databases" and home.suffix != ".db" else home


@dataclass(frozen=True)
class LiteFiles:
    folder: Path

    @classmethod
    def find(cls, root: Path, database: str, name: str) -> "LiteFiles":
        home = root if database in ("", "default") else root / "databases" / database
        existing = collection_names_in(home)
        if name not in existing and (home / "aliases.json").exists():
            name = json.loads((home / "aliases.json").read_bytes()).get(name, name)
        if name not in existing:
            raise missing_collection(name, existing)
        return cls(home / "collections" / name)

    def fingerprint(self) -> str:
        """Changes with every write: Lite appends to its log before it acknowledges one, and to flush the log it
        replaces the manifest."""
        states = []
        _check_names(self.folder / "wal", _IN_THE_LOG)
        for path in (*sorted(self.folder.glob("wal/*")), self.folder / "manifest.json", self.folder / "schema.json"):
            with suppress(FileNotFoundError):
                status = os.stat(path)
                states.append((path.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return json.dumps(states)

    def schema(self) -> Schema:
        stored = self._json("schema.json")
        if stored.get("schema_format_version") != _SCHEMA_FORMAT:
            raise UnreadableFiles
        fields = tuple(
            Field(
                each["name"],
                each["dtype"].upper(),
                each["is_primary"],
                each["dim"],
                each["element_type"] and each["element_type"].upper(),
            )
            for each in stored["fields"]
        )
        return Schema(self.folder.name, fields, stored["enable_dynamic_field"], stored.get("properties", {}))

    def partitions(self) -> list[str]:
        return list(self._manifest()["partitions"])

    def blocks(self, layout: Layout) -> Iterator[Block]:
        """The live rows. A block is valid only once the iteration has ended without an error."""
        for table in self.tables(layout.schema, [layout.vector.name]):
            column = table[layout.vector.name].combine_chunks()
            vectors = np.full((len(table), layout.dimension), np.nan, dtype=np.float32)
            present = column.is_valid().to_numpy(zero_copy_only=False)
            vectors[present] = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, layout.dimension)
            yield table.drop_columns(layout.vector.name), unit(vectors)

    def tables(self, schema: Schema, vector_fields: Sequence[str] = (), rows: int = BLOCK_ROWS) -> Iterator[pa.Table]:
        """The live rows' scalar fields, these vector fields, and their partitions."""
        import pyarrow.parquet as pq

        names = [*(each.name for each in schema.scalars), *[DYNAMIC_COLUMN] * schema.dynamic, *vector_fields]

        def flushed() -> Iterator[pa.Table]:
            for partition, path in self._files_of(manifest, "data_files"):
                for batch in pq.ParquetFile(path, buffer_size=2**20, pre_buffer=False).iter_batches(
                    rows, columns=names
                ):
                    table = pa.Table.from_batches([batch]).select(names)
                    yield table.append_column(PARTITION_COLUMN, pa.repeat(partition, len(batch)))

        def unflushed() -> Iterator[pa.Table]:
            for table in logged:
                for start in range(0, len(table), rows):
                    part = table.slice(start, rows)
                    yield part.select(names).append_column(PARTITION_COLUMN, part["_partition"])

        with self._unchanged() as manifest:
            logged, logged_deletes = self._log()
            live, at = self._live(manifest, schema.key.name, logged, logged_deletes), 0
            for table in chain(flushed(), unflushed()):
                kept, at = live[at : at + len(table)], at + len(table)
                yield table if kept.all() else table.filter(kept)

    def column(self, name: str) -> dict[Any, Any]:
        """One declared field of the live rows, by key."""
        schema = self.schema()
        fields = tuple(each for each in schema.fields if each.is_key or each.name == name)
        tables = self.tables(replace(schema, fields=fields, dynamic=False))
        return {row[schema.key.name]: row[name] for table in tables for row in table.to_pylist()}

    def count(self) -> int:
        with self._unchanged() as manifest:
            return int(self._live(manifest, self.schema().key.name, *self._log()).sum())

    @contextmanager
    def _unchanged(self) -> Iterator[dict[str, Any]]:
        manifest = self._manifest()
        try:
            yield manifest
        except (FileNotFoundError, pa.ArrowException) as error:
            if self._manifest() == manifest:
                raise StoreError(f"The files in {self.folder} are damaged: {first_line(error)}") from error
        if self._manifest() != manifest:
            raise UnreadableFiles

    def _files_of(self, manifest: dict[str, Any], kind: str) -> list[tuple[str, Path]]:
        partitions = manifest["partitions"].items()
        return [(name, self.folder / "partitions" / name / f) for name, of in partitions for f in of.get(kind, [])]

    def _live(self, manifest: dict[str, Any], key: str, logged: list[pa.Table], deletes: list[pa.Table]) -> Bools:
        import pyarrow.parquet as pq

        deleted, written = (
            [pq.ParquetFile(path).read([key, "_seq"]) for _, path in self._files_of(manifest, kind)]
            for kind in ("delta_files", "data_files")
        )
        return _newest(deleted + deletes, written + logged, key)

    def _log(self) -> tuple[list[pa.Table], list[pa.Table]]:
        """The inserts and the deletes that are not yet flushed."""
        _check_names(self.folder / "wal", _IN_THE_LOG)
        if not any(self.folder.glob("wal/*")):
            return [], []
        from milvus_lite.storage.wal import WAL

        folder = str(self.folder / "wal")
        logs = [WAL.recover(folder, number) for number in WAL.find_wal_files(folder)]
        inserts, deletes = ([pa.Table.from_batches(log[side]) for log in logs if log[side]] for side in (0, 1))
        return inserts, deletes

    def _manifest(self) -> dict[str, Any]:
        manifest = self._json("manifest.json") if (self.folder / "manifest.json").exists() else _NEW_MANIFEST
        if manifest.get("manifest_format_version") != _MANIFEST_FORMAT:
            raise UnreadableFiles
        return manifest

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return json.loads((self.folder / name).read_bytes())
        except FileNotFoundError:
            raise CollectionError(f"Collection {self.folder.name!r} was dropped during the search.") from None
        except ValueError:  # Lite keeps a previous manifest to recover from
            raise UnreadableFiles from None


def _newest(deleted: list[pa.Table], written: list[pa.Table], key: str) -> Bools:
    """For each written row, whether it is the last thing that happened to its key."""
    events = [*deleted, *written]
    if not any(map(len, written)):
        return np.zeros(0, dtype=bool)
    keys = pa.chunked_array([chunk for table in events for chunk in table[key].chunks]).combine_chunks()
    codes = keys.dictionary_encode().indices.to_numpy()
    order = np.lexsort((np.concatenate([table["_seq"].to_numpy() for table in events]), codes))
    last = np.zeros(len(order), dtype=bool)
    last[order[np.r_[np.diff(codes[order]) != 0, True]]] = True
    return last[sum(map(len, deleted)) :]
