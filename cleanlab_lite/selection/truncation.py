"""RLVI's weights for each epoch of a whole network, which keep it from memorising bad labels."""

from dataclasses import dataclass, field

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.loop import Evidence, Targets

TYPE_II_ERROR = 0.05


def type_ii_cut(weights: Floats) -> float:
    """The lowest weight to keep, such that the kept rows hold 5% of the expected outliers."""
    falling = np.sort(weights)[::-1]
    outliers = np.cumsum(1 - falling)
    return float(falling[max(np.sum(outliers <= TYPE_II_ERROR * outliers[-1]) - 1, 0)])


@dataclass
class EpochWeights:
    """Scales `base` by exp(-loss), the slides' rescaled weights. They are not probabilities.

    The rows `watched` have no base weight. Once the accuracy on them falls, the network has begun
    to memorise, and small weights are cut to 0. With no such rows, nothing is ever cut.
    """

    base: Floats
    labels: Ints
    watched: Mask
    name: str = "rlvi-epoch"
    _accuracies: list[float] = field(default_factory=list)
    _cut: float | None = None

    def update(self, evidence: Evidence) -> Targets:
        used = self.base > 0
        weights = np.exp(np.minimum(evidence.losses[used].min() - evidence.losses, 0))
        if self._cut is not None or self._accuracy_fell(evidence):
            self._cut = max(self._cut or 0.0, type_ii_cut(weights[used]))
            weights[weights < self._cut] = 0
        return Targets(self.base * weights)

    def _accuracy_fell(self, evidence: Evidence) -> bool:
        if evidence.log_probs is None or not self.watched.any():
            return False
        predicted = evidence.log_probs[self.watched].argmax(axis=1)
        self._accuracies.append(float(np.mean(predicted == self.labels[self.watched])))
        *before, now = self._accuracies[-3:]
        return len(before) == 2 and now < sum(before) / 2
