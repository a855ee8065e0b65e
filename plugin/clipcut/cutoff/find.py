"""A cutoff from distances alone."""

import numpy as np
from numpy.typing import ArrayLike

from clipcut.cutoff.result import Cutoff
from clipcut.errors import InputError, first_line

METHODS = ("paper",)


def check_method(method: str) -> None:
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Use one of: {', '.join(METHODS)}.")


def find_cutoff(distances: ArrayLike, method: str = "paper") -> Cutoff:
    """Find the threshold under which `distances`, shape (rows,), count as matches.

    Lower is closer. Values that are not finite take no part in the fit.
    """
    check_method(method)
    try:
        values = np.asarray(distances, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Distances must be numbers: {first_line(error)}") from None
    if values.ndim != 1:
        raise InputError(f"Distances must be a 1-D array, not one of shape {values.shape}.")
    from clipcut.cutoff.paper import paper_cutoff

    return paper_cutoff(np.sort(values[np.isfinite(values)]))
