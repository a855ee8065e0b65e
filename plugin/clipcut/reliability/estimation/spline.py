"""A weighted cubic smoothing spline, with its smoothness chosen by leave-one-out cross-validation."""

import numpy as np

from clipcut.support.arrays import Floats


def smoothed(x: Floats, y: Floats, weights: Floats) -> Floats:
    """The fitted values at rising `x`. SciPy's spline uses another criterion, which misses published thresholds."""
    weights, penalty = weights / weights.mean(), _penalty(x)
    fits = []
    for smoothness in np.logspace(-9, 3, 121):
        smoother = np.linalg.solve(np.diag(weights) + smoothness * penalty, np.diag(weights))
        fitted = smoother @ y
        fits.append((np.average(((y - fitted) / (1 - smoother.diagonal()).clip(1e-12)) ** 2, weights=weights), fitted))
    return min(fits, key=lambda each: each[0])[1]


def _penalty(x: Floats) -> Floats:
    """y @ penalty @ y is the integral of the squared curvature of the natural spline through y."""
    gaps = np.diff(x)
    bends = np.diff(np.diff(np.eye(len(x)), axis=0) / gaps[:, None], axis=0)
    overlaps = np.diag((gaps[:-1] + gaps[1:]) / 3) + np.diag(gaps[1:-1] / 6, 1) + np.diag(gaps[1:-1] / 6, -1)
    return bends.T @ np.linalg.solve(overlaps, bends)
