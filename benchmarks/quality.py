"""The figures of docs/quality.md.

Usage: python benchmarks/quality.py SETS_FOLDER
"""

import sys
from collections import Counter
from itertools import combinations, compress

import numpy as np

from clipcut import Searcher, find_cutoff
from labelled_sets import KINDS, load, read_cases, summary


def prompts(cases):
    results = {}
    for options in ({"method": "paper"}, {"prefer": "precision"}, {"prefer": "recall"}, {}):
        results = [Searcher.from_vectors(case.vectors).search(case.prompt, **options) for case in cases]
        print(options or "auto", summary(cases, [case.figure(r.ids) for case, r in zip(cases, results, strict=True)]))
        both = [(case.truth, r.ids) for case, r in zip(cases, results, strict=True) if case.kind == "common" and r.ids]
        precision, recall = np.mean([(t[ids].mean(), t[ids].sum() / t.sum()) for t, ids in both], axis=0)
        print(f"  common cases with hits: precision {precision:.2f}, recall {recall:.2f}")
    return results


def estimates(cases, results):
    for kind in KINDS:
        statuses = [r.cutoff.status for case, r in zip(cases, results, strict=True) if case.kind == kind]
        print(kind, {status: statuses.count(status) for status in ("ok", "unsure", "no_match")})
    for status in ("ok", "unsure"):
        errors = [
            (
                r.estimates.precision - case.truth[r.ids].mean(),
                r.estimates.recall - case.truth[r.ids].sum() / case.truth.sum(),
                np.log(r.estimates.matches / case.truth.sum()),
            )
            for case, r in zip(cases, results, strict=True)
            if r.cutoff.status == status and case.truth.any()
        ]
        for label, values in (("median", np.median(np.abs(errors), 0)), ("90%", np.quantile(np.abs(errors), 0.9, 0))):
            print(
                f"{status}, {label} error: precision {values[0]:.2f}, recall {values[1]:.2f}, x{np.exp(values[2]):.2f}"
            )
    hits = [(h.probability, case.truth[h.id]) for case, r in zip(cases, results, strict=True) for h in r.hits]
    said, true = np.array(hits).T
    for low in (0, 0.4, 0.6, 0.8):
        band = (said >= low) & (said < (low + 0.2 if low else 0.4))
        print(f"probability {said[band].mean():.2f}: {true[band].mean():.2f} of {band.sum()} hits match")


def other_queries(common):
    figures = {"example, auto": [], "example, paper": [], "distances alone": []}
    for case in common:
        searcher, matches = Searcher.from_vectors(case.vectors), np.flatnonzero(case.truth)
        examples = case.vectors[matches[[len(matches) // 3, 2 * len(matches) // 3]]]
        for method in ("auto", "paper"):
            scores = [case.figure(searcher.search(example, method=method).ids) for example in examples]
            figures[f"example, {method}"].append(np.mean(scores))
        distances = searcher.search(case.prompt, method="paper").distances
        figures["distances alone"].append(case.figure(np.flatnonzero(distances <= find_cutoff(distances).threshold)))
    for name, values in figures.items():
        print(name, summary(common, values))


def conjunctions(common):
    """Pairs of labels that at least 20 rows of a set share."""
    scores, found = [], []
    for first, second in combinations(common, 2):
        if first.path == second.path and (truth := first.truth & second.truth).sum() >= 20:
            searcher = Searcher.from_vectors(first.vectors)
            results = (
                searcher.search(first.prompt, and_=[second.prompt]),
                searcher.search(f"{first.prompt} and {second.prompt}"),
            )
            scores.append([2 * truth[r.ids].sum() / (len(r.ids) + truth.sum()) for r in results])
            found.append(all((term.distances <= term.cutoff.threshold).sum() >= 20 for term in results[0].all_terms))
    for name, some in (("pairs", scores), ("pairs whose terms each find 20 rows", list(compress(scores, found)))):
        print(f"{len(some)} {name}: F1 with and_, and of the joined prompt:", np.mean(some, axis=0).round(2))


def look_alikes(cases):
    """The rival is the label that a user would see most among the wrong hits."""
    chosen, before, after = [], [], []
    for case in cases:
        if case.kind in ("common", "removed"):
            searcher, labels = Searcher.from_vectors(case.vectors), list(compress(load(case.path)[1], case.kept))
            ids = searcher.search(case.prompt).ids
            wrong = Counter(label for row in ids if not case.truth[row] for label in labels[row] if label)
            chosen.append(case)
            before.append(case.figure(ids))
            after.append(
                case.figure(searcher.search(case.prompt, versus=[label for label, _ in wrong.most_common(1)]).ids)
            )
    for name, figures in (("without versus", before), ("with versus", after)):
        removed = [figure for case, figure in zip(chosen, figures, strict=True) if case.kind == "removed"]
        print(name, summary(chosen, figures), f"removed cases' hits in all: {sum(removed)}")


def with_labels(cases):
    chosen = [case for case in cases if case.kind in ("common", "rare")]
    results = [Searcher.from_vectors(case.vectors).refine(case.prompt, label=case.truth.__getitem__) for case in chosen]
    print("40 labels", summary(chosen, [case.figure(r.ids) for case, r in zip(chosen, results, strict=True)]))


def f1_of(vectors, truth, prompt):
    ids = Searcher.from_vectors(vectors).search(prompt).ids
    return 2 * truth[ids].sum() / (len(ids) + truth.sum())


def small_collections(common, random):
    for rows in (5, 10, 20, 50, 200):
        scores = []
        for case in common:
            drawn = random.choice(len(case.truth), rows, replace=False)
            if case.truth[drawn].any():
                scores.append(f1_of(case.vectors[drawn], case.truth[drawn], case.prompt))
        print(f"{rows} rows: F1 {np.mean(scores):.2f} over the {len(scores)} draws that hold a match")


def main():
    cases, random = read_cases(sys.argv[1]), np.random.default_rng(0)
    common = [case for case in cases if case.kind == "common"]
    estimates(cases, prompts(cases))
    other_queries(common)
    small_collections(common, random)
    conjunctions(common)
    look_alikes(cases)
    with_labels(cases)


if __name__ == "__main__":
    main()
