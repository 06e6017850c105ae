"""Find the classes whose images fit another class's name, from a text model's logits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.selection.chance import rank_auc

_MIN_GAIN, _MIN_GAIN_ALONE = 1, 3
"""In logits for each class. Judgements. Names that the model does not know gain a little by chance,
so the first holds only if the names of the other classes fit."""

_MIN_WITNESSES = 2  # Other classes whose names fit.
_MIN_SCORE = 3  # The gain, in standard errors.
_MIN_LEAD = 3
"""For one class alone. A judgement: among lookalikes, such as circuit boards, a name leads by 2."""

_MAX_AUC = 0.75  # As if half of the one class were of the other.
_MAX_DOUBTED = 500  # Bounds the cost of names that fit nothing.

Renaming = dict[int, int]
"""For some classes, the class whose name fits."""


@dataclass(frozen=True)
class NameLogits:
    """For each of K classes, `logits` (m, K) has some of its images against all the names."""

    logits: Sequence[Floats]

    def means(self) -> Floats:
        return np.stack([each.mean(axis=0) for each in self.logits])

    def centred(self) -> Floats:
        """Each name's mean is taken off, since some names are near to every image."""
        means = self.means()
        return means - means.mean(axis=0)

    def doubted(self) -> Ints:
        """The classes that more images should be seen of: those that have a rival, and it."""
        found = []
        for table, margin in ((self.centred(), _MIN_GAIN), (self.means(), _MIN_LEAD)):
            leads = table.max(axis=1) - table.diagonal()
            own = np.argsort(-leads, kind="stable")[: min(np.sum(leads > margin / 2), _MAX_DOUBTED)]
            found += [own, table[own].argmax(axis=1)]
        return np.unique(np.concatenate(found))

    def exchanges(self, among: Ints) -> list[Renaming]:
        """The cycles of classes that fit each other's names."""
        count = len(self.logits)
        # A shift by one is a single guess and no best of many, so its mean is surer.
        margin = max(_MIN_GAIN_ALONE * np.sqrt(2 / count), _MIN_GAIN)
        shifts = ({own: (own + step) % count for own in range(count)} for step in (1, -1))
        found = [[*self._cycles(among)], *([x] for x in shifts if self._gain(x, margin))]
        return max(found, key=lambda cycles: round(sum(map(self._gain, cycles)), 1))

    def _cycles(self, among: Ints) -> Iterator[Renaming]:
        table, stay = self.centred(), np.eye(len(among))
        best = linear_sum_assignment(table[np.ix_(among, among)] + _MIN_GAIN * stay, True)[1]
        moved = best != np.arange(len(among))
        fits = np.delete(table.argmax(axis=1) == np.arange(len(table)), among[moved])
        margin = _MIN_GAIN if _are_witnesses(int(fits.sum()), len(table) - 2) else _MIN_GAIN_ALONE
        cycles = connected_components(stay[best], directed=False)[1]
        for cycle in np.unique(cycles[moved]):
            names = {int(among[at]): int(among[best[at]]) for at in np.flatnonzero(cycles == cycle)}
            if self._gain(names, margin):
                yield names

    def _gain(self, names: Renaming, margin: float = 0) -> float:
        """The sum over the classes. It is 0 unless it is sure, and over `margin` for each."""
        gains = [self.logits[own][:, new] - self.logits[own][:, own] for own, new in names.items()]
        total = float(sum(each.mean() for each in gains))
        error = np.sqrt(sum(each.var(ddof=1) / len(each) for each in gains))
        return total if total > max(margin * len(names), _MIN_SCORE * error) else 0

    def takeovers(self, among: Ints) -> Iterator[tuple[int, int]]:
        """Each class that mostly fits the name of another, which fits its own name too."""
        best = self.means().argmax(axis=1)
        fits = best == np.arange(len(best))
        if not _are_witnesses(int(fits.sum()), len(best) - 1):
            return
        for own in among.tolist():
            logits = self.logits[own]
            leads = np.median(logits - logits[:, [own]], axis=0)
            if leads.max() > _MIN_LEAD and fits[leads.argmax()]:
                yield own, int(leads.argmax())


def _are_witnesses(count: int, possible: int) -> bool:
    return count >= _MIN_WITNESSES and 2 * count > possible


def are_alike(one: Floats, other: Floats) -> bool:
    """Whether the difference of their means, with each row left out, hardly tells them apart."""

    def leads(own: Floats, rival: Floats) -> Floats:
        """How far each row lies on its own side of the plane midway between the two means."""
        without = (len(own) * own.mean(axis=0) - own) / (len(own) - 1)
        centre = rival.mean(axis=0)
        return np.vecdot(own - (without + centre) / 2, without - centre)

    return rank_auc(leads(one, other), -leads(other, one)) < _MAX_AUC
