"""A linear classifier that fits one batch at a time, and remembers the earlier ones."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax

from cleanlab_lite.arrays import Floats, Ints


def log_probs(logits: Floats) -> Floats:
    """Normalise `logits` (n, K). One column stands for two classes, as the second's log-odds."""
    if logits.shape[1] == 1:
        logits = np.column_stack([np.zeros(len(logits)), logits])
    return log_softmax(logits, axis=1)


@dataclass(frozen=True)
class Memory:
    """A quadratic approximation, around `params`, of the loss on all earlier batches.

    `slope` is its gradient, and `curvature` has a Hessian (d + 1, d + 1) for each row of `params`.
    `counts` is the number of samples seen of each class.
    """

    params: Floats
    slope: Floats
    curvature: Floats
    counts: Ints


class Softmax:
    """Logistic regression on one batch, with scikit-learn's penalty `C`.

    Its `params` have a row of coefficients for each class, or one row for two classes. The
    intercept is the last column.
    """

    def __init__(
        self, points: Floats, labels: Ints, n_classes: int, C: float, memory: Memory | None
    ) -> None:
        self.design = np.column_stack([points, np.ones(len(points))])
        self.labels = labels
        self.penalty = np.append(np.full(points.shape[1], 1 / C), 0)
        self.memory = memory
        shape = (1 if n_classes == 2 else n_classes, self.design.shape[1])
        self.params = np.zeros(shape) if memory is None else memory.params
        self.counts = np.bincount(labels, minlength=n_classes)
        if memory is not None:
            self.counts += memory.counts
        # Early batches were weighted by a poor model, so they fade: a sample counts by the square
        # of its position in the stream.
        self.fade = (1 - len(points) / self.counts.sum()) ** 2

    def fit(self, weights: Floats) -> Floats:
        """Minimise the weighted loss, starting from the last fit."""
        self.params = minimize(
            self._objective,
            self.params.ravel(),
            args=(weights,),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": 200, "gtol": 1e-5, "ftol": 1e-12},
        ).x.reshape(self.params.shape)
        return self.params

    def loss(self, params: Floats) -> Floats:
        return -log_probs(self.design @ params.T)[np.arange(len(self.labels)), self.labels]

    def remember(self, params: Floats, weights: Floats) -> Memory:
        """Add this batch to the memory. `params` must be the optimum for `weights`."""
        probs = np.exp(log_probs(self.design @ params.T))[:, -len(params) :]
        curvature = np.stack(
            [(self.design.T * (weights * p * (1 - p))) @ self.design for p in probs.T]
        )
        if self.memory is not None:
            curvature += self.fade * self.memory.curvature
        # At the optimum, the loss's gradient cancels the penalty's.
        return Memory(params, -self.penalty * params, curvature, self.counts)

    def _objective(self, flat: Floats, weights: Floats) -> tuple[float, Floats]:
        params = flat.reshape(self.params.shape)
        given = np.arange(len(self.labels)), self.labels
        predicted = log_probs(self.design @ params.T)
        errors = np.exp(predicted)
        errors[given] -= 1
        value = -weights @ predicted[given] + np.sum(self.penalty * params**2) / 2
        gradient = (errors[:, -len(params) :].T * weights) @ self.design + self.penalty * params
        if self.memory is not None:
            move = params - self.memory.params
            pull = (self.memory.curvature @ move[:, :, None])[:, :, 0]
            value += self.fade * np.sum(move * (self.memory.slope + pull / 2))
            gradient += self.fade * (self.memory.slope + pull)
        return value / len(weights), gradient.ravel() / len(weights)
