"""RLVI's weights for each epoch of a whole network, which keep it from memorising bad labels."""

from dataclasses import dataclass, field

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.loop import FitOutput, Targets

TYPE_II_ERROR = 0.05
"""The criterion is RLVI's (arXiv:2312.00585), and 0.05 is the usual level of a statistical test."""


def type_ii_cut(weights: Floats) -> float:
    """The lowest weight to keep, so that the kept rows hold 5% of the expected outliers."""
    falling = np.sort(weights)[::-1]
    outliers = np.cumsum(1 - falling)
    return float(falling[max(np.sum(outliers <= TYPE_II_ERROR * outliers[-1]) - 1, 0)])


@dataclass
class EpochWeights:
    """RLVI's per-epoch rule: multiply the `base` weights by exp(-loss), rescaled to at most 1.

    The rows in `val_mask` are not trained on. Once their accuracy falls, the network has begun to
    memorise, and small weights are cut to 0. With no such rows, nothing is cut. The
    `trusted` rows keep their base weights.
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
