"""Reads labelled vector sets: NAME.npz with `vectors` and `labels` (joined by |), and cases.jsonl."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

KINDS = ("common", "rare", "removed", "foreign")


@cache
def load(path):
    data = np.load(path)
    return data["vectors"].astype(np.float32), [labels.split("|") for labels in data["labels"]]


@dataclass
class Case:
    path: Path
    kind: str
    prompt: str

    def __post_init__(self):
        matches = np.array([self.prompt in labels for labels in load(self.path)[1]])
        self.kept = ~matches if self.kind in ("rare", "removed") else np.ones(len(matches), bool)
        if self.kind == "rare":
            self.kept[np.flatnonzero(matches)[np.linspace(0, matches.sum() - 1, 10).astype(int)]] = True
        self.truth = matches[self.kept]

    @property
    def vectors(self):
        return load(self.path)[0][self.kept]

    def figure(self, ids):
        """F1 where there are matches; hits for a removed class; whether a foreign prompt found nothing."""
        if self.kind in ("common", "rare"):
            return 2 * self.truth[ids].sum() / (len(ids) + self.truth.sum())
        return len(ids) if self.kind == "removed" else float(not len(ids))


def read_cases(folder):
    lines = map(json.loads, (Path(folder) / "cases.jsonl").read_text().splitlines())
    return [Case(Path(folder) / f"{line['set']}.npz", line["kind"], line["prompt"]) for line in lines]


def summary(cases, figures):
    """Each kind's mean over sets, of the set's mean figure (median for removed)."""
    groups = defaultdict(lambda: defaultdict(list))
    for case, figure in zip(cases, figures, strict=True):
        groups[case.kind][case.path].append(figure)
    within = dict.fromkeys(KINDS, np.mean) | {"removed": np.median}
    return {kind: round(float(np.mean([*map(within[kind], sets.values())])), 3) for kind, sets in groups.items()}
