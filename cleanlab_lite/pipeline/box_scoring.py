"""What a detection set adds to the scoring of labels: context, and examples of background."""

from dataclasses import replace

import numpy as np

from cleanlab_lite.arrays import Floats, l2_normalize
from cleanlab_lite.data import memmap
from cleanlab_lite.pipeline.prepared import BoxData
from cleanlab_lite.selection.label_noise.background import background_prob
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import Targets
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.vision.training.linear_probe import LinearProbes

_SIZE_CENTRES = np.linspace(-5, 0, 11)
_ASPECT_CENTRES = np.linspace(-1.5, 1.5, 7)
_MIN_BACKGROUND = 20
_ROUNDS = 2


def context_features(data: BoxData) -> Floats:
    """Each box's size and shape, and the features of its whole picture."""
    shares = np.array([data.images.shares[row] for row in data.index.readable.rows])
    width, height = np.log(shares[:, 2:] - shares[:, :2] + 1e-6).T
    size, aspect = (width + height)[:, None] / 2, (width - height)[:, None]
    bumps = np.exp(-2 * np.c_[size - _SIZE_CENTRES, aspect - _ASPECT_CENTRES] ** 2)
    surroundings = memmap.center_and_normalize(data.picture_features, np.arange(len(shares)))
    return np.c_[l2_normalize(bumps), surroundings].astype(np.float32)


def empty_prob(data: BoxData, labels: Labels) -> Floats:
    """The probability that each box holds only background, by held-out probes of box or not."""
    count, beside = len(labels.given), data.background_rows
    drawn = np.arange(count + len(beside)) >= count
    training = np.r_[labels.training, labels.training[beside]]
    if np.sum(training & drawn) < _MIN_BACKGROUND:
        return np.zeros(count)
    features = memmap.center_and_normalize(data.layouts, np.flatnonzero(training))
    folds = np.r_[labels.folds, labels.folds[beside]]
    two = Labels(
        ["box", "background"], drawn.astype(np.int64), training, folds, np.zeros_like(drawn)
    )
    probes = LinearProbes(features, two.fitted, two.balance, folds, data.runtime)
    prob: Floats = np.zeros(len(drawn))
    for _ in range(_ROUNDS):
        log_probs = probes.step(Targets(training * np.where(drawn, 1, 1 - prob))).log_probs
        prob = background_prob(log_probs[:, 1] - log_probs[:, 0], drawn, training)
    return prob[:count] * ~labels.confirmed


def unscore_unplaced(scores: SampleScores, data: BoxData) -> SampleScores:
    """Crowd boxes, and boxes whose place is in doubt, are not scored."""
    reasons = [data.images.placed[row].unscored for row in data.index.readable.rows]
    unscored = np.array([*map(bool, reasons)])
    reliability, warnings = scores.reliability, scores.warnings
    if unscored.mean() > 0.5 and reliability != "none":
        reliability = "none" if unscored.all() else "weak"
        warning = (
            f"{unscored.sum():,} of {len(unscored):,} boxes are not scored, since they are crowds "
            "or their place is in doubt. Check iscrowd and the images' declared sizes."
        )
        warnings = [warning, *warnings]
    return replace(
        scores,
        inlier_prob=np.where(unscored, 1, scores.inlier_prob),
        suspect=scores.suspect & ~unscored,
        outlier=scores.outlier & ~unscored,
        unscored_reasons=scores.unscored_reasons
        | {at: f"not scored: {reason}" for at, reason in enumerate(reasons) if reason},
        reliability=reliability,
        warnings=warnings,
    )
