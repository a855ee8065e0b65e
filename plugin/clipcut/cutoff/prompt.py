"""`auto` for a text prompt. docs/methods.md explains it; benchmarks/choose_constants.py chooses its weights."""

from dataclasses import replace
from functools import partial

import numpy as np

from clipcut.arrays import Floats, sigmoid, unit
from clipcut.cutoff.decision import cut, no_match
from clipcut.cutoff.evidence import Evidence, Vocabulary, gather
from clipcut.cutoff.groups import fit_few, fit_group, group_centre, sharpen
from clipcut.cutoff.mixture import Histogram
from clipcut.cutoff.ranking import Plan, Ranking
from clipcut.cutoff.result import Cutoff, rising, unfittable
from clipcut.cutoff.shape import MIN_ROWS, shape_cutoff

MIN_PRESENCE = -0.2
MIN_GROUP_LEVEL = 0.2
GROUP_WEIGHTS = (7.0, 2.3, 0.5, -1.5)
"""The log-odds of a group, from cohesion, shoulder, lead and 1."""
FEEDBACK = 0.45
_HALF_FEEDBACK_SHARE = 0.03  # the centre of a smaller group is mostly look-alikes
_WHOLE_GROUP = 2 / 3  # below this chance of a group, the cut moves from its edge towards the nearest few
_SURE = 0.8
# A mixture knows nothing of look-alikes. These discounts are rough; docs/quality.md shows the error that is left.
_TRUST_GROUP, _TRUST_FEW = 0.9, 0.5


class PromptQuery:
    """A prompt, less what all prompts share. That makes scores comparable between prompts."""

    def __init__(self, embeddings: Floats, words: Vocabulary) -> None:
        offset = unit(embeddings.mean(axis=0)) - words.mean
        self.vector = unit(offset)
        self._offset = float(np.linalg.norm(offset))
        self._words = words

    def plan(self, ranking: Ranking, prefer: str) -> Plan:
        overview = None if unfittable(ranking.distances, "auto", MIN_ROWS) else ranking.overview()
        if overview is None:
            return Plan(self.vector, lambda distances: shape_cutoff(ranking.distances, prefer))
        evidence, pool = gather(ranking, self._offset, self._words, overview)
        if presence(evidence) < MIN_PRESENCE:
            reason = "Even the nearest images fit the prompt no better than they fit arbitrary words."
            return Plan(self.vector, lambda distances: no_match(ranking.distances, reason))
        vector, stretch, chance = self.vector, 1.0, group_chance(evidence)
        if chance > 0.5:
            centre = group_centre(pool, evidence.edge, evidence.width)
            feedback = FEEDBACK * evidence.share / (evidence.share + _HALF_FEEDBACK_SHARE)
            vector, stretch = sharpen(vector, centre, overview.vectors.mean(axis=0), feedback)
        return Plan(vector, partial(_finish, width=evidence.width * stretch, chance=chance, prefer=prefer))


def presence(evidence: Evidence) -> float:
    """A specific word scores high where it applies; a general one, such as "person", never does."""
    return evidence.nearest_level - evidence.specificity


def group_chance(evidence: Evidence) -> float:
    if evidence.group_level < MIN_GROUP_LEVEL:
        return 0.0
    log_odds = np.dot(GROUP_WEIGHTS, [evidence.cohesion, evidence.shoulder, evidence.lead, 1])
    return float(sigmoid(log_odds))


def _finish(distances: Floats, width: float, chance: float, prefer: str) -> Cutoff:
    distances = rising(distances)
    if refusal := unfittable(distances, "auto", MIN_ROWS):
        return refusal
    histogram = Histogram.of(distances)
    group = fit_group(distances, histogram, width)
    few = fit_few(distances, histogram, width) if chance < _SURE else group
    loose = group.threshold(prefer)
    tight = min(few.threshold(prefer), loose)
    threshold = round(float(np.interp(chance, [0, _WHOLE_GROUP], [tight, loose])), 5)
    if chance > 0.5:
        reason = "The nearest images form a group that the prompt describes"
        reason += "." if chance > _SURE else ", but only a loose one: they may be look-alikes."
    else:
        reason = "No group of matches stands out. These nearest few may be rare matches, or look-alikes."
    either = chance * _TRUST_GROUP * group.probabilities + (1 - chance) * _TRUST_FEW * few.probabilities
    return cut(
        distances,
        replace(group if chance > 0.5 else few, probabilities=either),
        threshold,
        "ok" if chance > _SURE else "unsure",
        reason,
    )
