"""One term of a query, whose cutoff is fitted to labels."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache

from clipcut.cutoff.learning import Boundary, BoundaryFit, LabelsByPosition, Learner
from clipcut.cutoff.mixture import Histogram
from clipcut.cutoff.ranking import Ranking
from clipcut.cutoff.result import Cutoff, Estimates, below_all, rising, unfittable
from clipcut.errors import CollectionError
from clipcut.search.passes import settle
from clipcut.search.query.reading import Query
from clipcut.search.scan import Term
from clipcut.search.selection import Selection
from clipcut.support import progress
from clipcut.support.arrays import Floats

_SURE_LABELS = 10
_PROGRESS_FROM_ROWS = 20_000
_KEPT_FITS = 3  # a page may show one fit, ask questions from a later one, and undo to an earlier one

_Frozen = frozenset[tuple[int, bool]]


class TaughtTerm:
    """Labels without a match among them leave the cutoff as it is: they cannot show what a match looks like."""

    def __init__(self, selection: Selection, query: Query, unlabelled: Term) -> None:
        self.unlabelled, self._selection = unlabelled, selection
        self._start = selection.on_regions(query, unlabelled)  # labels can show which regions matter
        self.source = selection.source(self._start.cutoff.on_regions)
        self._fit: Callable[[_Frozen], Boundary] = lru_cache(_KEPT_FITS)(lambda each: self.learner.fit(dict(each)))
        self._refitted: Callable[[_Frozen], Term] = lru_cache(_KEPT_FITS)(self._refit)

    @cached_property
    def learner(self) -> Learner:
        cutoff = self._start.cutoff
        assert cutoff.vector is not None
        ranking = Ranking(cutoff.vector, self._start.distances, self.source)
        if ranking.sample is None:
            name = self._selection.scope.collection
            raise CollectionError(f"Refining needs vectors, which the index of {name!r} does not hold.")
        return Learner(ranking, cutoff.threshold)

    def boundary(self, labels: LabelsByPosition) -> Boundary:
        return self._fit(frozenset(labels.items())) if any(labels.values()) else self.learner.prior

    def distances(self, labels: LabelsByPosition) -> Floats:
        """Of every row, to the boundary's vector."""
        return self.term(labels).distances if any(labels.values()) else self._start.distances

    def term(self, labels: LabelsByPosition) -> Term:
        return self._refitted(frozenset(labels.items())) if any(labels.values()) else self.unlabelled

    def after_rejections(self, rejected: LabelsByPosition) -> Term:
        """For a query of this term alone, whose labels are all rejections."""
        cutoff, distances = self.unlabelled.cutoff, self.unlabelled.distances
        if all(position in rejected for position in self.learner.probes):
            reason = "The nearest pictures, and a spread of the other hits, were all rejected."
            cutoff = Cutoff(below_all(rising(distances)), "no_match", "refine", reason, cutoff.vector)
            cutoff = replace(cutoff, estimates=Estimates(), on_regions=self.unlabelled.cutoff.on_regions)
        else:
            reason = f"{cutoff.reason} Rejected pictures are left out. The cut moves once a match is confirmed too."
            hits = int((distances <= cutoff.threshold).sum())
            is_emptied = hits and hits == (distances[list(rejected)] <= cutoff.threshold).sum()
            cutoff = replace(cutoff, reason=reason, status="unsure" if is_emptied else cutoff.status)
        return replace(self.unlabelled, cutoff=cutoff)

    def _refit(self, labels: _Frozen) -> Term:
        boundary, matches = self._fit(labels), sum(answer for _, answer in labels)
        with progress.step("Measuring all rows again", len(self._start.distances), shown_above=_PROGRESS_FROM_ROWS):
            distances = self.source.distances(boundary.vector[None])[0]
        ordered = rising(distances)
        is_sure = (len(labels) >= _SURE_LABELS and matches < len(labels)) or self.unlabelled.cutoff.status == "ok"
        cutoff = Cutoff(
            threshold=boundary.threshold,
            status="ok" if is_sure else "unsure",
            method="refine",
            reason=f"Fitted to {len(labels)} labels, of which {matches} match.",
            vector=boundary.vector,
            fit=BoundaryFit(boundary, None if unfittable(ordered, "refine", 2) else Histogram.of(ordered)),
            estimates=Estimates(),
            on_regions=self._start.cutoff.on_regions,
        )
        distances = settle(self.source, cutoff, distances)
        return replace(self._start, cutoff=cutoff, distances=distances, boxes=self._selection.boxes(cutoff))
