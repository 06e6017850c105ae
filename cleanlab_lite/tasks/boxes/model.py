"""Which boxes hold only background, and which are too small to recognise.

The examples of background are boxes that ilfb draws where the set has none. Among the rows that are
clearly background, the share that are the set's own boxes tells how many of those are empty.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import betaincinv, expit

from cleanlab_lite.arrays import Floats, Mask

# The test was tuned on the two sets in docs/detection.md. No value has a measurement of its own.
_PLAIN_SHARE = 0.7  # A row is clear background if it scores like this top share of the examples,
_PLAIN_SIGMAS = 6  # or lies this many standard deviations above the boxes' median.
_MIN_SHARE, _MAX_SHARE = 0.005, 0.6  # The limits of the boxes' share of the clear background.

_MIN_SIDE = 25  # In pixels, as the root of the area.
_MAX_EXCESS = 0.05  # How much more of the small boxes than of the others may be suspects.


def too_small(sides: Floats, suspect: Mask) -> Mask:
    """The small boxes (n,), unless the scan shows that it recognises them as well as the rest.

    It shows that by calling hardly more of them suspects, at the upper end of the Clopper-Pearson
    95% interval. So a few small boxes are never scored. In a set of small objects, only those
    under half of the median side are small.
    """
    is_small = sides < min(_MIN_SIDE, float(np.median(sides)) / 2)
    suspects, others = np.sum(is_small & suspect), np.sum(is_small & ~suspect)
    highest_rate = betaincinv(suspects + 1, others, 0.975) if others else 1
    return is_small & (highest_rate >= min(suspect[~is_small].mean() + _MAX_EXCESS, 1))


def background_prob(scores: Floats, drawn: Mask, training: Mask) -> Floats:
    """Each row's probability (n,) of being background, from held-out `scores` that rise with it.

    `drawn` (n,) marks the examples, and the model is fitted on the `training` rows. It is logistic
    in the score, and allows for examples that hold an object which has no box.
    """
    values, is_drawn = scores[training].astype(float), drawn[training]
    # For a Gaussian, the 84th percentile is one standard deviation above the median.
    middle, upper = np.percentile(values[~is_drawn], [50, 84])
    beyond = middle + _PLAIN_SIGMAS * (upper - middle)
    plain = values >= min(np.quantile(values[is_drawn], 1 - _PLAIN_SHARE), beyond)
    in_boxes = max(float(np.mean(~is_drawn[plain])), _MIN_SHARE)
    if in_boxes > _MAX_SHARE:  # The scores do not separate the examples from the boxes.
        return np.zeros(len(scores))

    def loss(weights: Floats) -> float:
        background = expit(weights[0] * values + weights[1])
        example = background * (1 - in_boxes) + (1 - background) * weights[2]
        return -float(np.log(np.where(is_drawn, example, 1 - example)).mean())

    slope, offset, in_examples = minimize(
        loss, [2, 0, 0.01], bounds=[(0.1, 6), (-20, 20), (1e-4, 0.2)]
    ).x
    background = expit(slope * scores + offset)
    prob = background * in_boxes / (background * in_boxes + (1 - background) * (1 - in_examples))
    # A box whose score is positive and far above the other boxes' is background in any case.
    return np.maximum(prob, expit(2 * (scores - max(beyond, 0))))
