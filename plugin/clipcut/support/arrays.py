"""Array types and vector arithmetic that every layer shares."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Pixels = NDArray[np.uint8]


def unit(vectors: Floats) -> Floats:
    """Scale the last axis to length 1. A zero or non-finite vector has no direction and becomes all NaN."""
    lengths = np.sqrt(np.einsum("...i,...i->...", vectors, vectors, dtype=np.float64))[..., None]
    lengths[~np.isfinite(lengths) | (lengths == 0)] = np.nan
    return np.divide(vectors, lengths, out=np.empty_like(vectors))


def sigmoid(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


def one_or_more(given: Any) -> tuple[Any, ...]:
    """Only a list or a tuple holds several, since an array is one vector."""
    return tuple(given) if isinstance(given, list | tuple) else () if given is None else (given,)


def principal_components(centred: Floats, count: int) -> Floats:
    """The rows along the `count` directions in which they vary most."""
    return centred @ np.linalg.eigh(centred.T @ centred)[1][:, -count:]
