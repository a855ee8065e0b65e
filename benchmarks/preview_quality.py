"""What a preview does to the hits of a large collection, against reading all rows twice.

Usage: python benchmarks/preview_quality.py WORK SETS_FOLDER...
"""

from itertools import product
from unittest.mock import patch

import numpy as np

from clipcut.cutoff import preview
from clipcut.cutoff.auto.prompt import PromptQuery
from clipcut.encoder import TEMPLATES, encoder_for, parse_model
from clipcut.search.passes import find_cutoffs
from clipcut.search.query.encoders import vocabulary_of
from clipcut.support.arrays import unit
from labelled_sets import command_line, read_sets
from tasks import varied_rows

ROWS, SHARES = 100_000, (0.005, 0.02, 0.1, 0.4)
VARIATIONS = {"with crowds of copies": 0.1, "with rows farther apart": 0.5}


def hits(rows, query):
    ((cutoff, distances),) = find_cutoffs(rows, [query], "balanced")
    return distances <= cutoff.threshold


def agreement(first, second):
    """The F1 of one set of rows against another."""
    return 2 * (first & second).sum() / (first.sum() + second.sum()) if (first | second).any() else 1.0


def compared(labelled, prompt, share, variation, random):
    encoder, truth = encoder_for(parse_model(labelled.model)), labelled.truth(prompt)
    query = PromptQuery(unit(encoder.prompt(prompt, TEMPLATES).mean(axis=0)), vocabulary_of(encoder))
    matches, rest, count = np.flatnonzero(truth == 1), np.flatnonzero(truth == 0), int(ROWS * share)
    index = np.r_[np.resize(matches, count), np.resize(rest, ROWS - count)]
    rows, is_match = varied_rows(labelled.vectors, index, rest, variation, random), truth[index] == 1
    previewed = hits(rows, query)
    with patch.object(preview, "PREVIEWED_FROM", np.inf):
        twice = hits(rows, query)
    rows.keys = rows.keys + ROWS
    return agreement(previewed, is_match), agreement(twice, is_match), agreement(previewed, hits(rows, query))


if __name__ == "__main__":
    work, folders, _ = command_line(__doc__)
    sets, random = read_sets(folders, work), np.random.default_rng(0)
    print("F1 with a preview, and without; agreement with the same rows under other ids")
    for (name, variation), share in product(VARIATIONS.items(), SHARES):
        scores = [compared(each, prompt, share, variation, random) for each in sets for prompt in each.prompts[:6]]
        print(f"{name}, {share:.1%} match, {len(scores)} searches:", np.mean(scores, axis=0).round(3), flush=True)
