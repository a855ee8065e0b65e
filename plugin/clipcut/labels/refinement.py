"""Improves a result with labels, asking about the rows that teach the most."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from clipcut.cutoff.learning import Boundary, BoundaryFit, Learner
from clipcut.cutoff.mixture import Histogram
from clipcut.cutoff.ranking import Ranking, nearest_to
from clipcut.cutoff.result import Cutoff, Estimates, Status, below_all, rising, unfittable
from clipcut.errors import CollectionError, InputError
from clipcut.labels.answers import Answers, Labeller
from clipcut.search.membership import Thinning
from clipcut.search.passes import settle
from clipcut.search.queries import Query
from clipcut.search.result import SearchResult, finish
from clipcut.search.scan import Scan
from clipcut.search.selection import Selection
from clipcut.support import progress
from clipcut.support.arrays import Floats, Ints

ALL_CANDIDATES_ROWS, SHORTLIST_ROWS = 20_000, 4096
_SURE_LABELS = 10

logger = logging.getLogger(__name__)


class Refinement:
    def __init__(self, selection: Selection, query: Query) -> None:
        (self._unlabelled,) = selection.scan_each([query])
        start = selection.on_regions(query, self._unlabelled)  # labels can show which regions matter
        self._start, self._selection, self._rows = start, selection, selection.rows
        self._source = selection.source(start.cutoff.on_regions)
        self._vectors: dict[int, Floats] = {}  # of the labelled rows
        self.answers = Answers(start, selection.rows)
        if self.answers.set_aside:
            logger.warning("Labels set aside, since their pictures have changed: %s.", f"{self.answers.set_aside:,}")
        self._fitted: tuple[dict[int, bool], Boundary] | None = None
        self._measured: tuple[dict[int, bool], Floats] = {}, start.distances
        self._shortlist: tuple[int, Ints, Floats] | None = None  # with the most labels that it is good for

    def ask(self, label: Labeller, budget: int) -> None:
        if budget < 0:
            raise InputError(f"The budget must be 0 or more labels, not {budget}.")
        asked: list[int] = []
        while len(asked) < budget and len(next_rows := self.most_informative(1, asked)):
            asked.append(int(next_rows[0]))
            self.answers.ask(asked[-1], label)

    def most_informative(self, count: int, passed_over: Collection[int] = ()) -> Ints:
        """The unlabelled rows nearest the boundary."""
        if not self._start.scanned:
            return np.zeros(0, dtype=np.intp)
        positions, distances = self._candidates()
        doubt = self._doubt(distances)
        doubt[np.isin(positions, [*self.answers.given, *passed_over])] = np.inf
        nearest = np.argpartition(doubt, min(count, len(doubt)) - 1)[:count]
        return positions[nearest[np.argsort(doubt[nearest])][: np.isfinite(doubt[nearest]).sum()]]

    def result(self, thinning: Thinning | None = None, fields: Sequence[str] | None = ()) -> SearchResult:
        labels = dict(self.answers.given)
        scan = self._refitted(labels) if labels else self._unlabelled
        return finish(scan, self._rows, labels, thinning or Thinning(), fields)

    def _refitted(self, labels: dict[int, bool]) -> Scan:
        boundary, distances = self._boundary(), self._distances()
        ordered, matches = rising(distances), sum(labels.values())
        fit = BoundaryFit(boundary, None if unfittable(ordered, "refine", 2) else Histogram.of(ordered))
        reason = f"Fitted to {len(labels)} labels, of which {matches} match."
        is_sure = len(labels) >= _SURE_LABELS and 0 < matches < len(labels)
        status: Status = "ok" if is_sure else "unsure"
        cutoff = Cutoff(
            boundary.threshold,
            status,
            "refine",
            reason,
            boundary.vector,
            fit,
            Estimates(),
            self._start.cutoff.on_regions,
        )
        distances = settle(self._source, cutoff, distances)
        within = np.flatnonzero(distances <= cutoff.threshold)
        if not matches and all(position in labels for position in within.tolist()):
            cutoff = replace(cutoff, status="no_match", threshold=min(cutoff.threshold, below_all(ordered)))
        return replace(self._start, cutoff=cutoff, distances=distances, boxes=self._selection.boxes(cutoff))

    @cached_property
    def _learner(self) -> Learner:
        start = self._start
        assert start.cutoff.vector is not None
        ranking = Ranking(start.cutoff.vector, start.distances, self._source)
        if ranking.sample is None:
            raise CollectionError(f"Refining needs vectors, which the index of {start.collection!r} does not hold.")
        return Learner(start.cutoff, ranking.distances, ranking.sample.vectors)

    def _candidates(self) -> tuple[Ints, Floats]:
        """Positions, and their distances to the boundary's vector.

        A pass over many rows takes seconds. So they get one only each time the labels have doubled, and in between
        the rows that were then nearest the boundary stand for all.
        """
        labels, rows = len(self.answers.given), self._rows
        if len(rows.keys) <= ALL_CANDIDATES_ROWS or self._is_measured():
            return np.arange(len(rows.keys)), self._distances()
        if not self._shortlist or labels > self._shortlist[0]:
            positions = np.argpartition(self._doubt(self._distances()), SHORTLIST_ROWS)[:SHORTLIST_ROWS]
            self._shortlist = min(2 * labels + 2, labels + 100), positions, self._read(positions)
        (_, shortlisted, vectors), vector = self._shortlist, self._boundary().vector.astype(np.float32)
        return shortlisted, 1 - nearest_to(vector, vectors) @ vector

    def _read(self, positions: Ints) -> Floats:
        vectors = self._source.vectors(positions)
        assert vectors is not None  # the learner has read a sample
        return vectors

    def _doubt(self, distances: Floats) -> Floats:
        return np.nan_to_num(np.abs(distances - self._boundary().threshold), nan=np.inf, posinf=np.inf)

    def _boundary(self) -> Boundary:
        given = self.answers.given
        if not given:
            return self._learner.prior
        if not self._fitted or self._fitted[0] != given:
            learner, new = self._learner, [position for position in given if position not in self._vectors]
            self._vectors.update(zip(new, self._read(np.array(new, np.intp)), strict=True))
            vectors = np.nan_to_num([self._vectors[position] for position in given])  # a row may just have been deleted
            self._fitted = dict(given), learner.fit(vectors, np.array(list(given.values())))
        return self._fitted[1]

    def _is_measured(self) -> bool:
        return not self.answers.given or self._measured[0] == self.answers.given

    def _distances(self) -> Floats:
        """Of every row."""
        if not self._is_measured():
            rows, vector = self._rows, self._boundary().vector
            with progress.step("Measuring all rows again", len(rows.keys), shown_above=ALL_CANDIDATES_ROWS):
                self._measured = dict(self.answers.given), self._source.distances(vector[None])[0]
        return self._measured[1] if self.answers.given else self._start.distances
