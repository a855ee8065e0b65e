"""A result as a table, a list of paths, JSON or CSV."""

import logging
import os
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from clipcut.errors import InputError
from clipcut.export.records import to_csv, to_json, to_table
from clipcut.paths import from_stored
from clipcut.result import SearchResult

logger = logging.getLogger(__name__)


def summary(result: SearchResult) -> str:
    """How many of how many, and why."""
    cutoff = result.cutoff
    subject = repr(result.prompt) if result.prompt else "the query"
    text = f"{len(result.positions):,} of {result.total - result.left_out:,} rows match {subject}"
    if len(result.positions):
        text += f" (distance at most {cutoff.threshold:.4f}, method {cutoff.method})"
    text += f". {'Unsure: ' if cutoff.status == 'unsure' else ''}{cutoff.reason}"
    if (estimates := cutoff.estimates) and estimates.precision is not None and estimates.recall is not None:
        text += (
            f" Estimated without labels: precision {estimates.precision:.2f}, recall {estimates.recall:.2f},"
            f" {estimates.matches:,.0f} matches in all."
        )
    if sampled := result.approximation:
        recall = "unknown" if sampled.recall is None else f"{sampled.recall:.1%}"
        text += f" Approximate: fitted on {sampled.sample_rows:,} sampled rows, where recall is {recall}."
    if result.left_out:
        text += f" {result.left_out:,} more hold a zero or NaN vector and were left out."
    return text


def records(result: SearchResult) -> list[dict[str, Any]]:
    """One flat record a hit. A stored field that is named like one of the hit's own gets the prefix `field_`."""
    flat = []
    for hit in result.hits:
        own = {"id": hit.id, "distance": hit.distance}
        if hit.probability is not None:
            own["probability"] = round(hit.probability, 4)
        fields = {name: value for name, value in hit.fields.items() if (name, value) != ("id", hit.id)}
        flat.append(own | {f"field_{name}" if name in own else name: value for name, value in fields.items()})
    return flat


def columns(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(["id", "distance", *(name for row in rows for name in row)]))


def as_table(result: SearchResult) -> bytes:
    rows, ending = records(result), f"{summary(result)}\n".encode()
    if not rows:
        return ending
    return to_table(rows, [name for name in columns(rows) if name != "id" or "path" not in rows[0]]) + b"\n" + ending


def as_paths(result: SearchResult, end: bytes = b"\n") -> bytes:
    if any("path" not in hit.fields for hit in result.hits):
        raise InputError("These rows have no `path` field. Use --format json or csv, with --field.")
    paths = dict.fromkeys(os.fsencode(from_stored(hit.fields["path"])) for hit in result.hits)  # a video, once
    if any(end in path for path in paths):
        logger.warning("A path holds a line break. Add --null, and read the list with xargs -0.")
    return b"".join(path + end for path in paths)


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
        "left_out": result.left_out,
        "approximation": result.approximation
        and {"sample_rows": result.approximation.sample_rows, "recall": result.approximation.recall},
        "estimates": asdict(cutoff.estimates) if cutoff.estimates else None,
        "hits": records(result),
    }
    return to_json(document)


def as_csv(result: SearchResult) -> bytes:
    rows = records(result)
    return to_csv(rows, columns(rows))


FORMATS: dict[str, Callable[[SearchResult], bytes]] = {
    "table": as_table,
    "paths": as_paths,
    "json": as_json,
    "csv": as_csv,
}
