"""The two rules that turn losses into weights: keep the lowest (ILFB), or infer inliers (RLVI)."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.loop import FitOutput, Targets

NO_LABEL = -1
"""The label of a row that gets a loss, but is left out of every fit."""


def lowest_loss(losses: Floats, labels: Ints, keep: float) -> Mask:
    """Mark the `keep` share of each class with the lowest `losses` (n,), and at least one row.

    One cut for all classes would empty the hard ones first. The earlier row wins a tie.
    """
    order = np.lexsort((losses, labels))
    _, starts, sizes = np.unique(labels[order], return_index=True, return_counts=True)
    rank = np.arange(len(order)) - np.repeat(starts, sizes)
    kept = np.zeros(len(order), dtype=bool)
    kept[order] = rank < np.repeat(np.maximum(np.floor(keep * sizes + 0.5), 1), sizes)
    return kept & (labels != NO_LABEL)


@dataclass
class LowestLoss:
    """ILFB's rule. Without `labels`, all rows are one class."""

    keep: float
    labels: Ints | None = None
    name: str = "ilfb"

    def update(self, output: FitOutput) -> Targets:
        labels = np.zeros(len(output.losses), int) if self.labels is None else self.labels
        return Targets(lowest_loss(output.losses, labels, self.keep).astype(float))


def inlier_posterior(losses: Floats, log_q: Floats | float) -> tuple[float, Floats]:
    """RLVI's E-step: the most likely share of inliers, and each sample's chance of being one.

    `losses` are negative log-likelihoods as inliers, and `log_q` log-likelihoods as outliers.
    """
    log_ratio = -np.asarray(losses, dtype=float) - log_q
    ratio = np.exp(np.clip(log_ratio, -200, 200))
    if ratio.mean() <= 1:
        return 0.0, np.zeros(len(ratio))
    if (1 / ratio).mean() <= 1:
        return 1.0, np.ones(len(ratio))
    share = brentq(lambda m: np.sum((ratio - 1) / (m * ratio + (1 - m))), 0, 1, xtol=1e-14)
    return share, expit(logit(share) + log_ratio)
