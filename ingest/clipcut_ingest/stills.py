"""Tells when a video's frame shows the model nothing that an earlier one did not."""

from collections.abc import Sequence

import numpy as np

from clipcut.support.arrays import Pixels

# In levels of 255, at the model's size, where a sensor's noise has mostly been averaged away.
_MOST_MEAN_CHANGE, _MOST_LOCAL_CHANGE = 2, 12


def look_alike(first: Sequence[Pixels], second: Sequence[Pixels]) -> bool:
    """Each is a frame and any tiles of it. No spot of two by two pixels may differ much, so a small object counts."""
    if len(first) != len(second):
        return False
    for one, other in zip(first, second, strict=True):
        change = one.astype(np.int16) - other
        spots = change[1:] + change[:-1]
        spots = spots[:, 1:] + spots[:, :-1]
        if np.abs(spots).max() > 4 * _MOST_LOCAL_CHANGE or np.abs(change).mean() > _MOST_MEAN_CHANGE:
            return False
    return True
