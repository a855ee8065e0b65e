"""Decodes and encodes pictures on all cores, in order, with a bounded number in flight."""

import io
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from clipcut import archives
from clipcut.arrays import unit
from clipcut.encoder import Encoder
from clipcut.errors import PictureError
from clipcut.pictures import Picture, open_picture
from clipcut_ingest.changes import Job
from clipcut_ingest.rows import Row, new_row
from clipcut_ingest.vector_files import VectorFile

if TYPE_CHECKING:
    from clipcut.encoder.image_tower import ImageTower


@dataclass
class Item:
    """One picture on its way to a row or, without a `row`, the end of a file that holds many."""

    job: Job
    name: str
    row: Row | None = None
    decode: Callable[[], Picture] | None = None
    pixels: Any = None
    failure: str | None = None


class Embedder:
    """The model is loaded for the first picture that decodes, so a rerun that meets only broken files is quick."""

    def __init__(self, encoder: Encoder, side: int | None, bit_depth: int | None) -> None:
        self._encoder, self._side, self._bit_depth = encoder, side, bit_depth
        self._tower: ImageTower | None = None
        self._exits = ExitStack()

    @property
    def preprocessing(self) -> dict[str, Any]:
        return self._tower.preprocessing if self._tower else {}

    def run(self, jobs: Iterable[Job]) -> Generator[Item, None, None]:
        items = (item for job in jobs for item in self._items(job))
        in_flight: deque[Future[list[Item]]] = deque()
        with self._exits:
            while batch := list(islice(items, self._tower.batch_size if self._tower else 1)):
                if not self._tower:
                    yield from self._embed(batch)
                    continue
                in_flight.append(self._pool.submit(self._embed, batch))
                while in_flight and (len(in_flight) > 2 * _cores() or in_flight[0].done()):
                    yield from in_flight.popleft().result()
            while in_flight:
                yield from in_flight.popleft().result()

    @cached_property
    def _pool(self) -> ThreadPoolExecutor:
        self._exits.enter_context(self._load().on_one_core())
        pool = ThreadPoolExecutor(_cores(), thread_name_prefix="clipcut-embed")
        self._exits.callback(pool.shutdown, cancel_futures=True)
        return pool

    def _load(self) -> "ImageTower":
        if not self._tower:
            self._tower = self._encoder.image_tower
            self._side = int(np.max(self._tower.preprocessing["size"]))
        return self._tower

    def _items(self, job: Job) -> Iterator[Item]:
        file = job.file
        if file.kind == "picture":
            yield Item(job, file.path, new_row(file), partial(self._open, file.path))
            return
        # One stored row is made again, so that there is always a row to carry the count of parts.
        redone = False
        try:
            for item in {"video": self._frames, "archive": self._members, "vectors": self._vectors}[file.kind](job):
                assert item.row
                if item.row["id"] not in job.stored or not redone:
                    redone |= item.row["id"] in job.stored
                    if file.kind == "video":  # shrunk at once, since whole frames would fill the queue's memory
                        self._prepare(item)
                    yield item
        except PictureError as error:
            yield Item(job, file.path, failure=str(error))
        else:
            yield Item(job, file.path)

    def _frames(self, job: Job) -> Iterator[Item]:
        from clipcut.videos import sample_frames

        for frame in sample_frames(job.file.path, job.fps):
            row = new_row(job.file, repr(frame.time)) | {"time": frame.time, "fps": job.fps}
            yield Item(job, f"{job.file.path} at {frame.time} s", row, frame.picture)

    def _members(self, job: Job) -> Iterator[Item]:
        for name, data in archives.members(job.file.path):
            row = new_row(job.file, name) | {"member": name, "bit_depth": self._bit_depth}
            yield Item(job, f"{job.file.path}: {name}", row, partial(self._open, io.BytesIO(data)))

    def _vectors(self, job: Job) -> Iterator[Item]:
        for rows, vectors in VectorFile.open(job.file).batches():
            directions = unit(vectors)
            for row, vector, is_nan in zip(rows, directions, np.isnan(directions[:, 0]), strict=True):
                failure = "the vector is zero, missing or not finite" if is_nan else None
                yield Item(job, f"{job.file.path}, row {row['row']}", row | {"vector": vector}, failure=failure)

    def _open(self, source: Any) -> Picture:
        if not self._side:  # it decides how far a picture is reduced, so every picture must see the same
            self._load()
        return open_picture(source, self._side, self._bit_depth)

    def _prepare(self, item: Item) -> None:
        assert item.decode and item.row
        decode, item.decode = item.decode, None
        try:
            picture = decode()
        except PictureError as error:
            item.failure = str(error)
            return
        item.row |= {"width": picture.width, "height": picture.height, "taken_at": picture.taken_at}
        item.row["bit_depth"] = picture.bit_depth or item.row.get("bit_depth")
        item.pixels = self._load().prepare(picture.image)

    def _embed(self, batch: list[Item]) -> list[Item]:
        for item in batch:
            if item.decode:
                self._prepare(item)
        if ready := [item for item in batch if item.pixels is not None]:
            for item, vector in zip(ready, self._load().encode([item.pixels for item in ready]), strict=True):
                assert item.row
                item.row["vector"], item.pixels = vector, None
                item.failure = "the model gave no finite vector" if np.isnan(vector[0]) else None
        return batch


def _cores() -> int:
    """OMP_NUM_THREADS is how schedulers tell a job its share of a machine."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    asked = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(int(asked) if asked.isdigit() else 32, allowed))
