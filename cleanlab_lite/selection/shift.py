"""Test whether held-out images differ from the training images of the same class.

It is a classifier two-sample test (Lopez-Paz and Oquab, ICLR 2017), with a linear discriminant.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.special import ndtri

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.chance import mid_ranks, rank_auc

MIN_AUC = 0.7
"""A judgement. Wrong labels, or a few images from elsewhere, give less than this."""

MIN_ROWS = 10  # On each side. Fewer could not pass the test, however different they were.
_FALSE_ALARM_RATE = 0.005  # For the whole split, and again for all of its classes together.
_FOLD_VARIANCE = 2
"""Each fold is tested by a fit on the others, which doubles the variance of an AUC by chance."""

_PRIOR_ROWS = 4  # For each feature, as in the discriminants that score the labels.


@dataclass(frozen=True)
class Shift:
    """`ranks` (n,) place each row among its class, from 0 for the most like training up to 1."""

    auc: float
    classes: list[int]
    """Those that differ by themselves. If there are none, it is the split as a whole that does."""
    ranks: Floats


def find_shift(features: Floats, classes: Ints, tested: Mask, folds: Ints) -> Shift | None:
    """The rows must be independent, and each class must have training rows and `tested` ones."""
    sizes, held = np.bincount(classes), np.bincount(classes, tested)
    variances = _FOLD_VARIANCE * (sizes + 1) / (12 * held * (sizes - held))
    weights = 1 / variances / np.sum(1 / variances)
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(sizes)[:-1])
    found = []
    for scores in _discriminants(features, classes, tested, folds):
        ranks, aucs = np.zeros(len(classes)), np.zeros(len(sizes))
        for number, rows in enumerate(members):
            own = scores[rows]
            ranks[rows] = mid_ranks(own) / len(rows)
            aucs[number] = rank_auc(own[tested[rows]], own[~tested[rows]])
        alone = np.flatnonzero(_is_clear(aucs, variances, 2 * len(sizes)))
        if len(alone):
            auc = np.average(aucs[alone], weights=weights[alone])
            found.append(Shift(float(auc), alone.tolist(), ranks))
        elif _is_clear(aucs @ weights, variances @ weights**2, 2):
            found.append(Shift(float(aucs @ weights), [], ranks))
    return max(found, key=lambda each: (len(each.classes), each.auc), default=None)


def _discriminants(
    features: Floats, classes: Ints, tested: Mask, folds: Ints
) -> tuple[Floats, Floats]:
    """Each row's held-out score, by one discriminant for all classes and by its own class's."""
    members = sparse.csr_array((np.ones(len(classes)), (classes, np.arange(len(classes)))))
    centred = features - (members @ features / members.sum(axis=1)[:, None])[classes]
    # The whitening does not know the splits, so it cannot favour them.
    scatter = centred.T @ centred
    scatter[np.diag_indices_from(scatter)] += _PRIOR_ROWS * np.trace(scatter) / len(centred) + 1e-12
    white = linalg.solve_triangular(linalg.cholesky(scatter, lower=True), centred.T, lower=True).T
    shared, own = np.zeros((2, len(classes)))
    for fold in np.unique(folds):
        rows, others = np.flatnonzero(folds == fold), folds != fold
        sizes = np.maximum(members @ others, 1)
        contrast = others * (tested - (members @ (tested & others) / sizes)[classes])
        directions = members @ (contrast[:, None] * white)
        # Centring makes a fold's mean the opposite of the others'. This undoes that.
        means = members @ (others[:, None] * white) / sizes[:, None]
        scored = white[rows] - means[classes[rows]]
        shared[rows] = scored @ directions.sum(axis=0)
        own[rows] = np.vecdot(scored, directions[classes[rows]])
    return shared, own


def _is_clear(auc: Floats, variance: Floats, tests: int) -> Mask:
    return (auc >= MIN_AUC) & (auc > 0.5 - ndtri(_FALSE_ALARM_RATE / tests) * np.sqrt(variance))
