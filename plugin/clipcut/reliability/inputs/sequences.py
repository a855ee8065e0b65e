"""Finds the files that are frames of one recording. Counted as independent, they would make a verdict too sure."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image

from clipcut.reliability.inputs.images import Original
from clipcut.support.arrays import Floats, Pixels

_SIDE = 32
# Unrelated road photos stayed under 0.2, and a moving dash-cam's frames a second apart were above 0.37.
_LEAST_LIKENESS = 0.35


def outline_of(pixels: Pixels) -> Floats:
    """A picture's coarse edges, as a unit vector. What a whole row shares, such as a horizon, is left out."""
    grey = np.asarray(Image.fromarray(pixels).convert("L").resize((_SIDE, _SIDE), Image.Resampling.BOX), np.float32)
    edges = [np.diff(grey, axis=axis) for axis in (0, 1)]
    outline = np.concatenate([(each - each.mean(axis=1, keepdims=True)).ravel() for each in edges])
    return outline / (np.linalg.norm(outline) + 1e-6)


def groups_of(originals: Sequence[Original], outlines: Sequence[Floats]) -> list[str]:
    """Each image's own group or, for a file that looks like the one named before it, that file's."""
    groups = [each.group for each in originals]
    files = [at for at, each in enumerate(originals) if each.location.time is None]
    files.sort(key=lambda at: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(originals[at].location)))
    for earlier, later in pairwise(files):
        if outlines[earlier] @ outlines[later] >= _LEAST_LIKENESS:
            groups[later] = groups[earlier]
    return groups
