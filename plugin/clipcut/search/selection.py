"""One set of rows, searched by any number of queries."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from clipcut.cutoff import Cutoff, check_method
from clipcut.cutoff.auto.prompt import PromptQuery
from clipcut.cutoff.ranking import Method
from clipcut.cutoff.result import Status
from clipcut.errors import InputError, ModelError
from clipcut.search.passes import Searched, find_cutoffs, measure, settle
from clipcut.search.query.encoders import Encoders
from clipcut.search.query.reading import Query, describe, examples_in, foresee, given_vector, is_about_parts, prepare
from clipcut.search.regions import PicturesByRegion, adds_hits
from clipcut.search.saved_cutoff import SavedCutoff
from clipcut.search.scan import Role, Scan, Scope, Term, scan_of
from clipcut.store.protocol import Regions, Rows
from clipcut.support.arrays import Floats, one_or_more, unit
from clipcut.support.running import timed

_SAVED_REASONS = {
    "ok": "A saved cutoff was applied, and nothing was fitted.",
    "unsure": "A saved cutoff was applied, which was unsure when it was fitted.",
    "no_match": "A saved cutoff was applied, which was fitted where nothing matched. Search for its prompt afresh.",
}

_ROWS_FOR_A_MEAN, _ANY_DISTANCE = 256, 2.001

Part = tuple[Role, Query]

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Selection:
    """The rows of a scope, and what turns queries into their vectors."""

    scope: Scope
    rows: Rows
    encoders: Encoders
    load_regions: Callable[[], Regions | None]

    @cached_property
    def by_region(self) -> PicturesByRegion | None:
        """None for a collection without regions."""
        with timed("select"):
            regions = self.load_regions()
        pictures = PicturesByRegion(self.rows, regions) if regions else None
        if pictures and pictures.without_regions:
            logger.warning(
                "%s of the pictures have no regions, so small objects in them are missed. Ingest their files again.",
                f"{pictures.without_regions:,}",
            )
        return pictures

    def source(self, on_regions: bool) -> Searched:
        """What a cutoff's distances are measured on."""
        if not on_regions:
            return self.rows
        if not self.by_region:
            raise InputError(
                f"The cutoff was fitted on regions, and {self.scope.collection!r} has none. Ingest it with --regions."
            )
        return self.by_region

    def boxes(self, cutoff: Cutoff) -> Floats | None:
        """Each row's nearest region."""
        assert cutoff.vector is not None
        return self.by_region.boxes(cutoff.vector) if self.by_region else None

    def scan(self, query: "Query | SavedCutoff | None", parts: Sequence[Part], method: str, prefer: str) -> Scan:
        if query is None:
            return self.everything()
        if isinstance(query, SavedCutoff):
            return self.apply(query)
        return self.combine([("query", query), *parts], method, prefer)

    def scan_each(self, queries: Sequence[Query], method: str = "auto", prefer: str = "balanced") -> list[Scan]:
        """The queries share their passes over the rows."""
        return [self._scan([term]) for term in self._terms([("query", query) for query in queries], method, prefer)]

    def on_regions(self, query: Query, scan: Term) -> Term:
        """The query's `scan` or, if that left its cut to whole pictures, the one on regions."""
        method = self.by_region and not scan.cutoff.on_regions and prepare(query, "auto", self.encoders)
        if not method or not is_about_parts(query, method):
            return scan
        cutoff, distances = self._cutoffs([method], [0], "balanced", on_regions=True)[0]
        return replace(scan, cutoff=cutoff, distances=distances, boxes=self.boxes(cutoff))

    def combine(self, parts: Sequence[Part], method: str, prefer: str) -> Scan:
        """The first part is the query itself."""
        terms = self._terms([part for part in parts if part[0] != "versus"], method, prefer)
        for rival in (query for role, query in parts if role == "versus"):
            cutoff = replace(self._versus(parts[0][1], rival, method), on_regions=terms[0].cutoff.on_regions)
            terms.append(self._applied("versus", describe(rival), cutoff, terms))
        return self._scan(terms)

    def apply(self, saved: SavedCutoff) -> Scan:
        if saved.model_identity != self.scope.model_identity:
            ours = f"is of {self.scope.model}" if self.scope.model else "records no model; name it with --model"
            raise ModelError(f"The cutoff is for {saved.model or 'an unnamed model'}, but this collection {ours}.")
        weights = self.encoders.model and self.encoders.model.pinned
        if weights and saved.weights_sha256 not in (None, weights.sha256):
            raise ModelError(f"The cutoff is for another revision of {saved.model} than this collection's.")
        terms: list[Term] = []
        for term in saved.terms:
            status = "ok" if term.role == "versus" else term.status  # a look-alike's threshold was never fitted
            vector = given_vector(term.vector, self.rows.layout)
            reason = _SAVED_REASONS[status]
            cutoff = Cutoff(term.threshold, status, term.method, reason, vector, on_regions=term.on_regions)
            terms.append(self._applied(term.role, term.prompt, cutoff, terms))
        return self._scan(terms)

    def everything(self) -> Scan:
        """Every row, from the most typical to the least: a cutoff around their mean that admits any distance."""
        some = np.argsort(self.rows.keys)[:: len(self.rows.keys) // _ROWS_FOR_A_MEAN + 1]
        vectors = self.rows.vectors(some)
        mean = np.full(self.rows.layout.dimension, 1e-6) + (0 if vectors is None else np.nansum(vectors, axis=0))
        reason = "There is no prompt, so all of them are hits, the most typical first."
        cutoff = Cutoff(_ANY_DISTANCE, "ok", "filter", reason, unit(mean).astype(np.float32))
        return self._scan([replace(self._applied("query", None, cutoff, []), boxes=None)])

    def _scan(self, terms: Sequence[Term]) -> Scan:
        return scan_of(self.scope, self.rows.keys, terms)

    def _terms(self, parts: Sequence[Part], method: str, prefer: str) -> list[Term]:
        check_method(method, prefer)
        self.encoders.learn_content(len(self.rows.keys), self.rows.vectors)
        foresee(self.encoders.own, [query for _, query in parts])
        methods = [prepare(query, method, self.encoders) for _, query in parts]
        about_parts = [at for at, (_, query) in enumerate(parts) if is_about_parts(query, methods[at])]
        by_region = self._cutoffs(methods, about_parts, prefer, on_regions=True) if self.by_region else {}
        # For a scene or a common object, the best of many regions only adds noise, and its cut is too tight. So a
        # prompt is also cut on whole pictures, and that cut stands unless it misses hits.
        whole = [at for at, each in enumerate(methods) if at not in by_region or isinstance(each, PromptQuery)]
        by_picture, terms = self._cutoffs(methods, whole, prefer), []
        for at, (role, query) in enumerate(parts):
            fits = [found[at] for found in (by_region, by_picture) if at in found]
            hits = [distances <= cutoff.threshold for cutoff, distances in fits]
            cutoff, distances = fits[0] if len(fits) == 1 or adds_hits(*hits) else fits[1]
            terms.append(Term(role, describe(query), cutoff, distances, self.boxes(fits[0][0]), examples_in(query)))
        return terms

    def _cutoffs(
        self, methods: Sequence[Method], indices: Sequence[int], prefer: str, on_regions: bool = False
    ) -> dict[int, tuple[Cutoff, Floats]]:
        found = find_cutoffs(self.source(on_regions), [methods[at] for at in indices], prefer) if indices else []
        return {
            at: (replace(cutoff, on_regions=on_regions), distances)
            for at, (cutoff, distances) in zip(indices, found, strict=True)
        }

    def _versus(self, query: Query, rival: Query, method: str) -> Cutoff:
        """Being nearer to one unit vector than to another is being within distance 1 of their difference."""
        if isinstance(query, str) != isinstance(rival, str):
            raise InputError("A look-alike (--versus) must be text for a text query, and an image for an image.")
        ours, theirs = (prepare(each, method, self.encoders).vector for each in (query, rival))
        if np.allclose(ours, theirs, atol=1e-5):
            raise InputError(f"{describe(rival)!r} is the query itself, so it cannot be a look-alike.")
        return Cutoff(1.0, "ok", "versus", "Nearer to the query than to this look-alike.", unit(ours - theirs))

    def _applied(self, role: Role, prompt: str | None, cutoff: Cutoff, earlier: Sequence[Term]) -> Term:
        """The term for a cutoff that is already known. The first of the `earlier` terms is the query."""
        assert cutoff.vector is not None
        source, boxes = self.source(cutoff.on_regions), None
        if role == "versus" and isinstance(source, PicturesByRegion):  # some other region is nearer to any query
            distances = source.distances_where_nearest(np.asarray(earlier[0].cutoff.vector), cutoff.vector)
        else:
            distances, boxes = settle(source, cutoff, measure(source, [cutoff.vector])[0]), self.boxes(cutoff)
        status = _status_when_applied(cutoff.status, has_hits=bool((distances <= cutoff.threshold).any()))
        return Term(role, prompt, replace(cutoff, status=status), distances, boxes)


def further_parts(
    and_: Sequence[Query], or_: Sequence[Query], not_: Sequence[Query], versus: Sequence[Query]
) -> list[Part]:
    by_role: dict[Role, Sequence[Query]] = {"or": or_, "and": and_, "not": not_, "versus": versus}
    return [(role, each) for role, given in by_role.items() for each in one_or_more(given)]


def _status_when_applied(fitted: Status, has_hits: bool) -> Status:
    """Other rows can never make a threshold surer than its fit was."""
    if has_hits:
        return "ok" if fitted == "ok" else "unsure"
    return "unsure" if fitted == "unsure" else "no_match"
