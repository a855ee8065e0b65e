"""Joins labels, from a CSV file or from class folders, to rows."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from clipcut.errors import InputError
from clipcut.media.kinds import PICTURE_ENDINGS, in_system_folder
from clipcut.store.protocol import Key, RowReader
from clipcut.support import progress
from clipcut.support.paths import PathFinder
from clipcut.support.tables import PATH_COLUMNS, read_rows
from clipcut.support.text import normalised

LABEL_COLUMNS = ("labels", "label", "class", "classes", "tags", "tag", "category", "prompt")


@dataclass(frozen=True)
class Labels:
    by_id: dict[Key, set[str]]
    unmatched: list[str]
    """The paths or ids that no row has."""


@progress.step("Matching labels to rows")
def read_labels(source: Path, rows: RowReader) -> Labels:
    keys = rows.keys.tolist()
    by_text = {str(key): key for key in keys}
    by_path: dict[str, list[Key]] = defaultdict(list)
    if rows.layout.schema.has_field(path_field := rows.layout.path_field):
        for key, fields in zip(keys, rows.fields(np.arange(len(keys)), [path_field]), strict=True):
            if fields.get(path_field):
                by_path[fields[path_field]].append(key)
    finder = PathFinder(by_path, source.absolute().parent)
    by_id: dict[Key, set[str]] = defaultdict(set)
    unmatched = []
    for where, path, key, labels in labelled_entries(source):
        found = by_path.get(finder.find_one(path, where) or "", []) if path else []
        if key in by_text and (not path or not by_path or by_text[key] in found):  # one frame of a video
            found = [by_text[key]]
        for each in found:
            by_id[each].update(filter(None, map(normalised, labels)))
        if not found:
            unmatched.append(path or key)
    if not by_id:
        example = f" Its first is {unmatched[0]!r}." if unmatched else ""
        raise InputError(f"No entry in {source} matches a row of {rows.layout.schema.name!r}.{example}")
    return Labels(dict(by_id), unmatched)


def labelled_entries(source: Path) -> Iterator[tuple[str, str, str, list[str]]]:
    """Each entry's place, path, id and labels."""
    return _from_folders(source) if source.is_dir() else _from_table(source)


def _from_table(table: Path) -> Iterator[tuple[str, str, str, list[str]]]:
    for line, row in read_rows(table, (*PATH_COLUMNS, "id")):
        labels = next((row[name] for name in LABEL_COLUMNS if name in row), None)
        if labels is None:
            raise InputError(f"{table} has no column called labels, label or class. It has: {', '.join(row)}.")
        path, key = next((row[name] for name in PATH_COLUMNS if name in row), ""), row.get("id", "")
        if not path and not key:
            raise InputError(f"{table}, line {line}: there is neither a path nor an id.")
        yield f"{table}, line {line}", path, key, re.split(r"[|;,]", labels)


def _from_folders(root: Path) -> Iterator[tuple[str, str, str, list[str]]]:
    for folder in sorted(each for each in root.absolute().iterdir() if each.is_dir() and each.name[0] != "."):
        for file in sorted(folder.rglob("[!.]*")):
            if file.suffix.lower() in PICTURE_ENDINGS and not in_system_folder(str(file), str(root.absolute())):
                yield os.fspath(root), os.fspath(file), "", [folder.name]
