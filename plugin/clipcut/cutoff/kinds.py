"""What a sample of rows holds, before any query: its kinds, its near-duplicates and its oddest rows."""

from dataclasses import dataclass

import numpy as np

from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.support.arrays import Floats, Ints, principal_components, unit

_MOST_KINDS, _ROWS_A_KIND, _COMPONENTS, _STARTS, _ROUNDS = 12, 10, 32, 4, 25
_WORDS, _SYNONYM = 4, 0.7
_SHARED = 0.7  # of the average row is taken off a cluster. With all of it gone, a word need not fit the cluster at all
_NEIGHBOURS, _BLOCK_ROWS = 5, 1024


@dataclass(frozen=True)
class Cluster:
    """Its `rows`, the most typical first, and the indices of the `words` that set it apart from the other rows."""

    rows: Ints
    words: list[int]


def clusters_of(vectors: Floats, words: Vocabulary | None) -> list[Cluster]:
    """The largest first. Clusters are one if their best word is the same, or all of their words are."""
    centred = vectors - vectors.mean(axis=0)
    count = min(_MOST_KINDS, len(vectors) // _ROWS_A_KIND)
    owners = _k_means(principal_components(centred, _COMPONENTS), count) if count > 1 else np.zeros(len(vectors), int)

    def contrast_of(rows: Ints) -> Floats:
        return vectors[rows].mean(axis=0) - _SHARED * vectors.mean(axis=0)

    merged: dict[object, list[Ints]] = {}
    best_word_of: dict[frozenset[int], int] = {}
    for owner in np.unique(owners).tolist():
        own = np.flatnonzero(owners == owner)
        named = describing(contrast_of(own), words) if words else [owner]
        merged.setdefault(best_word_of.setdefault(frozenset(named), named[0]), []).append(own)
    clusters = []
    for rows in map(np.concatenate, merged.values()):
        typical = rows[np.argsort(-vectors[rows] @ vectors[rows].mean(axis=0), kind="stable")]
        clusters.append(Cluster(typical, describing(contrast_of(rows), words) if words else []))
    return sorted(clusters, key=lambda cluster: -len(cluster.rows))


def describing(direction: Floats, words: Vocabulary) -> list[int]:
    """The indices of the words that lie most along `direction`, without synonyms."""
    chosen: list[int] = []
    for word in np.argsort(-words.directions @ direction).tolist():
        if (words.directions[chosen] @ words.directions[word] < _SYNONYM).all():
            chosen.append(word)
        if len(chosen) == _WORDS:
            break
    return chosen


def copies_and_oddness(vectors: Floats, distance: float) -> tuple[list[Ints], Floats]:
    """The sets of near-duplicates, the largest first; and each row's mean distance to its few nearest others.

    A row joins the first earlier one within `distance` that has joined no other.
    """
    leaders, oddness = np.arange(len(vectors)), np.zeros(len(vectors))
    count = min(_NEIGHBOURS, len(vectors) - 1)
    for start in range(0, len(vectors) if count > 0 else 0, _BLOCK_ROWS):
        cosines = vectors[start : start + _BLOCK_ROWS] @ vectors.T
        np.fill_diagonal(cosines[:, start:], -1)
        oddness[start : start + len(cosines)] = 1 - np.partition(cosines, -count, axis=1)[:, -count:].mean(axis=1)
        is_leader = leaders == np.arange(len(vectors))
        for row, is_near in enumerate(cosines >= 1 - distance, start):
            if (candidates := is_near[:row] & is_leader[:row]).any():
                leaders[row], is_leader[row] = candidates.argmax(), False
    order = np.argsort(leaders, kind="stable")
    sets = np.split(order, np.flatnonzero(np.diff(leaders[order])) + 1)
    return sorted((each for each in sets if len(each) > 1), key=lambda each: -len(each)), oddness


def _k_means(points: Floats, count: int) -> Ints:
    """Each row's cluster, in the tightest of a few seeded runs. Rows count by their direction."""
    points, random, runs = np.nan_to_num(unit(points)), np.random.default_rng(0), []
    for _ in range(_STARTS):
        centres = points[[random.integers(len(points))]]
        while len(centres) < count:  # k-means++
            remoteness = (1 - (points @ centres.T).max(axis=1)).clip(0).astype(np.float64) + 1e-9
            centres = np.r_[centres, points[[random.choice(len(points), p=remoteness / remoteness.sum())]]]
        for _ in range(_ROUNDS):
            owners = (points @ centres.T).argmax(axis=1)
            centres = np.nan_to_num(unit(np.eye(count, dtype=points.dtype)[owners].T @ points))
        runs.append(((points @ centres.T).max(axis=1).sum(), owners))
    return max(runs, key=lambda run: run[0])[1]
