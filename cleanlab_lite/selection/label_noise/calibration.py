"""Choose the classifier's temperature, which decides how many labels it may contradict.

The likelihood alone cannot choose it. People err where the classifier is unsure, so a softer
classifier with no noise explains their labels as well as the true one with its noise. The spread of
the logits gives a second, label-free estimate. A scale is an inverse temperature.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import erf

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.selection.label_noise import em
from cleanlab_lite.selection.label_noise.candidates import Candidates, heaviest_pairs
from cleanlab_lite.selection.label_noise.em import NoiseFit, Observed
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import FitOutput, Targets


@dataclass(frozen=True)
class Sharpening:
    """How far to go from the likelihood's scale towards the label-free one, in logarithms.

    `benchmarks/calibrate.py` fits these to the Brier score of `inlier_prob`.
    """

    trust: float = 0.898
    caution: float = 8.214
    """Softens the logits of a small set, on which both estimates are too sharp."""

    def __call__(self, log_ratio: Floats, error: Floats, guesses: Floats, rows: Floats) -> Floats:
        """The log of the factor for the logits, from the four values of `temperature_evidence`."""
        # Wrong labels pass for the classifier's own mistakes only as far as they are guesses.
        weight = self.trust * np.minimum(guesses / _ENOUGH_GUESSES, 1)
        moved = weight * np.clip(log_ratio, *_LOG_RATIOS) - self.caution / np.sqrt(rows)
        return np.clip(np.sqrt(error) * moved, -_MAX_SHARPENING, _MAX_SHARPENING)


SHARPENING = Sharpening()
SPREAD = (0.3, 0.3)
"""The log-scale's shifts for the ends of the noise range. Fitted by `benchmarks/calibrate.py`."""

_ENOUGH_GUESSES = 0.3
"""A share of the errors. In the benchmark, planted errors stay under it and people's exceed it."""

# These values are judgements, with no recorded measurement.
_LOG_RATIOS = (-0.5, 1.5)  # Wider limits give an extreme label-free estimate more influence.
_MAX_SHARPENING = 0.7  # The likelihood's scale is at most about doubled or halved.
_MAX_GAUSSIAN_SCALE = 100.0  # Keeps the scale finite if the gaps hardly vary.
_ROUND_STEPS = 8  # EM steps in each RLVI round: fewer than in the final fit, to save time.
_SEPARATIONS = np.linspace(0.5, 6, 56)
"""A grid of a Gaussian's mean over its standard deviation. Beyond 6, folding changes nothing."""


@dataclass(frozen=True)
class Calibration:
    """`fit` is at the chosen temperature, and `low` and `high` bound the noise rate."""

    fit: NoiseFit
    low: float
    high: float


def calibrate(log_probs: Sequence[Floats], labels: Labels) -> Calibration:
    """Stack classifiers by likelihood, set their temperature, and fit the noise at that."""
    observed = Observed.of(labels)
    likeliest, logits = most_likely([each[observed.rows] for each in log_probs], observed)
    scale = float(np.exp(SHARPENING(*temperature_evidence(likeliest, logits, observed))))
    soft, fit, sharp = (
        em.fit_rates(logits, observed, scale * np.exp(shift))
        for shift in (-SPREAD[0], 0, SPREAD[1])
    )
    low, high = noise_range(logits, observed, soft, sharp)
    noise = replace(fit.noise, scales=scale * likeliest.noise.scales)
    return Calibration(replace(fit, noise=noise), low, high)


def most_likely(
    log_probs: Sequence[Floats], observed: Observed, steps: int = em.SCALE_STEPS
) -> tuple[NoiseFit, Floats]:
    """The maximum-likelihood fit, and its stacked logits. EM starts from the first classifier."""
    start = np.zeros(len(log_probs))
    start[0] = gaussian_scale(log_probs[0], observed.candidates) / 2
    fit = em.fit_scales(log_probs, observed, observed.first_guess(start.tolist()), steps=steps)
    return fit, fit.noise.combine(log_probs)


def temperature_evidence(likeliest: NoiseFit, logits: Floats, observed: Observed) -> Floats:
    """The four inputs of `Sharpening`, from the maximum-likelihood fit and its `logits` (n, C).

    They are the log of the Gaussian scale, the classifier's expected error rate, the share of the
    wrong labels that are guesses, and the number of rows.
    """
    candidates = observed.candidates
    error = 1 - candidates.named(candidates.softmax(logits)).max(axis=1).mean()
    log_ratio = np.log(gaussian_scale(logits, candidates))
    guesses = likeliest.guessed / (likeliest.rate + 0.003)  # Near 0 if there are hardly any errors.
    return np.array([log_ratio, max(error, 0), guesses, len(logits)])


def noise_range(
    logits: Floats, observed: Observed, soft: NoiseFit, sharp: NoiseFit
) -> tuple[float, float]:
    """The lowest and the highest plausible noise rate, each widened by three standard deviations.

    They are the share of labels that are probably wrong even under `soft`, and the rate of `sharp`.
    """

    def wrong(fit: NoiseFit) -> Floats:
        given, candidates = observed.given, observed.candidates
        posterior = fit.noise.posterior(fit.noise.combine([logits]), given, candidates)
        return 1 - candidates.pick(posterior, given).astype(float)

    def margin(prob: Floats) -> float:
        return 3 * np.sqrt(abs(prob @ (1 - prob)) + 0.25) / len(prob)

    least, most = wrong(soft), wrong(sharp)
    low, high = np.mean(least > 0.5) - margin(least), most.mean() + margin(most)
    return max(float(low), 0.0), min(float(high), 1.0)


def gaussian_scale(logits: Floats, candidates: Candidates) -> float:
    """The factor that would calibrate the logits if they were Gaussian in each class.

    Rows are grouped by their predicted class. A row's gap is that class's logit less that of the
    group's nearest rival. Calibrated Gaussian gaps have a variance of twice their mean. A row with
    a negative gap lands in the other group, so the gaps that are seen follow a folded Gaussian.
    """
    best = candidates.best(np.where(candidates.sizes == 1, logits, -np.inf))
    groups, group_of, sizes = np.unique(best, return_inverse=True, return_counts=True)
    behind = candidates.pick(logits, best)[:, None] - logits
    gaps = candidates.pick(behind, _rivals(behind, best, candidates)[best]).astype(float)
    means = np.bincount(group_of, gaps) / sizes
    variance = np.sum((gaps - means[group_of]) ** 2) / max(len(gaps) - len(groups), 1)
    spread, t = np.sqrt(max(variance, 1e-12)), _SEPARATIONS
    folded_mean = np.sqrt(2 / np.pi) * np.exp(-(t**2) / 2) + t * erf(t / np.sqrt(2))
    folded_spread = np.sqrt(1 + t**2 - folded_mean**2)
    seen = gaps.mean() / spread
    separation = seen if seen > t[-1] else np.interp(seen, folded_mean / folded_spread, t)
    scale = 2 * separation * np.interp(separation, t, folded_spread) / spread
    return float(np.clip(scale, 1 / _MAX_GAUSSIAN_SCALE, _MAX_GAUSSIAN_SCALE))


def _rivals(behind: Floats, best: Ints, candidates: Candidates) -> Ints:
    """For each class, the class that is closest `behind` it in the rows where it is predicted."""
    # A class that is not on a row's shortlist is as far behind as the last column.
    furthest = behind.max(axis=1, keepdims=True) if candidates.complete else behind[:, -1:]
    closeness = candidates.named(furthest - behind + 1e-6)
    rows, columns = np.nonzero((closeness > 0) & (candidates.classes != best[:, None]))
    rivals = candidates.classes[rows, columns]
    return heaviest_pairs(best[rows], rivals, closeness[rows, columns], candidates.n_classes)[0]


def infer_classes(log_probs: Floats, labels: Labels) -> Floats:
    """The posterior (n, C) under one classifier, at the likelihood's temperature."""
    observed = Observed.of(labels)
    noise = most_likely([log_probs[observed.rows]], observed, steps=_ROUND_STEPS)[0].noise
    return labels.candidates.named(noise.true_classes(noise.combine([log_probs]), labels))


@dataclass
class LabelPosterior:
    """RLVI's rule: refit on each training row's posterior over classes, as soft labels.

    A learner that `memorises` would learn its own predictions, and drift further in each round. For
    such a learner, each row is also weighted by the probability that its label is right.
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
