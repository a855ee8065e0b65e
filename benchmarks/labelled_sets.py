"""Reads labelled sets, as vectors of each model. A folder of sets has one of two layouts.

Pictures: `sets.json` gives each set's `group` (objects or scenes) and its `foreign` prompts, which match nothing.
`NAME/labels.csv` has the columns path, labels and ignore; the last two are joined by |.

Vectors of the fast model: `NAME.npz` holds `vectors` and `labels` (joined by |), and `cases.jsonl` has a line with the
`set`, `kind` and `prompt` of each case.
"""

import argparse
import csv
import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from clipcut import Searcher, ingest_images
from clipcut.defaults import DEFAULT_MODEL, FAST_MODEL
from clipcut.support.arrays import unit

FOLDS = 6
UNSEEN = ("cityscapes", "sun14")  # took no part in any choice, nor in the weights that ship
SAME_PHOTOS = {"dawn": "road-weather", "bdd-daynight": "road-weather"}
MIN_MATCHES, MAX_SHARE = 10, 0.85


@dataclass(eq=False)
class LabelledSet:
    folder: Path
    name: str
    model: str
    group: str
    vectors: np.ndarray = field(repr=False)
    labels: list = field(repr=False)
    ignored: list = field(repr=False)
    foreign: list
    cases: list | None = field(default=None, repr=False)
    """The (kind, prompt) of each case, where the set lists its own."""
    paths: list | None = field(default=None, repr=False)
    fold: int | None = None
    """Sets are left out a fold at a time. An unseen set has none."""
    regions: np.ndarray | None = field(default=None, repr=False)
    """Each picture's own vector and then its regions', shape (rows, 1 + regions, dimension)."""

    @cached_property
    def prompts(self):
        counts = Counter(label for labels in self.labels for label in labels)
        return sorted(label for label, count in counts.items() if MIN_MATCHES <= count <= MAX_SHARE * len(self.labels))

    def truth(self, prompt):
        """For each row 1 if it matches, 0 if not, and NaN if it counts neither way."""
        truth = np.array([prompt in labels for labels in self.labels], float)
        truth[np.array([prompt in labels for labels in self.ignored]) & (truth == 0)] = np.nan
        return truth


def command_line(description):
    """The work folder, the folders of sets, and whether regions are wanted."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("work", type=Path)
    parser.add_argument("folders", nargs="+")
    parser.add_argument("--regions", action="store_true")
    given = parser.parse_args()
    return given.work, given.folders, given.regions


def read_sets(folders, work, regions=False):
    """Pictures are ingested into databases under `work`, so only the first run embeds them.

    With `regions`, they are the sets of pictures under the default model. Their folds are the same either way.
    """
    sets, models = [], [DEFAULT_MODEL] if regions else [DEFAULT_MODEL, FAST_MODEL]
    for folder in map(Path, folders):
        if (folder / "sets.json").exists():
            for name, about in json.loads((folder / "sets.json").read_text()).items():
                sets += [_picture_set(folder / name, about, model, Path(work), regions) for model in models]
        else:
            cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
            sets += [_vector_set(path, cases) for path in sorted(folder.glob("*.npz"))]
    families = sorted({SAME_PHOTOS.get(each.name, each.name) for each in sets} - set(UNSEEN))
    for each in sets:
        if each.name not in UNSEEN:
            each.fold = families.index(SAME_PHOTOS.get(each.name, each.name)) % FOLDS
    return [each for each in sets if each.model in models]


def _picture_set(folder, about, model, work, regions):
    with open(folder / "labels.csv", newline="", encoding="utf-8") as file:
        table = {str((folder / row["path"]).resolve()): row for row in csv.DictReader(file)}
    work.mkdir(parents=True, exist_ok=True)
    database = work / f"{folder.name}_{'regions' if regions else model.replace('/', '_')}.db"
    ingest_images(database, "frames", [], listed=list(table), model=model, regions=regions)
    selection = Searcher.open(database).select()
    rows = selection.rows
    everything = np.arange(len(rows.keys))
    paths = [row["path"] for row in rows.fields(everything, ["path"])]
    order = np.argsort(paths)
    labels, ignored = ([_split(table[paths[at]][column]) for at in order] for column in ("labels", "ignore"))
    content = (rows.vectors(order), labels, ignored, about["foreign"])
    more = {"paths": list(map(Path, sorted(paths))), "regions": selection.by_region.vectors(order) if regions else None}
    return LabelledSet(folder.parent, folder.name, model, about["group"], *content, **more)


def _vector_set(path, all_cases):
    data, cases = np.load(path), [(case["kind"], case["prompt"]) for case in all_cases if case["set"] == path.stem]
    labels, foreign = [_split(text) for text in data["labels"]], [prompt for kind, prompt in cases if kind == "foreign"]
    vectors, ignored = unit(data["vectors"].astype(np.float32)), [set()] * len(labels)
    return LabelledSet(path.parent, path.stem, FAST_MODEL, "vectors", vectors, labels, ignored, foreign, cases)


def _split(text):
    return set(text.split("|")) - {""}


def left_out_weights(work, fold):
    """Where the judge's weights lie that were fitted without this fold."""
    return Path(work) / f"judge-without-{fold}.npz"
