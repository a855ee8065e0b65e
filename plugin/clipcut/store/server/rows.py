"""The distance of every row of a live selection.

Milvus searches one window of keys at a time. Any index may leave rows out without saying so, so each answer is
checked against the window's keys, and what is missing is scored here from its vectors. A quantised index gives rough
scores, also without saying so, so their error is measured on a sample.
"""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, MutableSequence, Sequence
from typing import Any, TypeVar

import numpy as np

from clipcut.store.expressions import field_in
from clipcut.store.protocol import ERROR_MARGIN, GONE, ROUNDING, Keys, OutdatedKeys
from clipcut.store.server.index import EXACT_TYPES
from clipcut.store.server.reader import Reader
from clipcut.store.server.scores import searched_distances
from clipcut.support import progress
from clipcut.support.arrays import Floats, Ints, unit
from clipcut.support.running import stop_if_cancelled
from clipcut.support.threads import in_order

WINDOW_ROWS = 16_000
PARALLEL_REQUESTS = 4
_PULL_VALUES = 2**20  # 4 MB an answer
_KEPT_BYTES = 220e6  # pulled vectors are kept for the search's second pass while they fit in this
_FIELD_ROWS = 4096
_CHECKED_ROWS, _MEASURED_ROWS, _NEAREST_ROWS = 16, 256, 32
_MOST_ERROR = 0.5  # of the distances' deviation; with more, most rows would be read anyway and the fit would be blurred

logger = logging.getLogger(__name__)
T = TypeVar("T")


class LiveRows:
    is_remote = True

    def __init__(
        self, reader: Reader, keys: Keys, may_be_rough: Callable[[], bool] = lambda: True, are_scattered: bool = False
    ) -> None:
        """`may_be_rough` says whether the caller heeds `score_error`. If not, rough scores are never used.

        Keys that `are_scattered` have other rows of the selection between them, so a search must list them.
        """
        self.layout = reader.layout
        self.keys = keys
        self.score_error = 0.0
        self.uses_scores: bool | None = None
        """False where all distances come from the vectors. None before the first pass."""
        self.are_keys_remembered = False
        """Whether the keys are an earlier search's, and there are as many rows now. The first pass must prove them."""
        self._reader, self._may_be_rough, self._are_scattered = reader, may_be_rough, are_scattered
        self._kept = np.empty((0, self.layout.dimension), dtype=np.float32)
        self._is_kept = np.zeros(len(keys), dtype=bool)

    def distances(self, queries: Floats) -> Floats:
        if not len(self.keys):
            return np.empty((len(queries), 0), dtype=np.float32)
        if self.uses_scores is None:
            self.uses_scores = self._can_search()
        if not len(self._kept) and len(self.keys) * self.layout.dimension * 4 <= _KEPT_BYTES:
            self._kept = np.empty((len(self.keys), self.layout.dimension), dtype=np.float32)  # untouched pages are free
        result = self._one_pass(queries)
        if self.are_keys_remembered:  # if none is gone and the count is the same, none is new
            if (result == GONE).any() or self._reader.count(strong=False) != len(self.keys):
                raise OutdatedKeys
            self.are_keys_remembered = False
        if self.uses_scores and self._reader.index.gives_vectors and not self._are_close_enough(queries, result):
            self.uses_scores = False
            return self._one_pass(queries)
        return result

    def distances_up_to(self, queries: Floats, reach: float) -> Floats:
        index = self._reader.index
        if not self.uses_scores or self.score_error or (index.type, index.metric) != ("FLAT", "COSINE"):
            return self.distances(queries)  # any other index may leave rows out of a range

        def search(window: Ints) -> Floats:
            return searched_distances(self._reader, queries, self.keys[window], self._are_scattered, radius=1 - reach)

        return np.hstack(_in_parts("Reading distances", search, np.arange(len(self.keys)), WINDOW_ROWS))

    def part(self, positions: Ints) -> "LiveRows | None":
        if not self._reader.index.gives_vectors:
            return None
        return LiveRows(self._reader, self.keys[positions], may_be_rough=lambda: False, are_scattered=True)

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
            by_key = {each: _plain(row) for each, row in self._reader.rows(keys, wanted).items()}
            for row in by_key.values() if key not in wanted else ():
                del row[key]
            return [by_key.get(each, {}) for each in keys]

        if not names:
            return [{} for _ in positions]
        return [row for rows in _in_parts("Reading fields", read, positions, _FIELD_ROWS) for row in rows]

    @property
    def _pull_rows(self) -> int:
        return max(4, _PULL_VALUES // self.layout.dimension)

    def _can_search(self) -> bool:
        """Whether Milvus's scores can stand for cosine distances."""
        reader, index = self._reader, self._reader.index
        if index.metric not in ("COSINE", "L2"):  # only the vectors can show that they have unit length
            reader.require_vectors(f"its {index.metric} scores do not give cosine distances")
            return False
        if not index.gives_vectors:
            if not index.type.endswith(("SQ8", "FLAT")):
                reader.require_vectors("its index gives only rough distances")
            logger.warning(
                "The %s index gives distances to about 0.001. Before Milvus 2.3.10 they cannot be corrected.",
                index.type,
            )
            return True
        return self.layout.vector.type == "FLOAT_VECTOR"  # or the query would be rounded to float16

    def _one_pass(self, queries: Floats) -> Floats:
        result, started = np.empty((len(queries), len(self.keys)), dtype=np.float32), time.monotonic()

        def score(window: Ints) -> int:
            return self._score(queries, window, result[:, window[0] : window[-1] + 1])

        pulled = sum(_in_parts("Reading distances", score, np.arange(len(self.keys)), WINDOW_ROWS))
        if pulled:
            logger.info("Scored %s rows from their vectors, in %.1f s.", f"{pulled:,}", time.monotonic() - started)
        return result

    def _are_close_enough(self, queries: Floats, distances: Floats) -> bool:
        """Measures the error of a pass, on rows from all over the selection and on the nearest ones."""
        index, usable = self._reader.index, np.flatnonzero(np.isfinite(distances).all(axis=0))
        if not len(usable):
            return True
        checked = _spread(usable, _CHECKED_ROWS)
        if index.type in EXACT_TYPES and self.error_of(queries, checked, distances[:, checked]) <= ROUNDING:
            return True
        nearest = usable[np.argpartition(distances[0, usable], min(_NEAREST_ROWS, len(usable) - 1))[:_NEAREST_ROWS]]
        measured = np.union1d(_spread(usable, _MEASURED_ROWS), nearest)
        if (error := self.error_of(queries, measured, distances[:, measured])) <= ROUNDING:
            return True
        # With L2, the error of a cosine grows as a vector gets shorter, so a sample does not bound it.
        is_small = index.metric == "COSINE" and ERROR_MARGIN * error <= _MOST_ERROR * distances[0, usable].std()
        if is_usable := bool(is_small) and self._may_be_rough():
            self.score_error = max(self.score_error, ERROR_MARGIN * error)
        return is_usable

    def error_of(self, queries: Floats, positions: Ints, distances: Floats) -> float:
        """How far the `distances` of the rows at `positions` are at most from those that their vectors give."""
        found, vectors = self._pull(positions)
        return float(np.nan_to_num(np.abs(distances[:, found] - (1 - queries @ vectors.T))).max(initial=0))

    def _score(self, queries: Floats, window: Ints, out: Floats) -> int:
        """Fill `out` with the window's distances. Returns how many rows that took a pull for."""
        out[:] = np.nan
        if self.uses_scores and not self._is_kept[window].all():
            out[:] = searched_distances(self._reader, queries, self.keys[window], self._are_scattered)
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

    def _pull(self, positions: Ints) -> tuple[Ints, Floats]:
        """Which of the rows still exist, as indices into `positions`, and their unit vectors."""
        vectors = np.empty((len(positions), self.layout.dimension), dtype=np.float32)
        found = self._is_kept[positions]
        vectors[found] = self._kept[positions[found]]
        lacking = np.flatnonzero(~found)
        lacking = lacking[np.argsort(self.keys[positions[lacking]])]
        wanted = self.keys[positions[lacking]]
        for keys, stored in self._reader.vectors(wanted.tolist()):
            at = lacking[np.searchsorted(wanted, keys)]
            vectors[at], found[at] = unit(stored), True
        if len(self._kept):
            self._kept[positions[found]] = vectors[found]
            self._is_kept[positions[found]] = True
        return np.flatnonzero(found), vectors[found]


def _spread(positions: Ints, count: int) -> Ints:
    return positions[np.unique(np.linspace(0, len(positions) - 1, count).astype(np.intp))]


def _plain(value: Any) -> Any:
    """pymilvus gives an array, also one inside a struct, as a container of protobuf's or NumPy's."""
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(map(_plain, value)) if isinstance(value, MutableSequence) else value


def _in_parts(description: str, work: Callable[[Ints], T], items: Ints, size: int) -> list[T]:
    parts, results = [items[at : at + size] for at in range(0, len(items), size)], []
    with progress.step(description, len(items), shown_above=PARALLEL_REQUESTS * size) as advance:
        for part, result in zip(parts, in_parallel(work, parts), strict=True):
            stop_if_cancelled()
            results.append(result)
            advance(len(part))
    return results


def in_parallel(request: Callable[[Any], T], items: Iterable[Any]) -> Iterator[T]:
    """After a failure it does not wait for the other requests, since each may take until its time-out."""
    return in_order(request, items, workers=PARALLEL_REQUESTS, waits=False)
