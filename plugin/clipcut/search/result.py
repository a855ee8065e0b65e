"""What a search returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any, NoReturn

import numpy as np

from clipcut.cutoff.result import Estimates, Status
from clipcut.errors import InputError, StoreError
from clipcut.media.locations import place_names
from clipcut.search import documents
from clipcut.search.events import Event, find_events
from clipcut.search.hits import Hit, HitFields
from clipcut.search.membership import Members, Thinning, members_of, relabelled
from clipcut.search.passes import settle
from clipcut.search.scan import Scan, fields_of
from clipcut.store.layout import Layout
from clipcut.store.protocol import Key, Keys, Rows
from clipcut.support.arrays import Floats, Ints
from clipcut.support.running import timed
from clipcut.support.text import as_json_values, listed

_HITS_A_FETCH = 16_384


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SearchResult(Scan, Members):
    """The rows within `cutoff`, nearest first, as combined with any further `terms` and altered by `changes`.

    It is plain data, and can be pickled. `fields`, `vectors`, `iter_hits` and `recut` go back to the collection, so
    they need an open Searcher, and a result that was not pickled.
    """

    field_names: Sequence[str]
    hit_fields: HitFields
    _reader: Rows
    timings: Mapping[str, float] = field(default_factory=dict)
    """The seconds that each step of the search took, and their `total`."""

    @cached_property
    def ids(self) -> list[Key]:
        """The hits' ids, nearest first."""
        return self.keys[self.positions].tolist()

    @cached_property
    def hits(self) -> list[Hit]:
        """All hits, nearest first."""
        return self.page()

    def page(self, offset: int = 0, limit: int | None = None, output_fields: Sequence[str] | None = None) -> list[Hit]:
        """At most `limit` hits, from the one at `offset` on. Nothing is searched again.

        With `output_fields` ("*" for all), those are read from the collection, for these hits alone.
        """
        for name, number in (("offset", offset), ("limit", 0 if limit is None else limit)):
            if not isinstance(number, Integral) or number < 0:
                raise InputError(f"{name} must be a whole number of 0 or more, not {number!r}.")
        positions = self.positions[span := slice(offset, None if limit is None else offset + limit)]
        if output_fields is not None:
            return self.hits_at(positions, self.fields(positions, listed(output_fields)))
        return self.hits_at(positions, self.hit_fields.of(span))

    def to_dict(self, offset: int = 0, limit: int | None = None) -> dict[str, Any]:
        """What `--format json` prints, with the hits that `page` gives for `offset` and `limit`.

        `count` is the number of all hits. Each hit has its id as text too, in `id_str`, which JavaScript cannot round.
        """
        hits = self.records(self.page(offset, limit), has_id_str=True)
        return as_json_values(self.overview() | {"count": len(self.positions), "hits": hits})

    def events(self, gap: float = 2.0) -> list[Event]:
        """The stretches of video that match, by path and time. Those at most `gap` seconds apart are joined.

        Thinning and `top` play no part. It reads the collection, which must be open.
        """
        if gap not in self._events:
            self._events[gap] = find_events(self, self._reader, self.matching, self.labels, gap)
        return list(self._events[gap])

    @cached_property
    def _events(self) -> dict[float, list[Event]]:
        return {}

    def overview(self) -> dict[str, Any]:
        return documents.overview(self, self, self.status, self.estimates)

    def records(self, hits: Sequence[Hit], has_id_str: bool = False) -> list[dict[str, Any]]:
        has_boxes = any(term.boxes is not None for term in self.all_terms)
        return documents.records(hits, bool(self.top), has_boxes, has_id_str)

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
        names = field_names(self.layout, names)
        return replace(self, field_names=names, hit_fields=HitFields(self._reader, self.positions, names))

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

    def __getstate__(self) -> dict[str, Any]:
        """Without the connection, its credentials and the collection's vectors."""
        return fields_of(self, SearchResult) | {"_reader": _Detached(self.layout, self.keys)}


@dataclass(frozen=True)
class _Detached:
    """Stands in for the rows of a result that was pickled."""

    layout: Layout
    keys: Keys
    score_error = 0.0

    def fields(self, positions: Ints, names: Sequence[str]) -> list[dict[str, Any]]:
        return self.vectors(positions) if names else [{} for _ in positions]

    def vectors(self, positions: Ints) -> NoReturn:
        raise StoreError(
            "A result that was pickled holds its hits, and cannot read more from the collection. Ask for the fields "
            "with output_fields= when you search, or search again with SavedCutoff.of(result)."
        )


def finish(
    scan: Scan, reader: Rows, labels: Mapping[int, bool], thinning: Thinning, fields: Sequence[str] | None
) -> SearchResult:
    """The last two steps of a search: choose the members, and read their fields."""
    names, members = field_names(scan.layout, fields), members_of(scan, labels, thinning, reader)
    if thinning.top and reader.score_error and len(members.positions):  # the last place is a cut too
        last = scan.distances[members.positions[-1]]
        scan = replace(Scan(**fields_of(scan, Scan)), distances=settle(reader, scan.cutoff, scan.distances, last))
        members = members_of(scan, labels, thinning, reader)
    with timed("fields"):
        hit_fields = HitFields(reader, members.positions, names)
    return SearchResult(
        **fields_of(scan, Scan),
        **fields_of(members, Members),
        field_names=names,
        hit_fields=hit_fields,
        _reader=reader,
    )


def field_names(layout: Layout, asked: Sequence[str] | None) -> list[str]:
    """The fields asked for or, by default, those that say where a row's picture is."""
    if asked is None:
        return place_names(layout)
    layout.schema.check_fields(names := listed(asked))
    return names
