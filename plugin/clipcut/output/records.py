"""Flat records as an aligned table, CSV, JSON or Parquet, with users' text kept as text."""

import csv
import io
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from clipcut.support.text import as_json_values, printable

Records = Sequence[Mapping[str, Any]]


def to_table(rows: Records, names: Sequence[str]) -> bytes:
    cells = [list(names)] + [[_cell(row.get(name)) for name in names] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "".join("  ".join(map(str.ljust, line, widths)).rstrip() + "\n" for line in cells).encode()


def to_csv(rows: Records, names: Sequence[str]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, names))
    writer.writerows([_inert(row.get(name)) for name in names] for row in rows)
    return text.getvalue().encode(errors="backslashreplace")


def to_json(document: Mapping[str, Any] | list[Any]) -> bytes:
    """Numbers that JSON cannot hold become null."""
    try:
        text = json.dumps(document, allow_nan=False, default=str)
    except ValueError:
        text = json.dumps(as_json_values(document))
    return text.encode() + b"\n"


def to_parquet(rows: Records, names: Sequence[str]) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    def column(values: list[Any]) -> pa.Array:
        """A dynamic field may hold anything. Where that is not one plain type, it is written as JSON."""
        if not any(isinstance(value, dict) for value in values):
            with suppress(pa.ArrowException):
                return pa.array(values)
        return pa.array([None if value is None else json.dumps(value, default=str) for value in values])

    pq.write_table(pa.table({name: column([row.get(name) for row in rows]) for name in names}), file := io.BytesIO())
    return file.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, list) and value and all(isinstance(each, float) for each in value):
        return ",".join(f"{each:.2f}" for each in value)
    return "-" if value is None else f"{value:.4f}" if isinstance(value, float) else printable(str(value))


def _inert(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and _is_formula(value) else value


def from_inert(cell: str) -> str:
    """The text that `to_csv` was given."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def _is_formula(text: str) -> bool:
    return text.lstrip(" ").startswith(tuple("=+-@\t\r\n"))
