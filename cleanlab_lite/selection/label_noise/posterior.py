"""Stack the views of a set into a posterior over each row's true class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from cleanlab_lite.arrays import ArrayBackend, Floats, Ints, Mask
from cleanlab_lite.selection.label_noise.confusable import confusable_groups
from cleanlab_lite.selection.label_noise.em import estimate_noise
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import MAX_DEPENDENCE, NoiseModel
from cleanlab_lite.selection.loop import Round
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss

THRESHOLD = 0.6

_MIN_UNCERTAINTY = 0.02
_START_SCALES = (1.0, 0.5)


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
    noise: NoiseModel
    log_probs: Floats
    """The stacked classifier's, (n, C). They do not depend on the row's own label."""
    posterior: Floats
    groups: Ints
    """A number for each class, shared by classes that cannot be told apart."""
    view_weights: dict[str, float]
    """Each view's share of the stack."""

    @classmethod
    def of(cls, views: Sequence[View], labels: Labels, backend: ArrayBackend) -> "LabelScores":
        """Weight every fit by how well it explains the held-out labels under the noise model.

        Selection can turn a weak view's own mistakes into what looks like systematic noise. The
        plain fit then explains the labels better, and takes the weight. With one fold no fit is
        held out, and the plain fit would win by memorising, so it is left out.
        """
        fits = [(view.name, each) for view in views for each in view.robust]
        fits += [(view.name, view.plain) for view in views if labels.folds.any()]
        names, inputs = zip(*fits, strict=True)
        start = _START_SCALES[: len(views[0].robust)]
        scales = np.pad(start, (0, len(fits) - len(start))).tolist()
        noise = estimate_noise(inputs, labels, MAX_DEPENDENCE, scales, backend)
        log_probs = noise.combine(inputs)
        posterior = noise.with_hidden_errors(labels).true_classes(log_probs, labels)
        log_probs = labels.candidates.normalize(log_probs)
        shares = noise.logit_scales / noise.logit_scales.sum()
        weights = {v.name: float(shares[np.array(names) == v.name].sum()) for v in views}
        plain = labels.candidates.normalize(np.sum([weights[v.name] * v.plain for v in views], 0))
        groups = confusable_groups(plain, log_probs, noise, labels)
        return cls(labels, views, noise, log_probs, posterior, groups, weights)

    def of_rows(self, rows: Ints) -> "LabelScores":
        """Give each row the scores of another, which has the same label."""
        labels = replace(self.labels, shortlist=self.labels.candidates[rows])
        log_probs, posterior = self.log_probs[rows], self.posterior[rows]
        return replace(self, labels=labels, log_probs=log_probs, posterior=posterior)

    @property
    def losses(self) -> Floats:
        return self.labels.losses(self.log_probs)

    @property
    def mean_confidence(self) -> float:
        """The accuracy that the classifier expects of itself on the training rows."""
        return float(np.exp(self.log_probs.max(axis=1)[self.labels.training]).mean())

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
        """The most probable class and its probability. For a suspect, other than its label."""
        probs = self.labels.candidates.named(self.posterior)
        probs[suspect, self.labels.columns[suspect]] = -1
        return self.labels.candidates.best(probs), probs.max(axis=1)

    def most_uncertain(self, budget: float, among: Mask) -> Ints:
        """The rows whose inlier probability is nearest to 0.5: at most `budget` of `among`.

        Training rows are chosen separately, so that held-out rows cannot affect them.
        """
        unlabeled = self.labels.given == NO_LABEL
        prob = np.where(unlabeled, self.posterior.max(axis=1), self.inlier_prob)
        doubt = np.minimum(prob, 1 - prob)
        parts = np.where(among, self.labels.training, NO_LABEL)
        return np.flatnonzero(lowest_loss(-doubt, parts, budget) & (doubt > _MIN_UNCERTAINTY))


def beyond_keep(losses: Floats, labels: Labels, keep: float, original: Ints) -> Mask:
    """ILFB's suspects: the rows outside each class's `keep` share. Held-out rows rank apart.

    A copy is not counted, and follows its `original` row.
    """
    groups = labels.given + np.where(labels.training, 0, len(labels.names))
    counted = (labels.given != NO_LABEL) & (original == np.arange(len(original)))
    return (
        ~lowest_loss(losses, np.where(counted, groups, NO_LABEL), keep)[original] & ~labels.trusted
    )
