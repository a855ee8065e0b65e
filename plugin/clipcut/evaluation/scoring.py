"""The paper's table I, for any labelled collection."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path

import numpy as np

from clipcut.errors import InputError
from clipcut.evaluation.labels import read_labels
from clipcut.searcher import Searcher
from clipcut.support import progress
from clipcut.support.arrays import Bools, Floats
from clipcut.support.text import normalised

_PROMPTS_A_PASS = 16


@dataclass(frozen=True)
class Scores:
    """Over the labelled rows. A ratio with nothing to divide by is None."""

    threshold: float
    hits: int
    f1: float | None
    precision: float | None
    recall: float | None
    accuracy: float | None
    specificity: float | None


@dataclass(frozen=True, eq=False)
class PromptScores:
    """`scores` has auto, paper and best: the threshold with the highest F1, on either method's distances.

    `best_on` names that method.
    """

    prompt: str
    scores: dict[str, Scores]
    truth: Bools = field(repr=False)
    distances: dict[str, Floats] = field(repr=False)
    best_on: str


@dataclass(frozen=True)
class Evaluation:
    prompts: tuple[PromptScores, ...]
    labelled: int
    total: int
    unmatched: tuple[str, ...]


@progress.step("Evaluating")
def evaluate(
    searcher: Searcher, labels: str | PathLike[str], *, prompts: Sequence[str] = (), filter: str = ""
) -> Evaluation:
    """Search for each label, or for each of `prompts`, and return each method's scores against the labels.

    `labels` is a CSV file, or a folder with a subfolder for each class. Cutoffs are fitted on all rows of `searcher`
    that `filter` admits. Raises InputError if the labels cannot be read, match no row, or lack a prompt.
    """
    selection = searcher.select(filter)
    rows = selection.rows
    known = read_labels(Path(labels), rows)
    names = sorted(set().union(*known.by_id.values()))
    wanted = [normalised(prompt) for prompt in prompts] or names
    if not wanted or not set(wanted) <= set(names):
        absent = next((f" {name!r}" for name in wanted if name not in names), "")
        raise InputError(f"No row has the label{absent}. The labels are: {', '.join(names[:30]) or 'all empty'}.")
    positions = np.flatnonzero([key in known.by_id for key in rows.keys.tolist()])
    row_labels = [known.by_id[key] for key in rows.keys[positions].tolist()]
    scored = []
    with progress.step("Scoring prompts", len(wanted)) as advance:
        for at in range(0, len(wanted), _PROMPTS_A_PASS):
            batch = wanted[at : at + _PROMPTS_A_PASS]
            autos, papers = selection.scan_each(batch, "auto"), selection.scan_each(batch, "paper")
            for prompt, auto, paper in zip(batch, autos, papers, strict=True):
                truth = np.array([prompt in each for each in row_labels])
                distances = {"auto": auto.distances[positions], "paper": paper.distances[positions]}
                best = {name: score(each, truth, best_threshold(each, truth)) for name, each in distances.items()}
                best_on = "auto" if (best["auto"].f1 or 0) > (best["paper"].f1 or 0) else "paper"
                scores = {
                    "auto": score(distances["auto"], truth, auto.cutoff.threshold),
                    "paper": score(distances["paper"], truth, paper.cutoff.threshold),
                    "best": best[best_on],
                }
                scored.append(PromptScores(prompt, scores, truth, distances, best_on))
            advance(len(batch))
    return Evaluation(tuple(scored), len(positions), len(rows.keys), tuple(known.unmatched))


def score(distances: Floats, truth: Bools, threshold: float) -> Scores:
    selected = distances <= threshold
    hits, matches, rows = int(selected.sum()), int(truth.sum()), len(truth)
    right, rejected = int((selected & truth).sum()), int((~selected & ~truth).sum())
    ratios = [(2 * right, hits + matches), (right, hits), (right, matches), (right + rejected, rows)]
    ratios.append((rejected, rows - matches))
    return Scores(threshold, hits, *(part / whole if whole else None for part, whole in ratios))


def sweep(distances: Floats, truth: Bools) -> tuple[Floats, Floats, Floats]:
    """Every distinct threshold, with the matches and the others that it admits."""
    usable = np.isfinite(distances)
    thresholds, index = np.unique(distances[usable], return_inverse=True)
    right, wrong = (np.cumsum(np.bincount(index, side[usable]), dtype=float) for side in (truth, ~truth))
    return thresholds, right, wrong


def best_threshold(distances: Floats, truth: Bools) -> float:
    thresholds, right, wrong = sweep(distances, truth)
    return float(thresholds[np.argmax(right / (right + wrong + truth.sum()))]) if len(thresholds) else 0.0
