"""Gaussian mixtures fitted to a histogram, so that their cost does not grow with the rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from clipcut.support.arrays import Floats

BINS = 256


@dataclass(frozen=True)
class Histogram:
    centres: Floats
    shares: Floats
    rows: int

    @classmethod
    def of(cls, distances: Floats) -> "Histogram":
        """`distances` rise and are not all equal. Each is split between two bins, so rounding moves nothing far."""
        low, high = distances[0], distances[-1]
        bulk = quantile(distances, 0.99)
        if bulk > low:
            high = min(high, 2 * bulk - low)  # a stray far row must not squeeze all others into one bin
        position = (np.minimum(distances, high) - low) * ((BINS - 1) / (high - low))
        left = np.minimum(position.astype(np.intp), BINS - 2)
        spill = np.bincount(left, position - left, BINS)
        counts = np.bincount(left, minlength=BINS) - spill + np.roll(spill, 1)
        return cls(np.linspace(low, high, BINS), counts / len(distances), len(distances))

    @property
    def bin_width(self) -> float:
        return float(self.centres[1] - self.centres[0])

    def rounded(self, threshold: float) -> float:
        """To a small part of a bin, so that back ends whose distances differ in the last bit agree on it."""
        return round(float(threshold), 1 - math.floor(math.log10(self.bin_width)))


@dataclass(frozen=True)
class Mixture:
    """Arrays of shape (components,), or (starts, components) for several mixtures fitted side by side."""

    weights: Floats
    means: Floats
    deviations: Floats

    def __getitem__(self, index: object) -> "Mixture":
        return Mixture(self.weights[index], self.means[index], self.deviations[index])  # type: ignore[call-overload]

    def log_densities(self, distances: Floats) -> Floats:
        """Each component's weighted log density, shape (..., components, distances)."""
        z = (distances - self.means[..., None]) / self.deviations[..., None]
        scale = np.log(np.maximum(self.weights, 1e-300)) - np.log(self.deviations * np.sqrt(2 * np.pi))
        return scale[..., None] - 0.5 * z * z

    def memberships(self, distances: Floats) -> Floats:
        """The probability of each component, given each distance."""
        logs = self.log_densities(distances)
        densities = np.exp(np.maximum(logs - logs.max(axis=-2, keepdims=True), -200))  # exp is slow on underflow
        return densities / densities.sum(axis=-2, keepdims=True)

    def log_density(self, distances: Floats) -> Floats:
        return np.logaddexp.reduce(self.log_densities(distances), axis=-2)


def fit(histogram: Histogram, start: Mixture, constrain: Callable[[Mixture], Mixture], rounds: int) -> Mixture:
    """Expectation-maximisation, with `constrain` applied to each round's estimate."""
    mixture, x = constrain(start), histogram.centres
    for _ in range(rounds):
        masses = mixture.memberships(x) * histogram.shares
        weights = masses.sum(axis=-1) + 1e-200
        means = masses @ x / weights
        variances = (masses * (x - means[..., None]) ** 2).sum(axis=-1) / weights
        mixture = constrain(Mixture(weights, means, np.sqrt(variances + histogram.bin_width**2 / 4)))
    return mixture


def at_rank(distances: Floats, rank: float) -> float:
    """The value at a fractional index of rising `distances`."""
    below = min(int(rank), len(distances) - 1)
    above = min(below + 1, len(distances) - 1)
    return float(distances[below] + (rank - below) * (distances[above] - distances[below]))


def quantile(distances: Floats, share: float) -> float:
    return at_rank(distances, share * (len(distances) - 1))


def nearest_rank(rows: int) -> float:
    """The fifth row stands for the nearest ones, since the first few are erratic; in a small collection, the first."""
    return min(4, rows / 400)
