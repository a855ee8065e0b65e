"""Improves a result with labels, asking about the rows that teach the most."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from clipcut.cutoff.learning import LabelsByPosition
from clipcut.cutoff.ranking import nearest_to
from clipcut.errors import InputError
from clipcut.labels.answers import Answers, Labeller
from clipcut.labels.compound import labels_by_term, whole_margins
from clipcut.labels.taught_term import TaughtTerm
from clipcut.search.membership import Thinning
from clipcut.search.result import SearchResult, finish
from clipcut.search.scan import Scan, scan_of
from clipcut.search.selection import Part, Selection
from clipcut.support.arrays import Floats, Ints

ALL_CANDIDATES_ROWS, SHORTLIST_ROWS = 20_000, 4096
_FIRST_LABELS, _LABELS_A_MATCH = 3, 4  # after the first few labels, matches are scarce if rarer than this

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Shortlist:
    most_labels: int
    positions: Ints
    vectors: Sequence[Floats]
    """For each taught term."""


class Refinement:
    """`parts` are as for `Selection.combine`. A look-alike has no threshold to teach, and stays as it is."""

    def __init__(self, selection: Selection, parts: Sequence[Part], unlabelled: Scan | None = None) -> None:
        """`unlabelled` is the scan for these parts, if that has been made already."""
        self.rows, self._unlabelled = selection.rows, unlabelled or selection.combine(parts, "auto", "balanced")
        queries, terms = [query for role, query in parts if role != "versus"], self._unlabelled.all_terms
        self._taught = [TaughtTerm(selection, query, term) for query, term in zip(queries, terms, strict=False)]
        self._roles = [term.role for term in terms[: len(queries)]]
        self._look_alikes = terms[len(queries) :]
        self._is_open = np.isfinite(self._unlabelled.distances)  # to teaching: no look-alike has settled the row
        for term in self._look_alikes:
            self._is_open &= term.distances <= term.cutoff.threshold
        self._shortlist: _Shortlist | None = None
        self.answers = Answers(self._unlabelled, self.rows)
        if self.answers.set_aside:
            logger.warning("Labels set aside, since their pictures have changed: %s.", f"{self.answers.set_aside:,}")

    def ask(self, label: Labeller, budget: int) -> None:
        if budget < 0:
            raise InputError(f"The budget must be 0 or more labels, not {budget}.")
        asked: list[int] = []
        while len(asked) < budget and len(next_rows := self.most_informative(1, asked)):
            asked.append(int(next_rows[0]))
            self.answers.ask(asked[-1], label)

    def most_informative(self, count: int, passed_over: Collection[int] = ()) -> Ints:
        """The unlabelled rows nearest the boundary or, while matches are scarce, those likeliest to be one."""
        if not self._is_open.any():
            return np.zeros(0, dtype=np.intp)
        given = self.answers.given
        are_scarce = len(self._taught) == 1 and _LABELS_A_MATCH * sum(given.values()) <= len(given) - _FIRST_LABELS
        probes = np.array(self._taught[0].learner.probes if are_scarce else [], np.intp)
        probes = probes[self._is_open[probes] & ~np.isin(probes, done := [*given, *passed_over])]
        if len(probes) >= count:
            return probes[:count]
        positions, doubt = self._candidates()
        doubt[np.isin(positions, [*done, *probes])] = np.inf
        nearest = np.argpartition(doubt, min(count, len(doubt)) - 1)[:count]
        return np.r_[probes, positions[nearest[np.argsort(doubt[nearest])][: np.isfinite(doubt[nearest]).sum()]]][
            :count
        ]

    def result(self, thinning: Thinning | None = None, fields: Sequence[str] | None = ()) -> SearchResult:
        labels = dict(self.answers.given)
        return finish(self.scan(labels), self.rows, labels, thinning or Thinning(), fields)

    def scan(self, labels: LabelsByPosition) -> Scan:
        """With the cutoffs fitted to `labels`."""
        if not labels:
            return self._unlabelled
        if len(self._taught) == 1 and not any(labels.values()):
            terms = [self._taught[0].after_rejections(labels)]
        else:
            terms = [taught.term(own) for taught, own in zip(self._taught, self._by_term(labels), strict=True)]
        return scan_of(self._unlabelled, self.rows.keys, [*terms, *self._look_alikes])

    def _by_term(self, labels: LabelsByPosition) -> list[dict[int, bool]]:
        teaching = {position: matches for position, matches in labels.items() if matches or self._is_open[position]}
        if not any(teaching.values()):
            return [{} for _ in self._taught]
        margins = [each.learner.prior.log_odds(each.distances({})[list(teaching)]) for each in self._taught]
        return labels_by_term(self._roles, np.array(margins), teaching)

    def _candidates(self) -> tuple[Ints, Floats]:
        """Positions, and how far each lies from the boundary.

        A pass over many rows takes seconds. So they get one only each time the labels have doubled, and in between
        the rows that were then nearest the boundary stand for all.
        """
        labels, shortlist = self.answers.given, self._shortlist
        by_term = list(zip(self._taught, self._by_term(labels), strict=True))
        boundaries = [taught.boundary(own) for taught, own in by_term]
        distances: list[Floats]
        if shortlist and len(labels) <= shortlist.most_labels:
            positions, directions = shortlist.positions, [boundary.vector for boundary in boundaries]
            distances = [
                1 - nearest_to(one, rows) @ one for one, rows in zip(directions, shortlist.vectors, strict=True)
            ]
        else:
            positions = np.flatnonzero(self._is_open)
            distances = [taught.distances(own)[positions] for taught, own in by_term]
        margins = np.array([boundary.log_odds(own) for boundary, own in zip(boundaries, distances, strict=True)])
        doubt = np.nan_to_num(np.abs(whole_margins(self._roles, margins)), nan=np.inf, posinf=np.inf)
        if len(positions) > ALL_CANDIDATES_ROWS and any(labels.values()):
            self._shortlist = self._shortlisted(positions[np.argpartition(doubt, SHORTLIST_ROWS)[:SHORTLIST_ROWS]])
        return positions, doubt

    def _shortlisted(self, positions: Ints) -> _Shortlist:
        labels = len(self.answers.given)
        by_source = {source: source.vectors(positions) for source in {each.source for each in self._taught}}
        vectors = [np.asarray(by_source[each.source]) for each in self._taught]
        return _Shortlist(min(2 * labels + 2, labels + 100), positions, vectors)
