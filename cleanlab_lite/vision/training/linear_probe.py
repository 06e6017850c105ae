"""Linear classifiers on frozen features, one for each fold, all fitted in one pass."""

import inspect
import math

import numpy as np
import torch
from torch import Tensor

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.selection.label_noise.labels import label_losses
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.vision.runtime import Runtime

_C = 3.0
"""scikit-learn's C, for features of unit length."""

_FIRST_STEPS = 30
_LATER_STEPS = 15
_BLOCK_VALUES = 1 << 20
_LOWEST_LOG = -40.0
"""Smaller probabilities lead to denormal floats, which slow a head with many classes badly."""


class _LBFGS(torch.optim.LBFGS):
    # torch wraps this method for its compiler, whose import takes longer than most fits.
    add_param_group = inspect.unwrap(torch.optim.LBFGS.add_param_group)


class LinearProbes:
    """A learner of cross-validated logistic regressions on `features` (n, d).

    Each row is scored by the probe that left its fold out. `balance` (K,) holds class weights. Each
    fit is warm-started from the one before.
    """

    def __init__(
        self, features: Floats, labels: Ints, balance: Floats, folds: Ints, runtime: Runtime
    ) -> None:
        self._labels, self._balance = labels, balance
        self._features = torch.from_numpy(features).to(runtime.device)
        self._folds = torch.from_numpy(folds).to(runtime.device)
        n_folds, classes = int(folds.max()) + 1, len(balance)
        # The last row holds the biases.
        self.weights = self._features.new_zeros(features.shape[1] + 1, n_folds, classes)
        self._block = max(_BLOCK_VALUES // (n_folds * classes), 256)

    def step(self, targets: Targets) -> FitOutput:
        self.fit(targets, _LATER_STEPS if self.weights.any() else _FIRST_STEPS)
        log_probs = np.empty((len(self._labels), self.weights.shape[2]), np.float32)
        for rows in torch.arange(len(log_probs), device=self.weights.device).split(self._block):
            logits = self._logits(self._features[rows])
            own = logits[torch.arange(len(rows)), self._folds[rows]]
            log_probs[rows.cpu().numpy()] = own.log_softmax(1).cpu().numpy()
        return FitOutput(label_losses(log_probs, self._labels), log_probs)

    def fit(self, targets: Targets, steps: int) -> None:
        """Minimise the weighted cross-entropy by L-BFGS, in blocks of rows to bound the memory."""
        device, (_, n_folds, _) = self.weights.device, self.weights.shape
        used = torch.from_numpy(np.flatnonzero(targets.weights)).to(device)
        soft_labels, balance = targets.soft_labels, self._balance
        by_class = balance[self._labels] if soft_labels is None else soft_labels @ balance
        shares = torch.from_numpy(targets.weights * by_class).to(device, torch.float32)[:, None]
        if n_folds > 1:
            shares = shares * (self._folds[:, None] != torch.arange(n_folds, device=device))
        shares = shares / shares.sum(0).clamp(min=1e-12)
        penalty = 1 / (_C * max(int((self._labels >= 0).sum()), 1))
        labels = torch.from_numpy(self._labels).to(device)
        soft = None if soft_labels is None else torch.from_numpy(soft_labels)

        def objective() -> Tensor:
            gradient = penalty * self.weights
            gradient[-1] = 0
            loss = (gradient * self.weights).sum() / 2
            for rows in used.split(self._block):
                features, share = self._features[rows], shares[rows, :, None]
                if soft is None:
                    wanted = torch.nn.functional.one_hot(labels[rows], self.weights.shape[2])
                else:
                    wanted = soft[rows.cpu()].to(device, torch.float32)
                    wanted.masked_fill_(wanted < math.exp(_LOWEST_LOG), 0)
                log_probs = self._logits(features).log_softmax(2)
                mass = share * wanted[:, None]
                loss -= (mass * log_probs).sum()
                error = log_probs.clamp_(min=_LOWEST_LOG).exp_().mul_(share).sub_(mass)
                gradient[:-1] += torch.tensordot(features, error, ([0], [0]))
                gradient[-1] += error.sum(0)
            self.weights.grad = gradient
            return loss

        _LBFGS([self.weights], max_iter=steps, history_size=10, line_search_fn="strong_wolfe").step(
            objective
        )

    def _logits(self, features: Tensor) -> Tensor:
        return torch.tensordot(features, self.weights[:-1], 1) + self.weights[-1]
