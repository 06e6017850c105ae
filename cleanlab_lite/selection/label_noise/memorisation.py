"""Signs that the user's probabilities or features come from a model fitted on these very labels.

Such a model repeats the wrong labels, so the set looks clean. `benchmarks/own_models.py` measures
how often the signs in probabilities show, both in-sample and out-of-sample.
"""

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask

_FEW = 0.02
"""A share of the labels. Models that memorise contradict under 1%. Out-of-sample ones contradict
over 2% of every clean source of the benchmarks, except the cats and dogs."""

_MODEST = 1 / 3
"""The ratio of mistakes made to mistakes expected. On the benchmark's noisy labels, out-of-sample
models are above it, and forests and logistic regressions that partly memorise are mostly below."""

_PILE = 10
_PILE_WIDTH = 1.2
_BELOW_PILE = 0.1
"""A k-NN vote that counts the row itself gives many labels the same lowest probability. The sign is
10 labels within 1.2 times the lowest, while a tenth of all entries are under half of it. These are
judgements: looser ones catch more such models, and accuse more out-of-sample ones."""

_UNSURE_QUANTILE = 0.05
_UNSURE_SHARE = 0.2
_MIN_HELD_OUT = 30
"""With these three values, chance alone makes held-out rows seem unsure in about 1 set of 1,000."""


def contradicted(scores: Floats, given: Ints) -> Mask:
    """The rows of `scores` (n, K) in which another class is ahead of the `given` one."""
    return scores[np.arange(len(given)), given] < scores.max(axis=1)


def sign_in_probabilities(probs: Floats, given: Ints) -> str | None:
    """The reason to think that `probs` (n, K) were fitted on the labels `given` (n,), or None."""
    own, best = probs[np.arange(len(given)), given], probs.max(axis=1)
    mistakes = contradicted(probs, given)
    if _are_few(mistakes):
        return f"they agree with {1 - mistakes.mean():.1%} of them"
    if np.mean(own < best / 2) < _FEW and mistakes.mean() < _MODEST * (1 - best.mean()):
        return "they agree with them far more often than they expect to"
    lowest = own.min()
    if np.sum(own < _PILE_WIDTH * lowest) >= _PILE and np.mean(probs < lowest / 2) > _BELOW_PILE:
        return f"they give every label {lowest:.0%} or more, as if each row had voted for itself"
    return None


def sign_in_features(log_probs: Floats, given: Ints, held_out: Floats) -> str | None:
    """The reason to think that some features were fitted on the labels `given` (n,), or None.

    A cross-validated head on them gave `log_probs` (n, K), and `held_out` for the held-out rows.
    Few mistakes alone are no sign, since a clean, easy set has few with any good features.
    """
    if not _are_few(contradicted(log_probs, given)):
        return None
    unsure = _margins(held_out) < np.quantile(_margins(log_probs), _UNSURE_QUANTILE)
    if len(unsure) >= _MIN_HELD_OUT and unsure.mean() > _UNSURE_SHARE:
        return "they part the classes far better in training rows than in held-out ones"
    return None


def _are_few(mistakes: Mask) -> bool:
    """Whether their count is at most one standard deviation above `_FEW` of the rows."""
    few = _FEW * len(mistakes)
    return bool(mistakes.sum() <= few + np.sqrt(few))


def _margins(log_probs: Floats) -> Floats:
    second, best = np.partition(log_probs, -2, axis=1)[:, -2:].T
    return best - second
