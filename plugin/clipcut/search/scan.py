"""What a pass over the rows gives: each term's cutoff, and every row's distance to it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

import numpy as np

from clipcut.cutoff.auto.assessment import Assessment
from clipcut.cutoff.result import Cutoff, Estimates
from clipcut.media.crops import Box, Crop
from clipcut.store.layout import Layout
from clipcut.store.protocol import GONE, Keys
from clipcut.support.arrays import Bools, Floats, Ints
from clipcut.support.text import printable

Role = Literal["query", "and", "or", "not", "versus"]


@dataclass(frozen=True, eq=False)
class Term:
    """One part of a query, with its own cutoff and every row's distance to that."""

    role: Role
    prompt: str | None
    cutoff: Cutoff
    distances: Floats = field(repr=False)
    boxes: Floats | None = field(default=None, repr=False)
    """In a collection with regions, the box of each row's nearest one; NaN for a row that has none."""
    examples: tuple[Any, ...] = field(default=(), repr=False)
    """The example pictures, as they were given, of a term that consists of them."""

    @property
    def name(self) -> str:
        """As a person would say it. An example is named by its file."""
        if not self.examples:
            return printable(self.prompt or "all rows")
        images = [each.image if isinstance(each, Crop) else each for each in self.examples]
        paths = [each if isinstance(each, str | os.PathLike) else getattr(each, "filename", "") for each in images]
        return printable(f"pictures like {', '.join(os.path.basename(path) or 'an example' for path in paths)}")

    def probabilities(self) -> Floats | None:
        if self.role == "versus":
            return 1.0 * (self.distances <= self.cutoff.threshold)
        return self.cutoff.fit.probability(self.distances) if self.cutoff.fit else None


@dataclass(frozen=True, eq=False)
class Approximation:
    """`recall` is the share of the sample's hits that the range search found; None if the sample has none."""

    sample_rows: int
    recall: float | None
    distances: Floats = field(repr=False)
    """Those that the cutoff was fitted on."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scope:
    """Which rows of which collection are searched."""

    layout: Layout
    model: str | None
    model_identity: str | None
    place: str | None
    """Names the collection among all others. None for vectors in memory."""
    filter: str
    partitions: tuple[str, ...]
    as_of: datetime | None
    """When the snapshot that was searched was taken. None for a search of the collection itself."""

    @property
    def collection(self) -> str:
        return self.layout.schema.name


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Scan(Scope):
    """Of the `total` rows in the scope, `scanned` were compared with the query, and `left_out` hold a zero or NaN
    vector. The two add up to `total` unless the search was approximate."""

    keys: Keys
    """The rows' ids. A position is an index into these."""
    prompt: str | None
    cutoff: Cutoff
    distances: Floats
    """Each row's distance to `cutoff.vector`; not finite for a row that was left out."""
    boxes: Floats | None
    examples: tuple[Any, ...] = ()
    terms: tuple[Term, ...]
    """The further ones, beside the query."""
    scanned: int
    total: int
    left_out: int
    approximation: Approximation | None = None

    @property
    def all_terms(self) -> tuple[Term, ...]:
        return (Term("query", self.prompt, self.cutoff, self.distances, self.boxes, self.examples), *self.terms)

    @property
    def title(self) -> str:
        """The whole query as a person would say it."""
        return " ".join([self.all_terms[0].name, *(f"{term.role} {term.name}" for term in self.terms)])

    @property
    def meaning(self) -> str:
        """The whole query in one line. Labels are saved under it."""
        ordered = sorted(self.terms, key=lambda term: (term.role != "or", term.role, term.prompt or ""))
        words = (self.prompt or "").lower().split()
        for term in ordered:
            words += [term.role.upper(), *(term.prompt or "").lower().split()]
        return " ".join(words)

    @cached_property
    def allowed(self) -> Bools:
        """Which rows no further term rules out."""
        allowed = np.isfinite(self.distances)
        for term in (term for term in self.terms if term.role != "or"):
            allowed &= (term.distances <= term.cutoff.threshold) != (term.role == "not")
        return allowed

    @cached_property
    def within_cutoffs(self) -> Bools:
        """Which rows the terms admit together."""
        wanted = [term.distances <= term.cutoff.threshold for term in self.all_terms if term.role in ("query", "or")]
        return np.any(wanted, axis=0) & self.allowed

    def cut_at(self, threshold: float, reason: str) -> "Scan":
        """With the query's own cut moved to `threshold`."""
        cutoff, hits = self.cutoff, int((self.distances <= threshold).sum())
        status = "no_match" if not hits else "unsure" if cutoff.status == "no_match" else cutoff.status
        estimates = cutoff.estimates and Estimates()
        if isinstance(cutoff.fit, Assessment) and not self.approximation:
            estimates = cutoff.fit.estimates(threshold, hits)
        moved = replace(cutoff, threshold=threshold, reason=reason, status=status, estimates=estimates)
        return replace(Scan(**fields_of(self, Scan)), cutoff=moved)

    def boxes_at(self, positions: Ints) -> list[Box | None]:
        """Each row's best region for the query or, if only an `or` term admits the row, for that."""
        boxes = np.full((len(positions), 4), np.nan) if self.boxes is None else self.boxes[positions].astype(float)
        is_open = ~(self.distances[positions] <= self.cutoff.threshold)
        for term in self.terms:
            if term.role == "or" and term.boxes is not None:
                admitted = is_open & (term.distances[positions] <= term.cutoff.threshold)
                boxes[admitted], is_open = term.boxes[positions[admitted]], is_open & ~admitted
        found: list[Box | None] = [None] * len(positions)
        for at in np.flatnonzero(np.isfinite(boxes[:, 0])).tolist():
            found[at] = tuple(boxes[at].round(4).tolist())
        return found

    @property
    def fitted_distances(self) -> Floats:
        distances = self.approximation.distances if self.approximation else self.distances
        return distances[np.isfinite(distances)]


def scan_of(scope: Scope, keys: Keys, terms: Sequence[Term]) -> Scan:
    """The first term is the query itself."""
    query, *further = terms
    scanned, total = int(np.isfinite(query.distances).sum()), int((query.distances != GONE).sum())
    return Scan(
        **fields_of(scope, Scope),
        keys=keys,
        prompt=query.prompt,
        cutoff=query.cutoff,
        distances=query.distances,
        boxes=query.boxes,
        examples=query.examples,
        terms=tuple(further),
        scanned=scanned,
        total=total,
        left_out=total - scanned,
    )


def fields_of(value: object, kind: type[Any]) -> dict[str, Any]:
    """The fields that `value` has as an instance of the dataclass `kind`, for the next step's value."""
    return {each.name: getattr(value, each.name) for each in fields(kind)}
