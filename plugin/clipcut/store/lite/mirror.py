"""Follows an embedded collection as it is written to, at a cost that grows with the new rows alone."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa

from clipcut.store.lite.files import LiteFiles
from clipcut.store.lite.moment import Moment
from clipcut.store.local.cached import CachedCopy
from clipcut.support.arrays import Bools

_Opened = TypeVar("_Opened")


@dataclass(frozen=True)
class Form(Generic[_Opened]):
    """How Lite's rows are kept for searching."""

    entry: Path
    vector_field: str
    block_rows: int
    convert: Callable[[Iterable[pa.Table]], Iterator[pa.Table]]
    """Keeps every row, its order and its key."""
    open: Callable[[pa.Table, Bools], _Opened]
    """Is given the converted rows, and which of them are live."""


@dataclass(frozen=True)
class _Held(Generic[_Opened]):
    flushed: pa.Table
    flushed_version: str
    logged: list[pa.Table]
    inserts: int
    log_sizes: dict[str, int]
    opened: _Opened


class Mirror(Generic[_Opened]):
    """The flushed rows are a copy in the cache, and the logged ones are in memory. Safe to share between threads."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._copy = CachedCopy[pa.Table]()
        self._held: _Held[_Opened] | None = None

    def current(self, files: LiteFiles, form_of: Callable[[Moment], Form[_Opened]]) -> _Opened:
        with self._lock:
            form = form_of(moment := files.moment())
            if self._held and self._held.flushed_version != moment.flushed_version:
                self._held = None  # so that the older copy can be removed

            def tables() -> Iterator[pa.Table]:
                return form.convert(moment.flushed([form.vector_field], form.block_rows))

            flushed = self._copy.current(form.entry, moment.flushed_version, tables, lambda table: table)
            held = self._held if self._held and self._held.flushed is flushed else None
            log_sizes = {name: data.size for name, data in moment.log_files.items()}
            if not held or held.log_sizes != log_sizes:
                logged = [*(held.logged if held else ()), *_converted(moment, form, held.inserts if held else 0)]
                live = np.r_[moment.is_untouched_by_log(flushed), moment.is_live_in_log]
                opened = form.open(pa.concat_tables([flushed, *logged]), live)
                inserts = len(moment.logged_inserts)
                held = self._held = _Held(flushed, moment.flushed_version, logged, inserts, log_sizes, opened)
            return held.opened


def _converted(moment: Moment, form: Form[_Opened], skipped_inserts: int) -> Iterator[pa.Table]:
    for table in moment.logged([form.vector_field], skipped_inserts):
        parts = (table.slice(at, form.block_rows) for at in range(0, len(table), form.block_rows))
        copies = (part.take(np.arange(len(part))) for part in parts)  # nothing may keep the log mapped
        yield from (each.combine_chunks() for each in form.convert(copies) if len(each))
