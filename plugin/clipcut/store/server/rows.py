"""The distance of every row of a live selection.

Milvus searches one window of keys at a time. Any index may leave rows out without saying so, so each answer is
checked against the window's keys, and what is missing is scored here from its vectors.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, MutableSequence, Sequence
from typing import Any, TypeVar

import numpy as np

from clipcut.store.expressions import field_in, literal
from clipcut.store.protocol import GONE, Keys
from clipcut.store.server.reader import Reader
from clipcut.support import progress
from clipcut.support.arrays import Floats, Ints, unit
from clipcut.support.threads import in_order

WINDOW_ROWS = 16_000
PARALLEL_REQUESTS = 4
_QUERIES_A_SEARCH = 16
_PULL_VALUES = 2**20  # 4 MB an answer
_KEPT_BYTES = 220e6  # pulled vectors are kept for the search's second pass while they fit in this
_FIELD_ROWS = 4096
_TOLERANCE = 2e-6

logger = logging.getLogger(__name__)
T = TypeVar("T")


class LiveRows:
    def __init__(self, reader: Reader, keys: Keys) -> None:
        self.layout = reader.layout
        self.keys = keys
        self._reader = reader
        self._kept = np.empty((0, self.layout.dimension), dtype=np.float32)
        self._is_kept = np.zeros(len(keys), dtype=bool)
        self._searches_exactly: bool | None = None

    def distances(self, queries: Floats) -> Floats:
        result = np.empty((len(queries), len(self.keys)), dtype=np.float32)
        if not len(self.keys):
            return result
        if self._searches_exactly is None:
            self._searches_exactly = self._can_search(queries[:1])
        if not len(self._kept) and len(self.keys) * self.layout.dimension * 4 <= _KEPT_BYTES:
            self._kept = np.empty((len(self.keys), self.layout.dimension), dtype=np.float32)  # untouched pages are free
        started = time.monotonic()

        def score(window: Ints) -> int:
            return self._score(queries, window, result[:, window[0] : window[-1] + 1])

        pulled = sum(_in_parts("Reading distances", score, np.arange(len(self.keys)), WINDOW_ROWS))
        if pulled:
            logger.info("Scored %s rows from their vectors, in %.1f s.", f"{pulled:,}", time.monotonic() - started)
        return result

    def release(self) -> None:
        self._kept, self._is_kept = self._kept[:0].copy(), np.zeros(len(self.keys), dtype=bool)

    def vectors(self, positions: Ints) -> Floats | None:
        if not self._reader.index.gives_vectors:
            return None
        result = np.full((len(positions), self.layout.dimension), np.nan, dtype=np.float32)

        def pull(part: Ints) -> None:
            found, vectors = self._pull(positions[part])
            result[part[found]] = vectors

        _in_parts("Reading vectors", pull, np.arange(len(positions)), self._pull_rows // 4)
        return result

    def fields(self, positions: Ints, names: Sequence[str]) -> list[dict[str, Any]]:
        schema, key = self.layout.schema, self._reader.key
        wanted = list(names)
        if "*" in names:  # Milvus's own "*" includes the vectors
            wanted = [each.name for each in schema.scalars] + ["$meta"] * schema.dynamic

        def read(part: Ints) -> list[dict[str, Any]]:
            keys = self.keys[part].tolist()
            rows = self._reader.query(field_in(key, keys), list({key, *wanted}))
            by_key = {row[key] if key in wanted else row.pop(key): _plain(row) for row in rows}
            return [by_key.get(each, {}) for each in keys]

        if not names:
            return [{} for _ in positions]
        return [row for rows in _in_parts("Reading fields", read, positions, _FIELD_ROWS) for row in rows]

    @property
    def _pull_rows(self) -> int:
        return max(4, _PULL_VALUES // self.layout.dimension)

    def _can_search(self, query: Floats) -> bool:
        """Whether Milvus's scores give exact cosine distances."""
        reader, index = self._reader, self._reader.index
        if index.metric not in ("COSINE", "L2"):  # only the vectors can show that they have unit length
            reader.require_vectors(f"its {index.metric} scores do not give cosine distances")
            return False
        if not index.gives_vectors:
            if not index.type.endswith(("SQ8", "_SQ", "FLAT")):
                reader.require_vectors("its index gives only rough distances")
            logger.warning("The %s index gives distances to about 0.001, and no vectors.", index.type)
            return True
        if self.layout.vector.type != "FLOAT_VECTOR":  # the query would be rounded to float16
            return False
        probe = np.arange(min(16, len(self.keys)))  # AUTOINDEX may stand for a quantised index
        found, vectors = self._pull(probe)
        return not (np.abs(self._search(query, probe)[0, found] - (1 - vectors @ query[0])) > _TOLERANCE).any()

    def _score(self, queries: Floats, window: Ints, out: Floats) -> int:
        """Fill `out` with the window's distances. Returns how many rows that took a pull for."""
        out[:] = np.nan
        if self._searches_exactly and not self._is_kept[window].all():
            for at in range(0, len(queries), _QUERIES_A_SEARCH):
                out[at : at + _QUERIES_A_SEARCH] = self._search(queries[at : at + _QUERIES_A_SEARCH], window)
        missing = np.flatnonzero(np.isnan(out).any(axis=0))
        out[:, missing] = GONE
        if len(missing) and not self._reader.index.gives_vectors:
            if self._reader.count(field_in(self._reader.key, self.keys[window[missing]].tolist())):
                self._reader.require_vectors("its search leaves out rows (unflushed, or zero vectors)")
            return 0
        fresh = int((~self._is_kept[window[missing]]).sum())
        for at in range(0, len(missing), self._pull_rows):
            part = missing[at : at + self._pull_rows]
            found, vectors = self._pull(window[part])
            out[:, part[found]] = 1 - np.vecdot(vectors[:, None], queries.astype(np.float32)).T
        return fresh

    def _search(self, queries: Floats, window: Ints) -> Floats:
        """The distances that a search gives for consecutive rows; NaN for the others."""
        reader, keys = self._reader, self.keys[window]
        within = f"{reader.key} >= {literal(keys[0])} and {reader.key} <= {literal(keys[-1])}"
        by_l2 = reader.index.metric == "L2"
        sent = np.vstack([queries, np.zeros(self.layout.dimension)]) if by_l2 else queries
        scores = np.full((len(sent), len(keys)), np.nan)
        for row, (returned, values) in zip(scores, reader.search(sent, within, len(keys)), strict=False):
            at = np.searchsorted(keys, returned).clip(max=len(keys) - 1)
            known = keys[at] == returned  # the others were written after the keys were listed
            row[at[known]] = values[known]
        if not by_l2:
            return np.where(scores == 0, np.nan, 1 - scores)  # Lite scores a zero vector as 0
        # L2 scores are squared, so the origin's are |x|², and |x - q|² = |x|² - 2 x·q + 1.
        squares = scores[-1]
        squares[(squares < 0.1) | (squares > 1000)] = np.nan  # float32 loses the difference out there
        return 1 - (squares + 1 - scores[:-1]) / (2 * np.sqrt(squares))

    def _pull(self, positions: Ints) -> tuple[Ints, Floats]:
        """Which of the rows still exist, as indices into `positions`, and their unit vectors."""
        vectors = np.empty((len(positions), self.layout.dimension), dtype=np.float32)
        found = self._is_kept[positions]
        vectors[found] = self._kept[positions[found]]
        for strong in (False, True):  # only a strong read shows that a row is really gone
            if len(lacking := np.flatnonzero(~found)):
                wanted = self.keys[positions[lacking]]
                keys, stored = self._reader.vectors(wanted.tolist(), strong)
                order = np.argsort(wanted)
                at = lacking[order[np.searchsorted(wanted[order], keys)]]
                vectors[at], found[at] = unit(stored), True
        if len(self._kept):
            self._kept[positions[found]] = vectors[found]
            self._is_kept[positions[found]] = True
        return np.flatnonzero(found), vectors[found]


def _plain(row: dict[str, Any]) -> dict[str, Any]:
    """pymilvus gives an array field as a protobuf container."""
    return {name: list(v) if isinstance(v, MutableSequence) else v for name, v in row.items()}


def _in_parts(description: str, work: Callable[[Ints], T], items: Ints, size: int) -> list[T]:
    parts, results = [items[at : at + size] for at in range(0, len(items), size)], []
    with progress.step(description, len(items), shown_above=PARALLEL_REQUESTS * size) as advance:
        for part, result in zip(parts, in_parallel(work, parts), strict=True):
            results.append(result)
            advance(len(part))
    return results


def in_parallel(request: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """After a failure it does not wait for the other requests, since each may take until its time-out."""
    return in_order(request, items, workers=PARALLEL_REQUESTS, waits=False)
