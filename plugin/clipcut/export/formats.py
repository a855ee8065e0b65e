"""A result as a table, a list of paths, JSON or CSV."""

import csv
import io
import json
import math
import os
from collections.abc import Callable
from typing import Any

from clipcut.errors import InputError
from clipcut.paths import from_stored, printable
from clipcut.result import SearchResult


def summary(result: SearchResult) -> str:
    """How many of how many, and why."""
    cutoff = result.cutoff
    subject = repr(result.prompt) if result.prompt else "the query"
    text = f"{len(result.positions):,} of {result.scanned:,} rows match {subject}"
    if len(result.positions):
        text += f" (distance at most {cutoff.threshold:.4f}, method {cutoff.method})"
    text += f". {'Unsure: ' if cutoff.status == 'unsure' else ''}{cutoff.reason}"
    if result.left_out:
        text += f" {result.left_out:,} more hold a zero or NaN vector and were left out."
    return text


def records(result: SearchResult) -> list[dict[str, Any]]:
    """One flat record a hit. A stored field that is named like one of the hit's own gets the prefix `field_`."""
    flat = []
    for hit in result.hits:
        own = {"id": hit.id, "distance": hit.distance}
        fields = {name: value for name, value in hit.fields.items() if (name, value) != ("id", hit.id)}
        flat.append(own | {f"field_{name}" if name in own else name: value for name, value in fields.items()})
    return flat


def columns(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(["id", "distance", *(name for row in rows for name in row)]))


def as_table(result: SearchResult) -> bytes:
    rows = records(result)
    names = [name for name in columns(rows) if name != "id" or "path" not in rows[0]] if rows else []
    cells = [names] + [[_cell(row.get(name, "")) for name in names] for row in rows]
    widths = [max(len(line[at]) for line in cells) for at in range(len(names))]
    lines = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in cells] + [""] if rows else []
    return "\n".join([*lines, summary(result), ""]).encode()


def as_paths(result: SearchResult, end: bytes = b"\n") -> bytes:
    if any("path" not in hit.fields for hit in result.hits):
        raise InputError("These rows have no `path` field. Use --format json or csv, with --field.")
    return b"".join(os.fsencode(from_stored(hit.fields["path"])) + end for hit in result.hits)


def as_json(result: SearchResult) -> bytes:
    cutoff = result.cutoff
    document = {
        "prompt": result.prompt,
        "model": result.model,
        "method": cutoff.method,
        "status": cutoff.status,
        "reason": cutoff.reason,
        "threshold": cutoff.threshold,
        "scanned": result.scanned,
        "total": result.total,
        "hits": records(result),
    }
    return json.dumps(_finite(document), allow_nan=False, default=list).encode() + b"\n"


def as_csv(result: SearchResult) -> bytes:
    rows, text = records(result), io.StringIO()
    names = columns(rows)
    writer = csv.writer(text)
    writer.writerow(map(_inert, names))
    writer.writerows([_inert(row.get(name)) for name in names] for row in rows)
    return text.getvalue().encode()


FORMATS: dict[str, Callable[[SearchResult], bytes]] = {
    "table": as_table,
    "paths": as_paths,
    "json": as_json,
    "csv": as_csv,
}


def _cell(value: object) -> str:
    return f"{value:.4f}" if isinstance(value, float) else printable(str(value))


def _finite(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _finite(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_finite(each) for each in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _inert(value: object) -> object:
    """Keep a spreadsheet from running text as a formula."""
    if isinstance(value, dict | list):
        return json.dumps(value, ensure_ascii=False)
    return f"'{value}" if isinstance(value, str) and value.lstrip(" ").startswith(tuple("=+-@\t\r\n")) else value
