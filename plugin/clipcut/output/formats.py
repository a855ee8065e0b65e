"""A result as a table, a list of paths, JSON or CSV."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from typing import Any

from clipcut.cutoff.result import Estimates
from clipcut.labels.certification import Certificate
from clipcut.media.locations import check_paths
from clipcut.output.records import to_csv, to_json, to_parquet, to_table
from clipcut.search.events import Event
from clipcut.search.result import SearchResult
from clipcut.support.paths import from_stored, shortened, to_stored
from clipcut.support.text import printable

_CHANGES = {
    "labelled_in": "Labels brought in {:,} from beyond the cut.",
    "labelled_out": "Labels took out {:,} within the cut.",
    "duplicates": "{:,} near-duplicates were dropped.",
    "capped": "{:,} were dropped by the cap.",
}

logger = logging.getLogger(__name__)


def summary(result: SearchResult, events: Sequence[Event] | None = None) -> str:
    """How many of how many, and why."""
    cutoff, subject = result.cutoff, result.title
    matches = int(result.matching.sum()) if result.top else len(result.positions)
    text = f"{matches:,} of {result.total - result.left_out:,} rows match {subject!r}"
    if matches and not result.terms:
        text += f" (distance at most {cutoff.threshold:.4f}, method {cutoff.method})"
    if cutoff.method == "filter":
        text = f"{matches:,} rows satisfy the filter" if not result.terms else text
    if result.filter and not result.total:
        return f"{text}: no row satisfies the filter {result.filter!r}." if result.prompt else f"{text}."
    sentences = [f"{text}."]
    if events is not None:
        sentences.append(f"Events: {len(events):,}, of {sum(each.end - each.start for each in events):,.0f} s in all.")
    if result.top:
        shown = result.matching[result.positions]
        sentences.append(f"Shown are the nearest {len(shown):,}, of which {shown.sum():,} match.")
    for term in result.all_terms:
        within = f"{(term.distances <= term.cutoff.threshold).sum():,}"
        if term.role == "versus":
            sentences.append(f"{within} rows are nearer to the query than to {term.name!r}.")
            continue
        whose = f"{term.name!r} alone finds {within}. " if result.terms else ""
        sentences.append(f"{whose}{'Unsure: ' if term.cutoff.status == 'unsure' else ''}{term.cutoff.reason}")
    sentences += changes_after_the_cut(result)
    sentences += _estimated(result.estimates)
    if sampled := result.approximation:
        recall = "unknown" if sampled.recall is None else f"{sampled.recall:.1%}"
        sentences.append(f"Approximate: fitted on {sampled.sample_rows:,} sampled rows, where recall is {recall}.")
    if result.left_out:
        sentences.append(f"{result.left_out:,} more hold a zero or NaN vector and were left out.")
    return " ".join(sentences)


def changes_after_the_cut(result: SearchResult) -> list[str]:
    return [_CHANGES[name].format(len(ids)) for name, ids in vars(result.changes).items() if ids]


def _estimated(estimates: Estimates | None) -> list[str]:
    if not (estimates and estimates.precision_range and estimates.recall_range):
        return []
    right, found = ("{:.0%} to {:.0%}".format(*each) for each in (estimates.precision_range, estimates.recall_range))
    return [f"Estimated: {right} of the hits are right, and they hold {found} of all matches."]


def formatted(result: SearchResult, format: str, events: Sequence[Event] | None = None, end: bytes = b"\n") -> bytes:
    """The hits as a table, paths, JSON, CSV or Parquet. Each path is followed by `end`.

    JSON gains any `events`, and the other formats list them in place of the hits.
    """
    if format == "json":
        return as_json(result, events=events)
    rows, names = _rows(result, events)
    if format == "paths":
        return _paths(result, [row.get(result.layout.path_field if events is None else "path") for row in rows], end)
    if format == "table":
        return _table(rows, names, result) + f"{summary(result, events)}\n".encode(errors="backslashreplace")
    return (to_csv if format == "csv" else to_parquet)(rows, names)


def brief_table(result: SearchResult, events: Sequence[Event] | None, most_rows: int) -> bytes:
    """For a person: the first rows, with their paths from the folder that holds them all."""
    (rows, names), lines = _rows(result, events, most_rows), []
    field = result.layout.path_field if events is None else "path"
    if rows and all(isinstance(row.get(field), str) for row in rows):
        folder, paths = shortened([from_stored(row[field]) for row in rows])
        rows = [row | {field: path} for row, path in zip(rows, paths, strict=True)]
        lines += [f"These are in {folder}"] * bool(folder)
    if rows and (more := len(result.positions if events is None else events) - len(rows)):
        lines.append(f"{more:,} more are not shown. To list all, add --format table, or --output FILE.")
    ending = "".join(f"{printable(line)}\n" for line in [*lines, summary(result, events)])
    return _table(rows, names, result) + ending.encode()


def as_json(
    result: SearchResult, certificate: Certificate | None = None, events: Sequence[Event] | None = None
) -> bytes:
    more: dict[str, Any] = {"certificate": certificate.figures()} if certificate else {}
    return to_json(result.to_dict() | more | ({} if events is None else {"events": _rows(result, events)[0]}))


def _rows(
    result: SearchResult, events: Sequence[Event] | None, limit: int | None = None
) -> tuple[list[dict[str, Any]], list[str]]:
    """Flat records, and their columns."""
    if events is not None:
        rows = [vars(event) | {"path": to_stored(event.path)} for event in events[:limit]]
        return rows, [each.name for each in dataclasses.fields(Event)]
    rows = result.records(result.page(limit=limit))
    return rows, list(dict.fromkeys(["id", "distance", *(name for row in rows for name in row)]))


def _table(rows: list[dict[str, Any]], names: list[str], result: SearchResult) -> bytes:
    has_paths = result.layout.path_field in names
    return to_table(rows, [name for name in names if name != "id" or not has_paths]) + b"\n" if rows else b""


def _paths(result: SearchResult, stored: list[Any], end: bytes) -> bytes:
    check_paths(stored, result.layout)
    paths = dict.fromkeys(os.fsencode(from_stored(path)) for path in stored)  # a video, once
    if any(end in path for path in paths):
        logger.warning("A path holds a line break. Add --null, and read the list with xargs -0.")
    return b"".join(path + end for path in paths)
