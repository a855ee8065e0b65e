"""One set of rows, searched by any number of queries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import numpy as np

from clipcut.cutoff import Cutoff, check_method
from clipcut.cutoff.result import Status
from clipcut.encoder import ModelName
from clipcut.errors import InputError, ModelError
from clipcut.media.locations import PLACE_FIELDS
from clipcut.search.membership import with_members
from clipcut.search.passes import find_cutoffs, settle
from clipcut.search.queries import Query, describe, prepare, query_vector
from clipcut.search.result import Role, SearchResult, Term
from clipcut.search.saved_cutoff import SavedCutoff
from clipcut.store.layout import Layout
from clipcut.store.protocol import GONE, Rows
from clipcut.support.arrays import unit

_SAVED_REASONS = {
    "ok": "A saved cutoff was applied, and nothing was fitted.",
    "unsure": "A saved cutoff was applied, which was unsure when it was fitted.",
    "no_match": "A saved cutoff was applied, which was fitted where nothing matched. Search for its prompt afresh.",
}


def field_names(layout: Layout, asked: Sequence[str] | None) -> list[str]:
    """The fields asked for or, by default, those that say where a row's picture is."""
    if asked is None:
        return [name for name in (PLACE_FIELDS if layout.schema.model else ["path"]) if layout.schema.has_field(name)]
    names = [asked] if isinstance(asked, str) else list(asked)
    layout.schema.check_fields(names)
    return names


@dataclass(frozen=True)
class Selection:
    """Its results' hits have no fields yet."""

    rows: Rows
    model: ModelName | None
    filter: str = ""
    partitions: tuple[str, ...] = ()
    as_of: datetime | None = None
    place: str | None = None

    def search(self, queries: Sequence[Query], method: str = "auto", prefer: str = "balanced") -> list[SearchResult]:
        return [self.result([term]) for term in self._terms([("query", query) for query in queries], method, prefer)]

    def combine(self, parts: Sequence[tuple[Role, Query]], method: str, prefer: str) -> SearchResult:
        """The first part is the query itself."""
        terms = self._terms([part for part in parts if part[0] != "versus"], method, prefer)
        rivals = [query for role, query in parts if role == "versus"]
        cutoffs = [self._versus(parts[0][1], rival, method) for rival in rivals]
        return self.result(terms + self._frozen(["versus"] * len(rivals), list(map(describe, rivals)), cutoffs))

    def apply(self, saved: SavedCutoff) -> SearchResult:
        if saved.model_identity != (self.model and self.model.identity):
            ours = f"is of {self.model}" if self.model else "records no model; name it with --model"
            raise ModelError(f"The cutoff is for {saved.model or 'an unnamed model'}, but this collection {ours}.")
        cutoffs = []
        for term in saved.terms:
            status = "ok" if term.role == "versus" else term.status  # a look-alike's threshold was never fitted
            vector = query_vector(term.vector, None, self.rows.layout)
            cutoffs.append(Cutoff(term.threshold, status, term.method, _SAVED_REASONS[status], vector))
        return self.result(self._frozen([t.role for t in saved.terms], [t.prompt for t in saved.terms], cutoffs))

    def result(self, terms: Sequence[Term]) -> SearchResult:
        query = terms[0]
        scanned, total = int(np.isfinite(query.distances).sum()), int((query.distances != GONE).sum())
        unsettled = SearchResult(
            prompt=query.prompt,
            model=str(self.model) if self.model else None,
            model_identity=self.model.identity if self.model else None,
            place=self.place,
            filter=self.filter,
            partitions=self.partitions,
            as_of=self.as_of,
            cutoff=query.cutoff,
            terms=tuple(terms[1:]),
            scanned=scanned,
            total=total,
            left_out=total - scanned,
            rows=self.rows,
            distances=query.distances,
        )
        return with_members(unsettled)

    def _terms(self, parts: Sequence[tuple[Role, Query]], method: str, prefer: str) -> list[Term]:
        check_method(method, prefer)
        methods = [prepare(query, method, self.model, self.rows.layout) for _, query in parts]
        found = find_cutoffs(self.rows, methods, prefer) if methods else []
        return [Term(role, describe(query), *each) for (role, query), each in zip(parts, found, strict=True)]

    def _versus(self, query: Query, rival: Query, method: str) -> Cutoff:
        """Being nearer to one unit vector than to another is being within distance 1 of their difference."""
        if isinstance(query, str) != isinstance(rival, str):
            raise InputError("Versus compares text with text, or an image with an image.")
        ours, theirs = (prepare(each, method, self.model, self.rows.layout).vector for each in (query, rival))
        if np.allclose(ours, theirs, atol=1e-5):
            raise InputError(f"{describe(rival)!r} is the query itself, so it cannot be a look-alike.")
        return Cutoff(1.0, "ok", "versus", "Nearer to the query than to this look-alike.", unit(ours - theirs))

    def _frozen(self, roles: Sequence[Role], prompts: Sequence[str | None], cutoffs: Sequence[Cutoff]) -> list[Term]:
        passes = list(self.rows.distances(np.array([cutoff.vector for cutoff in cutoffs]))) if cutoffs else []
        terms = []
        for role, prompt, cutoff, rough in zip(roles, prompts, cutoffs, passes, strict=True):
            distances = settle(self.rows, cutoff, rough)
            status = _status_when_applied(cutoff.status, has_hits=bool((distances <= cutoff.threshold).any()))
            terms.append(Term(role, prompt, replace(cutoff, status=status), distances))
        return terms


def _status_when_applied(fitted: Status, has_hits: bool) -> Status:
    """Other rows can never make a threshold surer than its fit was."""
    if has_hits:
        return "ok" if fitted == "ok" else "unsure"
    return "unsure" if fitted == "unsure" else "no_match"


def with_fields(result: SearchResult, asked: Sequence[str] | None) -> SearchResult:
    """The finished result. It outlives the search, so it must not hold on to vectors."""
    result.rows.release()
    names = field_names(result.rows.layout, asked)
    return replace(result, hit_fields=result.rows.fields(result.positions, names)) if names else result
