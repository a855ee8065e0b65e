"""Chooses auto's constants on all sets but one, and scores them on that one.

Usage: python benchmarks/choose_constants.py SETS_FOLDER
"""

import itertools
import sys
from collections import Counter
from unittest.mock import patch

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_expit

from clipcut import Searcher
from clipcut.cutoff import evidence, groups, prompt
from labelled_sets import read_cases, summary

SHAPES = list(itertools.product((0.55, 0.62, 0.7), (2.2, 2.6), (0.3, 0.45)))  # WIDTH, GAP, FEEDBACK
GATES = list(itertools.product((-0.6, -0.4, -0.2, 0, 0.2), (0.4, 0.2, 0, -0.2)))  # MIN_PRESENCE, MIN_GROUP_LEVEL
WORTH = {"common": 1, "rare": 0.25, "removed": -0.0003, "foreign": 0.2}  # of one unit of each kind's figure


def outcomes(case):
    """The evidence, and the case's figure when it is answered with nothing, a few rows, or a group."""
    searcher, seen, figures = Searcher.from_vectors(case.vectors), [], [case.figure([])]
    for chance in (0.0, 1.0):

        def forced(found, chance=chance):
            seen.append(found)
            return chance

        with patch.multiple(prompt, group_chance=forced, MIN_PRESENCE=-np.inf):
            figures.append(case.figure(searcher.search(case.prompt).ids))
    found = seen[0]
    return [prompt.presence(found), found.group_level, found.cohesion, found.shoulder, found.lead, 1, *figures]


def decide(table, worth, gates):
    """Fit the group's log-odds where `worth` is not zero. Returns the weights and every case's figure."""
    features, figures = table[:, 2:6], table[:, 6:]
    present, allowed = table[:, 0] >= gates[0], table[:, 1] >= gates[1]
    gain = worth * (figures[:, 2] - figures[:, 1]) * present * allowed

    def loss(weights):
        penalty = 2.5e-4 * np.sum((weights * features.std(axis=0)) ** 2)
        return penalty - np.abs(gain) @ log_expit(np.sign(gain) * (features @ weights))

    weights = minimize(loss, np.zeros(4)).x
    return weights, figures[np.arange(len(table)), present * (1 + (allowed & (features @ weights > 0)))]


def main():
    cases, tables = read_cases(sys.argv[1]), {}
    for width, gap, feedback in SHAPES:
        evidence.WIDTH, groups.GAP, prompt.FEEDBACK = width, gap, feedback
        tables[width, gap, feedback] = np.array([outcomes(case) for case in cases])
    sizes, sets = Counter((case.path, case.kind) for case in cases), np.array([case.path.stem for case in cases])
    worth = np.array([WORTH[case.kind] / sizes[case.path, case.kind] for case in cases]) / len(set(sets))
    held_out = np.zeros(len(cases))
    for left_out in [*dict.fromkeys(sets), "none"]:
        training = worth * (sets != left_out)
        options = [(shape, gates, *decide(tables[shape], training, gates)) for shape in SHAPES for gates in GATES]
        shape, gates, weights, _ = max(options, key=lambda option: training @ option[-1])
        evidence.WIDTH, groups.GAP, prompt.FEEDBACK = shape
        prompt.MIN_PRESENCE, prompt.MIN_GROUP_LEVEL, prompt.GROUP_WEIGHTS = *gates, weights
        for at in np.flatnonzero(sets == left_out):
            held_out[at] = cases[at].figure(Searcher.from_vectors(cases[at].vectors).search(cases[at].prompt).ids)
        print(f"without {left_out:<14} shape {shape} gates {gates} group weights {weights.round(1)}")
    print("each set left out:", summary(cases, held_out))


if __name__ == "__main__":
    main()
