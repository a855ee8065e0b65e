"""From the judge's prediction on the candidate cuts to one cutoff, with its status and estimates."""

from dataclasses import dataclass, replace

import numpy as np

from clipcut.cutoff.auto.decision import BETAS, no_match
from clipcut.cutoff.auto.judge import Kind, Prediction, judge
from clipcut.cutoff.auto.signs import Signs, Subject, read_signs
from clipcut.cutoff.ranking import Ranking
from clipcut.cutoff.result import Cutoff, Estimates, below_all, rising
from clipcut.support.arrays import Floats

NO_MATCH_BELOW, EMPTY_BELOW = 0.15, 1 / 3  # chances that any row matches
EMPTY_WORTH = 0.17  # in F1: what an empty result is worth when nothing matches
OK_FROM = 0.85  # the chance of an F1 of 0.5 or more
JUNK_COST = 0.02  # in F1, for each step in the log of the hits, when nothing matches
WIDEST_RANGE = 0.5  # of precision or recall; a wider one says nothing useful
_TEMPERATURE = 0.04  # cuts within about this much F1 of the best share the decision, so that it moves smoothly
_MOST_COPIES = 0.1  # the share of the hits that may be uncounted copies, before the estimates no longer describe them


@dataclass(frozen=True)
class Assessment:
    """What the judge makes of one ranking. This is `cutoff.fit` for a prompt or an example."""

    signs: Signs
    prediction: Prediction
    expects_matches: bool = False
    """Whether to cut as if some row surely matched. The status and the estimates keep their doubt."""
    row_weight: float = 1
    """How many of the collection's rows each row of the ranking stands for."""

    @classmethod
    def of(cls, kind: Kind, ranking: Ranking, subject: Subject) -> "Assessment":
        signs = read_signs(ranking, subject)
        return cls(signs, judge(kind, signs.values))

    def with_any_match(self, any_match: float) -> "Assessment":
        return replace(self, prediction=replace(self.prediction, any_match=any_match))

    def is_better_empty(self) -> bool:
        any_match, best = self.prediction.any_match, self.prediction.f_scores[:, list(BETAS).index("balanced")].max()
        return bool(any_match < EMPTY_BELOW or any_match * best < (1 - any_match) * EMPTY_WORTH)

    def threshold(self, prefer: str) -> float:
        """Where the expected F-beta peaks, less a cost for returning rows if none matches."""
        any_match = 1.0 if self.expects_matches else max(self.prediction.any_match, 1e-6)
        merits = self.prediction.f_scores.T - JUNK_COST * (1 - any_match) / any_match * np.log1p(self.signs.hits)
        votes = np.exp((merits - merits.max(axis=1, keepdims=True)) / _TEMPERATURE)
        best = dict(zip(BETAS, votes @ self.signs.thresholds / votes.sum(axis=1), strict=True))
        nested = {"precision": min, "balanced": min, "recall": max}[prefer](best[prefer], best["balanced"])
        return self.signs.histogram.rounded(nested)

    def expected_hits(self) -> float:
        return self._at(self.threshold("balanced"), self.signs.hits)

    def cutoff(self, by_row: Floats, prefer: str, subject: str) -> Cutoff:
        """`by_row` holds the distances of all rows, uncounted copies too. `subject` names the query in the reason."""
        distances, any_match = rising(by_row), self.prediction.any_match
        if any_match < NO_MATCH_BELOW and not self.expects_matches:
            return no_match(distances, f"Even the nearest pictures do not fit {subject}.", self)
        if self.is_better_empty() and not self.expects_matches:
            reason = f"Probably nothing matches: the nearest pictures fit {subject} only weakly."
            return Cutoff(below_all(distances), "unsure", "auto", reason, fit=self, estimates=Estimates())
        threshold = self.threshold(prefer)
        estimates = self.estimates(threshold, int(np.searchsorted(distances, threshold, side="right")))
        if any_match * self._at(threshold, self.prediction.good) >= OK_FROM:
            reason = f"These pictures fit {subject} clearly better than the rest."
            return Cutoff(threshold, "ok", "auto", reason, fit=self, estimates=estimates)
        if any_match < OK_FROM:
            reason = f"These pictures fit {subject} best, but they may all be look-alikes."
        else:
            reason = "Some pictures match, but no clear line parts them from the rest."
        return Cutoff(threshold, "unsure", "auto", reason, fit=self, estimates=estimates)

    def estimates(self, threshold: float, hits: int) -> Estimates:
        """For the `hits` rows within `threshold`."""
        prediction, counted = self.prediction, self.row_weight * self._at(threshold, self.signs.hits)
        if not hits or prediction.any_match < OK_FROM or hits - counted > _MOST_COPIES * hits + 1:
            return Estimates()
        precision, recall, matches = (
            [self._at(threshold, quantile) for quantile in quantiles.T]
            for quantiles in (prediction.precision, prediction.recall, prediction.matches_a_hit * hits)
        )
        if max(precision[2] - precision[0], recall[2] - recall[0]) > WIDEST_RANGE:
            return Estimates()
        # Outwards to a twentieth: the judge never says exactly 1, which the truth often is.
        shares = [(np.floor(20 * low) / 20, np.ceil(20 * high) / 20) for low, _, high in (precision, recall)]
        ranges = [(float(low), float(high)) for low, high in (*shares, (np.floor(matches[0]), np.ceil(matches[2])))]
        return Estimates(precision[1], recall[1], matches[1], *ranges)

    def probability(self, distances: Floats) -> Floats:
        """A nearer row is never the less likely match."""
        chances = self.prediction.chance
        falling = (np.minimum.accumulate(chances) + np.maximum.accumulate(chances[::-1])[::-1]) / 2
        return np.interp(distances, self.signs.thresholds, falling)

    def curves(self, distances: Floats) -> dict[str, Floats]:
        density, share = np.exp(self.signs.mixture.log_density(distances)), self.probability(distances)
        return {"mixture": density, "matches": density * share, "the rest": density * (1 - share)}

    def _at(self, threshold: float, by_cut: Floats) -> float:
        return float(np.interp(threshold, self.signs.thresholds, by_cut))
