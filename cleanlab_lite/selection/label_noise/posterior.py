"""Stack the views of a set into a posterior over each row's true class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.label_noise.calibration import Calibration, calibrate
from cleanlab_lite.selection.label_noise.confusable import confusable_groups
from cleanlab_lite.selection.label_noise.em import Observed, fit_scales
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import NoiseModel
from cleanlab_lite.selection.loop import Round
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss

THRESHOLDS = (0.55, 0.75)
"""The threshold if no errors are guesses, and if all are. Fitted by `benchmarks/calibrate.py`."""

_MIN_HEAD_WEIGHT = 0.6
"""The earlier views' least weight, relative to a view that is added last. A sample with few
mistakes could otherwise give that view all of it. Fits on whole sets mostly give 0.6 or more."""

_SPREAD_ROWS = 1000  # Enough rows for a rough mean.
_FEW_ERRORS = 0.03
"""Clean labels show guesses at up to about half this rate, which must not raise the threshold."""


@dataclass(frozen=True)
class View:
    """What one representation of the images predicts. Each array is log-probabilities (n, C)."""

    name: str
    plain: Floats
    """From a fit on the labels as given."""
    robust: Sequence[Floats] = ()
    """From the selection loop's last fit, and then from the neighbours' vote if there is one."""
    rounds: Sequence[Round] = ()


@dataclass(frozen=True)
class LabelScores:
    """The `posterior` (n, C) over true classes, given that an image belongs to one of them."""

    labels: Labels
    views: Sequence[View]
    calibration: Calibration
    log_probs: Floats
    """The stacked classifier's log-probabilities (n, C), which ignore the row's own label."""
    posterior: Floats
    groups: Ints
    """A number for each class, shared by classes that cannot be told apart."""
    view_weights: dict[str, float]
    """Each view's share of the stack."""

    @classmethod
    def of(cls, views: Sequence[View], labels: Labels) -> "LabelScores":
        """Weight every fit by how well it explains the held-out labels under the noise model."""
        names, inputs = zip(*stacked_fits(views, labels), strict=True)
        calibration = calibrate(inputs, labels)
        noise = calibration.fit.noise
        log_probs = noise.combine(inputs)
        posterior = noise.true_classes(log_probs, labels)
        log_probs = labels.candidates.normalize(log_probs)
        shares = noise.scales * [_spread(each) for each in inputs] + 1e-30
        shares /= shares.sum()
        weights = {v.name: float(shares[np.array(names) == v.name].sum()) for v in views}
        plain = labels.candidates.normalize(np.sum([weights[v.name] * v.plain for v in views], 0))
        groups = confusable_groups(plain, log_probs, noise, labels)
        return cls(labels, views, calibration, log_probs, posterior, groups, weights)

    def refined(self, name: str, rows: Ints, log_probs: Floats, sample: Ints) -> "LabelScores":
        """Stack in one more view, which has `log_probs` only for the sorted `rows`.

        The old and the new weight are fitted on `sample`, whose rows were not chosen by their
        labels. The error rates are held fixed, or maximum likelihood would undo the calibration.
        """
        labels, observed = self.labels, Observed.of(self.labels, sample)
        mixed = log_probs + _MIN_HEAD_WEIGHT * self.log_probs[rows]
        inputs = [self.log_probs[observed.rows], mixed[np.searchsorted(rows, observed.rows)]]
        start = replace(self.noise, scales=np.array([1.0, 0.0]))
        noise = fit_scales(inputs, observed, start, rates=False).noise
        logits = self.log_probs.copy()
        logits[rows] = labels.candidates.normalize(noise.combine([logits[rows], mixed]))
        share = float(noise.scales[1] / (noise.scales @ (1, 1 + _MIN_HEAD_WEIGHT)))
        weights = {view: (1 - share) * each for view, each in self.view_weights.items()}
        return replace(
            self,
            log_probs=logits,
            posterior=noise.true_classes(logits, labels),
            view_weights=weights | {name: share},
        )

    def mixed_with(self, earlier: "LabelScores", share: float) -> "LabelScores":
        """Give this posterior only a `share` of the weight, and an `earlier` fit's the rest.

        The groups are the earlier ones. That fit may lack the last classes, and it has no say on
        the rows that either fit trusts.
        """
        labels, count = self.labels, len(earlier.groups)
        old = labels.candidates.carried(earlier.posterior, earlier.labels.candidates)
        shares = np.where(labels.trusted | earlier.labels.trusted, 1, share).astype("f4")[:, None]
        groups = np.r_[earlier.groups, count : len(labels.names)]
        return replace(self, posterior=shares * self.posterior + (1 - shares) * old, groups=groups)

    def of_rows(self, rows: Ints) -> "LabelScores":
        """Give row i the scores of row `rows[i]`, which must have the same label."""
        labels = replace(self.labels, shortlist=self.labels.candidates[rows])
        log_probs, posterior = self.log_probs[rows], self.posterior[rows]
        return replace(self, labels=labels, log_probs=log_probs, posterior=posterior)

    @property
    def noise(self) -> NoiseModel:
        return self.calibration.fit.noise

    @property
    def threshold(self) -> float:
        return threshold_of(self.calibration.fit.rate, self.calibration.fit.guessed, THRESHOLDS)

    @property
    def losses(self) -> Floats:
        return self.labels.losses(self.log_probs)

    @property
    def mean_confidence(self) -> float:
        """The expected accuracy on the training rows. Confusable classes count as one."""
        candidates = self.labels.candidates
        best = self.groups[candidates.best(self.log_probs)]
        own = candidates.spread(self.groups) == best[:, None]
        return float(np.exp(self.log_probs).sum(axis=1, where=own)[self.labels.training].mean())

    @cached_property
    def inlier_prob(self) -> Floats:
        """The probability that the true class is the label, or one indistinguishable from it."""
        own = self.labels.candidates.spread(self.groups) == self.groups[self.labels.given][:, None]
        right = self.posterior.sum(axis=1, where=own, dtype=float)
        wrong = self.posterior.sum(axis=1, where=~own, dtype=float)
        return np.where(self.labels.trusted, 1, right / (right + wrong))

    @property
    def noise_rate(self) -> float:
        return float(1 - self.inlier_prob[self.labels.training].mean())

    def suggestions(self, suspect: Mask) -> tuple[Ints, Floats]:
        """Each row's most probable class and its probability. A suspect's own label is excluded."""
        probs = self.labels.candidates.named(self.posterior)
        probs[suspect, self.labels.columns[suspect]] = -1
        return self.labels.candidates.best(probs), probs.max(axis=1)

    @cached_property
    def doubt(self) -> Floats:
        """How much another view could change each row's verdict: 0 if sure, 0.5 at even odds."""
        unlabeled = self.labels.given == NO_LABEL
        prob = np.where(unlabeled, self.posterior.max(axis=1), self.inlier_prob)
        return np.minimum(prob, 1 - prob)


def stacked_fits(views: Sequence[View], labels: Labels) -> list[tuple[str, Floats]]:
    """The fits to stack: each one's log-probabilities, with the name of its view."""
    # Selection can turn a weak view's mistakes into what looks like systematic noise, so the plain
    # fit competes too. With one fold it is left out, since it would win by memorising.
    fits = [(view.name, each) for view in views for each in view.robust]
    return fits + [(view.name, view.plain) for view in views if labels.folds.any()]


def _spread(log_probs: Floats) -> float:
    """The mean standard deviation of a row's scores. It makes classifiers' weights comparable."""
    return float(log_probs[:_SPREAD_ROWS].std(axis=1).mean())


def threshold_of(rate: float, guessed: float, ends: tuple[float, float]) -> float:
    """The `inlier_prob` below which a label is a suspect, between the two `ends`.

    A script's errors get probabilities near 0, so about even odds are the best cut. People's errors
    get middling ones, so the cut rises with the part of the noise `rate` that is `guessed`.
    """
    return round(float(np.interp(guessed / (rate + _FEW_ERRORS), (0, 1), ends)), 2)


def beyond_keep(losses: Floats, labels: Labels, keep: float, original: Ints) -> Mask:
    """ILFB's suspects: the rows outside the `keep` share of their class.

    Held-out rows are ranked separately. A duplicate gets the verdict of its `original` row.
    """
    groups = labels.given + np.where(labels.training, 0, len(labels.names))
    counted = (labels.given != NO_LABEL) & (original == np.arange(len(original)))
    kept = lowest_loss(losses, np.where(counted, groups, NO_LABEL), keep)
    return ~kept[original] & ~labels.trusted
