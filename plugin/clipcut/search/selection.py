"""One set of rows, searched by any number of queries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from clipcut.cutoff import Cutoff, check_method
from clipcut.cutoff.result import Status
from clipcut.encoder import ModelName
from clipcut.errors import InputError, ModelError
from clipcut.search.passes import find_cutoffs, settle
from clipcut.search.queries import Query, describe, prepare, query_vector
from clipcut.search.saved_cutoff import SavedCutoff
from clipcut.search.scan import Role, Scan, Scope, Term, scan_of
from clipcut.store.protocol import Rows
from clipcut.support.arrays import unit

_SAVED_REASONS = {
    "ok": "A saved cutoff was applied, and nothing was fitted.",
    "unsure": "A saved cutoff was applied, which was unsure when it was fitted.",
    "no_match": "A saved cutoff was applied, which was fitted where nothing matched. Search for its prompt afresh.",
}


@dataclass(frozen=True)
class Selection:
    """The rows of a scope, and the model that turns queries into their vectors."""

    scope: Scope
    rows: Rows
    model: ModelName | None

    def scan_each(self, queries: Sequence[Query], method: str = "auto", prefer: str = "balanced") -> list[Scan]:
        """The queries share their passes over the rows."""
        return [self._scan([term]) for term in self._terms([("query", query) for query in queries], method, prefer)]

    def combine(self, parts: Sequence[tuple[Role, Query]], method: str, prefer: str) -> Scan:
        """The first part is the query itself."""
        terms = self._terms([part for part in parts if part[0] != "versus"], method, prefer)
        rivals = [query for role, query in parts if role == "versus"]
        cutoffs = [self._versus(parts[0][1], rival, method) for rival in rivals]
        return self._scan(terms + self._with_distances(["versus"] * len(rivals), list(map(describe, rivals)), cutoffs))

    def apply(self, saved: SavedCutoff) -> Scan:
        if saved.model_identity != self.scope.model_identity:
            ours = f"is of {self.model}" if self.model else "records no model; name it with --model"
            raise ModelError(f"The cutoff is for {saved.model or 'an unnamed model'}, but this collection {ours}.")
        cutoffs = []
        for term in saved.terms:
            status = "ok" if term.role == "versus" else term.status  # a look-alike's threshold was never fitted
            vector = query_vector(term.vector, None, self.rows.layout)
            cutoffs.append(Cutoff(term.threshold, status, term.method, _SAVED_REASONS[status], vector))
        return self._scan(self._with_distances([t.role for t in saved.terms], [t.prompt for t in saved.terms], cutoffs))

    def _scan(self, terms: Sequence[Term]) -> Scan:
        return scan_of(self.scope, self.rows.keys, terms)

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

    def _with_distances(
        self, roles: Sequence[Role], prompts: Sequence[str | None], cutoffs: Sequence[Cutoff]
    ) -> list[Term]:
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
