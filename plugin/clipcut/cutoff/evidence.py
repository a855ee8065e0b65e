"""What the vectors say about a prompt: whether anything matches it, and whether its nearest rows form a group."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from clipcut.arrays import Bools, Floats, unit
from clipcut.cutoff.groups import DEPTH, front, nearest_rank, rows_within
from clipcut.cutoff.mixture import at_rank, quantile
from clipcut.cutoff.ranking import Ranking, Sample

WIDTH = 0.62  # matches scatter this much, relative to the scatter of one image's scores over all words
_NEIGHBOURS = 16
_PROBES = 200
_NEAR_COPY = 0.9  # the next frame of a video says nothing about a group
_SYNONYM = 0.8


@dataclass(frozen=True)
class Vocabulary:
    """Common words, as their mean and each one's offset from it."""

    mean: Floats
    directions: Floats
    lengths: Floats

    @classmethod
    def of(cls, words: Floats) -> "Vocabulary":
        mean = words.mean(axis=0)
        return cls(mean, unit(words - mean), np.linalg.norm(words - mean, axis=1))


@dataclass(frozen=True)
class Evidence:
    """Levels are in standard deviations above the best score that an arbitrary word reaches on these images."""

    width: float
    edge: float
    """Where the nearest group would end."""
    share: float
    """The share of all rows that lie in it."""
    specificity: float
    """The log of the prompt's offset from the mean word, over the usual one. General words have short offsets."""
    nearest_level: float
    group_level: float
    cohesion: float
    """How often the group's rows have each other as neighbours, less half of what chance would give."""
    shoulder: float
    """The log of the rows in the group over those in the next stretch as long; a mere tail has few."""
    lead: float
    """How much better than any other word the prompt describes the group's farther half, in widths."""


def gather(ranking: Ranking, offset: float, words: Vocabulary, overview: Sample) -> tuple[Evidence, Sample]:
    """`offset` is the length of the prompt's offset from the mean word. Also returns the pool that was read."""
    distances, rows = ranking.distances, len(ranking.distances)
    scores = overview.vectors @ words.directions.T
    width = WIDTH * float((scores * words.lengths).std(axis=1).mean()) / offset
    best = scores.max(axis=0)

    def level(distance: float) -> float:
        return float((1 - distance - best.mean()) / best.std())

    start = front(distances, width)
    edge = start + DEPTH * width
    inside = rows_within(distances, edge)
    behind = rows_within(distances, edge + DEPTH * width) - inside
    pool = ranking.pool(inside)
    members = pool.distances <= max(edge, pool.distances[0])
    contrasts = pool.vectors - overview.vectors.mean(axis=0)
    farther_half = contrasts[members][members.sum() // 2 :].mean(axis=0)
    rivals = (words.directions @ farther_half)[words.directions @ ranking.vector < _SYNONYM]
    evidence = Evidence(
        width,
        edge,
        inside / rows,
        float(np.log(offset / words.lengths.mean())),
        level(min(start, _nearest_without_luck(distances))),
        level(start),
        _share_of_neighbours(contrasts, members, rows) - inside / rows / 2,
        min(1.0, float(np.log((inside + 1) / (behind + 1)))),
        float(ranking.vector @ farther_half - np.sort(rivals)[-3:].mean()) / width,
    )
    return evidence, pool


def _nearest_without_luck(distances: Floats) -> float:
    """The nearest rows' distance, less the lead that a bell curve gains from having over 2,000 rows."""
    rows, median, z = len(distances), quantile(distances, 0.5), NormalDist().inv_cdf
    return median + (at_rank(distances, nearest_rank(rows)) - median) * z(5 / 2000) / z(5 / max(rows, 2000))


def _share_of_neighbours(contrasts: Floats, members: Bools, rows: int) -> float:
    directions = np.nan_to_num(unit(contrasts))
    probes = directions[members][:: members.sum() // _PROBES + 1]
    similarities = probes @ directions.T
    similarities[similarities > _NEAR_COPY] = -1
    count = min(_NEIGHBOURS, rows // 50 + 1)
    return float(members[np.argpartition(-similarities, count - 1, axis=1)[:, :count]].mean())
