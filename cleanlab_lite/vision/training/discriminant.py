"""Linear discriminant analysis on frozen features: the head that scores a set's labels.

A fit needs only class means and one covariance, so it is quick and exact, and its cost hardly
grows with the classes.
"""

import math
from collections.abc import Iterator

import numpy as np
import torch
from scipy import linalg
from torch import Tensor

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.selection.label_noise.candidates import N_CANDIDATES, REST_SCALE, Candidates
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.vision.runtime import Runtime

_PRIOR_ROWS = 4
"""The covariance is shrunk towards a spherical prior, worth this many rows for each feature. The
best shrinkage was about 5 at 300 rows and 0.3 at 5,000, on CIFAR, LabelMe and Fashion-MNIST."""

_MAX_ROWS = 10_000
"""The shrinkage stops falling at this many rows, which is as far as it was measured."""

_MIN_VARIANCE = 0.01
"""A floor on the variance within classes, so that rounding cannot dominate. A judgement."""

_MIN_SHARE = 1e-4  # Smaller soft labels are dropped. A judgement: it keeps the matrix sparse.
_BLOCK_VALUES = 1 << 22


class Discriminants:
    """A learner that scores each row of `features` (n, d) by a fit that left its fold out."""

    def __init__(self, features: Floats, labels: Labels, runtime: Runtime) -> None:
        self._features, self._labels, self._send = features, labels, runtime.send
        self._folds = [np.flatnonzero(labels.folds == k) for k in range(labels.folds.max() + 1)]

    def shortlist(self) -> Candidates:
        """Each row's label, and its likeliest classes by a fit on the labels as given."""
        labels, chosen = self._labels, np.empty((len(self._features), N_CANDIDATES), np.int32)
        for rows, logits in self._logits(labels.as_given()):
            for label in (labels.noisy[rows], labels.given[rows]):  # They differ if corrected.
                places = np.flatnonzero(label != NO_LABEL)
                logits[self._send(places), self._send(label[places])] = torch.inf
            chosen[rows] = logits.topk(N_CANDIDATES).indices.cpu().numpy()
        return Candidates(chosen, len(labels.names))

    def step(self, targets: Targets) -> FitOutput:
        candidates = self._labels.candidates
        scores = np.empty((len(self._features), len(candidates.sizes)), np.float32)
        for rows, logits in self._logits(targets):
            if not candidates.complete:
                logits = self._listed(logits, candidates[rows])
            scores[rows] = logits.cpu().numpy()
        log_probs = candidates.normalize(scores)
        return FitOutput(self._labels.losses(log_probs), log_probs)

    def _listed(self, logits: Tensor, candidates: Candidates) -> Tensor:
        """The logits of each row's shortlist. Its last entry stands for all the other classes."""
        classes = self._send(candidates.classes.astype(np.int64))
        listed = logits.gather(1, classes)
        rest = logits.scatter_(1, classes[:, :-1], -torch.inf).mul_(REST_SCALE).logsumexp(1)
        listed[:, -1] = (rest - math.log(candidates.sizes[-1])) / REST_SCALE
        return listed

    def _logits(self, targets: Targets) -> Iterator[tuple[Ints, Tensor]]:
        """Yield blocks of rows with their logits for every class."""
        moments = [self._moments(rows, targets) for rows in self._folds]
        by_fold = [np.stack(each) for each in zip(*moments, strict=True)]
        totals = [each.sum(axis=0) for each in by_fold]
        for fold, rows in enumerate(self._folds):
            # A fit leaves out its own fold, unless there is only one.
            parts = zip(totals, by_fold, strict=True)
            others = [total - x[fold] if len(x) > 1 else total for total, x in parts]
            weight, bias = (
                self._send(each.astype(np.float32)) for each in solve_discriminant(*others)
            )
            for block in blocks(len(rows), _BLOCK_VALUES // len(bias)):
                features = self._send(self._features[rows[block]])
                yield rows[block], torch.addmm(bias, features, weight)

    def _moments(self, rows: Ints, targets: Targets) -> tuple[Floats, Floats, Floats]:
        """The weighted class sizes (K,), class sums (K, d) and scatter (d, d) of `rows`."""
        labels, width = self._labels, self._features.shape[1]
        sizes, sums = np.zeros(len(labels.names)), np.zeros((len(labels.names), width))
        rows, scatter = rows[targets.weights[rows] > 0], np.zeros((width, width))
        for block in (rows[each] for each in blocks(len(rows), 4 * _BLOCK_VALUES // width)):
            weights, features = targets.weights[block, None].astype("f4"), self._features[block]
            if targets.soft_labels is None:
                members = Candidates(labels.given[block, None], len(sizes)).as_sparse(weights)
            else:
                shares = weights * targets.soft_labels[block]
                members = labels.candidates[block].as_sparse(shares, _MIN_SHARE)
            sizes += members.sum(axis=0)
            sums += members.T @ features
            scaled = self._send(features) * self._send(np.sqrt(weights))
            scatter += (scaled.T @ scaled).cpu().numpy()
        return sizes, sums, scatter


def solve_discriminant(sizes: Floats, sums: Floats, scatter: Floats) -> tuple[Floats, Floats]:
    """The weights (d, K) and biases (K,), for centred features.

    A small class's mean is mostly noise. It is drawn towards the centre, by the ratio of the
    variance within classes to that between them (empirical Bayes).
    """
    sizes, width = np.maximum(sizes, 0) + 1e-3, len(scatter)
    count, between = sizes.sum(), sums.T @ (sums / sizes[:, None])
    within = (scatter - between) / count
    noise = max(np.trace(within), _MIN_VARIANCE)
    signal = (np.trace(between) - noise * np.count_nonzero(sizes > 0.01)) / count
    means = sums / (sizes + noise / max(signal, noise / 100))[:, None]
    within[np.diag_indices(width)] += noise * _PRIOR_ROWS / min(count, _MAX_ROWS)
    factor = linalg.cho_factor(within, check_finite=False)  # `solve` takes half as long again.
    weight = linalg.cho_solve(factor, means.T, check_finite=False)
    return weight, np.log(sizes) - np.vecdot(means, weight.T) / 2
