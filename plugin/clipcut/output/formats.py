"""A result as a table, a list of paths, JSON or CSV."""

import logging
import os
from collections.abc import Callable
from typing import Any

from clipcut.cutoff.result import Estimates
from clipcut.labels.certification import Certificate
from clipcut.media.locations import check_paths
from clipcut.output.records import to_csv, to_json, to_parquet, to_table
from clipcut.search.result import SearchResult
from clipcut.support.paths import from_stored

_CHANGES = {
    "labelled_in": "Labels brought in {:,} from beyond the cut.",
    "labelled_out": "Labels took out {:,} within the cut.",
    "duplicates": "{:,} near-duplicates were dropped.",
    "capped": "{:,} were dropped by the cap.",
}

logger = logging.getLogger(__name__)


def summary(result: SearchResult) -> str:
    """How many of how many, and why."""
    cutoff, subject = result.cutoff, result.meaning if result.terms else result.prompt
    matches = int(result.matching.sum()) if result.top else len(result.positions)
    text = f"{matches:,} of {result.total - result.left_out:,} rows match {subject!r}"
    if matches and not result.terms:
        text += f" (distance at most {cutoff.threshold:.4f}, method {cutoff.method})"
    if result.filter and not result.total:
        return f"{text}: no row satisfies the filter {result.filter!r}."
    sentences = [f"{text}."]
    if result.top:
        shown = result.matching[result.positions]
        sentences.append(f"Shown are the nearest {len(shown):,}, of which {shown.sum():,} match.")
    for term in result.all_terms:
        whose = f"{term.prompt!r}, {(term.distances <= term.cutoff.threshold).sum():,} rows: " if result.terms else ""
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


def columns(rows: list[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(["id", "distance", *(name for row in rows for name in row)]))


def as_table(result: SearchResult) -> bytes:
    rows, ending = result.records(result.hits), f"{summary(result)}\n".encode(errors="backslashreplace")
    if not rows:
        return ending
    has_paths = result.layout.path_field in rows[0]
    return to_table(rows, [name for name in columns(rows) if name != "id" or not has_paths]) + b"\n" + ending


def as_paths(result: SearchResult, end: bytes = b"\n") -> bytes:
    stored: list[Any] = [hit.fields.get(result.layout.path_field) for hit in result.hits]
    check_paths(stored, result.layout)
    paths = dict.fromkeys(os.fsencode(from_stored(path)) for path in stored)  # a video, once
    if any(end in path for path in paths):
        logger.warning("A path holds a line break. Add --null, and read the list with xargs -0.")
    return b"".join(path + end for path in paths)


def as_json(result: SearchResult, certificate: Certificate | None = None) -> bytes:
    proof = {"certificate": certificate.figures()} if certificate else {}
    return to_json(result.to_dict() | proof)


def as_parquet(result: SearchResult) -> bytes:
    rows = result.records(result.hits)
    return to_parquet(rows, columns(rows))


def as_csv(result: SearchResult) -> bytes:
    rows = result.records(result.hits)
    return to_csv(rows, columns(rows))


FORMATS: dict[str, Callable[[SearchResult], bytes]] = {
    "table": as_table,
    "paths": as_paths,
    "json": as_json,
    "csv": as_csv,
    "parquet": as_parquet,
}
