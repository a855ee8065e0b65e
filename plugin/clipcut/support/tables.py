"""Reads a table as people and spreadsheets save it."""

import csv
import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import islice, tee
from pathlib import Path
from typing import Any

from clipcut.errors import InputError
from clipcut.support.numbers import number

MAX_TABLE_BYTES = 2**30
PATH_COLUMNS = ("path", "file", "filename", "file_name", "filepath", "file_path", "image", "image_path")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 50

Row = dict[str, str]


class Quoted(str):
    """A cell whose writer marked it as text: it has quotes that it did not need, in a row where others have none."""


@lru_cache(maxsize=1024)
def column_name(heading: str) -> str:
    """A heading as it is spelt in filters: "Drive ID" becomes drive_id."""
    return re.sub(r"\W+", "_", heading.strip().casefold()).strip("_")


def check_size(path: Path) -> None:
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_TABLE_BYTES // 2**20:,} MB for a table. Split it.")


def read_rows(path: Path, key_columns: Collection[str]) -> Iterator[tuple[int, Row]]:
    """Each row's line number and trimmed cells, by `column_name`. The header is the first line with a key column."""
    check_size(path)
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            skipped, separator = _find_header(path, list(islice(file, _HEADER_WITHIN_LINES)), key_columns)
            file.seek(0)
            lines, same_lines = tee(islice(file, skipped, None))
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
            headings = [cell.strip() for cell in next(reader)]
            names = [column_name(heading) for heading in headings]
            if twice := next((name for name in names if name and names.count(name) > 1), None):
                raise InputError(f"{path} has two columns called {twice!r}. Rename one.")
            lines_read = len(list(islice(same_lines, reader.line_num)))
            for raw in reader:
                text, lines_read = "".join(islice(same_lines, reader.line_num - lines_read)), reader.line_num
                line, cells = skipped + lines_read, _trimmed(raw, text, separator)
                if any(cells[len(names) :]):
                    raise InputError(
                        f"{path}, line {line}: more cells than columns. Quote cells that hold {separator!r}."
                    )
                if any(cells) and cells != headings:
                    cells += [""] * (len(names) - len(cells))
                    yield line, {name: cell for name, cell in zip(names, cells, strict=False) if name}
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. In a spreadsheet, save it as 'CSV UTF-8'.") from None
    except csv.Error as error:
        raise InputError(f"{path} is not valid CSV: {error}. Look for an unclosed quote.") from None


def _trimmed(cells: list[str], text: str, separator: str) -> list[str]:
    """`text` is the row as the file has it, since the csv module does not tell which cells had quotes."""
    had_quotes = [f'"{cell}"' in text for cell in cells] if '"' in text else []
    if all(quoted or not cell for cell, quoted in zip(cells, had_quotes, strict=False)):
        return [cell.strip() for cell in cells]
    return [
        Quoted(cell.strip()) if quoted and separator not in cell else cell.strip()
        for cell, quoted in zip(cells, had_quotes, strict=True)
    ]


def read_json(path: Path) -> Any:
    check_size(path)
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def check_format(document: object, format: str, version: int) -> None:
    """For the files that clipcut writes."""
    if not isinstance(document, dict) or document.get("format") != format:
        raise InputError(f"it is not a {format.replace('.', ' ')} file.")
    if (found := document.get("version")) not in range(1, version + 1):
        raise InputError(f"it has version {found}, and this release reads up to {version}; upgrade clipcut.")


def first_cell(row: Row, names: Sequence[str]) -> str:
    """The cell of the first of these columns that the table has. It must not be empty."""
    name = next((name for name in names if name in row), " or ".join(names[:2]))
    if not row.get(name):
        raise InputError(f"there is no {name}.")
    return row[name]


def number_in(row: Row, name: str) -> float:
    return number(first_cell(row, [name]), name)


@contextmanager
def errors_at(where: str) -> Iterator[None]:
    """Begin the message of any InputError from the block with the file and row that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _find_header(path: Path, lines: list[str], key_columns: Collection[str]) -> tuple[int, str]:
    for skipped, line in enumerate(lines):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator), [])
            names = [name for name in map(column_name, cells) if name]
            if len(names) > 1 and not set(names).isdisjoint(key_columns):
                return skipped, separator
    raise InputError(f"{path} has no header line with a column called {' or '.join(key_columns)}, and another column.")
