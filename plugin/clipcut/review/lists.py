"""Which rows each of the page's lists goes on with.

A list has no page numbers, since each label moves the hits. It goes on with the rows that it has not shown yet.
"""

from typing import Literal

import numpy as np

from clipcut.output import view
from clipcut.review.searches import OpenSearch, Shown
from clipcut.support.arrays import Ints

ListName = Literal["inside", "outside", "nearest", "farthest", "teach", "certify", "yes", "no"]

_ROWS_AT_A_TIME = {"inside": 24, "outside": 24, "teach": 4, "certify": 8}
_USUAL_ROWS = 96


def next_rows(name: ListName, search: OpenSearch, shown: Shown, seen: list[int]) -> tuple[Ints, bool]:
    """Their positions, and whether more follow."""
    count = _ROWS_AT_A_TIME.get(name, _USUAL_ROWS)
    if name == "teach":
        rows = search.refinement.most_informative(count + 1, seen)
    else:
        rows = _in_order(name, search, shown, len(seen) + count + 1)
        rows = rows[~np.isin(rows, seen)]
    return rows[:count], len(rows) > count


def _in_order(name: ListName, search: OpenSearch, shown: Shown, at_least: int) -> Ints:
    result = shown.result
    match name:
        case "inside":
            return view.inside_cut(result)
        case "outside":
            return view.beyond_cut(result, at_least)
        case "certify":
            return shown.guarantee.certification.unanswered() if shown.guarantee else result.positions[:0]
        case "yes" | "no":
            latest_first = reversed(search.answers.given.items())
            return np.array([position for position, matches in latest_first if matches == (name == "yes")], np.intp)
        case _:
            return result.positions[::-1] if name == "farthest" else result.positions
