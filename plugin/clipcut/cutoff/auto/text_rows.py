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

_LEAST_BEST, _LEAST_HIT = 3.0, 2.0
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
        by_luck = np.sqrt(2 * np.log(len(distances)))  # the best of so many normal scores
        if best < max(_LEAST_BEST, _BEYOND_LUCK * by_luck):
            reason = "Even the nearest rows fit the query no better than they fit everyday words."
            return Cutoff(below_all(distances), "no_match", "auto", reason, estimates=Estimates(matches=0.0))
        lag, share = _BEHIND_THE_BEST[prefer]
        threshold = round(float(1 - chance * max(min(best - lag, share * best), _LEAST_HIT)), 4)
        if is_clean(by_shape) and by_shape.threshold <= threshold + chance:
            return replace(by_shape, fit=None)
        reason = "These rows fit the query best, but no clear line parts them from the rest."
        return Cutoff(threshold, "unsure", "auto", reason, estimates=Estimates())
