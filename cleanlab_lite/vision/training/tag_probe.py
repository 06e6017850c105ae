"""Linear classifiers with a sigmoid for each tag."""

import numpy as np
from scipy.special import log_expit
from torch import Tensor
from torch.nn.functional import softplus

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.selection.label_noise.tags import Tags, both_sides
from cleanlab_lite.selection.loop import FitOutput
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.linear_probe import LinearProbes


class TagProbes(LinearProbes):
    """Its soft labels and log-probabilities are (n, 2T), in the order of `both_sides`."""

    def __init__(self, features: Floats, tags: Tags, folds: Ints, runtime: Runtime) -> None:
        super().__init__(features, tags.training - 1, np.ones(len(tags.names)), folds, runtime)
        self._given = both_sides(tags.given)

    def _loss(self, logits: Tensor, shares: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        true = wanted[: logits.shape[1]]
        return (shares * (softplus(logits) - true * logits)).sum(), shares * (
            logits.sigmoid() - true
        )

    def _class_weights(self, soft_labels: Floats | None) -> Floats:
        return np.ones(1)

    def _output(self, logits: Floats) -> FitOutput:
        log_probs = log_expit(np.c_[logits, -logits])
        return FitOutput(-np.vecdot(self._given, log_probs), log_probs)
