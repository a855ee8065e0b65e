"""A cutoff from distances alone."""

import numpy as np
from numpy.typing import ArrayLike

from clipcut.cutoff.auto.decision import BETAS
from clipcut.cutoff.auto.shape import shape_cutoff
from clipcut.cutoff.ranking import Plan, Ranking
from clipcut.cutoff.result import Cutoff, rising
from clipcut.errors import InputError, first_line
from clipcut.support.arrays import Floats

METHODS = ("auto", "paper")


def check_method(method: str, prefer: str) -> None:
    if method not in METHODS:
        raise InputError(f"Unknown method {method!r}. Use one of: {', '.join(METHODS)}.")
    if prefer not in BETAS:
        raise InputError(f"Unknown preference {prefer!r}. Use one of: {', '.join(BETAS)}.")
    if method == "paper" and prefer != "balanced":
        raise InputError(f"The paper's method cannot prefer {prefer}. Use the method auto.")


def find_cutoff(distances: ArrayLike, method: str = "auto", *, prefer: str = "balanced") -> Cutoff:
    """Return the threshold under which `distances`, shape (rows,), count as matches.

    Lower is closer, and values that are not finite take no part. `method` and `prefer` are as for `Searcher.search`.
    Raises InputError for an unknown one of those, or distances that are not one row of numbers.
    """
    check_method(method, prefer)
    try:
        values = np.asarray(distances, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"Distances must be numbers: {first_line(error)}") from None
    if values.ndim != 1:
        raise InputError(f"Distances must be a 1-D array, not one of shape {values.shape}.")
    if method == "auto":
        return shape_cutoff(rising(values), prefer)
    from clipcut.cutoff.paper import paper_cutoff  # SciPy's optimiser takes half a second to import

    return paper_cutoff(rising(values))


class PaperQuery:
    """The paper's method keeps the query's own vector."""

    def __init__(self, vector: Floats) -> None:
        self.vector = vector

    def plan(self, ranking: Ranking, prefer: str) -> Plan:
        return Plan(self.vector, lambda distances: find_cutoff(distances, "paper"))
