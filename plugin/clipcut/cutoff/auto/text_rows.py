"""`auto` for rows that are texts themselves. docs/methods.md explains it.

The judge knows only pictures, and is sure of wrong cuts here. So this is a plain rule, in units of *chance*: the
deviation of a row's scores for everyday words.
"""

from dataclasses import replace

import numpy as np

from clipcut.cutoff.auto.shape import is_clean, shape_cutoff
from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.cutoff.ranking import Plan, Ranking
from clipcut.cutoff.result import Cutoff, Estimates, below_all
from clipcut.support.arrays import Floats

_LEAST_BY_LUCK, _LEAST_HIT = 2.4, 2.0
_BEYOND_LUCK = 1.25  # real scores have a longer tail than normal ones
_BEHIND_THE_BEST = {"precision": (2.0, 0.85), "balanced": (3.5, 0.7), "recall": (5.0, 0.55)}
"""A hit is within this much chance of the best row, or has this share of its score."""


class TextRowsQuery:
    def __init__(self, text: Floats, words: Vocabulary) -> None:
        self.vector, self._words = words.direction(text), words

    def plan(self, ranking: Ranking, prefer: str) -> Plan:
        return Plan(self.vector, lambda _: self._cutoff(ranking, prefer))

    def _cutoff(self, ranking: Ranking, prefer: str) -> Cutoff:
        distances = ranking.distances
        by_shape = shape_cutoff(distances, prefer)
        if not len(distances) or ranking.sample is None or not len(ranking.sample.vectors):
            return by_shape
        chance = max(float(ranking.sample.scores(self._words.directions).std(axis=1).mean()), 1e-6)
        best = (1 - distances[0]) / chance
        by_luck = max(np.sqrt(2 * np.log(len(distances))), _LEAST_BY_LUCK)  # the best of so many normal scores
        if best < by_luck:
            reason = "Even the nearest rows fit the query no better than they fit everyday words."
            return Cutoff(below_all(distances), "no_match", "auto", reason, estimates=Estimates(matches=0.0))
        if best < _BEYOND_LUCK * by_luck:
            reason = "Probably nothing matches: the nearest rows fit the query only weakly."
            return Cutoff(below_all(distances), "unsure", "auto", reason, estimates=Estimates())
        lag, share = _BEHIND_THE_BEST[prefer]
        threshold = round(float(1 - chance * max(min(best - lag, share * best), _LEAST_HIT)), 4)
        if is_clean(by_shape) and abs(by_shape.threshold - threshold) <= chance:
            return replace(by_shape, fit=None)
        reason = "These rows fit the query best, but no clear line parts them from the rest."
        return Cutoff(threshold, "unsure", "auto", reason, estimates=Estimates())
