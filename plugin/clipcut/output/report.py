"""A result as one HTML file that needs nothing else."""

from os import PathLike

import numpy as np

from clipcut.errors import PictureError
from clipcut.output import view
from clipcut.search.result import SearchResult
from clipcut.support import progress
from clipcut.support.files import write_file
from clipcut.support.threads import in_order

_AT_THE_CUT, _SPREAD, _SIDE = 24, 96, 280


def save_report(result: SearchResult, path: str | PathLike[str]) -> None:
    """Write `result` to the HTML file `path`, with at most 144 thumbnails (3 MB). Raises OSError if that fails."""
    result = result.without_top()
    hits = result.positions
    lists = {
        "inside": hits[::-1][:_AT_THE_CUT],
        "outside": view.beyond_cut(result, _AT_THE_CUT),
        "hits": hits[np.unique(np.linspace(0, len(hits) - 1, min(len(hits), _SPREAD)).astype(np.intp))],
    }

    def data_url(position: int) -> str:
        try:
            return view.data_url(view.thumbnail(result, position, _SIDE), "jpeg")
        except PictureError:
            return "data:,"  # the page then says that the picture is missing

    shown = np.unique(np.concatenate(list(lists.values())))
    with progress.step("Making thumbnails"):
        images = dict(zip(map(str, result.keys[shown].tolist()), in_order(data_url, shown), strict=True))
    cards = {name: view.cards(result, positions) for name, positions in lists.items()}
    write_file(path, view.render(report={"state": view.state(result), "lists": cards, "images": images}).encode())
