"""How far a scan's label scores can be trusted."""

import numpy as np

from cleanlab_lite.arrays import Floats
from cleanlab_lite.selection.chance import MIN_SIGMAS
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.selection.scores import Reliability

# These limits are judgements: stricter ones call more scans `weak` or `none`.
_MIN_SKILL = 0.05  # The least balanced accuracy, on a scale where chance is 0 and perfect is 1.
_MAX_NOISE_RATE = 0.5  # Beyond it, the right labels are no longer the majority.
_MAX_ERROR = 0.3
_MAX_RANGE = 0.2
"""The limits of `error_rate` and of the noise range. `benchmarks/labels.py` checks `good` scans."""


def beats_chance(log_probs: Floats, labels: Labels) -> bool:
    """Whether a plain fit's balanced accuracy on the given labels is clearly above chance."""
    rows = labels.training & ~labels.unscored
    sizes = np.bincount(labels.given[rows], minlength=len(labels.names))
    classes = np.flatnonzero(sizes)
    if len(classes) < 2:
        return False
    # Dividing by each class's mean probability stops a large class from winning every row.
    scores, candidates = log_probs[rows], labels.candidates[rows]
    usual = np.where(sizes > 0, np.log(candidates.totals(np.exp(scores)) + 1e-30), np.inf)
    best = candidates.best(scores - candidates.spread(usual.astype(np.float32)))
    hits = np.bincount(labels.given[rows], best == labels.given[rows], len(sizes))
    accuracy, chance = np.mean(hits[classes] / sizes[classes]), 1 / len(classes)
    error = np.sqrt(chance * (1 - chance) * np.sum(1 / sizes[classes])) / len(classes)
    return bool(accuracy - chance > max(MIN_SIGMAS * error, _MIN_SKILL * (1 - chance)))


def error_rate(scores: LabelScores) -> float:
    """The classifier's expected error rate, relative to that of random guessing."""
    return (1 - scores.mean_confidence) / (1 - 1 / len(scores.labels.names))


def assess(scores: LabelScores) -> tuple[Reliability, str]:
    """The scores' reliability, and the cause if it is not `good`."""
    labels = scores.labels
    scored = ~labels.unscored[labels.training]
    if len(np.unique(labels.given[labels.training][scored])) < 2:
        return "none", "the classes have too few images"
    if not any(beats_chance(view.plain, labels) for view in scores.views):
        return "none", "the images predict the labels no better than chance"
    merged = np.bincount(scores.groups)[scores.groups] > 1
    if np.mean(scored & ~merged[labels.given[labels.training]]) < 0.5:
        return "weak", "most images are in classes that are too small or cannot be told apart"
    if scores.noise_rate > _MAX_NOISE_RATE:
        return "weak", "over half of the labels seem wrong, which leaves the classes in doubt"
    if error_rate(scores) > _MAX_ERROR:
        right = scores.mean_confidence
        return "weak", f"the model expects to be right on only {right:.0%} of these images"
    if scores.calibration.high - scores.calibration.low > _MAX_RANGE:
        return "weak", "the model cannot tell its own mistakes from wrong labels"
    return "good", ""
