"""Writes embedded pictures in an order that any interruption leaves right."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from clipcut_ingest.embedding import Embedder, Item
from clipcut_ingest.metadata import Metadata
from clipcut_ingest.rows import Row
from clipcut_ingest.target import Target

_ROWS_A_WRITE = 2048
_SECONDS_BETWEEN_WRITES = 1.0


class Recorder:
    """One write is under way while the next rows are made. `close` waits for the last."""

    def __init__(self, target: Target, metadata: Metadata, embedder: Embedder, skipped: dict[str, str]) -> None:
        self._target, self._metadata, self._embedder, self._skipped = target, metadata, embedder, skipped
        self._waiting: dict[int, Row] = {}  # by key: a server would keep both of two rows that share one
        self._written_at = time.monotonic()
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="clipcut-write")
        self._under_way: Future[None] | None = None
        self._last: Row | None = None
        self._parts = 0
        self.stored = 0
        self.has_rows = False

    def record(self, item: Item) -> None:
        job, is_picture = item.job, item.job.file.kind == "picture"
        if job.outdated and (item.failure or not is_picture):  # a picture's new row replaces its old one
            self._wait()
            self._target.writer.delete(job.outdated)
            job.outdated = []
        if item.failure:
            self._skipped[item.name] = item.failure
        elif item.row:
            row = self._waiting[item.row["id"]] = self._metadata.apply(job.metadata | item.row)
            is_new = row["id"] not in job.stored
            self.stored, self.has_rows = self.stored + is_new, True
            if not is_picture:
                self._last, self._parts = row, self._parts + is_new
        elif self._last:
            self._flush()  # the count goes in only after every part is safe
            self._waiting[self._last["id"]] = self._last | {"parts": self._parts + len(job.stored)}
        else:
            self._skipped[item.name] = "it holds no readable picture"
        if not item.row:
            self._last, self._parts = None, 0
        if len(self._waiting) >= _ROWS_A_WRITE or time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self._flush()

    def close(self) -> None:
        with self._writer:
            self._flush()
            self._wait()

    def _wait(self) -> None:
        """After a write has failed, this raises each time, so nothing is written behind the gap."""
        if self._under_way:
            self._under_way.result()

    def _flush(self) -> None:
        self._wait()
        rows, self._waiting = list(self._waiting.values()), {}
        if rows:
            self._under_way = self._writer.submit(self._target.put, rows, self._embedder.preprocessing)
        self._written_at = time.monotonic()
