"""The histogram behind a cutoff."""

from os import PathLike
from pathlib import Path

import numpy as np
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure

from clipcut.errors import InputError
from clipcut.search.result import SearchResult
from clipcut.support.files import writing

BINS = 100
HIT_COLOUR, REST_COLOUR, CUT_COLOUR = "#7cc4b4", "#d3d8de", "#c2352b"


def check_plot_name(path: str | PathLike[str]) -> None:
    if Path(path).suffix.lower().lstrip(".") not in FigureCanvasBase.get_supported_filetypes():
        raise InputError(f"Cannot tell the picture format of {str(path)!r}. End it in .png, .svg or .pdf.")


def save_plot(result: SearchResult, path: str | PathLike[str]) -> None:
    """Draw the distances, fitted curves and threshold of `result` into `path`, as in the paper's figure 5.

    Raises InputError unless the path's ending is a picture format, and OSError if it cannot be written.
    """
    check_plot_name(path)
    result = result.without_top()
    cutoff, distances = result.cutoff, result.fitted_distances
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    axes = figure.subplots()
    if len(distances):
        density, edges = np.histogram(distances, bins=BINS, density=True)
        colours = np.where((edges[:-1] + edges[1:]) / 2 <= cutoff.threshold, HIT_COLOUR, REST_COLOUR)
        axes.bar(edges[:-1], density, np.diff(edges), align="edge", color=colours)
        along = np.linspace(edges[0], edges[-1], 400)
        for name, curve in (cutoff.fit.curves(along) if cutoff.fit else {}).items():
            axes.plot(along, curve, label=name, linewidth=1.5)
        axes.set_ylim(0, 1.15 * density.max())
    axes.axvline(cutoff.threshold, color=CUT_COLOUR, linestyle="--", label=f"threshold {cutoff.threshold:.4f}")
    subject = result.title[:70]
    counts = f"{len(result.positions):,} of {result.total - result.left_out:,} rows"
    axes.set_title(f"“{subject}”: {counts} ({cutoff.method}, {cutoff.status})", parse_math=False)
    axes.set(xlabel="cosine distance", ylabel="density")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    save_figure(figure, path, dpi=130)


def save_figure(figure: Figure, path: str | PathLike[str], dpi: int) -> None:
    with writing(path) as file:
        figure.savefig(file, format=Path(path).suffix.lower().lstrip("."), dpi=dpi)
