"""Choose the classifier's temperature, which decides how many labels it may contradict.

The likelihood cannot do that alone. People err where the classifier is unsure, so a softer
classifier with no noise explains their labels as well as the true one with its noise. The spread
of the logits gives a second estimate, which owes nothing to any row's own label.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.selection.label_noise.candidates import Candidates, heaviest_pairs
from cleanlab_lite.selection.label_noise.em import NoiseFit, Observed, fit_rates, fit_scales
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import FitOutput, Targets


@dataclass(frozen=True)
class Sharpening:
    """How far to go from the likelihood's scale towards the label-free one, in logarithms.

    `benchmarks/calibrate.py` fits these to the Brier score of `inlier_prob`.
    """

    base: float = -0.2
    few_classes: float = 2.7
    few_rows: float = 5.0
    """The Gaussian scale comes out too sharp where classes are few, and where rows are."""
    half_way: float = 0.01
    """The rate of wrong guesses at which the two scales count equally."""

    def __call__(self, log_ratio: Floats, guessed: Floats, classes: Floats, rows: Floats) -> Floats:
        """`log_ratio` is that of the Gaussian scale to the likelihood's."""
        label_free = log_ratio - self.few_classes / classes - self.few_rows / np.sqrt(rows)
        weight = guessed / (guessed + self.half_way)
        return np.clip(self.base + weight * label_free, -_MAX_SHARPENING, _MAX_SHARPENING)


SHARPENING = Sharpening()
SPREAD = 0.25
"""How far the log of the scale may be off, for the noise rate's range. From the same benchmark."""

_MAX_SHARPENING = 0.7
_MAX_GAUSSIAN_SCALE = 100.0
_ROUND_SCALE = 0.6
"""The share of the Gaussian scale that RLVI's rounds use. Their result hardly depends on it."""


@dataclass(frozen=True)
class Calibration:
    """`fit` is at the chosen temperature, and `low` and `high` bound the noise rate."""

    fit: NoiseFit
    low: float
    high: float
    doubt: float
    """How far the rate moves between a soft and a sharp temperature."""


def calibrate(log_probs: Sequence[Floats], labels: Labels) -> Calibration:
    """Stack classifiers by likelihood, set their temperature, and fit the noise at that."""
    observed = Observed.of(labels)
    likeliest, logits = most_likely([each[observed.rows] for each in log_probs], observed)
    log_ratio = np.log(gaussian_scale(logits, observed.candidates))
    inputs = np.array([log_ratio, likeliest.guessed, len(labels.names), len(logits)])
    scale = float(np.exp(SHARPENING(*inputs)))
    soft, fit, sharp = (
        fit_rates(logits, observed, scale * np.exp(shift)) for shift in (-SPREAD, 0, SPREAD)
    )
    low, high = noise_range(logits, observed, soft, sharp)
    noise = replace(fit.noise, scales=scale * likeliest.noise.scales)
    return Calibration(replace(fit, noise=noise), low, high, sharp.rate - soft.rate)


def most_likely(log_probs: Sequence[Floats], observed: Observed) -> tuple[NoiseFit, Floats]:
    """The fit of greatest likelihood, and its logits. It starts from the first classifier."""
    start = np.zeros(len(log_probs))
    start[0] = _ROUND_SCALE * gaussian_scale(log_probs[0], observed.candidates)
    fit = fit_scales(log_probs, observed, observed.first_guess(start.tolist()))
    return fit, fit.noise.combine(log_probs)


def noise_range(
    logits: Floats, observed: Observed, soft: NoiseFit, sharp: NoiseFit
) -> tuple[float, float]:
    """From the labels that are wrong even at a soft temperature, to the rate at a sharp one.

    Each end is widened by two standard errors.
    """
    count, given, candidates = len(logits), observed.given, observed.candidates
    posterior = soft.noise.posterior(soft.noise.combine([logits]), given, candidates)
    plain = float(np.mean(candidates.pick(posterior, given) < 0.5))
    low = plain - 2 * np.sqrt((plain + 1 / count) / count)
    high = sharp.rate + 2 * np.sqrt(sharp.rate * abs(1 - sharp.rate) / count)
    return max(float(low), 0.0), min(float(high), 1.0)


def gaussian_scale(logits: Floats, candidates: Candidates) -> float:
    """The factor that would calibrate the logits if they were Gaussian in each class.

    Rows are grouped by their predicted class. A row's gap is that class's logit less that of the
    group's nearest rival. Calibrated Gaussian gaps have a variance of twice their mean.
    """
    best = candidates.best(np.where(candidates.sizes == 1, logits, -np.inf))
    groups, group_of, sizes = np.unique(best, return_inverse=True, return_counts=True)
    behind = candidates.pick(logits, best)[:, None] - logits
    gaps = candidates.pick(behind, _rivals(behind, best, candidates)[best]).astype(float)
    means = np.bincount(group_of, gaps) / sizes
    variance = np.sum((gaps - means[group_of]) ** 2) / max(len(gaps) - len(groups), 1)
    scale = 2 * gaps.mean() / max(variance, 1e-12)
    return float(np.clip(scale, 1 / _MAX_GAUSSIAN_SCALE, _MAX_GAUSSIAN_SCALE))


def _rivals(behind: Floats, best: Ints, candidates: Candidates) -> Ints:
    """For each class, the other class that is least far `behind` it where it is predicted."""
    # A class that is not on a row's shortlist is as far behind as the last column.
    furthest = behind.max(axis=1, keepdims=True) if candidates.complete else behind[:, -1:]
    closeness = candidates.named(furthest - behind + 1e-6)
    rows, columns = np.nonzero((closeness > 0) & (candidates.classes != best[:, None]))
    rivals = candidates.classes[rows, columns]
    return heaviest_pairs(best[rows], rivals, closeness[rows, columns], candidates.n_classes)[0]


def infer_classes(log_probs: Floats, labels: Labels) -> Floats:
    """The posterior (n, C) under one classifier, at a label-free temperature."""
    observed = Observed.of(labels)
    logits = log_probs[observed.rows]
    scale = _ROUND_SCALE * gaussian_scale(logits, observed.candidates)
    noise = fit_rates(logits, observed, scale).noise
    return labels.candidates.named(noise.true_classes(noise.combine([log_probs]), labels))


@dataclass
class LabelPosterior:
    """RLVI's rule: refit on each training row's probable true classes, as soft labels.

    A learner that `memorises` would learn its own guesses, and drift further in each round. For
    it, a row counts only as far as its label is believed.
    """

    labels: Labels
    memorises: bool = False
    name: str = "rlvi"

    def update(self, output: FitOutput) -> Targets:
        labels = self.labels
        posterior = infer_classes(output.log_probs, labels)
        inlier_prob = posterior[labels.training, labels.columns[labels.training]]
        weights = labels.training.astype(float)
        if self.memorises:
            weights[labels.training] = inlier_prob
        return Targets(weights, posterior, float(1 - inlier_prob.mean()))
