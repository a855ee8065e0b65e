"""Keeps near-copies, such as the frames of a parked car, from weighing on a fit. They can still be hits."""

import numpy as np

from clipcut.cutoff.ranking import Ranking, Source, SourceByRange, SourceByRegion, WeightedSample
from clipcut.support.arrays import Floats, unit

COPY_DISTANCE = 0.03
_PAIR_DISTANCE = 0.045  # copies lie farther from each other than from their centre
_CROWD = 32  # this many sampled copies of one row are worth a pass over all rows
_CROWDS_A_PASS, _PASSES = 8, 2
_KEPT_COPIES = 8
_FEWEST_ROWS = 64


def without_crowds(ranking: Ranking) -> Ranking:
    """The ranking with only a few rows of each large crowd of copies. The others' distances become NaN."""
    source = ranking.source
    for _ in range(_PASSES):  # a crowd at the front can hide another from the sample
        if ranking.sample is None or not (centres := _crowd_centres(ranking.sample)):
            break
        by_row = ranking.by_row.copy()
        for to_centre in _distances_to(np.array(centres), source):
            in_crowd = np.isfinite(by_row) & (to_centre <= COPY_DISTANCE)
            keep = max(_KEPT_COPIES, _FEWEST_ROWS - np.isfinite(by_row[~in_crowd]).sum())
            if in_crowd.sum() <= keep:
                continue
            crowd = Ranking(ranking.vector, np.where(in_crowd, by_row, np.nan), source)
            evenly = np.linspace(0, in_crowd.sum() - 1, keep).round().astype(np.intp)
            if kept := crowd.rows_at(evenly):
                in_crowd[kept[0]] = False
                by_row[in_crowd] = np.nan
        if np.isfinite(by_row).sum() == len(ranking.distances):
            break
        ranking = Ranking(ranking.vector, by_row, source)
    return ranking


def has_crowds(ranking: Ranking) -> bool:
    return ranking.sample is not None and bool(_crowd_centres(ranking.sample))


def _distances_to(centres: Floats, source: Source) -> Floats:
    if isinstance(source, SourceByRegion):
        return source.whole_distances(centres)
    if isinstance(source, SourceByRange):
        return source.distances_up_to(centres, 1.1 * COPY_DISTANCE)
    return source.distances(centres)


def _crowd_centres(sample: WeightedSample) -> list[Floats]:
    if sample.regions is not None:  # pictures are copies of each other as wholes
        sample = WeightedSample(sample.regions[:, 0], sample.weights)
    are_alike = sample.similarities >= 1 - _PAIR_DISTANCE
    centres: list[Floats] = []
    while len(centres) < _CROWDS_A_PASS and (counts := are_alike.sum(axis=1)).max(initial=0) >= _CROWD:
        members = are_alike[counts.argmax()].copy()
        centres.append(unit(sample.vectors[members].mean(axis=0)))
        are_alike[:, members | (sample.vectors @ centres[-1] >= 1 - COPY_DISTANCE)] = False
    return centres
