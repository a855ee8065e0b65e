"""A cutoff from the shape of the distances alone, on any scale."""

import numpy as np

from clipcut.cutoff.auto.decision import MixtureFit, cut, no_match
from clipcut.cutoff.mixture import Histogram, Mixture, fit, quantile
from clipcut.cutoff.result import Cutoff, unfittable
from clipcut.support.arrays import Floats

MIN_ROWS = 5
_ROUNDS = 70
_START_SHARES = (0.0, 0.01, 0.15, 0.5)
_VALLEY = 0.6  # a dip to this share of the lower peak beside it parts two groups
_CLEAN_OVERLAP = 0.05
_JUDGED_ROWS = 2000  # with more, any real distribution earns more components, and the cut would drift with size


def shape_cutoff(distances: Floats, prefer: str) -> Cutoff:
    """`distances` are finite float64 values in rising order."""
    if refusal := unfittable(distances, "auto", MIN_ROWS):
        return refusal
    histogram = Histogram.of(distances)
    mixture = _choose(histogram, _candidates(distances, histogram))
    if len(mixture.means) == 1:
        reason = "The distances form a single bell curve: no group of rows stands out as nearer."
        return no_match(distances, reason, MixtureFit.of(histogram, mixture, matching=0))
    before_valley = _components_before_valley(histogram, mixture)
    found = MixtureFit.of(histogram, mixture, before_valley or 1)
    if before_valley:
        return cut(distances, found, found.threshold(prefer), "ok", "A valley parts a nearer group from the rest.")
    reason = "The nearer rows merge into the rest without a valley, so the cut is a best guess."
    return cut(distances, found, found.threshold(prefer), "unsure", reason)


def is_clean(cutoff: Cutoff) -> bool:
    """Whether a valley sets a group of several rows well apart."""
    fit = cutoff.fit
    if cutoff.status != "ok" or not isinstance(fit, MixtureFit):
        return False
    matches = fit.probabilities @ fit.histogram.shares * fit.histogram.rows
    return bool(matches > MIN_ROWS - 0.5 and fit.overlap(cutoff.threshold) < _CLEAN_OVERLAP)


def _candidates(distances: Floats, histogram: Histogram) -> list[Mixture]:
    """Fits of one, two and three Gaussians from several starts, each by rising mean."""
    rows, whole = len(distances), float(distances.std())
    # One imaginary row of this deviation in each component keeps it from collapsing onto a real one.
    usual = max((quantile(distances, 0.75) - quantile(distances, 0.25)) / 2, histogram.bin_width)
    starts = [[(1.0, float(distances.mean()), whole)]]
    for share in _START_SHARES:
        near = (max(share, 1 / rows), quantile(distances, share / 2), usual)
        for rest in ([0.5], [0.25, 0.75]):
            means = [quantile(distances, share + (1 - share) * at) for at in rest]
            starts.append([near, *(((1 - near[0]) / len(rest), mean, max(usual, whole / 2)) for mean in means)])
    padded = np.array([start + [(0.0, *start[0][1:])] * (3 - len(start)) for start in starts])
    in_use = padded[..., 0] > 0

    def constrain(mixture: Mixture) -> Mixture:
        counts = mixture.weights * rows
        variances = (counts * mixture.deviations**2 + usual**2 / 4) / (counts + 1)
        return Mixture(mixture.weights * in_use, mixture.means, np.sqrt(variances))

    fitted = fit(histogram, Mixture(*np.moveaxis(padded, -1, 0)), constrain, _ROUNDS)
    return [fitted[at][np.argsort(fitted.means[at, : len(start)])] for at, start in enumerate(starts)]


def _choose(histogram: Histogram, candidates: list[Mixture]) -> Mixture:
    likelihoods = np.array([each.log_density(histogram.centres) @ histogram.shares for each in candidates])
    parameters = np.array([3 * len(each.means) for each in candidates])

    def merit(rows: int) -> Floats:  # the Bayesian information criterion, with a floor for few rows
        return rows * likelihoods - parameters / 2 * max(np.log(rows), 3)

    best, full = int(merit(min(histogram.rows, _JUDGED_ROWS)).argmax()), merit(histogram.rows)
    if not _components_before_valley(histogram, candidates[best]):
        for at in np.argsort(-full):  # a rare group behind a valley counts with all the rows' evidence
            if full[at] > full[best] and _components_before_valley(histogram, candidates[at]):
                return candidates[at]
    return candidates[best]


def _components_before_valley(histogram: Histogram, mixture: Mixture) -> int:
    """How many components lie before the first valley; 0 if there is none."""
    density = mixture.log_density(histogram.centres)
    peaks = np.minimum(np.maximum.accumulate(density), np.maximum.accumulate(density[::-1])[::-1])
    in_valley = histogram.centres[density < peaks + np.log(_VALLEY)]
    before = np.unique(np.searchsorted(mixture.means, in_valley))
    # A few far strays do not make all other rows a group.
    counts = [count for count in before if count and mixture.weights[count:].sum() > 0.02]
    # Nor is a lone nearest row, often the query itself, the group if there is a larger one behind it.
    several = [count for count in counts if mixture.weights[:count].sum() * histogram.rows > 1.5]
    return int((several or counts or [0])[0])
