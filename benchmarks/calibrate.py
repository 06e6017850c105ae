"""Fit the constants of the label model, on all sources and with each source left out in turn.

python benchmarks/calibrate.py

benchmarks/labels.py then judges each source by the constants that were fitted without it.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import astuple, dataclass, fields
from itertools import product
from unittest import mock

import numpy as np
from scipy.optimize import differential_evolution

from cleanlab_lite.selection.label_noise import calibration, posterior
from cleanlab_lite.selection.label_noise.calibration import Sharpening, gaussian_scale
from cleanlab_lite.selection.label_noise.em import Observed, fit_rates
from cleanlab_lite.selection.label_noise.posterior import stacked_fits
from labellings import SOURCES, Labelling, in_parallel, labellings, quickly, remembered, scorer_of
from sets import f1, print_table

GRID = np.linspace(-0.6, 1.2, 13)
"""Logarithms of the scale, relative to the likelihood's."""

SPREADS = (0.15, 0.2, 0.25, 0.3, 0.35, 0.4)
THRESHOLDS = list(product((0.4, 0.45, 0.5, 0.55, 0.6), (0.75, 0.8, 0.85, 0.9, 0.95)))
_COVERAGE = 0.94
_CLEAN_FLAGS = 0.018
"""Under a third of what cleanlab flags on clean labels."""


@dataclass(frozen=True)
class Constants:
    sharpening: Sharpening
    spread: float
    thresholds: tuple[float, float]

    def applied(self) -> ExitStack:
        stack = ExitStack()
        stack.enter_context(mock.patch.object(calibration, "SHARPENING", self.sharpening))
        stack.enter_context(mock.patch.object(calibration, "SPREAD", self.spread))
        stack.enter_context(mock.patch.object(posterior, "THRESHOLDS", self.thresholds))
        return stack


@dataclass(frozen=True)
class Curves:
    """One labelling, without the class names. The arrays, but for `wrong`, have an item for each of GRID."""

    source: str
    kind: str
    wrong: np.ndarray
    inputs: tuple[float, float, int, int]
    probs: np.ndarray
    guessed: np.ndarray
    ranges: np.ndarray

    def at(self, values: np.ndarray, place: float) -> np.ndarray:
        steps = float(np.interp(place, GRID, np.arange(len(GRID))))
        below = min(int(steps), len(GRID) - 2)
        return values[below] + (steps - below) * (values[below + 1] - values[below])


def curves_of(case: Labelling) -> Curves:
    with quickly(case):
        scorer, order = scorer_of(case, text_model="none")
        scores = scorer._first_fit.scores
    observed = Observed.of(scores.labels)
    given, candidates = observed.given, observed.candidates
    inputs = [each[observed.rows] for _, each in stacked_fits(scores.views, scores.labels)]
    likeliest, logits = calibration.most_likely(inputs, observed)
    fits = [fit_rates(logits, observed, scale) for scale in np.exp(GRID)]
    posteriors = (f.noise.posterior(f.noise.combine([logits]), given, candidates) for f in fits)
    ratio = float(np.log(gaussian_scale(logits, candidates)))
    return Curves(
        *(case.source, case.kind, case.wrong[np.argsort(order)][observed.rows]),
        inputs=(ratio, likeliest.guessed, candidates.n_classes, len(given)),
        probs=1 - np.array([candidates.pick(each, given) for each in posteriors]),
        guessed=np.array([each.guessed for each in fits]),
        ranges=np.array([calibration.noise_range(logits, observed, f, f) for f in fits]),
    )


def fit(every: list[Curves]) -> Constants:
    """Each kind of error counts equally, and a labelling by the root of its rows, up to 1,000."""
    losses = np.array([np.square(each.probs - each.wrong).mean(axis=1) for each in every])
    inputs, kinds = np.array([each.inputs for each in every]).T, Counter(c.kind for c in every)
    weights = [min(len(each.wrong), 1000) ** 0.5 / kinds[each.kind] for each in every]

    def loss(values: np.ndarray) -> float:
        places = zip(Sharpening(*values)(*inputs), losses, strict=True)
        return np.average([np.interp(place, GRID, own) for place, own in places], weights=weights)

    bounds = [(-0.5, 0.5), (0, 10), (0, 20), (0.001, 0.3)]
    best = differential_evolution(loss, bounds, popsize=8, tol=1e-4, polish=False, seed=0).x
    sharpening = Sharpening(*best.round(3).tolist())
    pairs = list(zip(every, sharpening(*inputs), strict=True))

    def covers(spread: float) -> float:
        lows = np.array([c.at(c.ranges[:, 0], place - spread) for c, place in pairs])
        highs = np.array([c.at(c.ranges[:, 1], place + spread) for c, place in pairs])
        rates = np.array([each.wrong.mean() for each in every])
        return np.mean((lows <= rates) & (rates <= highs))

    probs = [curves.at(curves.probs, place) for curves, place in pairs]
    guessed = [curves.at(curves.guessed, place) for curves, place in pairs]

    def merit(thresholds: tuple[float, float]) -> float:
        """The mean F1 on people's errors and on planted ones, if few clean labels are flagged."""
        scores: dict[str, list[float]] = {}
        for curves, prob, part in zip(every, probs, guessed, strict=True):
            flagged = 1 - prob < posterior.threshold_of(prob.mean(), part, thresholds)
            score = flagged.mean() if curves.kind == "clean" else f1(flagged, curves.wrong)
            scores.setdefault(curves.kind, []).append(score)
        means = {kind: np.mean(own) for kind, own in scores.items()}
        planted = (means["random"] + means["systematic"]) / 2
        return means["people"] + planted - 10 * max(means["clean"] - _CLEAN_FLAGS, 0)

    spread = next((each for each in SPREADS if covers(each) >= _COVERAGE), SPREADS[-1])
    return Constants(sharpening, spread, max(THRESHOLDS, key=merit))


def constants() -> dict[str, Constants]:
    """By the source that was left out. Those under "none" are the ones that ilfb ships."""

    def compute() -> dict[str, tuple]:
        every = in_parallel(curves_of, list(labellings()))
        fits = {
            source: fit([each for each in every if each.source != source])
            for source in ("none", *dict.fromkeys(SOURCES.values()))
        }
        return {source: astuple(each) for source, each in fits.items()}

    stored = remembered("constants", compute).items()
    return {source: Constants(Sharpening(*first), *rest) for source, (first, *rest) in stored}


def rows() -> Iterator[list[object]]:
    for source, own in constants().items():
        yield [source, *astuple(own.sharpening), own.spread, own.thresholds]


if __name__ == "__main__":
    header = ("Left out", *(each.name for each in fields(Sharpening)), "SPREAD", "THRESHOLDS")
    print_table("The fitted constants", header, rows())
