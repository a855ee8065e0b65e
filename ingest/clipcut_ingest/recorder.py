"""Writes embedded pictures in an order that any interruption leaves right."""

import time
from concurrent.futures import Future, ThreadPoolExecutor

from clipcut.store.expressions import field_in
from clipcut_ingest.changes import Job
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
        self._waiting_regions: dict[int, Row] = {}
        self._written_at = time.monotonic()
        self._writer = ThreadPoolExecutor(1, thread_name_prefix="clipcut-write")
        self._under_way: Future[None] | None = None
        self._last: Row | None = None
        self._parts = 0
        self.stored = 0
        self.has_rows = False

    def record(self, item: Item) -> None:
        if item.failure:
            self._skip(item, item.failure)
        elif item.row:
            self._add(item.job, item.row)
            if item.regions:
                self._waiting_regions[item.row["id"]] = item.regions
        elif self._last:
            self._finish(item.job, self._last)
        else:
            self._skip(item, "it holds no readable picture")
        if not item.row:
            self._last, self._parts = None, 0
        if len(self._waiting) >= _ROWS_A_WRITE or time.monotonic() - self._written_at > _SECONDS_BETWEEN_WRITES:
            self._flush()

    def close(self) -> None:
        with self._writer:
            self._flush()
            self._wait()

    def _add(self, job: Job, new: Row) -> None:
        if job.marked_complete:  # or the old file, put back after an interruption, would pass for stored
            self._wait()
            self._target.rewrite(
                field_in("id", job.marked_complete), lambda row: self._metadata.apply(row) | {"parts": 0}
            )
            job.marked_complete = []
        row = self._waiting[new["id"]] = self._metadata.apply(job.metadata.of(new) | new)
        is_new = row["id"] not in job.stored
        job.outdated.discard(row["id"])
        self.stored, self.has_rows = self.stored + is_new, True
        if job.file.kind != "picture":
            self._last, self._parts = row, self._parts + is_new

    def _finish(self, job: Job, last: Row) -> None:
        """Old rows go only after every new one is safe, and the count that marks the file as complete after that."""
        self._flush()
        if job.outdated:
            self._wait()
            self._target.delete(sorted(job.outdated))
        self._waiting[last["id"]] = last | {"parts": self._parts + len(job.stored)}

    def _skip(self, item: Item, reason: str) -> None:
        job = item.job
        is_kept = bool(job.outdated) if item.row is None else item.row["id"] in job.outdated
        if item.row and job.file.kind == "vectors":  # the file was read, and says that the row has no vector
            is_kept = False
        elif item.row:
            job.outdated.discard(item.row["id"])
        self._skipped[item.name] = f"{reason}; what was stored of it before is kept" if is_kept else reason

    def _wait(self) -> None:
        """After a write has failed, this raises each time, so nothing is written behind the gap."""
        if self._under_way:
            self._under_way.result()

    def _flush(self) -> None:
        self._wait()
        rows, self._waiting = list(self._waiting.values()), {}
        regions, self._waiting_regions = list(self._waiting_regions.values()), {}
        if rows:
            made_with = (self._embedder.preprocessing, self._embedder.hub_file)
            self._under_way = self._writer.submit(self._target.put, rows, regions, *made_with)
        self._written_at = time.monotonic()
