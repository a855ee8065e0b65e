"""Reads a collection straight from Milvus Lite's files: ten times faster than through its API, and with no write.

The layout is Lite's own, so only the format versions and the names below are read. Others go through the API.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa

from clipcut.errors import CollectionError
from clipcut.store.layout import Field, Schema, missing_collection
from clipcut.store.lite.moment import Moment, damaged

_SCHEMA_FORMAT = _MANIFEST_FORMAT = 2
_IN_A_DATABASE = re.compile(r"collections|databases|LOCK|(aliases|database_properties)\.json.*|clipcut-.*|\..*")
_IN_A_COLLECTION = re.compile(r"partitions|snapshots|wal|(schema|manifest)\.json.*|\..*")
_IN_THE_LOG = re.compile(r"wal_(data|delta)_\d+\.arrow|\..*")
_NEW_MANIFEST = {"manifest_format_version": _MANIFEST_FORMAT, "partitions": {"_default": {}}}
_TRIES = 1000  # each needs a millisecond or so without a flush


class UnreadableFiles(Exception):
    """The files are of a kind that only Milvus Lite can read, or they never stand still."""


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

    def moment(self) -> Moment:
        """Takes no lock, so that another process may go on writing."""
        for _ in range(_TRIES):
            version = self._flushed_version()
            try:
                moment = self._mapped_now(version)
            except FileNotFoundError as error:
                if self._flushed_version() == version:
                    raise damaged(self.folder, error) from error
            else:  # Lite replaces the manifest before it removes any file
                if moment and self._flushed_version() == version:
                    return moment
        raise UnreadableFiles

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

    def _flushed_version(self) -> str:
        states = []
        for name in ("manifest.json", "schema.json"):
            with suppress(FileNotFoundError):
                status = os.stat(self.folder / name)
                states.append((name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))
        return json.dumps(states)

    def _mapped_now(self, version: str) -> Moment | None:
        """None if a write came in between."""
        schema, manifest = self.schema(), self._manifest()
        first_log = manifest.get("active_wal_number") or 0
        # Inserts and deletes have a file each, and their lengths must be those of one instant.
        if (log_sizes := self._log_sizes(first_log)) != self._log_sizes(first_log):
            return None
        data, deletes = (
            [
                (partition, _mapped(self.folder / "partitions" / partition / name))
                for partition, files in manifest["partitions"].items()
                for name in files.get(kind, [])
            ]
            for kind in ("data_files", "delta_files")
        )
        logs = {name: _mapped(self.folder / "wal" / name, size) for name, size in log_sizes.items()}
        partitions = list(manifest["partitions"])
        return Moment(self.folder, schema, partitions, version, data, [each for _, each in deletes], logs)

    def _log_sizes(self, first: int) -> dict[str, int]:
        """Logs with a lower number than `first` have been flushed."""
        _check_names(self.folder / "wal", _IN_THE_LOG)
        numbered = sorted((int(path.stem.rpartition("_")[2]), path) for path in self.folder.glob("wal/wal_*"))
        return {path.name: path.stat().st_size for number, path in numbered if number >= first}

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


def _mapped(path: Path, size: int | None = None) -> pa.Buffer:
    """It outlasts the file's removal, and holds no descriptor."""
    with pa.memory_map(os.fspath(path)) as file:
        return file.read_buffer(size)
