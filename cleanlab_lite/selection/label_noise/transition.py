"""The transition matrix T[c, y] = P(label y | true class c), estimated from sparse counts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import gammaln

from cleanlab_lite.arrays import Floats, Ints, Mask

_PRIOR_ROWS = 40
_PRIOR_ERRORS = 5
_MIN_SYSTEMATIC_SHARE = 0.05
_CONCENTRATIONS = np.geomspace(8, 1000, 12)
_MIN_PEAK_SIGMAS = 1.5


@dataclass(frozen=True)
class Cells:
    """The cells of T that have a rate of their own, as rising `keys` c * K + y.

    They include the diagonal. With many classes they are those that the data could fill.
    """

    keys: Ints
    n_classes: int

    @classmethod
    def every(cls, n_classes: int) -> "Cells":
        return cls(np.arange(n_classes**2), n_classes)

    @classmethod
    def of(cls, true: Ints, label: Ints, n_classes: int) -> "Cells":
        keys = true.astype(np.int64) * n_classes + label
        return cls(np.union1d(keys, np.arange(n_classes) * (n_classes + 1)), n_classes)

    @cached_property
    def true(self) -> Ints:
        return self.keys // self.n_classes

    @cached_property
    def label(self) -> Ints:
        return self.keys % self.n_classes

    @cached_property
    def wrong(self) -> Mask:
        return self.true != self.label

    def find(self, true: Ints, label: Ints) -> Ints:
        """The position of each cell, or the number of cells if it is not one of them."""
        keys = true.astype(np.int64) * self.n_classes + label
        if len(self.keys) == self.n_classes**2:
            return keys
        places = np.searchsorted(self.keys, keys)  # The last key is the highest there can be.
        return np.where(self.keys[places] == keys, places, len(self.keys))

    def row_sums(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self._starts)

    def row_peaks(self, values: Floats) -> tuple[Floats, Ints]:
        """Each row's highest value, and its position."""
        peak = np.maximum.reduceat(values, self._starts)
        places = np.where(values == peak[self.true], np.arange(len(values)), len(values))
        return peak, np.minimum.reduceat(places, self._starts)

    @cached_property
    def _starts(self) -> Ints:
        return np.searchsorted(self.true, np.arange(self.n_classes))


@dataclass(frozen=True)
class Transition:
    """T is `rates` at the `cells`, and `background[c] * frequencies[y]` everywhere else."""

    cells: Cells
    rates: Floats
    background: Floats
    frequencies: Floats

    @classmethod
    def even(cls, cells: Cells, noise_rate: float) -> "Transition":
        count = cells.n_classes
        rates = np.where(cells.wrong, noise_rate / (count - 1), 1 - noise_rate)
        return cls(cells, rates, np.full(count, noise_rate / (count - 1)), np.ones(count))

    @cached_property
    def excess(self) -> Floats:
        """Each cell's rate less its background, and then a 0 for all other cells."""
        background = self.background[self.cells.true] * self.frequencies[self.cells.label]
        return np.append(self.rates - background, 0)

    @property
    def diagonal(self) -> Floats:
        return self.rates[~self.cells.wrong]

    def at(self, true: Ints, label: Ints) -> Floats:
        background = self.background[true] * self.frequencies[label]
        return background + self.excess[self.cells.find(true, label)]

    def dense(self) -> Floats:
        classes = np.arange(self.cells.n_classes)
        return self.at(classes[:, None], classes).astype(np.float32)

    def raised(self, factor: float, base_rate: float) -> "Transition":
        """Multiply the errors by `factor`, add `base_rate` of random ones, and normalise."""
        cells, right = self.cells, self.diagonal
        added = base_rate / (self.frequencies.sum() - self.frequencies)
        total = right + factor * (1 - right) + base_rate
        errors = factor * self.rates + added[cells.true] * self.frequencies[cells.label]
        rates = np.where(cells.wrong, errors, self.rates) / total[cells.true]
        return Transition(
            cells, rates, (factor * self.background + added) / total, self.frequencies
        )


def estimate_transition(cells: Cells, counts: Floats, sizes: Ints) -> Transition:
    """T from soft `counts` at the cells, and the number of rows with each label.

    A label that takes most of a class's errors is set aside first. Left in, it would raise the
    rate of all other errors, and the classifier's own mistakes would pass for those.
    """
    counts = counts.astype(float)
    if cells.n_classes == 2:
        return _scattered(cells, counts, sizes)
    wrong = counts * cells.wrong
    peak, partner = cells.row_peaks(wrong)
    others = wrong.copy()
    others[partner] = 0
    second, rest = cells.row_peaks(others)[0], cells.row_sums(others)
    systematic = (peak > rest) & (peak - second > _MIN_PEAK_SIGMAS * np.sqrt(peak + second))
    totals = np.maximum(cells.row_sums(counts), 1e-9)
    systematic &= peak > _MIN_SYSTEMATIC_SHARE * totals
    excess = systematic * (peak - rest / (cells.n_classes - 2))
    share = excess / totals
    counts[partner] = np.maximum(counts[partner] - excess, 0)
    scattered, remaining = _scattered(cells, counts, sizes), np.maximum(1 - share, 1e-6)
    rates = scattered.rates * remaining[cells.true]
    rates[partner] += share
    # A small class has too few rows to show its own systematic error. If most classes have one,
    # it probably does too, towards its most frequent wrong labels.
    likely = np.square(wrong) + 1e-30 * cells.wrong
    scale = cells.row_sums(likely)
    expected = share.mean() * systematic.mean() ** 2 * _PRIOR_ROWS / (_PRIOR_ROWS + totals)
    expected *= ~systematic & (scale > 0)
    rates += expected[cells.true] * (likely / np.maximum(scale, 1e-40)[cells.true] - rates)
    background = scattered.background * remaining * (1 - expected)
    return Transition(cells, rates, background, scattered.frequencies)


def _scattered(cells: Cells, counts: Floats, sizes: Ints) -> Transition:
    """The transition matrix of unsystematic errors, with empirical Bayes smoothing.

    Each class's noise rate is shrunk towards the overall rate. Its wrong labels' distribution is
    shrunk towards the label frequencies, with the Dirichlet strength that fits the counts best.
    """
    wrong = counts * cells.wrong
    total, errors = cells.row_sums(counts), cells.row_sums(wrong)
    overall = (errors.sum() + 1) / (total.sum() + 2)
    prior_rows = max(_PRIOR_ROWS, _PRIOR_ERRORS / overall)
    rate = (errors + prior_rows * overall) / (total + prior_rows)
    frequencies = np.maximum(sizes, 1) / np.maximum(sizes, 1).sum()
    usual = frequencies[cells.label] / (1 - frequencies)[cells.true]
    seen = wrong > 1e-4  # The rest add nothing to the evidence, and with many classes are most.
    expected, found = usual[seen], wrong[seen]

    def log_evidence(strength: float) -> float:
        each = np.sum(gammaln(strength * expected + found) - gammaln(strength * expected))
        return float(each + np.sum(gammaln(strength) - gammaln(strength + errors)))

    strength = max(_CONCENTRATIONS, key=log_evidence)
    scale = rate / (errors + strength)
    rates = np.where(
        cells.wrong, scale[cells.true] * (wrong + strength * usual), 1 - rate[cells.true]
    )
    return Transition(cells, rates, scale * strength / (1 - frequencies), frequencies)
