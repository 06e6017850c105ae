"""A learner whose samples are images with masks: heads on the patches, and a loss for each mask."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax
from threadpoolctl import threadpool_limits

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.label_noise.labels import MIN_CLASS_SIZE
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.planted import FaultModel
from cleanlab_lite.tasks.masks.drawing import as_png
from cleanlab_lite.tasks.masks.regions import (
    Prediction,
    Region,
    completed,
    patch_classes,
    sizeable_regions,
    with_fault,
)
from cleanlab_lite.threads import in_threads
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.tokens import PatchTokens
from cleanlab_lite.vision.training.linear_probe import LinearProbes

_PATCHES = 20_000
"""That the heads are fitted on. 15,000 did as well as 40,000, on four sets."""

_MAX_TEACHING = 2000  # Images that the patches are drawn from, besides a few for each class.
_PURE = 0.7  # A patch teaches a class that has over this share of it.
_PLANTED = 600  # Faults, for each fit. A judgement: more only take longer.
_MIN_PLANTED = 20
_FOREIGN_LOG_ODDS, _FOREIGN_SHARE = 2, 0.7  # Judgements. The second is of the way to others' fit.
_NO_REGION = np.array([[-2.0, 0.0]])
"""The statistics of a mask that differs nowhere. Those of real regions are seldom lower."""


@dataclass(frozen=True)
class MaskedRows:
    """Each array follows the readable rows, which are in random order."""

    rows: Ints
    """Their sample rows."""
    masks: Ints
    """(n, SIDE, SIDE), with class numbers."""
    classes: int
    teaches: Mask
    is_scored: Mask
    folds: Ints
    groups: Ints
    """Shared by images that are alike."""


@dataclass(frozen=True)
class Doubt:
    """A row's most doubtful region. Its `box` is in shares of the image, and `outline` a PNG."""

    label: int
    suggested: int
    prob: float
    share: float
    box: Floats
    outline: bytes


@dataclass(frozen=True)
class MaskFit:
    log_odds: Floats
    """That a sizeable region of each mask is wrong."""
    is_foreign: Mask
    """Whether it is surely another image's."""
    doubts: dict[int, Doubt]
    predicted: list[bytes]
    """What the model sees, as PNGs."""
    planted_log_odds: Floats
    power: float
    """The share of planted faults that can be found."""


class _MixUp(NamedTuple):
    """What is kept of a `Region` to judge it by."""

    strength: float
    label: int
    suggested: int


@dataclass(frozen=True)
class _Compared:
    """One mask against what the model sees, and the same for copies that have a fault."""

    predicted: bytes
    regions: list[tuple[_MixUp, Doubt]]
    misfit: list[float]
    planted: list[list[_MixUp]]
    foreign: list[list[float]]
    """The misfits of other images' masks."""


class MaskHeads:
    """Each image is scored by a logistic head that saw neither it nor any image like it."""

    def __init__(self, data: MaskedRows, tokens: PatchTokens, runtime: Runtime, seed: int) -> None:
        self.data, self._tokens, self._seed = data, tokens, seed
        features, labels, self._owners = self._draw_patches()
        self._centre = features.mean(axis=0) if len(features) else 0
        features -= self._centre
        shown = np.zeros((len(data.rows), data.classes), bool)
        shown[self._owners, labels] = True
        folds = np.arange(data.folds.max() + 1)
        elsewhere = [shown[(data.folds != k) | (len(folds) == 1)].sum(axis=0) for k in folds]
        self.is_learnt: Mask = shown.sum(axis=0) >= MIN_CLASS_SIZE
        self._knows = self.is_learnt & (np.array(elsewhere) >= 2)
        self._inputs = features, labels, np.ones(data.classes, np.float32), data.folds[self._owners]
        self._runtime, self._hosts = runtime, np.flatnonzero(data.is_scored)[: _PLANTED // 2]
        self.last: MaskFit | None = None

    @cached_property
    def _probes(self) -> LinearProbes:
        return LinearProbes(*self._inputs, self._runtime)

    def step(self, targets: Targets) -> FitOutput:
        """`targets` weigh whole images."""
        self._probes.step(Targets(targets.weights[self._owners]))
        self.last = self._measure(self._probes.weights.cpu().numpy())
        return FitOutput(np.logaddexp(0, self.last.log_odds))

    def _draw_patches(self) -> tuple[Floats, Ints, Ints]:
        """Features, classes and rows of patches. A class counts by the root of its size."""
        data, seen = self.data, np.zeros(self.data.classes, int)
        rows = list[int]()
        for row in np.flatnonzero(data.teaches).tolist():
            own = np.unique(data.masks[row][data.masks[row] >= 0])
            if len(rows) < _MAX_TEACHING or (seen[own] < 4 * MIN_CLASS_SIZE).any():
                rows.append(row)
                seen[own] += 1
        if not rows:
            return np.empty((0, 0), np.float32), np.empty(0, int), np.empty(0, int)
        shape = next(self._tokens.each(data.rows[rows[:1]]))[1].shape
        classes = np.array([patch_classes(data.masks[row], shape[:2], _PURE) for row in rows])
        places = np.flatnonzero(classes >= 0)
        labels = classes.ravel()[places]
        waits = np.random.default_rng(self._seed).exponential(size=len(places))
        places = np.sort(places[np.argsort(waits * np.bincount(labels)[labels] ** 0.5)[:_PATCHES]])
        owners, patches = np.divmod(places, shape[0] * shape[1])
        features = np.empty((len(places), shape[2]), np.float32)
        for at, tokens in self._tokens.each(data.rows[rows]):
            drawn = slice(*np.searchsorted(owners, [at, at + 1]))
            features[drawn] = tokens.reshape(-1, shape[2])[patches[drawn]]
        return features, classes.ravel()[places], np.array(rows)[owners]

    def _measure(self, weights: Floats) -> MaskFit:
        data, count = self.data, len(self.data.rows)
        confusion, found = np.full((data.classes, data.classes), 1e-6), dict[int, _Compared]()
        with threadpool_limits(1, "blas"):  # Images are shared out among threads instead.
            for row, compared, (numbers, probs) in in_threads(
                partial(self._compare, weights), self._tokens.each(data.rows)
            ):
                found[row] = compared
                confusion[numbers] += probs
        every, scored = [found[row] for row in range(count)], np.flatnonzero(data.is_scored)
        rarity = -np.log(confusion / confusion.sum(axis=1, keepdims=True))
        own = {row: every[row].regions for row in scored.tolist()}
        faults = [each for compared in every for each in compared.planted]
        log_odds, doubts, planted_log_odds, power = _judge(own, faults, rarity, count)
        foreign = np.array([x for each in every for x in each.foreign if x])
        is_foreign = _find_foreign([each.misfit for each in every], foreign)
        predicted = [each.predicted for each in every]
        return MaskFit(log_odds, is_foreign, doubts, predicted, planted_log_odds, power)

    def _compare(
        self, weights: Floats, item: tuple[int, Floats]
    ) -> tuple[int, _Compared, tuple[Ints, Floats]]:
        row, tokens = item
        data, hosts = self.data, self._hosts
        fold, rng = data.folds[row], np.random.default_rng([self._seed, row])
        head = weights[min(fold, len(weights) - 1)]
        logits = (tokens - self._centre) @ head[:, :-1].T + head[:, -1]
        seen, mask = Prediction(log_softmax(logits, axis=2)), self._known(row, fold)
        regions = [(_mix_up(x), _doubt(x, mask, seen)) for x in seen.disagreements(mask)]
        planted, foreign = [], []
        if row in hosts:
            repeats = math.ceil(_PLANTED / 2 / len(hosts))
            planted = self._plant(mask, seen, fold, repeats, rng)
            others = hosts[data.groups[hosts] != data.groups[row]]
            others = rng.permutation(others)[:repeats]
            foreign = [seen.misfit(self._known(other, fold)) for other in others]
        compared = _Compared(as_png(seen.classes), regions, seen.misfit(mask), planted, foreign)
        return row, compared, seen.confusion(mask)

    def _known(self, row: int, fold: int) -> Ints:
        """The row's mask, without the classes that the fold's head has not learnt."""
        mask = self.data.masks[row]
        return np.where((mask >= 0) & self._knows[fold, np.maximum(mask, 0)], mask, -1)

    def _plant(
        self, mask: Ints, seen: Prediction, fold: int, repeats: int, rng: np.random.Generator
    ) -> list[list[_MixUp]]:
        """The disagreements of copies of the mask. In half, a region gets any other class."""
        if not (regions := sizeable_regions(mask)):
            return []
        kinds = [np.flatnonzero(self._knows[fold]), None] * repeats
        copies = (with_fault(mask, regions[rng.integers(len(regions))], x, rng) for x in kinds)
        return [[*map(_mix_up, seen.disagreements(each))] for each in copies]


def _mix_up(region: Region) -> _MixUp:
    return _MixUp(region.strength, region.label, region.suggested)


def _doubt(region: Region, mask: Ints, seen: Prediction) -> Doubt:
    cells = completed(region, mask)
    down, across = np.nonzero(cells)
    box = np.array([across.min(), down.min(), across.max() + 1, down.max() + 1]) / len(cells)
    prob = float(np.exp(seen.log_probs[region.suggested][region.cells]).mean())
    return Doubt(region.label, region.suggested, prob, float(cells.mean()), box, as_png(cells))


def _find_foreign(misfits: list[list[float]], planted: Floats) -> Mask:
    """Export drops these. So a mask must be unlikely to be sound, and fit about as others' do."""
    found, rows = np.zeros(len(misfits), bool), [row for row, own in enumerate(misfits) if own]
    if len(planted) >= _MIN_PLANTED and rows:
        own = np.array([misfits[row] for row in rows])
        model = FaultModel.fit(own, planted)
        usual, foreign = (float(np.median(model.log_odds(each))) for each in (own, planted))
        cut = max(_FOREIGN_LOG_ODDS, usual + _FOREIGN_SHARE * (foreign - usual))
        found[rows] = model.log_odds(own) > cut
    return found


def _judge(
    own: dict[int, list[tuple[_MixUp, Doubt]]],
    faults: list[list[_MixUp]],
    rarity: Floats,
    count: int,
) -> tuple[Floats, dict[int, Doubt], Floats, float]:
    """A mask is as doubtful as its worst region, by its strength and by how rare its mix-up is.

    A model confuses some classes all the time, so such a mix-up says less of the mask.
    """

    def statistics(mix_ups: list[_MixUp]) -> Floats:
        found = [(each.strength, rarity[each.label, each.suggested]) for each in mix_ups]
        return np.array(found) if found else _NO_REGION

    def worst(cases: list[Floats], slopes: Floats) -> Floats:
        return np.array([each[(each @ slopes).argmax()] for each in cases])

    rows, log_odds = sorted(own), np.full(count, -np.inf)
    if len(faults) < _MIN_PLANTED:
        return log_odds, {}, np.empty(0), 0
    cases = [statistics([mix_up for mix_up, _ in own[row]]) for row in rows]
    planted, slopes = [*map(statistics, faults)], np.array([1.0, 0.0])
    for _ in range(2):  # The worst region depends on the slopes.
        model = FaultModel.fit(worst(cases, slopes), worst(planted, slopes))
        slopes = model.slopes + 1e-9
    log_odds[rows] = model.log_odds(worst(cases, slopes))
    pairs = zip(rows, cases, strict=True)
    doubts = {row: own[row][(each @ slopes).argmax()][1] for row, each in pairs if own[row]}
    found = worst(planted, slopes)
    return log_odds, doubts, model.log_odds(found), model.power(found)
