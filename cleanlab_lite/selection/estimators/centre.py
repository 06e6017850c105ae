"""Robust estimates of location and scale, from which the estimators start."""

import numpy as np

from cleanlab_lite.arrays import Floats, Mask
from cleanlab_lite.selection.methods import ilfb


def central_half(points: Floats) -> Mask:
    """Mark the half of `points` (n, d) that lies nearest to its own mean: ILFB, from the median."""

    def mean(weights: Floats) -> Floats:
        return weights @ points / weights.sum()

    def distances(centre: Floats) -> Floats:
        return np.sum((points - centre) ** 2, axis=1)

    median = np.median(points, axis=0)
    return ilfb(mean, distances, len(points), keep=0.5, rounds=5, model=median).inlier_prob > 0


def spread(points: Floats) -> Floats:
    """Each column's median absolute deviation, or else its mean absolute deviation, or else 1."""
    deviations = np.abs(points - np.median(points, axis=0))
    median, mean = np.median(deviations, axis=0), deviations.mean(axis=0)
    return np.where(median > 0, median, np.where(mean > 0, mean, 1.0))
