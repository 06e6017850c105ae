"""The probability that an image of a corpus comes from another domain than its core.

A density finds junk only where the scores show a dip, which takes many images. This model needs
none, since it judges an image by its similarity to the core as a share of the core's own. The
coefficients were tuned on the scrapes of benchmarks/corpora.py.
"""

import numpy as np
from scipy.special import expit, logit

from cleanlab_lite.arrays import Floats, Ints, Mask

ROWS_PER_NEIGHBOUR = 15
MIN_NEIGHBOURS = 5
WIDEN_BELOW = 0.15

_CORE_SHARE = 0.65
_CORE_ROUNDS = 5
_EM_STEPS = 12
_SHARES = (0.002, 0.45)


def find_core(vectors: Floats, allowed: Mask) -> Mask:
    """Mark the most central of the `allowed` unit vectors, by ILFB on the cosine to their mean."""
    core = allowed
    for _ in range(_CORE_ROUNDS):
        cosines = (vectors @ (core @ vectors) - core) / np.maximum(core.sum() - core, 1)
        core = allowed & (cosines >= np.quantile(cosines[allowed], 1 - _CORE_SHARE))
    return core


def remote_prob(cosines: Floats, core: Ints, neighbours: Ints, widened: bool = False) -> Floats:
    """`cosines` (n, k) are to each row's nearest `core` rows, and `neighbours` are among all rows.

    `widened` says that the cosines are to all rows that are probably not remote. The share of
    remote images is inferred by EM, as RLVI infers a noise rate.
    """

    def relative(nearest: Floats) -> Floats:
        found = np.isfinite(nearest)
        mean = np.where(found, nearest, 0).sum(axis=1) / np.maximum(found.sum(axis=1), 1)
        typical = np.median(mean[core])
        return np.where(found.any(axis=1), mean / typical, 1) if typical > 0 else np.ones(len(mean))

    wide, close = relative(cosines), relative(cosines[:, :3])
    log_ratio = 12 - 13.5 * wide - 7.8 * close - 4 * wide[neighbours[:, :5]].mean(axis=1)
    share = 0.1
    log_ratio += 2 * widened
    for _ in range(_EM_STEPS):
        prob = expit(log_ratio + logit(share))
        share = float(np.clip(prob.mean(), *_SHARES))
    return prob
