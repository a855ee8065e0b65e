"""What a search returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import numpy as np

from clipcut.cutoff.result import Cutoff, Estimates, Status
from clipcut.store.protocol import Key, Rows
from clipcut.support.arrays import Bools, Floats, Ints

Role = Literal["query", "and", "or", "not", "versus"]

_HITS_A_FETCH = 16_384


@dataclass(frozen=True, slots=True)
class Hit:
    id: Key
    distance: float
    fields: Mapping[str, Any]
    probability: float | None = None
    """The estimated chance that this row is a match. The paper's method and a saved cutoff give none."""
    matches: bool = True
    """False only in a search with `top`, for a row on the far side of the cut."""


@dataclass(frozen=True, eq=False)
class Term:
    """One part of a query, with its own cutoff and every row's distance to that."""

    role: Role
    prompt: str | None
    cutoff: Cutoff
    distances: Floats = field(repr=False)

    def probabilities(self) -> Floats | None:
        if self.role == "versus":
            return 1.0 * (self.distances <= self.cutoff.threshold)
        return self.cutoff.fit.probability(self.distances) if self.cutoff.fit else None


@dataclass(frozen=True)
class Changes:
    """The ids that were added to, or taken from, the rows within the cutoffs."""

    labelled_in: tuple[Key, ...] = ()
    labelled_out: tuple[Key, ...] = ()
    duplicates: tuple[Key, ...] = ()
    capped: tuple[Key, ...] = ()


@dataclass(frozen=True, eq=False)
class Approximation:
    """`recall` is the share of the sample's hits that the range search found; None if the sample has none."""

    sample_rows: int
    recall: float | None
    distances: Floats = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SearchResult:
    """The rows within `cutoff`, nearest first, as combined with any further `terms` and altered by `changes`.

    Of the `total` rows that the filter and partitions admit, `scanned` were compared with the query, and `left_out`
    hold a zero or NaN vector. The two add up to `total` unless the search was approximate.
    """

    prompt: str | None
    model: str | None
    model_identity: str | None
    place: str | None
    """Names the collection among all others, for its labels. None for vectors in memory."""
    filter: str
    partitions: tuple[str, ...]
    as_of: datetime | None
    """When the snapshot that was searched was taken. None for a search of the collection itself."""
    cutoff: Cutoff
    terms: tuple[Term, ...]
    scanned: int
    total: int
    left_out: int
    rows: Rows
    distances: Floats
    """The distance to `cutoff.vector` of each of `rows.keys`; not finite for a row that was left out."""
    positions: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.intp))
    """Where the hits lie in `rows.keys` and `distances`."""
    labels: Mapping[int, bool] = field(default_factory=dict)
    """The labels that tuned the cutoff, by position."""
    dedupe: float | None = None
    max_per: Mapping[str, int] = field(default_factory=dict)
    top: int | None = None
    """If given, the hits are this many nearest rows, whether or not they match."""
    changes: Changes = Changes()
    hit_fields: Sequence[Mapping[str, Any]] | None = None
    approximation: Approximation | None = None

    @cached_property
    def ids(self) -> list[Key]:
        return self.rows.keys[self.positions].tolist()

    @cached_property
    def hits(self) -> list[Hit]:
        return self.hits_at(self.positions, self.hit_fields or [{} for _ in self.positions])

    @property
    def collection(self) -> str:
        return self.rows.layout.schema.name

    @property
    def all_terms(self) -> tuple[Term, ...]:
        return (Term("query", self.prompt, self.cutoff, self.distances), *self.terms)

    @property
    def meaning(self) -> str:
        """The whole query in one line. Labels are saved under it."""
        ordered = sorted(self.terms, key=lambda term: (term.role != "or", term.role, term.prompt or ""))
        words = [" ".join((term.prompt or "").lower().split()) for term in (self.all_terms[0], *ordered)]
        return " ".join([words[0], *(f"{t.role.upper()} {w}" for t, w in zip(ordered, words[1:], strict=True))])

    @property
    def status(self) -> Status:
        """`cutoff.status` or, for a query of several terms, that of the whole."""
        if not self.terms:
            return self.cutoff.status
        is_sure = all(term.cutoff.status != "unsure" for term in self.all_terms)
        return "unsure" if not is_sure else "ok" if self.matching.any() else "no_match"

    @cached_property
    def within_cutoffs(self) -> Bools:
        """Which rows the terms admit together."""
        wanted, allowed = self.distances <= self.cutoff.threshold, np.isfinite(self.distances)
        for term in self.terms:
            inside = term.distances <= term.cutoff.threshold
            if term.role == "or":
                wanted |= inside
            else:
                allowed &= ~inside if term.role == "not" else inside
        return wanted & allowed

    @cached_property
    def matching(self) -> Bools:
        """Which rows match, by the cutoffs and then the labels."""
        matching = self.within_cutoffs.copy()
        matching[list(self.labels)] = list(self.labels.values())
        return matching

    @cached_property
    def probabilities(self) -> Floats | None:
        """Each row's estimated chance of matching, with the terms taken as independent."""
        missed, allowed = np.ones(len(self.distances)), np.isfinite(self.distances) * 1.0
        for term in self.all_terms:
            own = np.zeros(len(missed)) if term.cutoff.status == "no_match" and self.terms else term.probabilities()
            if own is None:
                return None
            if term.role in ("query", "or"):
                missed *= 1 - own
            else:
                allowed *= 1 - own if term.role == "not" else own
        chances = np.nan_to_num((1 - missed) * allowed)
        chances[list(self.labels)] = list(self.labels.values())
        return chances

    @property
    def estimates(self) -> Estimates | None:
        """The cutoff's, if they describe the hits. Further terms, thinning and `top` leave every figure None."""
        is_altered = self.terms or self.top or any(vars(self.changes).values())
        return Estimates() if self.cutoff.estimates and is_altered else self.cutoff.estimates

    @property
    def fitted_distances(self) -> Floats:
        distances = self.approximation.distances if self.approximation else self.distances
        return distances[np.isfinite(distances)]

    def iter_hits(self, output_fields: Sequence[str] = ("*",)) -> Iterator[Hit]:
        """The hits with these fields, read a page at a time as the iteration reaches it."""
        self.rows.layout.schema.check_fields(output_fields)
        for at in range(0, len(self.positions), _HITS_A_FETCH):
            page = self.positions[at : at + _HITS_A_FETCH]
            yield from self.hits_at(page, self.rows.fields(page, output_fields))

    def hits_at(self, positions: Ints, fields: Sequence[Mapping[str, Any]]) -> list[Hit]:
        chances = [None] * len(positions) if self.probabilities is None else self.probabilities[positions].tolist()
        ids, distances, matches = (each[positions].tolist() for each in (self.rows.keys, self.distances, self.matching))
        return list(map(Hit, ids, distances, fields, chances, matches))

    def __repr__(self) -> str:
        return f"<SearchResult {self.meaning!r}: {len(self.positions)} of {self.total} rows, {self.status}>"
