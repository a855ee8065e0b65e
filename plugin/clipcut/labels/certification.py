"""A guaranteed precision, from labels on hits drawn at random."""

from bisect import bisect_left
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

import numpy as np

from clipcut.cutoff.bounds import share_lower_bound
from clipcut.errors import InputError
from clipcut.labels.answers import Answers, Labeller
from clipcut.search.result import SearchResult
from clipcut.support.arrays import Ints

_TIGHTER_SHARES = (0.85, 0.7, 0.5, 0.25)  # of the hits; fixed before any label, as the guarantee needs
_FAIR_TRIAL = 15
_LEAST_CLAIM = 0.01
_MOST_FORECAST_ANSWERS = 2000


@dataclass(frozen=True)
class Certificate:
    """With this `confidence`, at least `precision` of the hits of `result` match. Recall is not guaranteed.

    Hits that were rejected on the way are left out of `result`. The bound would hold with them in, too.
    `passed` says whether `min_precision` was shown, and is None if none was asked for.
    """

    precision: float
    confidence: float
    labels: int
    matches: int
    min_precision: float | None
    passed: bool | None
    result: SearchResult = field(repr=False)

    @property
    def is_informative(self) -> bool:
        return self.precision >= _LEAST_CLAIM

    def figures(self) -> dict[str, Any]:
        """All but the result, as a manifest holds it."""
        return {name: value for name, value in vars(self).items() if name != "result"}

    def __str__(self) -> str:
        shown = (
            f"With {self.confidence * 100:g}% confidence, at least {np.floor(self.precision * 1000) / 10:g}% of the "
            f"{len(self.result.positions):,} hits match ({self.matches} of {self.labels} random ones did)."
        )
        if not self.is_informative:
            shown = f"Nothing can be guaranteed from {self.matches} matches among {self.labels} random hits."
        if self.passed is False:
            shown = f"No cut was shown to reach a precision of {self.min_precision:g}. {shown}"
        return f"{shown} That does not say how many matches were missed."


@dataclass(frozen=True)
class _Candidate:
    threshold: float
    queue: Ints
    """Its hits in the order in which they are drawn, without those that tuned the query."""
    risk: float


class Certification:
    """All candidate cuts draw from one random order, so each sees a random sample whichever is being worked on."""

    def __init__(
        self,
        result: SearchResult,
        answers: Answers,
        confidence: float = 0.95,
        min_precision: float | None = None,
        seed: int | None = None,
    ) -> None:
        for name, value in (("confidence", confidence), ("minimum precision", min_precision)):
            if value is not None and not 0 < value < 1:
                raise InputError(f"The {name} must lie between 0 and 1, such as 0.9, not {value}.")
        if result.top:
            raise InputError("A result with top holds rows beyond its cut. Certify the search without top.")
        if not len(result.positions):
            raise InputError("There are no hits to certify.")
        if min_precision and any(term.role == "or" for term in result.terms):
            raise InputError("A query with OR has no single cut to tighten. Certify it without a minimum precision.")
        self._result, self._answers, self._confidence, self._min_precision = result, answers, confidence, min_precision
        self._unclear: set[int] = set()
        unlabelled = result.positions[~np.isin(result.positions, list(result.labels))]
        # By id, so that a seed gives the same order however the rows were read.
        order = np.random.default_rng(seed).permutation(unlabelled[np.argsort(result.keys[unlabelled])])
        tighter = _TIGHTER_SHARES if min_precision and len(order) else ()
        self._candidates = [_Candidate(result.cutoff.threshold, order, (1 - confidence) / (2 if tighter else 1))]
        for share in tighter:
            threshold = _between_rows(result, float(np.quantile(result.distances[order], share, method="lower")))
            inside = order[result.distances[order] <= threshold]
            self._candidates.append(_Candidate(threshold, inside, (1 - confidence) / 2 / len(tighter)))

    def ask(self, label: Labeller, budget: int) -> None:
        for _ in range(budget):
            if (position := self.next_row()) is None:
                break
            if self._answers.ask(position, label) is None:
                self._unclear.add(position)

    def next_row(self) -> int | None:
        """The next row for the loosest cut that can still pass. None once that has, or there is none."""
        for candidate in self._candidates:
            drawn = self._drawn(candidate)
            if self._passes(candidate):
                break
            if len(drawn) < len(candidate.queue) and not self._is_hopeless(drawn):
                return int(candidate.queue[len(drawn)])
        return None

    def unanswered(self) -> Ints:
        """The hits of the whole result that are still to be asked about, in their random order."""
        queue = self._candidates[0].queue
        return queue[~np.isin(queue, list(self._answers.given))]

    def answers_to_reach(self, precision: float) -> int | None:
        """How many more it takes for the whole result, if they go on as so far. None if that never gets there."""
        whole, drawn = self._candidates[0], self._drawn(self._candidates[0])
        counts = range(min(len(whole.queue) - len(drawn), _MOST_FORECAST_ANSWERS) + 1)
        wrong_so_far = np.floor(np.array(counts) * drawn.count(False) / max(1, len(drawn)) + 0.5)
        forecast = (np.diff(wrong_so_far) == 0).tolist()

        def reaches(count: int) -> bool:
            return share_lower_bound(drawn + forecast[:count], len(whole.queue), whole.risk) >= precision

        needed = bisect_left(counts, True, key=reaches)
        return needed if needed in counts else None

    def certificate(self) -> Certificate:
        passing = next((candidate for candidate in self._candidates if self._passes(candidate)), None)
        chosen, result = passing or self._candidates[0], self._result
        if chosen is not self._candidates[0]:
            result = result.recut(chosen.threshold, f"Tightened until a precision of {self._min_precision:g} held.")
        given = self._answers.given
        if answered := {position: given[position] for position in chosen.queue.tolist() if position in given}:
            result = result.relabelled({**result.labels, **answered})
        drawn, passed = self._drawn(chosen), None if self._min_precision is None else passing is not None
        return Certificate(
            self._bound(chosen), self._confidence, len(drawn), sum(drawn), self._min_precision, passed, result
        )

    def _drawn(self, candidate: _Candidate) -> list[bool]:
        """An unclear row counts as wrong: passing over it would bias the sample."""
        given = self._answers.given
        known = takewhile(lambda position: position in given or position in self._unclear, candidate.queue)
        return [given.get(position, False) for position in known]

    def _bound(self, candidate: _Candidate) -> float:
        if not len(candidate.queue):  # every hit is there because it was labelled a match
            return 1.0
        return share_lower_bound(self._drawn(candidate), len(candidate.queue), candidate.risk)

    def _passes(self, candidate: _Candidate) -> bool:
        return self._min_precision is not None and self._bound(candidate) >= self._min_precision

    def _is_hopeless(self, drawn: list[bool]) -> bool:
        """A cut whose sample is not clearly above the target would use up any budget."""
        if self._min_precision is None or len(drawn) < _FAIR_TRIAL:
            return False
        return sum(drawn) + 1 < (self._min_precision + (1 - self._min_precision) / 3) * len(drawn)


def _between_rows(result: SearchResult, distance: float) -> float:
    """Halfway to the next row, so that rounding moves no row across the cut."""
    beyond = result.distances[result.distances > distance]
    return min(result.cutoff.threshold, (distance + float(beyond.min(initial=distance + 1))) / 2)
