"""The figures of docs/quality.md. Each set is searched with a judge that was fitted without it.

Usage: python benchmarks/quality.py [--regions] WORK SETS_FOLDER...    after fit_judge.py, with the same arguments
"""

from collections import Counter
from dataclasses import replace
from itertools import combinations, compress

import numpy as np

from cases import cases_by_part, honesty, summary
from labelled_sets import command_line, read_sets

WORK, FOLDERS, REGIONS = command_line(__doc__)


def run(cases, *call, **options):
    return [case.run(WORK, *call, **options) for case in cases]


def main_figures(name, cases):
    outcomes = run(cases)
    print(f"{name}\n  auto", summary(outcomes), "\n  ", honesty(outcomes))
    print("  paper", summary(run(cases, method="paper")), flush=True)
    return outcomes


def statuses(outcomes):
    for status in ("ok", "unsure", "no_match"):
        some = [each for each in outcomes if each.status == status and each.case.kind in ("common", "rare", "removed")]
        print(f"  {status}: {len(some)} results, {np.mean([each.is_wrong for each in some]):.0%} wrong")
    said, true = np.concatenate([each.chances for each in outcomes if "example" not in each.case.kind]).T
    for low in (0, 0.2, 0.4, 0.6, 0.8):
        band = (said > low) & (said <= low + 0.2)
        print(f"  probability {said[band].mean():.2f}: {true[band].mean():.2f} of {band.sum()} hits match")


def preferences(common):
    for prefer in ("precision", "balanced", "recall"):
        found = [(each.precision, each.recall) for each in run(common, prefer=prefer) if each.hits]
        print(f"  prefer {prefer}: precision and recall", np.mean(found, axis=0).round(2))


def small_collections(common):
    random = np.random.default_rng(0)
    for rows in (5, 20, 50, 200):
        kept = [random.permutation(len(case.kept)) < rows for case in common]
        drawn = [replace(case, kept=some, truth=case.truth[some]) for case, some in zip(common, kept, strict=True)]
        print(f"  {rows} rows, of which some match:", summary(run(case for case in drawn if np.nansum(case.truth))))


def conjunctions(common):
    """Pairs of labels that at least 20 rows of a set share."""
    scores = []
    for first, second in combinations(common, 2):
        if first.labelled is second.labelled and np.nansum(truth := first.truth * second.truth) >= 20:
            both = replace(first, truth=truth)
            joined = replace(both, query=f"{first.prompt} and {second.prompt}")
            scores.append([both.run(WORK, and_=[second.prompt]).f1, joined.run(WORK).f1])
    print(f"  {len(scores)} pairs: F1 with and_, and of the joined prompt:", np.mean(scores, axis=0).round(2))


def look_alikes(outcomes):
    """The rival is the label that a user would see most among the wrong hits."""
    scenes = [each for each in outcomes if each.case.labelled.group == "scenes"]
    before, after = [each for each in scenes if each.case.kind in ("common", "removed")], []
    for each in before:
        labels = list(compress(each.case.labelled.labels, each.case.kept))
        wrong = Counter(label for row in each.ids if each.case.truth[row] == 0 for label in labels[row])
        after.append(each.case.run(WORK, versus=[label for label, _ in wrong.most_common(1)]))
    print("  without versus", summary(before), "with", summary(after))


def with_and_without_regions(by_part):
    for name, cases in by_part.items():
        prompts = [case for case in cases if "example" not in case.kind]
        plain = {each: replace(each, regions=None) for each in {case.labelled for case in prompts}}
        without = [replace(case, labelled=plain[case.labelled]) for case in prompts]
        for label, outcomes in (("with", run(prompts)), ("without", run(without))):
            print(f"{name}, {label} regions\n  ", summary(outcomes), "\n  ", honesty(outcomes), flush=True)


def main():
    by_part = cases_by_part(read_sets(FOLDERS, WORK, REGIONS))
    if REGIONS:
        with_and_without_regions(by_part)
        return
    outcomes = [each for name, cases in by_part.items() for each in main_figures(name, cases)]
    print("All of the above")
    statuses(outcomes)
    name, cases = next(iter(by_part.items()))
    print(name)
    common = [case for case in cases if case.kind == "common"]
    preferences(common)
    small_collections(common)
    conjunctions(common)
    look_alikes(outcomes[: len(cases)])


if __name__ == "__main__":
    main()
