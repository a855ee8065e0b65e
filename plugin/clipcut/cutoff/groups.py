"""Gives each row one member of an exclusive group, such as fog, rain and snow, or none. docs/methods.md explains it.

The members' prompts say roughly which rows are whose. A Gaussian mixture on the rows' vectors then settles the borders.
Scores have a column for each member and, where noted, a last one for "none".
"""

from dataclasses import dataclass

import numpy as np

from clipcut.cutoff.auto.neighbours import Neighbours
from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.cutoff.ranking import WeightedSample
from clipcut.support.arrays import Bools, Floats, Ints, principal_components, unit

_FEWEST_ROWS = 20
_COMPONENTS, _ROUNDS, _SHRINKAGE = 32, 8, 0.1
_TRUST_IN_NEIGHBOURS = 0.6
_LABEL_WEIGHT = 3
_SYNONYM = 0.4
_BEST_ROWS = 5
_HALFWAY = 0.5  # the lead of a row that is as likely a member's as none's
_WORD_SHARE = 0.5
_WORDS_MAY_LAG = 0.07
_AS_HIGH = 0.75
# In log-odds. Unbounded, the mixture would follow the rows' largest divide, even one that the group is not about.
_TEXT_WEIGHT, _MOST_PULL = 6.0, 3.0


@dataclass(frozen=True)
class GroupRule:
    """A row goes to the highest of `vectors @ weights.T + offsets`, whose last column is "none".

    It gets none too if its score along that member's direction is not above the member's `floor`.
    """

    weights: Floats
    offsets: Floats
    directions: Floats
    floors: Floats

    def choose(self, products: Floats, allowed: Bools) -> Ints:
        """`products` are each row's with `weights` and then `directions`. `allowed` is as for `fit_group`."""
        none = len(self.directions)
        scores, along = products[:, : none + 1] + self.offsets, products[:, none + 1 :]
        chosen = np.where(allowed, np.nan_to_num(scores), -np.inf).argmax(axis=1)
        fits = np.c_[along > self.floors, np.ones(len(along), bool)][np.arange(len(along)), chosen]
        return np.where(fits | ~allowed[:, none], chosen, none)


def fit_group(vectors: Floats, directions: Floats, words: Vocabulary, allowed: Bools, are_found: Bools) -> GroupRule:
    """`vectors` are a sample of the rows, and `allowed` says which members, and none, their labels leave each of them.

    `are_found` says for which members a search has hits. Another gets rows only if it fits nearly all, as "day" may.
    """
    members, along = len(directions), vectors @ directions.T
    chance = (vectors @ words.directions.T).std(axis=1).mean()
    floors = np.where(are_found | (along.mean(axis=0) > chance), 0, np.inf)
    if len(vectors) < _FEWEST_ROWS:
        return _without_none(directions, np.zeros(members), directions, floors)
    neighbours = Neighbours.of(WeightedSample(vectors, np.ones(len(vectors))))
    centred = vectors - (centre := vectors.mean(axis=0))
    leads, clear_lead = _leads(along, neighbours)
    is_other = (words.directions @ unit(directions).T).max(axis=1) < _SYNONYM
    word_leads = centred @ words.directions[is_other | (is_other.sum() < 3)].T / clear_lead
    best_words = _mean_of_best(neighbours.spread(word_leads, _TRUST_IN_NEIGHBOURS))
    none_lead = _HALFWAY + _WORD_SHARE * (best_words - best_words.mean())

    points = principal_components(centred, _COMPONENTS)
    scores = _mixture(points, _TEXT_WEIGHT * np.c_[leads, none_lead], allowed)
    owners = scores.argmax(axis=1)
    usual = np.array([along[owners == at, at].mean() if at in owners else along[:, at].max() for at in range(members)])
    floors += (usual / 4).clip(0)
    if _are_strangers(owners == members, along, usual, leads, word_leads):
        weights, offsets = _as_linear(centred, scores)
        return GroupRule(weights, offsets - weights @ centre, directions, floors)
    weights, offsets = _as_linear(centred, _mixture(points, _TEXT_WEIGHT * leads, allowed[:, :members]))
    return _without_none(weights, offsets - weights @ centre, directions, floors)


def _without_none(weights: Floats, offsets: Floats, directions: Floats, floors: Floats) -> GroupRule:
    return GroupRule(np.r_[weights, np.zeros_like(weights[:1])], np.r_[offsets, -1e9], directions, floors)


def _are_strangers(rows: Bools, along: Floats, usual: Floats, leads: Floats, word_leads: Floats) -> bool:
    """Whether the rows that the mixture gave none are a kind of their own, and not just weak members.

    They must score well below each member's `usual`, and other words must describe them about as well as members do.
    """
    if not rows.any() or ((along[rows].mean(axis=0) > _AS_HIGH * usual) & (usual > 0)).any():
        return False
    return bool(_mean_of_best(word_leads[rows].mean(axis=0)) > leads[rows].max(axis=1).mean() - _WORDS_MAY_LAG)


def _leads(along: Floats, neighbours: Neighbours) -> tuple[Floats, float]:
    """How well each member fits each row, where its best rows have about 1.5. Also a clear member's lead in `along`.

    One prompt may score higher than another on everything, so half of what it scores on others' rows is taken off.
    """
    spread, baselines = neighbours.spread(along, _TRUST_IN_NEIGHBOURS), np.zeros(along.shape[1])
    for _ in range(3):
        is_others = (spread - baselines).argmax(axis=1)[:, None] != np.arange(along.shape[1])
        baselines = ((along * is_others).sum(axis=0) / (is_others.sum(axis=0) + 1)).clip(0) / 2
    leads = spread - baselines
    best = np.sort(leads, axis=0)[-max(_BEST_ROWS, len(leads) // 100) :].mean(axis=0).clip(0)
    clear = max(float(np.quantile(leads.max(axis=1), 0.7)), 1e-4)
    return _HALFWAY + (2 * leads - best) / (best + clear), clear


def _mean_of_best(scores: Floats) -> Floats:
    return np.partition(scores, -3, axis=-1)[..., -3:].mean(axis=-1)


def _mixture(points: Floats, prior: Floats, allowed: Bools) -> Floats:
    """Each row's log-odds for each Gaussian, after expectation-maximisation with one covariance for all."""
    weights, scores = np.where(allowed.sum(axis=1) == 1, _LABEL_WEIGHT, 1)[:, None], prior
    for _ in range(_ROUNDS):
        shares = np.exp(scores - scores.max(axis=1, keepdims=True)) + 1e-12
        shares = shares * allowed / ((shares * allowed).sum(axis=1, keepdims=True) + 1e-30) * weights
        counts = shares.sum(axis=0)
        means = shares.T @ points / (counts[:, None] + 1)
        covariance = ((points * weights).T @ points - (means.T * counts) @ means) / weights.sum()
        covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-9) * np.eye(len(covariance))
        slopes = np.linalg.solve(covariance, means.T)
        by_vector = points @ slopes - (means * slopes.T).sum(axis=1) / 2 + np.log(counts + 1)
        scores = prior + (by_vector - by_vector.max(axis=1, keepdims=True)).clip(-_MOST_PULL)
    return scores


def _as_linear(centred: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Ridge regression, so that the rows outside the sample can be scored in one pass."""
    products = centred.T @ centred
    products[np.diag_indices_from(products)] += 1e-4 * products.trace() + 1e-6
    offsets = scores.mean(axis=0)
    return np.linalg.solve(products, centred.T @ (scores - offsets)).T.astype(np.float32), offsets
