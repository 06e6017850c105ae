"""Find classes that a model cannot tell apart, whose mix-ups would pass for wrong labels."""

from functools import lru_cache

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.selection.chance import auc_error, rank_auc
from cleanlab_lite.selection.label_noise.labels import MIN_CLASS_SIZE, Labels
from cleanlab_lite.selection.label_noise.noise_model import NoiseModel

# Except for the last, these values are judgements. Joining classes hides the errors between them.
_PARTNERS = 3  # The likeliest partners that are tested for each class. More take longer.
_MUTUAL_SHARE = 0.5  # Test a pair if its mix-ups are this common, relative to right predictions.
_CHANCE_AUC = 0.53  # Join a pair whose AUC is not clearly above this,
_USEFUL_AUC = 0.66  # and is clearly below this.
_SWAP_RATE = 0.25  # Test for one cloud if two classes swap more than this share of their labels.
_MIN_SEPARATION = 1.55
"""The mean absolute margin over its standard deviation. One Gaussian cloud gives 1.32, and two
that overlap on a tenth of their rows give 1.6."""


def confusable_groups(plain: Floats, stacked: Floats, noise: NoiseModel, labels: Labels) -> Ints:
    """A group number (K,) for each class, shared by classes that the model does not separate.

    `plain` and `stacked` are the logits (n, C) without and with selection. Two classes are joined
    if their AUC is near chance, or if they swap many labels and their images form one cloud.
    """
    joined, transition = _near_chance(plain, labels), noise.transition
    often, partner = transition.systematic > _SWAP_RATE, transition.partner
    for one in np.flatnonzero(often & often[partner]).tolist():
        pair = np.array([one, partner[one]])
        mutual = one < pair[1] and partner[pair[1]] == one
        if mutual and _one_cloud(stacked, labels, pair):
            joined.append(tuple(pair))
    ends, count = np.array(joined, dtype=int).reshape(-1, 2).T, len(labels.names)
    graph = csr_array((np.ones(len(joined)), tuple(ends)), (count, count))
    return connected_components(graph, directed=False)[1]


def _one_cloud(logits: Floats, labels: Labels, pair: Ints) -> bool:
    """Whether the margins between two classes pile up at 0, as when one class is cut in two."""
    rows = np.flatnonzero(labels.training & np.isin(labels.candidates.best(logits), pair))
    one, other = (labels.candidates[rows].pick(logits[rows], each) for each in pair)
    margins = np.abs(one - other)
    return len(rows) > 0 and bool(margins.mean() < _MIN_SEPARATION * margins.std())


def _near_chance(log_probs: Floats, labels: Labels) -> list[tuple[int, ...]]:
    """The pairs of classes that are often predicted for each other, at an AUC near chance."""
    # Label noise alone lowers the AUC, but never that far.
    rows = np.flatnonzero(labels.training)
    members = np.split(rows[np.argsort(labels.given[rows])], np.cumsum(labels.counts)[:-1])
    predicted = np.maximum(labels.candidates[rows].totals(np.exp(log_probs[rows])), 1e-12)

    @lru_cache(maxsize=256)
    def taken_for(label: int) -> Floats:
        own = members[label]
        return labels.candidates[own].totals(np.exp(log_probs[own])) / predicted

    def margins(label: int, one: int, other: int) -> Floats:
        candidates, logits = labels.candidates[members[label]], log_probs[members[label]]
        return candidates.pick(logits, one) - candidates.pick(logits, other)

    joined: list[tuple[int, ...]] = []
    for one in np.flatnonzero(labels.counts >= MIN_CLASS_SIZE).tolist():
        for other in np.argsort(-taken_for(one))[: _PARTNERS + 1].tolist():
            across = taken_for(one)[other] * taken_for(other)[one]
            mutual = across > _MUTUAL_SHARE**2 * taken_for(one)[one] * taken_for(other)[other]
            if other == one or labels.counts[other] < MIN_CLASS_SIZE or not mutual:
                continue
            if _no_better_than_chance(margins(one, one, other), margins(other, one, other)):
                joined.append((one, other))
    return joined


def _no_better_than_chance(higher: Floats, lower: Floats) -> bool:
    error = auc_error(len(higher), len(lower))
    return rank_auc(higher, lower) < min(_CHANCE_AUC + 2 * error, _USEFUL_AUC - 1.5 * error)
