"""Saved labels as a CSV file, and back. docs/formats.md describes its columns."""

import json
from collections import defaultdict
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from clipcut.errors import InputError
from clipcut.labels.book import Entry, prompt_key
from clipcut.labels.saved import SavedLabels, fingerprints
from clipcut.media.locations import PLACE_FIELDS, place_fields
from clipcut.output.records import from_inert, to_csv
from clipcut.searcher import Searcher
from clipcut.store.layout import DIGEST_FIELD
from clipcut.store.protocol import Rows
from clipcut.support import progress
from clipcut.support.files import write_file
from clipcut.support.paths import PathFinder
from clipcut.support.table_values import answer_in
from clipcut.support.tables import PATH_COLUMNS, Row, errors_at, number_in, read_rows

COLUMNS = ("prompt", "matches", *PLACE_FIELDS, "id", "digest", "set_aside")
_ANSWER_COLUMNS = ("matches", "match", "answer", "label")
_SAME_FRAME_SECONDS = 0.002  # a spreadsheet rounds the times that it saves


@dataclass(frozen=True)
class LabelImport:
    imported: int
    replaced: int
    """How many of those took the place of a saved label with the other answer."""
    skipped: dict[str, str]
    """The reason for each line that was not imported."""


@progress.step("Exporting labels")
def export_labels(searcher: Searcher, path: str | PathLike[str], *, prompt: str | None = None) -> int:
    """Write the labels saved for `searcher`, for one `prompt` or all, to the CSV file `path`. Returns how many.

    Labels whose picture changed or is gone are written too, as set aside. Raises InputError for vectors in memory.
    """
    labels = _saved_labels(searcher)[1].load(prompt and prompt_key(prompt))
    records = [_record(label.entry, is_set_aside=False) for label in labels.in_use]
    records += [_record(entry, is_set_aside=True) for entry in (*labels.set_aside, *labels.without_row)]
    records.sort(key=lambda record: (record["prompt"], str(record.get("path"))))
    write_file(path, to_csv(records, COLUMNS))
    return len(records)


@progress.step("Importing labels")
def import_labels(searcher: Searcher, path: str | PathLike[str], *, prompt: str | None = None) -> LabelImport:
    """Save the labels in the CSV file `path` for the rows of `searcher`, and return what was and was not imported.

    `prompt` is for a file without that column; of a file with it, it takes only those lines. Raises InputError, and
    imports nothing, if a line is unclear or none names a row.
    """
    table, (rows, saved) = Path(path), _saved_labels(searcher)
    finder, answers, skipped = _RowFinder(rows, table.absolute().parent), dict[tuple[str, int], bool](), {}
    for line, cells in read_rows(table, (*PATH_COLUMNS, "id")):
        where, row = f"{table}, line {line}", {name: from_inert(cell) for name, cell in cells.items()}
        with errors_at(where):
            name, matches = _prompt_of(row, prompt), _answer_of(row)
            if matches is None or (prompt and name != prompt_key(prompt)):
                continue
            if isinstance(found := finder.find(row), str):
                skipped[where] = found
            elif any(answers.setdefault((name, position), matches) != matches for position in found):
                raise InputError("an earlier line gives the other answer for this picture and prompt.")
    if not answers:
        example = "".join(f" {where}: {reason}." for where, reason in list(skipped.items())[:1])
        raise InputError(f"{table} holds no label for a row of {rows.layout.schema.name!r}.{example}")
    before = {(label.entry.prompt, label.position): label.entry.matches for label in saved.load().in_use}
    changed = {key: matches for key, matches in answers.items() if before.get(key) != matches}
    pictures = fingerprints(rows, [position for _, position in changed])
    saved.save((name, picture, changed[name, at]) for (name, at), picture in zip(changed, pictures, strict=True))
    return LabelImport(len(answers), len(changed.keys() & before.keys()), skipped)


def _saved_labels(searcher: Searcher) -> tuple[Rows, SavedLabels]:
    if searcher.place is None:
        raise InputError("Vectors in memory have no saved labels. Open a collection.")
    rows = searcher.select().rows
    return rows, SavedLabels(rows, searcher.place)


def _record(entry: Entry, is_set_aside: bool) -> dict[str, Any]:
    words = {True: "true", False: "false"}
    own = {"prompt": entry.prompt, "matches": words[bool(entry.matches)], "id": entry.row, "digest": entry.digest}
    return json.loads(entry.location or "{}") | own | {"set_aside": words[is_set_aside]}


def _prompt_of(row: Row, given: str | None) -> str:
    if not (text := row.get("prompt") or given):
        raise InputError("there is no prompt. Add that column, or give --prompt.")
    return prompt_key(text)


def _answer_of(row: Row) -> bool | None:
    """None for an empty cell."""
    cell = next((row[name] for name in _ANSWER_COLUMNS if name in row), None)
    if cell is None:
        raise InputError(f"there is no column called matches. There are: {', '.join(row)}.")
    if cell and answer_in(cell) is None:
        raise InputError(f"matches must be true, false, yes, no, 1 or 0, not {cell!r}.")
    return answer_in(cell)


class _RowFinder:
    """By path first, since spreadsheets round ids; then by content, for pictures that lie elsewhere now."""

    def __init__(self, rows: Rows, folder: Path) -> None:
        more = [DIGEST_FIELD] if rows.layout.schema.model else []
        self._fields = place_fields(rows, np.arange(len(rows.keys)), more)
        self._by_id = {str(key): position for position, key in enumerate(rows.keys.tolist())}
        self._by_path: dict[str, list[int]] = defaultdict(list)
        self._by_digest: dict[str, list[int]] = defaultdict(list)
        self._by_part: dict[tuple[str, object], list[int]] = defaultdict(list)
        for position, fields in enumerate(self._fields):
            if isinstance(path := fields.get("path"), str):
                self._by_path[path].append(position)
                self._by_part[path, fields.get("member") or _time_slot(fields.get("time"))].append(position)
            if digest := fields.get(DIGEST_FIELD):
                self._by_digest[digest].append(position)
        self._paths = PathFinder(self._by_path, folder)

    def find(self, row: Row) -> list[int] | str:
        """The positions of the rows that a line is about, or the reason why there are none."""
        digest, time = row.get("digest"), number_in(row, "time") if row.get("time") else None
        named = self._named(row, time)
        if digest and all(self._fields[at].get(DIGEST_FIELD) for at in named):
            same = [at for at in named if self._fields[at][DIGEST_FIELD] == digest]
            if not named:
                same = self._copies(digest, time, _path_in(row))
            return same or ("the picture has changed since it was labelled" if named else "there is no such row")
        if named and answer_in(row.get("set_aside", "")):
            return "it is set aside"
        return named or "there is no such row"

    def _named(self, row: Row, time: float | None) -> list[int]:
        name = _path_in(row)
        by_id = [self._by_id[row["id"]]] if row.get("id") in self._by_id else []
        if not name or not self._by_path:
            return by_id
        if not (path := self._paths.find_one(name, "its path")):
            return []
        if by_id and self._fields[by_id[0]].get("path") == path and time is None and not row.get("member"):
            return by_id  # ready-made vectors may share one path
        if time is not None:
            slots = [round(time / _SAME_FRAME_SECONDS) + step for step in (-1, 0, 1)]
            return [at for slot in slots for at in self._by_part.get((path, slot), ())][:1]
        if row.get("member"):
            return self._by_part.get((path, row["member"]), [])
        if len(self._by_path[path]) > 1:
            raise InputError(f"{name} holds many pictures. Say which with its time, member or id.")
        return self._by_path[path]

    def _copies(self, digest: str, time: float | None, name: str) -> list[int]:
        """The rows with this content and, if there are any, those of them that have kept the file's name."""
        same = [
            at
            for at in self._by_digest.get(digest, ())
            if time is None or abs(self._fields[at].get("time", -1) - time) <= _SAME_FRAME_SECONDS
        ]
        return [at for at in same if Path(self._fields[at]["path"]).name == Path(name).name] or same


def _path_in(row: Row) -> str:
    return next((row[name] for name in PATH_COLUMNS if row.get(name)), "")


def _time_slot(time: float | None) -> int | None:
    return None if time is None else round(time / _SAME_FRAME_SECONDS)
