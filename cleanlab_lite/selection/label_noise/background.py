"""The probability that a box holds only background, given examples of background.

The boxes are a mixture of objects and a share of background, which is to be inferred. With the
log-ratio of background to objects linear in a score, that is a noise model with one error rate:
real background is drawn as an example, or else is one of the boxes.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from cleanlab_lite.arrays import Floats, Mask

_MIN_SHARE = 0.005


def background_prob(scores: Floats, drawn: Mask, training: Mask) -> Floats:
    """`scores` are held out, and rise towards background. `drawn` marks the examples.

    A few examples are objects that have no box, so those get a rate as well.
    """
    values, is_drawn = scores[training].astype(float), drawn[training]

    def loss(weights: Floats) -> float:
        background, (in_boxes, in_examples) = expit(weights[0] * values + weights[1]), weights[2:]
        example = background * (1 - in_boxes) + (1 - background) * in_examples
        return -float(np.log(np.where(is_drawn, example, 1 - example)).mean())

    bounds = [(0.1, 6), (-20, 20), (_MIN_SHARE, 0.9), (1e-4, 0.2)]
    slope, offset, in_boxes, in_examples = minimize(loss, [2, 0, 0.1, 0.01], bounds=bounds).x
    background = expit(slope * scores + offset)
    return background * in_boxes / (background * in_boxes + (1 - background) * (1 - in_examples))
