"""Distances by label, and ROC curves, as in the paper's figures 6 and 8."""

from os import PathLike

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from clipcut.errors import InputError
from clipcut.evaluation.scoring import Evaluation, PromptScores, sweep
from clipcut.output.plots import HIT_COLOUR, REST_COLOUR, check_plot_name, save_figure

MAX_PROMPTS = 50
_COLOURS = {"auto": "#14705c", "paper": "#c2352b", "best": "#333333"}


def save_evaluation_plot(evaluation: Evaluation, path: str | PathLike[str]) -> None:
    check_plot_name(path)
    count = len(evaluation.prompts)
    if count > MAX_PROMPTS:
        raise InputError(f"A plot holds {MAX_PROMPTS} prompts, not {count}. Choose some with --prompt.")
    figure = Figure(figsize=(14, 3.2 * count), layout="constrained")
    grid = figure.subplots(count, 3, squeeze=False, width_ratios=(3, 3, 2))
    for scored, (left, middle, right) in zip(evaluation.prompts, grid, strict=True):
        _histogram(left, scored, "auto")
        _histogram(middle, scored, "paper")
        _roc(right, scored)
    save_figure(figure, path, dpi=100)


def _histogram(axes: Axes, scored: PromptScores, method: str) -> None:
    distances, usable = scored.distances[method], np.isfinite(scored.distances[method])
    edges = np.histogram_bin_edges(distances[usable], 60)
    for side, colour, label in ((~scored.truth, REST_COLOUR, "others"), (scored.truth, HIT_COLOUR, "matches")):
        axes.stairs(*np.histogram(distances[side & usable], edges), fill=True, color=colour, alpha=0.8, label=label)
    for name in (method, "best") if method == scored.best_on else (method,):
        scores = scored.scores[name]
        axes.axvline(scores.threshold, color=_COLOURS[name], linestyle="--", label=f"{name}, F1 {scores.f1:.2f}")
    axes.set_title(f"“{scored.prompt[:50]}”, {method}", parse_math=False)
    axes.set(xlabel="cosine distance", ylabel="rows")
    axes.legend(frameon=False)


def _roc(axes: Axes, scored: PromptScores) -> None:
    for method, distances in scored.distances.items():
        _, right, wrong = sweep(distances, scored.truth)
        rates = np.r_[0, wrong] / max(1, (~scored.truth).sum()), np.r_[0, right] / scored.truth.sum()
        axes.plot(*rates, color=_COLOURS[method])
    for name, scores in scored.scores.items():
        wrong_rate = 0 if scores.specificity is None else 1 - scores.specificity
        axes.plot(wrong_rate, scores.recall or 0, "o", color=_COLOURS[name], label=name)
    axes.set(xlabel="false positive rate", ylabel="true positive rate")
    axes.legend(frameon=False, loc="lower right")
