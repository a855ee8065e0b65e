"""Gives each row one member of an exclusive group, such as fog, rain and snow, or none. docs/methods.md explains it.

The members' prompts say roughly which rows are whose. A Gaussian mixture on the rows' vectors then settles the borders.
Scores have a column for each member and, where noted, a last one for "none".
"""

from dataclasses import dataclass

import numpy as np

from clipcut.cutoff.auto.neighbours import Neighbours
from clipcut.cutoff.auto.vocabulary import Vocabulary
from clipcut.cutoff.ranking import WeightedSample
from clipcut.support.arrays import Bools, Floats, Ints, principal_components

_FEWEST_ROWS = 20
_COMPONENTS, _ROUNDS, _SHRINKAGE = 32, 8, 0.1
_TRUST_IN_NEIGHBOURS = 0.6
_TEXT_WEIGHT = 6.0  # in log-odds, for a clear member's lead
_NONE_LEAD, _WORD_SHARE = 0.45, 0.5
_WORDS_MAY_LAG = 0.07  # "none" stands if other words describe its rows nearly as well as the members do
_SYNONYM = 0.4
_LABEL_WEIGHT = 3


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


def fit_group(vectors: Floats, directions: Floats, words: Vocabulary, allowed: Bools) -> GroupRule:
    """`vectors` are a sample of the rows. `allowed` says which members, and none, their labels leave each of them."""
    members = len(directions)
    if len(vectors) < _FEWEST_ROWS:
        weights = np.r_[directions, np.zeros_like(directions[:1])]
        return GroupRule(weights, np.zeros(members + 1), directions, np.zeros(members))
    links = Neighbours.of(WeightedSample(vectors, np.ones(len(vectors)))).links
    centred = vectors - (centre := vectors.mean(axis=0))
    leads, floors, clear_lead = _leads(vectors @ directions.T, links)
    is_other = (words.directions @ directions.T / np.linalg.norm(directions, axis=1)).max(axis=1) < _SYNONYM
    word_leads = centred @ words.directions[is_other | (is_other.sum() < 3)].T / clear_lead
    best_words = _mean_of_best(_spread(word_leads, links))
    none_lead = _NONE_LEAD + _WORD_SHARE * (best_words - best_words.mean())

    points = principal_components(centred, _COMPONENTS)
    scores = _mixture(points, _TEXT_WEIGHT * np.c_[leads, none_lead], allowed)
    others = scores.argmax(axis=1) == members
    has_others = others.any() and (
        _mean_of_best(word_leads[others].mean(axis=0)) > leads[others].max(axis=1).mean() - _WORDS_MAY_LAG
    )
    if not has_others:
        scores = _mixture(points, _TEXT_WEIGHT * leads, allowed[:, :members])
    weights, offsets = _as_linear(centred, scores)
    if not has_others:
        weights, offsets = np.r_[weights, np.zeros_like(weights[:1])], np.r_[offsets, -1e9]
    return GroupRule(weights, offsets - weights @ centre, directions, floors)


def _leads(scores: Floats, links: Floats) -> tuple[Floats, Floats, float]:
    """How far each row scores above the rows of other members, in clear leads. Also those rows' mean, and that unit.

    One prompt may score higher than another on everything, so their plain scores cannot be compared.
    """
    spread, floors = _spread(scores, links), scores.mean(axis=0) / 2
    for _ in range(3):
        is_other = (spread - floors).argmax(axis=1)[:, None] != np.arange(scores.shape[1])
        floors = (scores * is_other).sum(axis=0) / (is_other.sum(axis=0) + 1)
    leads = spread - floors
    clear, best = max(float(np.quantile(leads.max(axis=1), 0.7)), 1e-4), leads.argmax(axis=1)
    own = [np.quantile(each[best == at], 0.8) if at in best else clear for at, each in enumerate(leads.T)]
    return 2 * leads / (np.clip(own, 0, None) + clear), floors, clear


def _spread(scores: Floats, links: Floats) -> Floats:
    spread = scores
    for _ in range(3):
        spread = (1 - _TRUST_IN_NEIGHBOURS) * scores + _TRUST_IN_NEIGHBOURS * (links @ spread)
    return spread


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
        scores = prior + points @ slopes - (means * slopes.T).sum(axis=1) / 2 + np.log(counts + 1)
    return scores


def _as_linear(centred: Floats, scores: Floats) -> tuple[Floats, Floats]:
    """Ridge regression, so that the rows outside the sample can be scored in one pass."""
    products = centred.T @ centred
    products[np.diag_indices_from(products)] += 1e-4 * products.trace() + 1e-6
    offsets = scores.mean(axis=0)
    return np.linalg.solve(products, centred.T @ (scores - offsets)).T.astype(np.float32), offsets
