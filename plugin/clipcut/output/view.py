"""What the page shows of a result. The review page and the report share it."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from clipcut.media.locations import Location
from clipcut.output.formats import changes_after_the_cut
from clipcut.search.result import SearchResult
from clipcut.search.scan import Term
from clipcut.store.protocol import Key
from clipcut.support.arrays import Ints
from clipcut.support.text import printable

_BARS, _STEPS_A_BAR = 100, 10


def state(result: SearchResult) -> dict[str, Any]:
    return {
        "title": result.title,
        "status": result.status,
        "reason": " ".join([result.cutoff.reason] * (not result.terms) + changes_after_the_cut(result)),
        "terms": [_described(term) for term in result.all_terms] if result.terms else [],
        "threshold": result.cutoff.threshold,
        "hits": len(result.positions),
        "total": result.total - result.left_out,
        "labels": len(result.labels),
        "estimates": result.estimates and vars(result.estimates),
        **_histogram(result),
    }


def _described(term: Term) -> dict[str, Any]:
    rows = int((term.distances <= term.cutoff.threshold).sum())
    return {"role": term.role, "name": term.name, "rows": rows, "status": term.cutoff.status}


def _histogram(result: SearchResult) -> dict[str, Any]:
    distances, fit = np.sort(result.fitted_distances), result.cutoff.fit
    span = [float(distances[0]), float(distances[-1])] if len(distances) else [0.0, 1.0]
    margin = max(span[1] - span[0], 1e-3) * 0.02
    low, high = span[0] - margin, span[1] + margin
    steps = np.linspace(low, high, _BARS * _STEPS_A_BAR + 1)
    curves = fit.curves(steps[::5]) if fit else {}
    rows_a_bar = len(distances) * (high - low) / _BARS
    return {
        "range": [low, high],
        "within": np.searchsorted(distances, steps, side="right").tolist(),
        "curves": {name: np.nan_to_num(curve * rows_a_bar).round(5).tolist() for name, curve in curves.items()},
    }


def inside_cut(result: SearchResult) -> Ints:
    """The hits that the query's own cut admits, from the cut inwards."""
    hits = result.positions
    return hits[result.distances[hits] <= result.cutoff.threshold][::-1]


def beyond_cut(result: SearchResult, count: int) -> Ints:
    """The nearest rows that only the query's own cut leaves out."""
    outside = np.flatnonzero((result.distances > result.cutoff.threshold) & result.allowed)
    outside = outside[~np.isin(outside, result.positions)]
    nearest = outside[np.argpartition(result.distances[outside], count)[:count]] if len(outside) > count else outside
    return nearest[np.argsort(result.distances[nearest], kind="stable")]


def cards(result: SearchResult, positions: Ints, fields: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """`fields` are those that `picture_fields` gives."""
    hits = result.hits_at(positions, fields)
    return [
        card_of(hit.id, hit.fields) | {"probability": hit.probability, "box": hit.box} | mark
        for hit, mark in zip(hits, marks(result, positions), strict=True)
    ]


def marks(result: SearchResult, positions: Ints) -> list[dict[str, Any]]:
    """What a label on any picture may change on these rows' cards."""
    columns = positions.tolist(), result.distances[positions].tolist(), np.isin(positions, result.positions).tolist()
    return [
        {"label": result.labels.get(position), "distance": distance, "isHit": is_hit}
        for position, distance, is_hit in zip(*columns, strict=True)
    ]


def card_of(key: Key, fields: Mapping[str, Any]) -> dict[str, Any]:
    """The id is text, since JavaScript would round a 63-bit number."""
    location = Location.of(fields) if isinstance(fields.get("path"), str) else Location(str(key))
    file = os.path.basename(location.member or location.path)
    return {"id": str(key), "name": printable(str(location)), "file": printable(file), "time": location.time}
