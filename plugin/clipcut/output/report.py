"""A result as one HTML file that needs nothing else."""

from datetime import datetime
from os import PathLike
from typing import Any

import numpy as np

from clipcut.errors import PictureError
from clipcut.labels.certification import Certificate
from clipcut.media.crops import Crop
from clipcut.media.locations import picture_fields
from clipcut.output import html, view
from clipcut.search.query.reading import read_example
from clipcut.search.result import SearchResult
from clipcut.support import progress
from clipcut.support.files import write_file
from clipcut.support.text import printable
from clipcut.support.threads import in_order

_AT_THE_CUT, _SPREAD, _EXAMPLES, _SIDE = 24, 96, 8, 280
_FILTER_CHARACTERS = 500


def save_report(result: SearchResult, path: str | PathLike[str], *, certificate: Certificate | None = None) -> None:
    """Write `result` to the HTML file `path`, with at most 144 of its pictures (3 MB). Raises OSError if that fails.

    It states the guarantee of a `certificate`.
    """
    write_file(path, report_of(result, certificate))


def report_of(result: SearchResult, certificate: Certificate | None) -> bytes:
    result = result.without_top()
    hits = result.positions
    lists = {
        "inside": view.inside_cut(result)[:_AT_THE_CUT],
        "outside": view.beyond_cut(result, _AT_THE_CUT),
        "hits": hits[np.unique(np.linspace(0, len(hits) - 1, min(len(hits), _SPREAD)).astype(np.intp))],
    }
    shown = np.unique(np.concatenate(list(lists.values())))
    fields = picture_fields(result, shown)
    with progress.step("Making thumbnails"):
        images = list(in_order(lambda row: html.row_image(row, _SIDE), fields))
    cards = [card | {"image": image} for card, image in zip(view.cards(result, shown, fields), images, strict=True)]
    examples = [each for term in result.all_terms for each in term.examples][:_EXAMPLES]
    report = {
        "state": view.state(result),
        "cards": cards,
        "lists": {name: np.searchsorted(shown, positions).tolist() for name, positions in lists.items()},
        "examples": list(map(_example_card, examples)),
    }
    return html.render("report.html", report=report, about=_about(result), certificate=certificate).encode()


def _example_card(example: Any) -> dict[str, Any]:
    try:
        image = html.data_url(html.as_jpeg(read_example(example).copy(), _SIDE), "jpeg")
    except PictureError:
        image = html.MISSING
    return {"image": image, "box": example.box if isinstance(example, Crop) else None}


def _about(result: SearchResult) -> dict[str, str]:
    """What a reader needs to repeat the search."""
    when = "%Y-%m-%d %H:%M %Z"
    about = {
        "Collection": result.collection,
        "Filter": result.filter[:_FILTER_CHARACTERS] + " …" * (len(result.filter) > _FILTER_CHARACTERS) or "none",
        "Partitions": ", ".join(result.partitions),
        "Duplicates": f"dropped within distance {result.dedupe:g}" if result.dedupe else "",
        "Caps": ", ".join(f"{cap} for each {name}" for name, cap in result.max_per.items()),
        "Model": result.model or "not recorded",
        "Method": result.cutoff.method + ", approximate" * bool(result.approximation),
        "Rows as of": result.as_of.astimezone().strftime(when) if result.as_of else "",
        "Made": datetime.now().astimezone().strftime(when),
    }
    return {name: printable(text) for name, text in about.items() if text}
