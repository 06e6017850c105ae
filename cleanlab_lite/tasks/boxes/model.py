"""The probability that a box holds only background, given examples of background.

Some boxes are background, and so are the examples. Among rows that are plainly background, the
share that are boxes therefore tells how many of the boxes are.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from cleanlab_lite.arrays import Floats, Mask

_PLAIN_SHARE = 0.7
_PLAIN_SIGMAS = 6
_MIN_SHARE, _MAX_SHARE = 0.005, 0.6


def background_prob(scores: Floats, drawn: Mask, training: Mask) -> Floats:
    """`scores` are held out, and rise towards background. `drawn` marks the examples.

    The chance of being background is logistic in the score. A few examples are objects that have
    no box, so those get a rate as well.
    """
    values, is_drawn = scores[training].astype(float), drawn[training]
    # Plain background scores like most of the examples, or else far beyond the bulk of the boxes.
    middle, upper = np.percentile(values[~is_drawn], [50, 84])
    beyond = middle + _PLAIN_SIGMAS * (upper - middle)
    plain = values >= min(np.quantile(values[is_drawn], 1 - _PLAIN_SHARE), beyond)
    in_boxes = max(float(np.mean(~is_drawn[plain])), _MIN_SHARE)
    if in_boxes > _MAX_SHARE:  # The examples do not stand out, so they show nothing.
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
    # Far beyond the other boxes, and on the examples' side, a box is no object.
    return np.maximum(prob, expit(2 * (scores - max(beyond, 0))))
