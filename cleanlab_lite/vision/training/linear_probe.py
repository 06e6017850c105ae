"""Linear classifiers on frozen features, one for each fold, all fitted in one pass."""

import inspect
import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.images import memmap
from cleanlab_lite.images.cache import array_digest, memoized
from cleanlab_lite.selection.label_noise.labels import label_losses
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.vision.runtime import Runtime

_C = 3.0
"""scikit-learn's C, for unit features. A judgement: higher values also fit more wrong labels."""

_VERSION = 2  # Part of the cache's key. Raise it when the same inputs give other weights.
_BLOCK_VALUES = 1 << 18
_MIN_LOG_PROB = -40.0
"""Smaller probabilities lead to denormal floats, which slow a head with many classes badly."""


class _LBFGS(torch.optim.LBFGS):
    # torch wraps this method for its compiler, whose import takes longer than most fits.
    add_param_group = inspect.unwrap(torch.optim.LBFGS.add_param_group)


class LinearProbes:
    """A learner of cross-validated logistic regressions on `features` (n, d).

    Each row is scored by the probe that left its fold out. `balance` (K,) holds class weights. Each
    fit is warm-started from the one before.
    """

    steps = (30, 15)
    """Of L-BFGS, at first and from a warm start. Judgements, which trade convergence for time."""

    def __init__(
        self, features: Floats, labels: Ints, balance: Floats, folds: Ints, runtime: Runtime
    ) -> None:
        self._features, self._labels, self._balance, self._folds = features, labels, balance, folds
        self._send, n_folds, classes = runtime.send, int(folds.max()) + 1, len(balance)
        self._inputs = array_digest(features, labels, balance, folds)
        # The last column holds the biases.
        self.weights = torch.zeros(n_folds, classes, features.shape[1] + 1, device=runtime.device)
        self._is_warm = False
        self._block = max(_BLOCK_VALUES // (n_folds * classes), 256) if runtime.on_cpu else 1 << 16

    def step(self, targets: Targets) -> FitOutput:
        def fitted() -> Floats:
            self.fit(targets, steps)
            return self.weights.cpu().numpy()

        steps = self.steps[1] if self._is_warm else self.steps[0]
        self._is_warm = True
        wanted = [each for each in (targets.weights, targets.soft_labels) if each is not None]
        start = array_digest(self.weights.cpu().numpy(), *wanted)
        inputs = (self._inputs, steps, _C, _VERSION)
        self.weights = self._send(memoized(fitted, start, *inputs, self.weights.device))
        logits = np.empty((len(self._labels), len(self._balance)), np.float32)
        for block in blocks(len(logits), self._block):
            every = self._logits(self._send(self._features[block])).cpu()
            logits[block] = every[self._folds[block], :, np.arange(every.shape[2])]
        return self._output(logits)

    def fit(self, targets: Targets, steps: int) -> None:
        """Minimise the weighted cross-entropy by L-BFGS, in blocks of rows to bound the memory."""
        parts = list(self._blocks(targets))
        penalty = 1 / (_C * max(int((self._labels >= 0).sum()), 1))
        units = self._units(penalty)
        scaled = self.weights / units

        def objective() -> Tensor:
            self.weights = scaled * units
            gradient = penalty * self.weights
            gradient[..., -1] = 0
            loss = (gradient * self.weights).sum() / 2
            for features, shares, wanted in parts:
                value, error = self._loss(self._logits(features), shares, wanted)
                loss += value
                gradient[..., :-1] += error @ features
                gradient[..., -1] += error.sum(2)
            scaled.grad = gradient * units
            return loss

        solver = _LBFGS([scaled], max_iter=steps, history_size=10, line_search_fn="strong_wolfe")
        solver.step(objective)
        self.weights = scaled * units

    def _units(self, penalty: float) -> Tensor | float:
        """The size of a unit step for each weight. They serve best as 1 / sqrt(curvature)."""
        return 1.0

    def _blocks(self, targets: Targets) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Blocks of features (m, d), row weights (folds, 1, m), and labels (m,) or soft (K, m)."""
        soft_labels, n_folds = targets.soft_labels, len(self.weights)
        # A probe leaves out its own fold, unless there is only one.
        fitted_on = (self._folds != np.arange(n_folds)[:, None]) | (n_folds == 1)
        shares = np.where(fitted_on, targets.weights * self._class_weights(soft_labels), 0)
        shares = (shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-12)).astype(np.float32)
        used = np.flatnonzero(targets.weights)
        features = memmap.take(self._features, used)
        for block in blocks(len(used), self._block):
            rows = used[block]
            wanted: Floats | Ints = self._labels[rows]
            if soft_labels is not None:
                soft = soft_labels[rows].T.astype(np.float32)
                wanted = np.where(soft > math.exp(_MIN_LOG_PROB), soft, 0)
            yield self._send(features[block]), self._send(shares[:, None, rows]), self._send(wanted)

    def _loss(self, logits: Tensor, shares: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        """The loss of a block, and its gradient with respect to the logits."""
        log_probs = logits.log_softmax(1)
        if wanted.is_floating_point():
            mass = shares * wanted
        else:
            mass = torch.zeros_like(log_probs).scatter_(1, wanted.expand_as(shares), shares)
        loss = -mass.flatten() @ log_probs.flatten()
        return loss, log_probs.clamp_(min=_MIN_LOG_PROB).exp_().mul_(shares).sub_(mass)

    def _class_weights(self, soft_labels: Floats | None) -> Floats:
        return self._balance[self._labels] if soft_labels is None else soft_labels @ self._balance

    def _output(self, logits: Floats) -> FitOutput:
        log_probs = torch.from_numpy(logits).log_softmax(1).numpy()
        return FitOutput(label_losses(log_probs, self._labels), log_probs)

    def _logits(self, features: Tensor) -> Tensor:
        """(folds, K, n). With the rows last, a softmax over few classes is vectorised."""
        flat = self.weights.flatten(0, 1)
        return torch.addmm(flat[:, -1:], flat[:, :-1], features.T).view(*self.weights.shape[:2], -1)
