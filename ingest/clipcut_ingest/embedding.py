"""Decodes and encodes pictures on all cores, in order, with a bounded number in flight."""

import io
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from clipcut.encoder import Encoder
from clipcut.encoder.names import HubFile
from clipcut.errors import PictureError
from clipcut.media import archives
from clipcut.media.bit_depths import UsualDepths
from clipcut.media.files import digest_of, open_source
from clipcut.media.locations import Location
from clipcut.media.pictures import Picture, open_picture
from clipcut.store.layout import DIGEST_FIELD
from clipcut.store.region_rows import REGIONS_A_PICTURE, region_row
from clipcut.support.arrays import Floats, Pixels, unit
from clipcut.support.paths import is_url
from clipcut.support.threads import in_order
from clipcut_ingest.changes import Job
from clipcut_ingest.rows import Row, new_row, part_of
from clipcut_ingest.stills import look_alike
from clipcut_ingest.vector_files import VectorFile

if TYPE_CHECKING:
    from clipcut.encoder.image_tower import ImageTower
    from clipcut.encoder.regions import RegionEncoder, Regions

_DOWNLOADS_AT_ONCE = 16


@dataclass
class Item:
    """One picture on its way to a row or, without a `row`, the end of a file that holds many."""

    job: Job
    name: str
    row: Row | None = None
    decode: Callable[[], Picture] | None = None
    pixels: Any = None
    regions: Row | None = None
    """Its row in the collection of regions."""
    failure: str | None = None
    share_done: float = 0.0
    """How much of a video lies before this frame."""
    same_as: "Item | None" = None
    """An earlier frame that looks the same, whose vectors serve."""


_Embedded = tuple[Item, list[Pixels]]


def _with_reused_vectors(item: Item) -> Item:
    if earlier := item.same_as:
        assert item.row and earlier.row
        item.row["vector"], item.failure = earlier.row["vector"], earlier.failure
        item.regions = earlier.regions and earlier.regions | {"id": item.row["id"]}
    return item


class Embedder:
    """The model is loaded for the first picture that decodes, so a rerun that meets only broken files is quick."""

    def __init__(
        self,
        encoder: Encoder,
        side: int | None,
        bit_depth: int | None,
        usual_depths: UsualDepths,
        with_regions: bool,
        reuses_stills: bool,
    ) -> None:
        self._reuses_stills, self._usual_depths = reuses_stills, usual_depths
        self._downloads = ThreadPoolExecutor(_DOWNLOADS_AT_ONCE, thread_name_prefix="clipcut-download")
        self._encoder, self._side, self._bit_depth, self._with_regions = encoder, side, bit_depth, with_regions
        self._regions: RegionEncoder | None = None
        self._tower: ImageTower | None = None

    @property
    def preprocessing(self) -> dict[str, Any]:
        return self._tower.preprocessing if self._tower else {}

    @property
    def hub_file(self) -> HubFile | None:
        return self._tower.hub_file if self._tower else None

    def run(self, jobs: Iterable[Job]) -> Generator[Item, None, None]:
        items = (item for job in jobs for item in self._items(job))
        while not self._tower and (first := list(islice(items, 1))):
            yield from self._embed(first)
        if tower := self._tower:
            batches = iter(lambda: list(islice(items, (self._regions or tower).batch_size)), [])
            with closing(in_order(self._embed, batches)) as done:
                for batch in done:
                    yield from map(_with_reused_vectors, batch)

    def _load(self) -> "ImageTower":
        if not self._tower:
            self._tower = self._encoder.image_tower
            self._side = int(np.max(self._tower.preprocessing["size"]))
            if self._with_regions:
                from clipcut.encoder.regions import RegionEncoder

                self._regions = RegionEncoder(self._tower, REGIONS_A_PICTURE)
        return self._tower

    def _items(self, job: Job) -> Iterator[Item]:
        file = job.file
        if file.kind == "picture":
            opened: Callable[[], BinaryIO] = partial(open_source, file.path)
            if is_url(file.path):  # now, while the batches before it are embedded
                opened = self._downloads.submit(opened).result
            yield Item(job, file.path, row := new_row(file), lambda: self._open(job, row, opened()))
            return
        # One stored row is made again, so that there is always a row to carry the count of parts.
        redone, embedded = False, None
        try:
            for item in {"video": self._frames, "archive": self._members, "vectors": self._vectors}[file.kind](job):
                assert item.row
                if item.row["id"] not in job.stored or not redone:
                    redone |= item.row["id"] in job.stored
                    if file.kind == "video":  # shrunk at once, since whole frames would fill the queue's memory
                        self._prepare(item)
                        embedded = self._unless_still(item, embedded)
                    yield item
        except PictureError as error:
            yield Item(job, file.path, failure=str(error))
        else:
            yield Item(job, file.path)

    def _unless_still(self, item: Item, embedded: "_Embedded | None") -> "_Embedded | None":
        """Returns the latest frame that is embedded. Each is compared with that, so that a slow change adds up."""
        if item.pixels is None or not self._reuses_stills:
            return embedded
        views = item.pixels.pixels if self._regions else [item.pixels]
        if not embedded or not look_alike(views, embedded[1]):
            return item, views
        item.same_as, item.pixels = embedded[0], None
        return embedded

    def _frames(self, job: Job) -> Iterator[Item]:
        from clipcut.media.videos import sample_frames

        with open_source(job.file.path) as file:
            digest = digest_of(file)
        for frame in sample_frames(job.file.path, job.fps):
            own = {"time": frame.time, "fps": job.fps, DIGEST_FIELD: digest}
            row = new_row(job.file, part_of(own)) | own
            yield Item(job, f"{job.file.path} at {frame.time} s", row, frame.picture, share_done=frame.share_done)

    def _members(self, job: Job) -> Iterator[Item]:
        for name, read in archives.members(job.file.path):
            row = new_row(job.file, name) | {"member": name, "bit_depth": self._bit_depth}
            item = Item(job, f"{job.file.path}: {name}", row)
            try:
                item.decode = partial(self._open, job, row, io.BytesIO(read()))
            except PictureError as error:
                item.failure = str(error)
            yield item

    def _vectors(self, job: Job) -> Iterator[Item]:
        for rows, vectors in VectorFile.open(job.file).batches():
            directions = unit(vectors)
            for row, vector, is_nan in zip(rows, directions, np.isnan(directions[:, 0]), strict=True):
                failure = "the vector is zero, missing or not finite" if is_nan else None
                yield Item(job, f"{job.file.path}, row {row['row']}", row | {"vector": vector}, failure=failure)

    def _open(self, job: Job, row: Row, file: BinaryIO) -> Picture:
        with file:
            if not self._side:  # it decides how far a picture is reduced, so every picture must see the same
                self._load()
            row[DIGEST_FIELD] = digest_of(file)
            bit_depth = self._bit_depth or job.bit_depths.get(row[DIGEST_FIELD])
            picture = open_picture(file, self._side, bit_depth, row.get("member", job.file.path))
        if picture.may_be_darker and (usual := self._usual_depths.of(picture, job.file)) > (picture.bit_depth or 0):
            return Location(job.file.path, row.get("member"), bit_depth=usual).picture(self._side)
        return picture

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
        tower = self._load()
        item.pixels = (self._regions or tower).prepare(picture.image)

    def _embed(self, batch: list[Item]) -> list[Item]:
        for item in batch:
            if item.decode:
                self._prepare(item)
        ready = [item for item in batch if item.pixels is not None]
        for item, (vector, regions) in zip(ready, self._encode([item.pixels for item in ready]), strict=True):
            assert item.row
            item.row["vector"], item.pixels = vector, None
            if not np.isfinite(regions.vectors if regions else vector).all():
                item.failure = "the model gave no finite vector"
            elif regions:
                item.regions = region_row(item.row["id"], item.row[DIGEST_FIELD], regions.vectors, regions.boxes)
        return batch

    def _encode(self, prepared: list[Any]) -> "list[tuple[Floats, Regions | None]]":
        if not prepared:
            return []
        if self._regions:
            return [(regions.vector, regions) for regions in self._regions.encode(prepared)]
        return [(vector, None) for vector in self._load().encode(prepared)]
