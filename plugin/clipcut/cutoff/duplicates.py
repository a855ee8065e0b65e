"""Finds near-duplicates among vectors."""

from collections.abc import Callable

import numpy as np

from clipcut.support.arrays import Bools, Floats

_BLOCK_ROWS, _TILE_ROWS = 512, 2048
_SKETCH_COMPONENTS, _ROWS_FOR_COMPONENTS = 95, 4000
_ROUNDING = 1e-4
_COST_OF_A_PAIR = 100  # comparing one pair alone costs as much as this many in a product of matrices


def distinct(vectors: Floats, distance: float, advance: Callable[[int], None] = lambda rows: None) -> Bools:
    """Keeps each unit vector, in order, unless one already kept is within the cosine `distance`."""
    sketches, kept = _sketches(vectors), np.zeros(len(vectors), dtype=bool)
    earlier, earlier_sketches, count = np.empty_like(vectors), np.empty_like(sketches), 0
    for start in range(0, len(vectors), _BLOCK_ROWS):
        block, block_sketches = vectors[start : start + _BLOCK_ROWS], sketches[start : start + _BLOCK_ROWS]
        free = np.ones(len(block), dtype=bool)
        for first in range(0, count, _TILE_ROWS):
            tile = slice(first, min(first + _TILE_ROWS, count))
            may_be_near = block_sketches @ earlier_sketches[tile].T >= 1 - distance - _ROUNDING
            free &= ~_has_near(block, earlier[tile], may_be_near & free[:, None], distance)
        apart = block @ block.T < 1 - distance
        for at in np.flatnonzero(free):
            if free[at]:
                free &= apart[at]
                kept[start + at], earlier[count], earlier_sketches[count] = True, block[at], block_sketches[at]
                count += 1
        advance(len(block))
    return kept


def _sketches(vectors: Floats) -> Floats:
    """Short vectors whose products are never below the true cosines: the main components, and the rest's length."""
    if len(vectors) <= _ROWS_FOR_COMPONENTS:
        return vectors
    sample = np.nan_to_num(vectors[:: len(vectors) // _ROWS_FOR_COMPONENTS])
    main = vectors @ np.linalg.eigh(sample.T @ sample).eigenvectors[:, -_SKETCH_COMPONENTS:]
    rest = np.sqrt((1 - np.vecdot(main, main)).clip(0))
    return np.column_stack([main, rest])


def _has_near(block: Floats, others: Floats, may_be_near: Bools, distance: float) -> Bools:
    """For each row of `block`, whether one of `others` is within the distance. Only the marked pairs can be."""
    if np.count_nonzero(may_be_near) * _COST_OF_A_PAIR > may_be_near.size:
        return (block @ others.T).max(axis=1) >= 1 - distance
    rows, columns = np.divmod(np.flatnonzero(may_be_near), len(others))
    return np.isin(np.arange(len(block)), rows[np.vecdot(block[rows], others[columns]) >= 1 - distance])
