"""Suggest classes for many unlabeled rows, from the class names, a few labels, or both.

A head that has learnt from its own guesses agrees with them, right or wrong. So each probability
is calibrated on something that the head did not see: labels that were left out, or another model.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax, softmax

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss
from cleanlab_lite.vision.training.discriminant import solve_discriminant

FOLDS = 5
_KEEP = (0.3, 0.5, 0.7)  # ILFB's share of each class's guesses, round by round. Others did as well.
_NAMES_PRIOR = 2  # A judgement: how firmly the names' weight is held at 1 against a few labels.
_MAX_SCALE = 20


@dataclass(frozen=True)
class Pool:
    """Centred unit `features` (n, d), and `given` (n,) among `count` classes, or NO_LABEL.

    Only the `fitted` rows teach a head. `folds` (n,) keep related rows together.
    """

    features: Floats
    given: Ints
    count: int
    fitted: Mask
    folds: Ints

    @property
    def known(self) -> Ints:
        return np.flatnonzero(self.fitted & (self.given != NO_LABEL))

    @property
    def smallest_class(self) -> int:
        return int(np.bincount(self.given[self.known], minlength=self.count).min())

    def probabilities(self, by_names: Floats | None) -> Floats:
        """(n, K). `by_names` are the text model's logits (n, K), if the classes have names."""
        views = [] if by_names is None else [self._from_names(by_names)]
        if views and self.smallest_class < 2:
            return softmax(views[0], axis=1)
        known = self.known
        logits, left_out = self._from_labels()
        tested = np.stack([*(view[known] for view in views), left_out])
        weights = _calibrate(tested, self.given[known], with_names=bool(views))
        return softmax(sum(w * x for w, x in zip(weights, [*views, logits], strict=True)), axis=1)

    def _from_names(self, by_names: Floats) -> Floats:
        """The mean of the names' logits and those of a head that learns from their guesses.

        Each is scaled to predict the other's guesses, so they are unsure where the two disagree.
        """
        guesses, by_head = self._or_given(by_names), np.empty_like(by_names)
        for fold in np.unique(self.folds):
            weight, bias = self._head(guesses, self.fitted & (self.folds != fold))
            by_head[self.folds == fold] = self.features[self.folds == fold] @ weight + bias
        rows = self.fitted
        [of_head] = _calibrate(by_head[None, rows], guesses[rows])
        [of_names] = _calibrate(by_names[None, rows], self._or_given(by_head)[rows])
        return (of_head * by_head + min(of_names, 1) * by_names) / 2

    def _from_labels(self) -> tuple[Floats, Floats]:
        """The mean logits of runs that each lack a fold of the labels, and those of each label."""
        known = self.known
        folds = np.argsort(np.argsort(self.given[known], kind="stable")) % FOLDS
        logits = np.zeros((len(self.given), self.count), np.float32)
        left_out = np.zeros((len(known), self.count), np.float32)
        # A class's only label stays in every run. Its logits are left at 0, which say nothing.
        is_alone = np.bincount(self.given[known])[self.given[known]] == 1
        for fold in range(FOLDS):
            hidden = (folds == fold) & ~is_alone
            own = self._self_trained(known[~hidden])
            logits += own / FOLDS
            left_out[hidden] = own[known[hidden]]
        return logits, left_out

    def _self_trained(self, known: Ints) -> Floats:
        """ILFB from the rows `known`: guess, keep the surest guesses of each class, and refit."""
        rows = np.flatnonzero(self.fitted)
        features, is_known = self.features[rows], np.isin(rows, known)
        classes, kept = self.given.copy(), np.isin(np.arange(len(self.given)), known)
        for share in _KEEP:
            weight, bias = self._head(classes, kept, even=True)
            logits = features @ weight + bias
            second, first = np.sort(logits, axis=1)[:, -2:].T
            classes[rows] = np.where(is_known, self.given[rows], logits.argmax(axis=1))
            kept[rows] = lowest_loss(second - first, classes[rows], share) | is_known
        weight, bias = self._head(classes, kept, even=True)
        logits = self.features @ weight + bias
        logits -= logits.mean(axis=1, keepdims=True)
        return logits / max(logits.std(), 1e-9)

    def _head(self, classes: Ints, rows: Mask, even: bool = False) -> tuple[Floats, Floats]:
        """A linear discriminant. If `even`, it takes all classes to be equally likely."""
        features, own = self.features[rows], classes[rows]
        places, ones = (own, np.arange(len(own))), np.ones(len(own))
        members = csr_array((ones, places), (self.count, len(own)))
        sizes = members.sum(axis=1)
        weight, bias = solve_discriminant(sizes, members @ features, features.T @ features)
        if even:
            bias = bias - np.log(np.maximum(sizes, 1))
        return weight.astype(np.float32), bias.astype(np.float32)

    def _or_given(self, logits: Floats) -> Ints:
        return np.where(self.given == NO_LABEL, logits.argmax(axis=1), self.given)


def _calibrate(views: Floats, classes: Ints, with_names: bool = False) -> list[float]:
    """The weights of the `views` (v, m, K) that best predict `classes` (m,).

    As in Platt's scaling, one row in m + 2 is taken to be wrong, so that a few rows that are all
    right make no certainty. `with_names`, the first view is calibrated already, and may only fade.
    """
    doubt, rows = 1 / (len(classes) + 2), np.arange(len(classes))

    def loss(logs: Floats) -> float:
        weights = np.exp(logs)
        right = log_softmax(np.tensordot(weights, views, 1), axis=1)[rows, classes]
        wrong = np.log(np.maximum(-np.expm1(right), 1e-9))
        prior = _NAMES_PRIOR * (weights[0] - 1) ** 2 if with_names else 0
        return float(prior - np.sum((1 - doubt) * right + doubt * wrong))

    free = (-7, np.log(_MAX_SCALE))
    bounds = [(-7, 0), free] if with_names else [free]
    return [*map(float, np.exp(minimize(loss, np.full(len(views), -1.0), bounds=bounds).x))]
