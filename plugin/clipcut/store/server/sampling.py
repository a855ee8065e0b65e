"""Approximate search of a live collection: a sample stands in for the scan, and a range search finds the hits."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from clipcut.errors import CollectionError
from clipcut.store.expressions import all_of, literal
from clipcut.store.layout import Layout
from clipcut.store.protocol import ERROR_MARGIN, Key, Keys, key_array
from clipcut.store.server.keys import all_keys
from clipcut.store.server.reader import OverLimit, Reader
from clipcut.store.server.rows import LiveRows, in_parallel
from clipcut.support import progress
from clipcut.support.arrays import Floats, Ints

SAMPLE_ROWS = 16_000
_STAND_IN_ROWS = 1_000_000
_NEAREST_ROWS = 2048


class LiveSample:
    """A uniform sample of a selection of `total` rows, with its vectors."""

    def __init__(self, reader: Reader, total: int) -> None:
        reader.require_vectors("an approximate search reads a sample of its vectors")
        if reader.index.metric != "COSINE":
            raise CollectionError(
                f"An approximate search needs a COSINE index, and {reader.layout.schema.name!r} has "
                f"{reader.index.metric}. Search it exactly."
            )
        lists = reader.index.exhaustive.get("nprobe")
        probing = {"nprobe": min(lists, max(16, lists // 8))} if lists else {}
        self._reader, self.total = replace(reader, index=replace(reader.index, exhaustive=probing)), total
        self.layout, self._score_error = reader.layout, 0.0
        self.keys, self.vectors = self._with_vectors(sample_keys(reader, total))

    def stand_in(self, query: Floats) -> tuple["_StandIn", Keys]:
        """The selection's real nearest rows come first, and the sample's rows are repeated behind them."""
        rows = min(self.total, _STAND_IN_ROWS)
        thinning = self.total / rows
        found, scores, _ = self._nearest(query, "", int(_NEAREST_ROWS * thinning))
        picked = np.arange(thinning / 2, len(found), thinning).astype(np.intp)
        keys, vectors = self._with_vectors(found[picked])
        score_of = dict(zip(found.tolist(), scores.tolist(), strict=True))
        errors = np.abs(vectors @ query - [score_of[key] for key in keys.tolist()])
        self._score_error = ERROR_MARGIN * float(errors.max(initial=0))
        behind = np.flatnonzero(~np.isin(self.keys, found))
        repeated = behind[np.linspace(0, len(behind), rows - len(keys), endpoint=False).astype(np.intp)]
        index = np.r_[len(self.keys) + np.arange(len(keys)), repeated]
        read = np.r_[self.keys, keys]
        return _StandIn(self.layout, read[index], np.r_[self.vectors, vectors], index), read

    def within(self, query: Floats, threshold: float) -> tuple[LiveRows, Floats, float | None]:
        sampled = 1 - self.vectors @ query
        inside = np.flatnonzero(sampled <= threshold)
        step = max(1, int(self._reader.limits.search_rows / 2 * len(self.keys) / self.total))
        bounds = [None, *self.keys[inside[step::step]].tolist(), None]
        found: dict[Key, float] = {}
        reach = threshold + self._score_error

        with progress.step("Fetching hits", len(bounds) - 1) as advance:
            for part in in_parallel(lambda window: self._range(query, reach, *window), pairwise(bounds)):
                found |= part
                advance(1)
        known = dict(zip(self.keys[inside].tolist(), sampled[inside].tolist(), strict=True))
        recall = sum(key in found for key in known) / len(known) if known else None
        found |= known
        rows = LiveRows(self._reader, key_array(sorted(found), self._reader.layout))
        rows.score_error = self._score_error
        return rows, np.array([found[key] for key in rows.keys.tolist()]), recall

    def _range(self, query: Floats, threshold: float, low: Key | None, high: Key | None) -> dict[Key, float]:
        key = self._reader.key
        window = all_of(
            "" if low is None else f"{key} >= {literal(low)}", "" if high is None else f"{key} < {literal(high)}"
        )
        keys, scores, is_full = self._nearest(query, window, self.total, radius=max(-1.0, 1 - threshold))
        if not is_full or len(keys) < 2:
            return dict(zip(keys.tolist(), (1 - scores).tolist(), strict=True))
        middle = sorted(keys.tolist())[len(keys) // 2]
        return self._range(query, threshold, low, middle) | self._range(query, threshold, middle, high)

    def _nearest(self, query: Floats, window: str, wanted: int, **parameters: float) -> tuple[Keys, Floats, bool]:
        """As many of the `wanted` rows as one search gives, their scores, and whether there was no room for more."""
        while True:
            limit = min(wanted, self._reader.limits.search_rows)
            with suppress(OverLimit):
                keys, scores = self._reader.search(query[None], window, limit, **parameters)[0]
                return keys, scores, len(keys) >= limit

    def _with_vectors(self, keys: Keys) -> tuple[Keys, Floats]:
        vectors = LiveRows(self._reader, keys).vectors(np.arange(len(keys)))
        assert vectors is not None
        usable = np.isfinite(vectors[:, 0])
        return keys[usable], vectors[usable]


class _StandIn:
    """Rows, for fitting only, in which each real row may stand for many."""

    score_error, is_remote = 0.0, False

    def __init__(self, layout: Layout, keys: Keys, vectors: Floats, index: Ints) -> None:
        self.layout, self.keys = layout, keys
        self._vectors, self._index = vectors, index

    def distances(self, queries: Floats) -> Floats:
        return (1 - queries @ self._vectors.T)[:, self._index]

    def vectors(self, positions: Ints) -> Floats:
        return self._vectors[self._index[positions]]

    def fields(self, positions: Ints, names: Sequence[str]) -> list[dict[str, Any]]:
        return [{} for _ in positions]

    def release(self) -> None:
        pass


def sample_keys(reader: Reader, total: int) -> Keys:
    if reader.layout.schema.key.type == "INT64" and not reader.is_lite:  # Lite has no % operator
        modulus = _prime_from(total // SAMPLE_ROWS)  # a prime, since keys often go up in round steps
        thinned = replace(reader, filter=all_of(reader.filter, f"{reader.key} % {modulus} == 0"))
        if 0.8 < thinned.count(strong=False) * modulus / total < 1.25:
            return all_keys(thinned)
    keys = all_keys(reader)
    return np.sort(np.random.default_rng(0).choice(keys, min(SAMPLE_ROWS, len(keys)), replace=False))


def _prime_from(start: int) -> int:
    number = max(start, 3)
    while any(number % divisor == 0 for divisor in range(2, int(number**0.5) + 1)):
        number += 1
    return number
