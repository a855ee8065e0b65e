"""Which entries of the label book are about a collection's rows as they are now.

A label belongs to a picture, not to a collection. It holds for any row that has its id and shows the same picture.
"""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from clipcut.errors import ClipcutError
from clipcut.labels.book import Entry, LabelBook
from clipcut.media.locations import PLACE_FIELDS, place_fields
from clipcut.store.layout import DIGEST_FIELD
from clipcut.store.lite.files import database_of
from clipcut.store.opening import store_at
from clipcut.store.protocol import Key, RowReader, read_vectors
from clipcut.support.arrays import Floats
from clipcut.support.text import storable

_SIGNATURE_VALUES = 64
_ANOTHER_PRECISION = 0.12  # how far apart a picture's unit vectors from two machines can be: a cosine of 0.993
_SAME_PIXELS = 0.03  # and from one machine, as after an edit of the EXIF data
_ROWS_A_READ = 8192


@dataclass(frozen=True)
class Fingerprint:
    """What tells one row's picture from another. A collection made elsewhere has only the vector."""

    key: Key
    vector: Floats
    digest: str
    file_version: str
    location: str

    @classmethod
    def of(cls, key: Key, vector: Floats, fields: Mapping[str, Any]) -> "Fingerprint":
        version = f"{fields['size']}:{fields['mtime_ns']}" if "mtime_ns" in fields else ""
        location = json.dumps({name: fields[name] for name in PLACE_FIELDS if name in fields}, default=str)
        return cls(key, vector, fields.get(DIGEST_FIELD, ""), version, location)

    def signature(self, values: int = _SIGNATURE_VALUES) -> Floats:
        """Partial sums of the vector. Two signatures lie about as far apart as their vectors."""
        shorter, longer_parts = divmod(len(self.vector), values)
        ends = np.arange(values + 1) * shorter + np.arange(values + 1).clip(max=longer_parts)
        return np.diff(np.concatenate([[0], np.cumsum(self.vector, dtype=np.float64)])[ends]).astype("<f4")

    def fits(self, entry: Entry) -> bool:
        if self.digest and entry.digest:
            return self.digest == entry.digest or self._distance_to(entry) < _SAME_PIXELS
        is_same_file = bool(self.file_version) and self.file_version == entry.file_version
        return is_same_file or self._distance_to(entry) < _ANOTHER_PRECISION

    def _distance_to(self, entry: Entry) -> float:
        theirs = np.frombuffer(entry.signature, "<f4")
        return float(np.linalg.norm(self.signature(len(theirs)) - theirs)) if len(theirs) else np.inf


@dataclass(frozen=True)
class Label:
    position: int
    entry: Entry
    vector: Floats


class Answer(NamedTuple):
    given_ns: int
    position: int
    matches: bool | None


@dataclass(frozen=True)
class Labels:
    in_use: list[Label]
    set_aside: list[Entry]
    """Those whose row now shows another picture. They count again if the picture comes back."""
    without_row: list[Entry]
    """Those that were given in this collection, on rows that are gone or not selected."""
    history: list[Answer]
    """Every answer about a row as it is now, also those that were later changed or taken back."""


class SavedLabels:
    """`place` names the collection that the rows are of."""

    def __init__(self, rows: RowReader, place: str) -> None:
        self._rows, self._place = rows, storable(place)
        self._is_own = bool(rows.layout.schema.model)
        self._book = LabelBook(database_of(place) if self._is_own else None)
        self._latest_ns = 0
        self._seen: set[tuple[Key, int]] = set()

    def load(self, prompt: str | None = None) -> Labels:
        """The latest answer for each row, to one prompt or to each."""
        by_row: dict[Key, list[Entry]] = defaultdict(list)
        for entry in self._with_earlier_evidence(self._book.read(prompt)):
            by_row[entry.row].append(entry)
            self._latest_ns = max(self._latest_ns, entry.given_ns)
            self._seen.add((entry.row, entry.given_ns))
        positions = np.flatnonzero([key in by_row for key in self._rows.keys.tolist()] if by_row else []).tolist()
        labels, confirmed = Labels([], [], [], []), []
        for position, picture in zip(positions, fingerprints(self._rows, positions), strict=True):
            entries = by_row.pop(picture.key)
            if picture.digest:  # an answer that has been tied to a digest is judged by that alone
                tied = {entry.given_ns for entry in entries if entry.digest}
                entries = [entry for entry in entries if entry.digest or entry.given_ns not in tied]
            for name, latest in _latest(entries).items():
                fitting = [entry for entry in entries if entry.prompt == name and picture.fits(entry)]
                if fitting and np.isfinite(picture.vector).all():
                    labels.history.extend(Answer(entry.given_ns, position, entry.matches) for entry in fitting)
                if fitting:
                    # With the row as it is now, so that a series of small changes of machine and model loses nothing.
                    confirmed.append(self._entry(name, picture, fitting[-1].matches, fitting[-1].given_ns))
                    if fitting[-1].matches is not None:
                        labels.in_use.append(Label(position, confirmed[-1], picture.vector))
                elif latest.matches is not None and (self._is_own or latest.collection == self._place):
                    labels.set_aside.append(latest)
        for entries in by_row.values():
            if any(entry.collection == self._place for entry in entries):
                labels.without_row.extend(each for each in _latest(entries).values() if each.matches is not None)
        self._book.complete(confirmed, prompt)
        return labels

    def has_news(self, prompt: str) -> bool:
        """Whether there are answers that were neither loaded nor saved here."""
        return any((entry.row, entry.given_ns) not in self._seen for entry in self._book.read(prompt))

    def save(self, answers: Iterable[tuple[str, Fingerprint, bool | None]]) -> int:
        """Each is a prompt, a row and whether they match. None takes a label back. Returns the time that they get."""
        now = self._latest_ns = max(time.time_ns(), self._latest_ns + 1)  # another machine's clock may be ahead
        self._book.add(entries := [self._entry(prompt, picture, matches, now) for prompt, picture, matches in answers])
        self._seen.update((entry.row, now) for entry in entries)
        return now

    def _entry(self, prompt: str, picture: Fingerprint, matches: bool | None, given_ns: int) -> Entry:
        evidence = (picture.signature().tobytes(), picture.digest, picture.file_version, picture.location)
        return Entry(prompt, picture.key, matches, given_ns, self._place, *evidence)

    def _with_earlier_evidence(self, entries: Sequence[Entry]) -> list[Entry]:
        """An entry from version 1 knows only a vector, which says nothing under another model.

        Its file's version is looked up in the embedded collection in which it was given, if that is still there.
        """
        known = {(entry.row, entry.given_ns) for entry in entries if entry.location}
        bare: dict[str, list[Entry]] = defaultdict(list)
        for entry in entries:
            if self._is_own and (entry.row, entry.given_ns) not in known and entry.collection != self._place:
                bare[entry.collection].append(entry)
        found = []
        for place, theirs in bare.items():
            if database := database_of(place):
                with suppress(ClipcutError), ExitStack() as exits:
                    rows = store_at(database, "", Path(place).name, exits).select()
                    positions = np.flatnonzero(np.isin(rows.keys, [entry.row for entry in theirs])).tolist()
                    pictures = {picture.key: picture for picture in fingerprints(rows, positions)}
                    found += [
                        entry._replace(file_version=picture.file_version, location=picture.location)
                        for entry in theirs
                        if (picture := pictures.get(entry.row)) and picture.fits(entry)
                    ]
        return sorted([*entries, *found], key=lambda entry: entry.given_ns)


def fingerprints(rows: RowReader, positions: Sequence[int]) -> list[Fingerprint]:
    found, versions = list[Fingerprint](), ["size", "mtime_ns", DIGEST_FIELD] if rows.layout.schema.model else []
    for at in range(0, len(positions), _ROWS_A_READ):
        some = np.array(positions[at : at + _ROWS_A_READ])
        vectors, fields = read_vectors(rows, some, "Labelling"), place_fields(rows, some, versions)
        found += map(Fingerprint.of, rows.keys[some].tolist(), vectors, fields)
    return found


def _latest(entries: Iterable[Entry]) -> dict[str, Entry]:
    return {entry.prompt: entry for entry in entries}
