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
from cleanlab_lite.selection.label_noise.calibration import Sharpening
from cleanlab_lite.selection.label_noise.em import Observed, fit_rates
from cleanlab_lite.selection.label_noise.posterior import stacked_fits
from labellings import SOURCES, Labelling, in_parallel, labellings, quickly, remembered, scorer_of
from sets import f1, print_table

GRID = np.linspace(-1.2, 1.2, 17)
"""Logarithms of the scale, relative to the likelihood's."""

SPREADS = (0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.5)
THRESHOLDS = list(product((0.45, 0.5, 0.55, 0.6), (0.75, 0.8, 0.85)))
_MISSES = (0.02, 0.03)
"""How often the true rate may lie below the range, and above it."""

_CLEAN_FLAGS = 0.03
"""Without the class names. With them, it comes to under a third of what cleanlab flags."""


@dataclass(frozen=True)
class Constants:
    sharpening: Sharpening
    spread: tuple[float, float]
    thresholds: tuple[float, float]

    def applied(self) -> ExitStack:
        stack = ExitStack()
        stack.enter_context(mock.patch.object(calibration, "SHARPENING", self.sharpening))
        stack.enter_context(mock.patch.object(calibration, "SPREAD", self.spread))
        stack.enter_context(mock.patch.object(posterior, "THRESHOLDS", self.thresholds))
        return stack


@dataclass(frozen=True)
class Curves:
    """One labelling, without class names. The last three arrays have an item for each of GRID."""

    source: str
    kind: str
    wrong: np.ndarray
    inputs: np.ndarray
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
        scores = scorer._first.scores
    observed = Observed.of(scores.labels)
    given, candidates = observed.given, observed.candidates
    inputs = [each[observed.rows] for _, each in stacked_fits(scores.views, scores.labels)]
    likeliest, logits = calibration.most_likely(inputs, observed)
    fits = [fit_rates(logits, observed, scale) for scale in np.exp(GRID)]
    posteriors = (f.noise.posterior(f.noise.combine([logits]), given, candidates) for f in fits)
    return Curves(
        *(case.source, case.kind, case.wrong[np.argsort(order)][observed.rows]),
        inputs=calibration.temperature_evidence(likeliest, logits, observed),
        probs=1 - np.array([candidates.pick(each, given) for each in posteriors]),
        guessed=np.array([each.guessed for each in fits]),
        ranges=np.array([calibration.noise_range(logits, observed, f, f) for f in fits]),
    )


def fit(every: list[Curves]) -> Constants:
    """A labelling counts by the root of its rows, up to 1,000. People's errors count double."""
    losses = np.array([np.square(each.probs - each.wrong).mean(axis=1) for each in every])
    inputs, kinds = np.array([each.inputs for each in every]).T, Counter(c.kind for c in every)
    kinds["people"] //= 2
    weights = [min(len(each.wrong), 1000) ** 0.5 / kinds[each.kind] for each in every]

    def loss(values: np.ndarray) -> float:
        places = zip(Sharpening(*values)(*inputs), losses, strict=True)
        return np.average([np.interp(place, GRID, own) for place, own in places], weights=weights)

    bounds = [(0, 3), (0, 30)]
    best = differential_evolution(loss, bounds, popsize=8, tol=1e-4, polish=False, seed=0).x
    sharpening = Sharpening(*best.round(3).tolist())
    pairs = list(zip(every, sharpening(*inputs), strict=True))

    def spread(end: int, sign: int) -> float:
        def misses(shift: float) -> float:
            ends = np.array([c.at(c.ranges[:, end], place + sign * shift) for c, place in pairs])
            rates = np.array([each.wrong.mean() for each in every])
            return np.average(sign * (rates - ends) > 0, weights=weights)

        return next((each for each in SPREADS if misses(each) <= _MISSES[end]), SPREADS[-1])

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

    return Constants(sharpening, (spread(0, -1), spread(1, 1)), max(THRESHOLDS, key=merit))


def constants() -> dict[str, Constants]:
    """By the source that was left out. Those under "none" are fitted on all."""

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
