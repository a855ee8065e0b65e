"""What a search returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from clipcut.cutoff.result import Estimates, Status
from clipcut.media.crops import Box
from clipcut.media.locations import PLACE_FIELDS
from clipcut.search.membership import Members, Thinning, members_of, relabelled
from clipcut.search.passes import settle
from clipcut.search.scan import Scan, fields_of
from clipcut.store.layout import Schema
from clipcut.store.protocol import Key, Rows
from clipcut.support.arrays import Floats, Ints
from clipcut.support.text import listed

_HITS_A_FETCH = 16_384


@dataclass(frozen=True, slots=True)
class Hit:
    """One row of a result: its id, its cosine distance to the cutoff's vector, and the fields that were asked for."""

    id: Key
    distance: float
    fields: Mapping[str, Any]
    probability: float | None = None
    """The estimated chance that this row is a match. The paper's method and a saved cutoff give none."""
    matches: bool = True
    """False only in a search with `top`, for a row on the far side of the cut."""
    box: Box | None = None
    """In a collection with regions, the nearest one: x0, y0, x1 and y1, as fractions of the upright picture."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SearchResult(Scan, Members):
    """The rows within `cutoff`, nearest first, as combined with any further `terms` and altered by `changes`.

    It is plain data. `fields`, `vectors`, `iter_hits` and `recut` go back to the collection, which must be open.
    """

    field_names: Sequence[str]
    hit_fields: Sequence[Mapping[str, Any]]
    _reader: Rows

    @cached_property
    def ids(self) -> list[Key]:
        return self.keys[self.positions].tolist()

    @cached_property
    def hits(self) -> list[Hit]:
        return self.hits_at(self.positions, self.hit_fields or [{} for _ in self.positions])

    @property
    def status(self) -> Status:
        """`cutoff.status` or, for a query of several terms, that of the whole."""
        if not self.terms:
            return self.cutoff.status
        is_sure = all(term.cutoff.status != "unsure" for term in self.all_terms)
        return "unsure" if not is_sure else "ok" if self.matching.any() else "no_match"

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

    def fields(self, positions: Ints, names: Sequence[str]) -> list[dict[str, Any]]:
        """The fields `names` ("*" for all) of the rows at `positions`. Raises InputError for an unknown name."""
        self.layout.schema.check_fields(names)
        return self._reader.fields(positions, names)

    def vectors(self, positions: Ints) -> Floats | None:
        """The unit vectors of the rows at `positions`, or None if the collection's index does not hold them."""
        return self._reader.vectors(positions)

    def iter_hits(self, output_fields: Sequence[str] = ("*",)) -> Iterator[Hit]:
        """Yield the hits with `output_fields`, read a page at a time. Raises InputError for an unknown name."""
        for at in range(0, len(self.positions), _HITS_A_FETCH):
            page = self.positions[at : at + _HITS_A_FETCH]
            yield from self.hits_at(page, self.fields(page, output_fields))

    def hits_at(self, positions: Ints, fields: Sequence[Mapping[str, Any]]) -> list[Hit]:
        """A `Hit` for each row at `positions`, with its `fields`."""
        chances = [None] * len(positions) if self.probabilities is None else self.probabilities[positions].tolist()
        ids, distances, matches = (each[positions].tolist() for each in (self.keys, self.distances, self.matching))
        return list(map(Hit, ids, distances, fields, chances, matches, self.boxes_at(positions)))

    def with_fields(self, names: Sequence[str] | None) -> "SearchResult":
        """The same hits with the fields `names` or, for None, with where their pictures are."""
        names = field_names(self.layout.schema, names)
        return replace(self, field_names=names, hit_fields=self.fields(self.positions, names))

    def without_top(self) -> "SearchResult":
        """The result whose hits are the matches, for a picture of the cut."""
        thinning = Thinning(dedupe=self.dedupe, max_per=self.max_per)
        return finish(self, self._reader, self.labels, thinning, ()) if self.top else self

    def recut(self, threshold: float, reason: str) -> "SearchResult":
        """The same search, cut at `threshold`, with `reason` as its cutoff's."""
        scan = self.cut_at(threshold, reason)
        if self._reader.score_error:
            scan = replace(scan, distances=settle(self._reader, scan.cutoff, scan.distances))
        return finish(scan, self._reader, self.labels, self, self.field_names)

    def relabelled(self, labels: Mapping[int, bool]) -> "SearchResult":
        """The same cutoffs and thinning, with the rows of `labels`, by position, in or out as those say."""
        return replace(self, **fields_of(relabelled(self, self, labels), Members)).with_fields(self.field_names)

    def __repr__(self) -> str:
        return f"<SearchResult {self.meaning!r}: {len(self.positions)} of {self.total} rows, {self.status}>"


def finish(
    scan: Scan, reader: Rows, labels: Mapping[int, bool], thinning: Thinning, fields: Sequence[str] | None
) -> SearchResult:
    """The last two steps of a search: choose the members, and read their fields."""
    names, members = field_names(scan.layout.schema, fields), members_of(scan, labels, thinning, reader)
    if thinning.top and reader.score_error and len(members.positions):  # the last place is a cut too
        last = scan.distances[members.positions[-1]]
        scan = replace(Scan(**fields_of(scan, Scan)), distances=settle(reader, scan.cutoff, scan.distances, last))
        members = members_of(scan, labels, thinning, reader)
    return SearchResult(
        **fields_of(scan, Scan),
        **fields_of(members, Members),
        field_names=names,
        hit_fields=reader.fields(members.positions, names) if names else (),
        _reader=reader,
    )


def field_names(schema: Schema, asked: Sequence[str] | None) -> list[str]:
    """The fields asked for or, by default, those that say where a row's picture is."""
    if asked is None:
        return [name for name in (PLACE_FIELDS if schema.model else ["path"]) if schema.has_field(name)]
    schema.check_fields(names := listed(asked))
    return names
