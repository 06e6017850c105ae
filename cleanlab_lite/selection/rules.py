"""The rules that turn losses into weights: keep the lowest (ILFB), or infer inliers (RLVI)."""

from dataclasses import dataclass, field

import numpy as np
import scipy  # Its parts load on first use, which a rescan with nothing new never comes to.

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.loop import FitOutput, Targets

NO_LABEL = -1
"""The label of a row that gets a loss, but is left out of every fit."""

TYPE_II_ERROR = 0.05
"""The criterion is RLVI's (arXiv:2312.00585), and 0.05 is the usual level of a statistical test."""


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
    share = scipy.optimize.brentq(
        lambda m: np.sum((ratio - 1) / (m * ratio + (1 - m))), 0, 1, xtol=1e-14
    )
    return share, scipy.special.expit(scipy.special.logit(share) + log_ratio)


def type_ii_cut(weights: Floats) -> float:
    """The lowest weight to keep, so that the kept rows hold 5% of the expected outliers."""
    falling = np.sort(weights)[::-1]
    outliers = np.cumsum(1 - falling)
    return float(falling[max(np.sum(outliers <= TYPE_II_ERROR * outliers[-1]) - 1, 0)])


@dataclass
class EpochWeights:
    """RLVI's per-epoch rule: multiply the `base` weights by exp(-loss), rescaled to at most 1.

    It keeps a whole network from memorising bad labels. The rows in `val_mask` are not trained on.
    Once their accuracy falls, the network has begun to memorise, and small weights are cut to 0.
    With no such rows, nothing is cut. The `trusted` rows keep their base weights.
    """

    base: Floats
    labels: Ints
    val_mask: Mask
    trusted: Mask | bool = False
    name: str = "rlvi-epoch"
    _accuracies: list[float] = field(default_factory=list)
    _cut: float | None = None

    def update(self, output: FitOutput) -> Targets:
        used = self.base > 0
        weights = np.exp(np.minimum(output.losses[used].min() - output.losses, 0))
        if self._cut is not None or self._accuracy_fell(output):
            self._cut = max(self._cut or 0.0, type_ii_cut(weights[used]))
            weights[weights < self._cut] = 0
        return Targets(self.base * np.where(self.trusted, 1, weights))

    def _accuracy_fell(self, output: FitOutput) -> bool:
        if not self.val_mask.any():
            return False
        predicted = output.log_probs[self.val_mask].argmax(axis=1)
        self._accuracies.append(float(np.mean(predicted == self.labels[self.val_mask])))
        *before, now = self._accuracies[-3:]
        return len(before) == 2 and now < sum(before) / 2
