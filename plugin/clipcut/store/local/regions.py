"""A collection's regions on this machine, where they are scored for every back end."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import pairwise

import numpy as np
import pyarrow as pa

from clipcut.store.local.columns import as_numpy
from clipcut.store.region_rows import REGIONS_A_PICTURE, RegionBlock, codes_of
from clipcut.support import progress
from clipcut.support.arrays import Bools, Floats, Ints
from clipcut.support.threads import in_order

_PICTURES_A_PRODUCT = 32  # as float32 they stay in the processor's cache; fewer make threads wait for the interpreter
_PICTURES_A_JOB = 4096


def region_tables(blocks: Iterable[RegionBlock], dimension: int) -> Iterator[pa.Table]:
    """As `LocalRegions` takes them."""
    empty = RegionBlock(np.zeros(0, np.int64), np.zeros((0, REGIONS_A_PICTURE, dimension), np.int8), np.zeros(0, "f4"))
    with progress.step("Reading the regions") as advance:
        yield _table(empty)
        for block in blocks:
            yield _table(block)
            advance(len(block.ids))


def _table(block: RegionBlock) -> pa.Table:
    lengths = np.sqrt(np.einsum("prd,prd->pr", block.codes, block.codes, dtype=np.int32)).astype(np.float32)
    columns = {"codes": (block.codes, block.codes.shape[-1]), "lengths": (lengths, 1), "boxes": (block.boxes, 4)}
    lists = {
        name: pa.FixedSizeListArray.from_arrays(values.ravel(), REGIONS_A_PICTURE * width)
        for name, (values, width) in columns.items()
    }
    return pa.table({"id": block.ids, **lists})


class LocalRegions:
    def __init__(self, table: pa.Table, live: Bools | None = None) -> None:
        """Rows that are not `live` have been replaced or deleted."""

        def blocks(name: str) -> list[Floats]:
            chunks = filter(len, table[name].chunks)
            return [as_numpy(each.values).reshape(len(each), REGIONS_A_PICTURE, -1) for each in chunks]

        self._codes, self._lengths, self._boxes = blocks("codes"), blocks("lengths"), blocks("boxes")
        self._starts = np.cumsum([0, *map(len, self._codes)])
        ids = as_numpy(table["id"])
        by_id = np.argsort(ids)
        self._by_id = by_id if live is None else by_id[live[by_id]]
        self._rising_ids = ids[self._by_id]

    @classmethod
    def from_vectors(cls, vectors: Floats) -> "LocalRegions":
        """`vectors` has the shape (pictures, regions, dimension). Ids are row numbers, and there are no boxes."""
        boxes = np.full((*vectors.shape[:2], 4), np.nan, np.float32)
        return cls(_table(RegionBlock(np.arange(len(vectors)), codes_of(vectors), boxes)))

    def slots_of(self, keys: Ints) -> Ints:
        if not len(self._by_id):
            return np.full(len(keys), -1)
        at = np.searchsorted(self._rising_ids, keys).clip(max=len(self._by_id) - 1)
        return np.where(self._rising_ids[at] == keys, self._by_id[at], -1)

    def cosines(self, slots: Ints, queries: Floats) -> Iterator[tuple[Ints, Floats]]:
        columns = np.ascontiguousarray(queries.T, np.float32)

        def score(part: tuple[int, Ints, Ints]) -> tuple[Ints, Floats]:
            block, indices, rows = part
            codes, products = self._codes[block], np.empty((len(rows), REGIONS_A_PICTURE, len(queries)), np.float32)
            values = np.empty((_PICTURES_A_PRODUCT, *codes.shape[1:]), np.float32)
            is_run = (np.diff(rows) == 1).all()  # a slice saves a copy
            for at in range(0, len(rows), _PICTURES_A_PRODUCT):
                some = rows[at : at + _PICTURES_A_PRODUCT]
                values[: len(some)] = codes[some[0] : some[-1] + 1] if is_run else codes[some]
                np.matmul(values[: len(some)], columns, out=products[at : at + len(some)])
            return indices, products / self._lengths[block][rows]

        with closing(in_order(score, self._parts(slots))) as scored:
            yield from scored

    def vectors(self, slots: Ints, out: Floats) -> None:
        for block, indices, rows in self._parts(slots):
            out[indices] = self._codes[block][rows] / self._lengths[block][rows]

    def boxes(self, slots: Ints, regions: Ints) -> Floats:
        boxes = np.full((len(slots), 4), np.nan, np.float32)
        for block, indices, rows in self._parts(slots):
            boxes[indices] = self._boxes[block][rows, regions[indices]]
        return boxes

    def _parts(self, slots: Ints) -> Iterator[tuple[int, Ints, Ints]]:
        """A block, indices into `slots`, and their rows in that block, which rise."""
        order = np.argsort(slots, kind="stable")
        bounds = np.searchsorted(slots[order], self._starts)
        for block, (low, high) in enumerate(pairwise(bounds)):
            for at in range(low, high, _PICTURES_A_JOB):
                indices = order[at : min(at + _PICTURES_A_JOB, high)]
                yield block, indices, slots[indices] - self._starts[block]
