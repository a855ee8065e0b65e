"""The figures on labels in docs/quality.md: what answers gain, and what one-sided and mistaken ones cost.

Usage: python benchmarks/label_quality.py [--regions] WORK SETS_FOLDER...    after benchmarks/fit_judge.py
"""

from collections import defaultdict
from dataclasses import replace
from itertools import combinations

import numpy as np

from cases import cases_by_part, summary
from clipcut.defaults import DEFAULT_MODEL
from labelled_sets import command_line, read_sets

_FEWEST_RIGHT_HITS, _FEWEST_SHARED_ROWS, _MOST_PAIRS = 15, 20, 40


def taught(work, case, mistake_rate=0, **terms):
    """With 40 answers to the questions that `refine` asks."""
    is_mistaken = np.random.default_rng(0).random(len(case.truth)) < mistake_rate

    def answer(row):
        return None if np.isnan(case.truth[row]) else bool(case.truth[row] != is_mistaken[row])

    return case.run(work, "refine", label=answer, **terms)


def volunteered(work, plain_outcomes):
    """The change in F1, and the share of the hits that come or go, after labels of one side or a mistaken one."""
    figures, random = defaultdict(list), np.random.default_rng(0)
    for before in (each for each in plain_outcomes if each.right >= _FEWEST_RIGHT_HITS):
        truth, hits = before.case.truth, random.permutation(before.ids)
        right, wrong = hits[truth[hits] == 1].tolist(), hits[truth[hits] == 0].tolist()
        others = random.permutation(np.setdiff1d(np.flatnonzero(truth == 0), hits)).tolist()
        habits = {
            "20 rejections": dict.fromkeys(wrong[:20], False),
            "20 rejections, 1 confirmation": dict.fromkeys(wrong[:20], False) | {right[0]: True},
            "20 confirmations": dict.fromkeys(right[:20], True),
            "1 mistaken rejection": {right[0]: False},
            "1 mistaken confirmation": dict.fromkeys(others[:1], True),
            "5 confirmations, 1 mistaken rejection": dict.fromkeys(right[:5], True) | {right[5]: False},
        }
        for name, after in zip(habits, before.case.with_each(work, habits.values()), strict=True):
            figures[name].append((after.f1 - before.f1, len(set(after.ids) ^ set(before.ids)) / len(before.ids)))
    for name, values in figures.items():
        gains, moved = np.transpose(values)
        print(f"  {name}: F1 {gains.mean():+.3f}, at worst {gains.min():+.2f}; {moved.mean():.0%} of the hits change")


def conjunctions(work, common):
    pairs = [
        (replace(first, truth=truth), [second.prompt])
        for first, second in combinations(common, 2)
        if first.labelled is second.labelled and np.nansum(truth := first.truth * second.truth) >= _FEWEST_SHARED_ROWS
    ]
    if some := pairs[:: len(pairs) // _MOST_PAIRS + 1]:
        scores = [(both.run(work, and_=term).f1, taught(work, both, and_=term).f1) for both, term in some]
        print(f"  {len(some)} pairs with and_: F1 without and with 40 labels", np.mean(scores, axis=0).round(2))


def main():
    work, folders, regions = command_line(__doc__)
    sets = [each for each in read_sets(folders, work, regions) if each.model == DEFAULT_MODEL]
    for name, cases in cases_by_part(sets).items():
        common = [case for case in cases if case.kind == "common"]
        sparse = [case for case in cases if case.kind in ("rare", "removed")]
        print(f"{name}\n  no labels", summary(plain := [case.run(work) for case in common]))
        print("  40 labels", summary([taught(work, case) for case in common + sparse]))
        print("  40 labels, a tenth of them wrong", summary([taught(work, case, 0.1) for case in common]), flush=True)
        volunteered(work, plain)
        conjunctions(work, common)


if __name__ == "__main__":
    main()
