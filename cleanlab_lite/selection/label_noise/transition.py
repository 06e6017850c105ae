"""The transition matrix T[c, y] = P(label y | true class c), for errors that ignore the image.

It has two parts. Scattered errors have one rate for the whole set, and go to the other classes in
proportion to their sizes. A class may also have a systematic error towards one partner.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, xlogy

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.selection.label_noise.candidates import Candidates, heaviest_pairs

# These values are judgements, with no recorded measurement.
_NEGLIGIBLE_COUNT = 1e-3  # Smaller shares of a row are skipped, for speed.
_MIN_DIAGONAL = 1e-3  # Keeps T[c, c] above 0, so that a label can always be right.
_EM_STEPS = 10  # For the share of classes with a systematic error. More converge further.


@dataclass(frozen=True)
class Transition:
    """Class c gets the label `partner[c]` at the rate `systematic[c]`. Each array is (K,)."""

    scattered: float
    frequencies: Floats
    partner: Ints
    systematic: Floats

    @classmethod
    def even(cls, sizes: Ints, rate: float) -> "Transition":
        """A matrix with only scattered errors. `sizes` (K,) counts the rows with each label."""
        frequencies = np.maximum(sizes, 1) / np.maximum(sizes, 1).sum()
        partner = np.roll(np.arange(len(sizes)), 1)
        return cls(rate, frequencies, partner, np.zeros(len(sizes)))

    def at(self, true: Ints, label: Ints) -> Floats:
        """T[true, label]. The two broadcast against each other."""
        diagonal = 1 - self.scattered - self.systematic
        errors = (self.scattered / (1 - self.frequencies))[true] * self.frequencies[label]
        errors += np.where(self.partner[true] == label, self.systematic[true], 0)
        return np.where(true == label, diagonal[true], errors).astype(np.float32)

    def likelihood(self, given: Ints, candidates: Candidates) -> Floats:
        """T[c, given] (n, C) for each row's candidates c."""
        if candidates.complete:
            return self.dense().T[given]
        rates = self.at(candidates.classes, given[:, None])
        rates[:, -1] = self.scattered * self.frequencies[given]  # The rest have no partner.
        return rates

    def dense(self) -> Floats:
        classes = np.arange(len(self.partner))
        return self.at(classes[:, None], classes)

    def refitted(self, shares: Floats, given: Ints, candidates: Candidates) -> "Transition":
        """EM's update. `shares` (n, C) is how much of each row counts towards each true class.

        A class's commonest wrong label is systematic as far as its count exceeds what scattered
        errors explain. The share of classes with such an error is inferred too, which pools the
        evidence of small classes.
        """
        count, frequencies = len(self.partner), self.frequencies
        named, errors = candidates.named(shares), shares.sum(dtype=float)
        errors -= candidates.pick(shares, given).sum(dtype=float)
        sizes = candidates.totals(named) + 1e-9
        wrong = np.where(candidates.classes == given[:, None], 0, named)
        rows, columns = np.nonzero(wrong > _NEGLIGIBLE_COUNT)
        true = candidates.classes[rows, columns]
        partner, peak = heaviest_pairs(true, given[rows], wrong[rows, columns], count)
        by_chance = frequencies[partner] / (1 - frequencies)
        # Half a row is added to each count, which is Jeffreys' prior.
        if count == 2:
            rate = np.min((peak + 0.5) / (sizes + 1))
        else:
            rate = (max(errors - peak.sum(), 0) + 0.5) / (sizes @ (1 - by_chance) + 1)
        expected = rate * sizes * by_chance + 1e-9
        # A class loses at most as many rows as have its label. Otherwise a stray folder of two
        # images could claim a whole cluster of another class.
        excess = np.clip(peak - expected, 0, frequencies * len(given))
        # A Poisson likelihood ratio, minus BIC's penalty for choosing a partner and a rate.
        evidence = xlogy(peak, 1 + excess / expected) - excess
        evidence -= np.log(count - 1) + np.log1p(sizes) / 2
        share = 0.5
        for _ in range(_EM_STEPS):
            is_systematic = expit(evidence + logit(share))
            share = (is_systematic.sum() + 0.5) / (count + 2)
        systematic = is_systematic * excess
        scattered = (max(errors - systematic.sum(), 0) + 0.5) / (shares.sum(dtype=float) + 1)
        rates = np.minimum(systematic / sizes, max(1 - scattered - _MIN_DIAGONAL, 0))
        return Transition(float(scattered), frequencies, partner, rates)
