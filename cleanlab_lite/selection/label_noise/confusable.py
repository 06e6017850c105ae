"""Find classes that a model cannot tell apart, whose mix-ups would pass for wrong labels."""

import numpy as np
from scipy.sparse.csgraph import connected_components

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.label_noise.evidence import swap_evidence
from cleanlab_lite.selection.label_noise.labels import MIN_CLASS_SIZE, Labels
from cleanlab_lite.selection.label_noise.noise_model import NoiseModel

_PARTNERS = 3
_MUTUAL_SHARE = 0.5
_CHANCE_AUC = 0.53
_USEFUL_AUC = 0.66
_SWAP_RATE = 0.25
_MIN_SWAP_EVIDENCE = 1.0


def confusable_groups(plain: Floats, stacked: Floats, noise: NoiseModel, labels: Labels) -> Ints:
    """A group id for each class, shared by classes that the model does not separate.

    `plain` and `stacked` are the log-probabilities (n, K) without and with selection. Two classes
    are also joined if they seem to swap many labels, and overlap explains that just as well.
    """
    joined = _near_chance(plain, labels)
    swaps = np.minimum(noise.transition, noise.transition.T)
    for pair in np.argwhere(np.triu(swaps > _SWAP_RATE, 1)):
        joined[*pair] |= swap_evidence(noise, stacked, labels, pair) < _MIN_SWAP_EVIDENCE
    return connected_components(joined, directed=False)[1]


def _near_chance(log_probs: Floats, labels: Labels) -> Mask:
    """The pairs (K, K) where each class is often predicted for the other, at an AUC near chance.

    Label noise alone lowers the AUC, but never that far.
    """
    classes = len(labels.names)
    rows = np.flatnonzero(labels.training)
    members = np.split(rows[np.argsort(labels.given[rows])], np.cumsum(labels.counts)[:-1])
    taken_for = np.stack([np.exp(log_probs[own]).sum(axis=0) for own in members])
    taken_for /= np.maximum(taken_for.sum(axis=0), 1e-12)
    joined = np.zeros((classes, classes), dtype=bool)
    for one in np.flatnonzero(labels.counts >= MIN_CLASS_SIZE):
        for other in np.argsort(-taken_for[one])[: _PARTNERS + 1]:
            pair = taken_for[np.ix_([one, other], [one, other])]
            mutual = pair[0, 1] * pair[1, 0] > _MUTUAL_SHARE**2 * pair[0, 0] * pair[1, 1]
            if other != one and labels.counts[other] >= MIN_CLASS_SIZE and mutual:
                margin = log_probs[:, one] - log_probs[:, other]
                joined[one, other] = _no_better_than_chance(
                    margin[members[one]], margin[members[other]]
                )
    return joined


def _no_better_than_chance(higher: Floats, lower: Floats) -> bool:
    ordered = np.sort(lower)
    below = np.searchsorted(ordered, higher, "left") + np.searchsorted(ordered, higher, "right")
    auc = below.mean() / (2 * len(lower))
    error = np.sqrt((len(higher) + len(lower) + 1) / (12 * len(higher) * len(lower)))
    return bool(auc < min(_CHANCE_AUC + 2 * error, _USEFUL_AUC - 1.5 * error))
