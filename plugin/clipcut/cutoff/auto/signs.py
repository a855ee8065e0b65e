"""What can be measured about each of a ranking's candidate cuts. The judge weighs these signs.

Scores are compared with those of *rivals*, the directions that other queries would have, and distances with their own
spread. So no sign is in one model's units.
"""

from dataclasses import dataclass

import numpy as np

from clipcut.cutoff.auto.neighbours import Neighbours
from clipcut.cutoff.auto.shape import MIN_ROWS
from clipcut.cutoff.mixture import Histogram, Mixture, fit, quantile
from clipcut.cutoff.ranking import Ranking, WeightedSample
from clipcut.cutoff.result import unfittable
from clipcut.support.arrays import Bools, Floats

CUTS = 40
_SYNONYM = 0.5  # a rival with this cosine to the query means much the same
_START_SHARES = np.array([0.01, 0.15, 0.6])
_ROUNDS = 25


@dataclass(frozen=True)
class Subject:
    """Unit vectors of a query and its rivals, as prepared and as the model gave them, and what else is known."""

    vector: Floats
    rivals: Floats
    plain_vector: Floats
    plain_rivals: Floats
    traits: tuple[float, ...]


@dataclass(frozen=True)
class Signs:
    """`values` has the shape (CUTS, signs). `hits` counts the rows within each of the rising `thresholds`."""

    thresholds: Floats
    hits: Floats
    values: Floats
    histogram: Histogram
    mixture: Mixture


def can_read(ranking: Ranking) -> bool:
    """Whether there are enough distances, and enough vectors."""
    if unfittable(ranking.distances, "auto", MIN_ROWS):
        return False
    return ranking.sample is not None and len(ranking.sample.vectors) >= MIN_ROWS


def read_signs(ranking: Ranking, subject: Subject) -> Signs:
    """The ranking passes `can_read`. Its vector may be turned away from the subject's."""
    distances, sample = ranking.distances, ranking.sample
    assert sample is not None
    histogram = Histogram.of(distances)
    thresholds, hits = _candidate_cuts(distances, histogram)
    mixtures = _fit_mixtures(distances, histogram)
    rival_scores = sample.scores(subject.rivals)
    stretch = sample.deviation(ranking.vector) / sample.deviation(subject.vector)
    unit_distance = max(float(rival_scores.std(axis=1).mean()), 1e-6) * stretch
    columns = [
        *_shape_signs(distances, histogram, thresholds, hits, unit_distance),
        *_mixture_signs(mixtures, histogram, thresholds, hits),
        *_row_signs(sample, subject, rival_scores, hits),
        *subject.traits,
    ]
    values = np.nan_to_num(np.stack(np.broadcast_arrays(*columns), axis=1)).clip(-30, 30).astype(np.float32)
    likeliest = (mixtures.log_density(histogram.centres) @ histogram.shares).argmax()
    return Signs(thresholds, hits, values, histogram, mixtures[likeliest])


def _candidate_cuts(distances: Floats, histogram: Histogram) -> tuple[Floats, Floats]:
    """Spaced evenly in a blend of log rank, rank and distance, so that few matches, many, and a valley all get some."""
    rows = len(distances)
    ranks = np.arange(1.0, rows + 1)
    some_ranks = np.r_[np.geomspace(1, rows, 100), np.linspace(1, rows, 100)]
    grid = np.sort(np.r_[np.interp(some_ranks, ranks, distances), histogram.centres])
    within = np.interp(grid, distances, ranks)
    along = np.log(within) / np.log(rows) + within / rows + np.interp(grid, histogram.centres[[0, -1]], [0, 1])
    thresholds = np.interp(np.linspace(along[0], along[-1], CUTS), along, grid) + histogram.bin_width / 4
    return thresholds, np.interp(thresholds, distances, ranks)


def _fit_mixtures(distances: Floats, histogram: Histogram) -> Mixture:
    """A nearer and a farther Gaussian, fitted side by side from a start with few, some and many matches."""
    weights = np.c_[_START_SHARES, 1 - _START_SHARES]
    means = np.array([[quantile(distances, at / 2), quantile(distances, (1 + at) / 2)] for at in _START_SHARES])
    spread = max(float(distances.std()), histogram.bin_width)

    def constrain(mixture: Mixture) -> Mixture:  # no component may collapse onto a single row
        return Mixture(mixture.weights, mixture.means, np.hypot(mixture.deviations, spread / 10))

    return fit(histogram, Mixture(weights, means, np.full((len(weights), 2), spread / 2)), constrain, _ROUNDS)


def _shape_signs(
    distances: Floats, histogram: Histogram, thresholds: Floats, hits: Floats, unit_distance: float
) -> list[Floats | float]:
    """Where each cut lies in the distribution, and how fast the hits grow around it."""
    rows, spread = len(distances), max(float(distances.std()), histogram.bin_width)
    shifts = np.array([-0.8, -0.25, 0.25, 0.8])[:, None] * unit_distance
    shifted_hits = np.interp(thresholds + shifts, histogram.centres, np.cumsum(histogram.shares) * rows, left=0)
    median = quantile(distances, 0.5)
    return [
        np.log(rows),
        np.log(spread / unit_distance),
        np.log(hits),
        np.log(hits / (rows + 1 - hits)),
        (thresholds - distances[:3].mean()) / unit_distance,
        (median - thresholds) / unit_distance,
        (median - thresholds) / spread,
        *np.log((shifted_hits + 1) / (hits + 1)),
    ]


def _mixture_signs(mixtures: Mixture, histogram: Histogram, thresholds: Floats, hits: Floats) -> list[Floats | float]:
    """For each mixture: how far its components lie apart, and the chance of a match and the F1 that it expects."""
    signs: list[Floats | float] = []
    for at, chances in enumerate(mixtures.memberships(histogram.centres)[:, 0]):
        found = np.cumsum(chances * histogram.shares)
        signs += [
            np.diff(mixtures.means[at])[0] / np.hypot(*mixtures.deviations[at]),
            np.interp(thresholds, histogram.centres, chances),
            2 * np.interp(thresholds, histogram.centres, found) / (found[-1] + hits / histogram.rows),
        ]
    return signs


def _row_signs(sample: WeightedSample, subject: Subject, rival_scores: Floats, hits: Floats) -> list[Floats | float]:
    """How well the query describes the rows within each cut and those at its edge, and whether they form a group."""
    scores, is_rival = sample.scores(subject.vector), subject.rivals @ subject.vector < _SYNONYM
    is_rival |= is_rival.sum() < 3
    centred, rivals_centred = scores - sample.shares @ scores, rival_scores - sample.shares @ rival_scores
    level, lead = _standing(scores, rival_scores, is_rival)
    best, neighbours = rival_scores.max(axis=0), Neighbours.of(sample)
    by_row = np.c_[
        level,
        lead,
        *_standing(centred, rivals_centred, is_rival),
        (scores - best.mean()) / max(best.std(), 1e-6),
        neighbours.links @ level,
        neighbours.closeness,
        *_standing(sample.scores(subject.plain_vector), sample.scores(subject.plain_rivals), is_rival),
    ]
    inside = ((hits[:, None] - np.cumsum(sample.weights)) / sample.weights + 1).clip(0, 1)
    within = _shares(inside * sample.weights)
    reach = inside.sum(axis=1, keepdims=True)
    at_edge = _shares(np.exp(-0.5 * ((np.arange(len(scores)) + 0.5 - reach) / (1 + 0.12 * reach)) ** 2))
    neighbours_inside = inside.astype(np.float32) @ neighbours.links.T
    centres = within @ sample.vectors - sample.mean
    return [
        *(within @ by_row).T,
        *(at_edge @ by_row).T,
        *by_row[:3].mean(axis=0)[[0, 1, 4, 7, 8]],
        (within * neighbours_inside).sum(axis=1),
        (at_edge * neighbours_inside).sum(axis=1),
        inside.mean(axis=1),
        *_standing(within @ scores, within @ rival_scores, is_rival),
        *_standing(within @ centred, within @ rivals_centred, is_rival),
        centres @ subject.vector / (np.linalg.norm(centres, axis=1) + 1e-3),
    ]


def _standing(scores: Floats, rival_scores: Floats, is_rival: Bools) -> tuple[Floats, Floats]:
    """Each score's lead over the mean rival and over the best three, in deviations of the rivals' scores."""
    deviation = rival_scores.std(axis=1) + 1e-4
    best = np.partition(rival_scores.compress(is_rival, axis=1), -3, axis=1)[:, -3:].mean(axis=1)
    return (scores - rival_scores.mean(axis=1)) / deviation, (scores - best) / deviation


def _shares(weights: Floats) -> Floats:
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
