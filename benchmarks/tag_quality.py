"""The figures of docs/quality.md under "Groups", on the sets that give each picture one label.

Usage: python benchmarks/tag_quality.py [--regions] WORK SETS_FOLDER...
"""

from collections import Counter

import numpy as np

from clipcut import Searcher
from labelled_sets import command_line, read_sets

_MOST_MEMBERS, _RARE_ROWS = 10, 10


def figures(labelled):
    truth = np.array([min(labels) for labels in labelled.labels])
    members = sorted(label for label, count in Counter(truth.tolist()).items() if count >= 15)
    members = members[:: -(-len(members) // _MOST_MEMBERS)]
    vectors, truth = labelled.vectors[np.isin(truth, members)], truth[np.isin(truth, members)]

    def chosen(members, kept=slice(None)):
        tags = Searcher.from_vectors(vectors[kept], model=labelled.model).tag(groups={"group": members})
        return np.array([each or "" for each in tags.values["group"]])

    left_out, absent, rare = [], [], []
    for member in members if len(members) > 2 else ():
        is_its = truth == member
        left_out.append((chosen([each for each in members if each != member])[is_its] == "").mean())
        absent.append((chosen(members, ~is_its) == member).mean())
        kept = ~is_its | (is_its.cumsum() <= _RARE_ROWS)
        found = chosen(members, kept) == member
        rare.append(2 * (found & is_its[kept]).sum() / (found.sum() + _RARE_ROWS))
    return {
        "accuracy": (chosen(members) == truth).mean(),
        "none for a class left out": np.mean(left_out or [np.nan]),
        "rows given an absent member": np.mean(absent or [np.nan]),
        "F1 of a member with 10 rows": np.mean(rare or [np.nan]),
        "none from an unrelated group": (chosen(labelled.foreign[:3]) == "").mean(),
    }, np.round(left_out, 2)


if __name__ == "__main__":
    work, folders, regions = command_line(__doc__)
    for each in read_sets(folders, work, regions):
        if all(len(labels) == 1 for labels in each.labels):
            means, by_class = figures(each)
            print(each.name, each.model, {name: round(float(mean), 2) for name, mean in means.items()}, by_class)
