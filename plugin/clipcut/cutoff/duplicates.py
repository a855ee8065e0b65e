"""Finds near-duplicates among vectors."""

import numpy as np

from clipcut.support.arrays import Bools, Floats, Ints

ALL_PAIRS_ROWS = 30_000
_BLOCK_ROWS = 1024
_CLUSTER_ROWS = 2000
_CLUSTERINGS = 3


def distinct(vectors: Floats, distance: float) -> Bools:
    """Keeps each unit vector, in order, unless one already kept is within the cosine `distance`.

    Past ALL_PAIRS_ROWS it compares within clusters only, so that time stays nearly linear; a few pairs survive.
    """
    kept, random = np.ones(len(vectors), dtype=bool), np.random.default_rng(0)
    for _ in range(_CLUSTERINGS):
        rows = np.flatnonzero(kept)
        if len(rows) <= ALL_PAIRS_ROWS:
            kept[rows] = _first_of_each(vectors[rows], distance)
            break
        centres = vectors[random.choice(rows, len(rows) // _CLUSTER_ROWS, replace=False)]
        clusters = (vectors @ centres.T).argmax(axis=1)[rows]
        for cluster in range(len(centres)):
            members: Ints = rows[clusters == cluster]
            kept[members] = _first_of_each(vectors[members], distance)
    return kept


def _first_of_each(vectors: Floats, distance: float) -> Bools:
    kept, earlier, count = np.zeros(len(vectors), dtype=bool), np.empty_like(vectors), 0
    for start in range(0, len(vectors), _BLOCK_ROWS):
        block = vectors[start : start + _BLOCK_ROWS]
        free = (block @ earlier[:count].T).max(axis=1, initial=-1) < 1 - distance
        apart = block @ block.T < 1 - distance
        for at in np.flatnonzero(free):
            if free[at]:
                free &= apart[at]
                kept[start + at], earlier[count] = True, block[at]
                count += 1
    return kept
