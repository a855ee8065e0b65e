"""Checks, by reading only, that a server's collection is searched completely and exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from clipcut.errors import StoreError
from clipcut.store.protocol import GONE, ROUNDING, Key, Keys
from clipcut.store.server.index import Index
from clipcut.store.server.keys import all_keys
from clipcut.store.server.limits import Limits
from clipcut.store.server.reader import Reader
from clipcut.store.server.rows import WINDOW_ROWS, LiveRows
from clipcut.support.arrays import Floats, unit

_SEARCHED_ROWS = 2 * WINDOW_ROWS
_QUERIES = 16
_COMPARED_ROWS, _ROWS_A_REQUEST = 1000, 100


@dataclass(frozen=True)
class Audit:
    index: Index
    limits: Limits
    rows: int
    searched: int
    compared: int
    """The rows whose distances were compared with NumPy's. None are where the server cannot give vectors."""
    error: float
    """The largest difference among those."""
    uses_scores: bool
    score_error: float
    """Within this of a threshold, a search reads the vectors."""


def audit(reader: Reader) -> Audit:
    """Lists all keys, and searches a run of them. Raises StoreError if a row is missing or its distance is wrong."""
    keys, name = all_keys(reader), reader.layout.schema.name
    start = max(0, (len(keys) - _SEARCHED_ROWS) // 2)
    rows = LiveRows(reader, keys[start : start + _SEARCHED_ROWS])
    picked = np.random.default_rng(0).permutation(len(rows.keys))[: _COMPARED_ROWS * reader.index.gives_vectors]
    vectors = _plain_vectors(reader, rows.keys[picked])
    picked, vectors = picked[usable := np.isfinite(vectors[:, 0])], vectors[usable]
    others = np.random.default_rng(0).normal(size=(_QUERIES, reader.layout.dimension))
    queries = unit(np.r_[vectors[: _QUERIES // 2], others][:_QUERIES])
    distances = rows.distances(queries.astype(np.float32))[:, picked]
    if missed := int((~np.isfinite(distances)).any(axis=0).sum()):
        cause = "were deleted meanwhile, or are" if (distances == GONE).any() else "are"
        raise StoreError(f"Of {len(picked):,} rows of {name!r}, {missed:,} {cause} missed by a search.")
    error = float(np.abs(distances - (1 - queries @ vectors.T)).max(initial=0))
    if error > ROUNDING + rows.score_error:
        raise StoreError(
            f"Distances in {name!r} are off by up to {error:.1g}, more than the {ROUNDING + rows.score_error:.1g} that "
            "a search allows for, so it may return wrong hits. Search a snapshot, which reads the vectors."
        )
    found = (len(keys), len(rows.keys), len(picked), error, bool(rows.uses_scores), rows.score_error)
    return Audit(reader.index, reader.limits, *found)


def _plain_vectors(reader: Reader, keys: Keys) -> Floats:
    """In float64 and through pymilvus's own call, so that they share no mistake with a search. NaN where none is."""
    layout, wanted = reader.layout, keys.tolist()
    found: dict[Key, dict[str, Any]] = {}
    for at in range(0, len(wanted), _ROWS_A_REQUEST):
        found |= reader.rows(wanted[at : at + _ROWS_A_REQUEST], [layout.vector.name])
    vectors = np.full((len(keys), layout.dimension), np.nan)
    for vector, key in zip(vectors, wanted, strict=True):
        if (stored := found.get(key, {}).get(layout.vector.name)) is not None:
            vector[:] = np.frombuffer(stored[0], "<f2") if isinstance(stored[0], bytes) else stored
    return unit(vectors)
