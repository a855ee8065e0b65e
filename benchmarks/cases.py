"""The searches that a labelled set is scored by, each run with a judge that never saw the set."""

from collections import defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from clipcut import Searcher
from clipcut.cutoff.auto import judge
from clipcut.labels.refinement import Refinement
from clipcut.store.local.regions import LocalRegions, region_tables
from clipcut.store.local.store import LocalStore
from clipcut.store.region_rows import RegionBlock
from labelled_sets import LabelledSet, left_out_weights

_SPARSE_PROMPTS = 8


@dataclass(eq=False)
class Case:
    """`kept` says which of the set's rows are searched. `query` is the prompt, or a list of example pictures' Paths."""

    labelled: LabelledSet
    kind: str
    prompt: str
    query: object
    kept: np.ndarray
    truth: np.ndarray
    """Of the kept rows, as `LabelledSet.truth` gives it."""

    @classmethod
    def of(cls, labelled, kind, prompt, few=5):
        """Rare keeps only `few` of the matches, and removed keeps none."""
        truth = labelled.truth(prompt)
        kept = truth == 0 if kind in ("rare", "removed") else np.ones(len(truth), bool)
        if kind == "rare":
            kept[_evenly(np.flatnonzero(truth == 1), few)] = True
        return cls(labelled, kind, prompt, prompt, kept, truth[kept])

    def run(self, work, call="search", **options):
        with self._searcher(work) as searcher:
            return Outcome(self, getattr(searcher, call)(self.query, **options))

    def with_each(self, work, sets_of_labels):
        """The outcome of each set of labels by row, as if they were volunteered in the page."""
        with self._searcher(work) as searcher:
            refinement, outcomes = Refinement(searcher.select(), [("query", self.query)]), []
            for labels in sets_of_labels:
                refinement.answers.set(dict.fromkeys(refinement.answers.given) | labels)
                outcomes.append(Outcome(self, refinement.result()))
            return outcomes

    @contextmanager
    def _searcher(self, work):
        labelled = self.labelled
        weights = judge.WEIGHTS_FILE if labelled.fold is None else left_out_weights(work, labelled.fold)
        searcher = Searcher.from_vectors(labelled.vectors[self.kept], model=labelled.model)
        regions = None if labelled.regions is None else _stored(labelled.regions[self.kept, 1:])
        with patch.object(judge, "WEIGHTS_FILE", weights), patch.object(LocalStore, "regions", lambda _: regions):
            yield searcher


def _stored(regions):
    """As a store holds them, with boxes that no figure here needs."""
    codes = (regions * (127 / np.abs(regions).max(axis=-1, keepdims=True))).round().astype(np.int8)
    block = RegionBlock(np.arange(len(codes)), codes, np.zeros((*codes.shape[:2], 4), np.float32))
    return LocalRegions(pa.concat_tables(region_tables([block], codes.shape[-1])).combine_chunks())


class Outcome:
    def __init__(self, case, result):
        self.case, self.status, self.estimates, self.ids = case, result.status, result.estimates, result.ids
        truth = case.truth[result.positions]
        self.hits, self.right, self.matches = np.isfinite(truth).sum(), np.nansum(truth), np.nansum(case.truth)
        self.f1 = 2 * self.right / max(1, self.hits + self.matches)
        self.precision, self.recall = self.right / max(1, self.hits), self.right / max(1, self.matches)
        chances = np.zeros(len(truth)) if result.probabilities is None else result.probabilities[result.positions]
        self.chances = np.c_[chances, truth][np.isfinite(truth)]

    @property
    def is_wrong(self):
        return self.f1 < 0.5 if self.matches else self.hits > 0


def cases_by_part(sets):
    """A part is one folder's sets under one model, with the unseen ones apart."""
    by_part = defaultdict(list)
    for each in sets:
        by_part[f"{each.folder}, {each.model}{', unseen' * (each.fold is None)}"] += cases_of(each)
    return by_part


def cases_of(labelled):
    if labelled.cases:
        return [Case.of(labelled, kind, prompt, few=10) for kind, prompt in labelled.cases]
    cases = [Case.of(labelled, "common", prompt) for prompt in labelled.prompts]
    for prompt in labelled.prompts[:: -(-len(labelled.prompts) // _SPARSE_PROMPTS)]:
        if (labelled.truth(prompt) == 0).sum() >= 100:
            cases += [Case.of(labelled, kind, prompt) for kind in ("rare", "removed")]
            cases += _examples(labelled, prompt) if labelled.group == "scenes" else []
    return cases + [Case.of(labelled, "foreign", prompt) for prompt in labelled.foreign]


def _examples(labelled, prompt):
    rows = _evenly(np.flatnonzero(labelled.truth(prompt) == 1), 5)
    groups = [("example", rows[[at]]) for at in range(3)] + [("two examples", rows[[at, at - 1]]) for at in range(3)]
    for kind, shown in groups:
        truth = labelled.truth(prompt)
        truth[shown] = np.nan
        yield Case(labelled, kind, prompt, [labelled.paths[row] for row in shown], np.ones(len(truth), bool), truth)


def _evenly(rows, count):
    return rows[np.linspace(0, len(rows) - 1, count).astype(int)]


def summary(outcomes):
    """Each kind's mean over sets: of F1, of the median hits where matches were removed, or of the empty share."""
    groups = defaultdict(lambda: defaultdict(list))
    for each in outcomes:
        kind, labelled = each.case.kind, each.case.labelled
        figure = {"removed": each.hits, "foreign": each.hits == 0}.get(kind, each.f1)
        groups[labelled.group if kind == "common" else kind][labelled].append(figure)
    return {
        kind: round(float(np.mean([(np.median if kind == "removed" else np.mean)(each) for each in sets.values()])), 3)
        for kind, sets in sorted(groups.items())
    }


def honesty(outcomes):
    """How far the status and the estimates can be trusted."""
    prompts = [each for each in outcomes if each.case.kind in ("common", "rare", "removed")]
    common = [each for each in prompts if each.case.kind == "common"]
    estimated = [each for each in prompts if each.estimates.precision is not None]
    errors = [
        max(abs(each.estimates.precision - each.precision), abs(each.estimates.recall - each.recall))
        for each in estimated
        if each.case.kind == "common"
    ]
    figures = {
        "wrongly sure": np.mean([each.is_wrong for each in prompts if each.status != "unsure"]),
        "common ok": np.mean([each.status == "ok" for each in common]),
        "common estimated": len(errors) / len(common),
        "estimate error": np.median(errors),
    }
    for name in ("precision", "recall", "matches"):
        ranges = [(*getattr(each.estimates, f"{name}_range"), getattr(each, name)) for each in estimated]
        figures[f"{name} in range"] = np.mean([low <= truth <= high for low, high, truth in ranges])
    return {name: round(float(figure), 2) for name, figure in figures.items()}
