"""A lower confidence bound on the share of matches in a set, valid however the number of labels was chosen.

It bets against each possible count of matches, draw by draw. If the count were true, no betting scheme would multiply
its stake by 1/risk with a chance above risk, at any time (Ville's inequality). So such a gain rules the count out.
"""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

_BETS = np.array([0.3, 0.6, 0.85, 1 - 1e-9])[:, None]


def share_lower_bound(answers: Sequence[bool], population: int, risk: float) -> float:
    """`answers` are for rows drawn at random, without replacement, in the order drawn."""
    drawn = np.array(answers, dtype=float)
    seen, remaining = np.cumsum(drawn) - drawn, population - np.arange(len(drawn))

    def is_possible(matches: int) -> bool:
        if matches < drawn.sum():
            return False
        chance = ((matches - seen) / remaining).clip(1e-300, 1)
        gains = np.cumsum(np.log1p(_BETS * (drawn / chance - 1)), axis=1)
        return bool((np.logaddexp.reduce(gains, axis=0) < np.log(len(_BETS) / risk)).all())

    # The count cannot exceed what the answers leave room for, even on the rare run that rules out the true one.
    most = population - int((1 - drawn).sum())
    return bisect_left(range(most), True, key=is_possible) / population if population else 0.0
