"""What each part of the label model is worth, by taking it out or changing it.

python benchmarks/ablation.py [WORD ...]

Each source is judged by constants that were fitted without it. Words choose among the changes.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd

from calibrate import constants
from cleanlab_lite.arrays import l2_normalize
from cleanlab_lite.scoring import rounds
from cleanlab_lite.scoring.class_scorer import ClassScorer
from cleanlab_lite.scoring.views.class_names import ClassNames
from cleanlab_lite.scoring.views.probes import Features, PatchTokens
from cleanlab_lite.selection.label_noise import calibration, em, noise_model, posterior
from cleanlab_lite.selection.label_noise.noise_model import Transition
from labellings import KINDS, Labelling, in_parallel, labellings
from labels import merit, precision_of, scores_of
from sets import print_table

_stacked_fits, _refitted = posterior.stacked_fits, Transition.refitted
_score, _joint = ClassScorer.score, noise_model.NoiseModel.joint


@dataclass(frozen=True)
class Change:
    """`refits` says that the heads change too. It runs on labellings of these `sizes`."""

    patches: Callable[[], list[Any]]
    refits: bool = False
    sizes: tuple[int, ...] = (300, 750)
    cnn: bool = False


def setting(owner: Any, name: str, value: Any, **options: Any) -> Change:
    return Change(lambda: [patch.object(owner, name, value)], **options)


def stacking(change: Callable[[Any], Any]) -> Change:
    return setting(
        posterior, "stacked_fits", lambda v, labels: _stacked_fits([*map(change, v)], labels)
    )


def guess_scale(value: float) -> Change:
    return Change(lambda: [patch.object(each, "GUESS_SCALE", value) for each in (em, noise_model)])


def without_guesses(self: noise_model.NoiseModel, probs: Any, guesses: Any, *rest: Any) -> Any:
    return _joint(self, probs, 0 * guesses, *rest)


def scattered_only(self: Transition, *arguments: Any) -> Transition:
    found = _refitted(self, *arguments)
    rate = found.scattered + found.systematic @ found.frequencies
    return replace(found, scattered=rate, systematic=0 * found.systematic)


def second_look(self: ClassScorer, decisions: Any) -> Any:
    """Embed the most doubtful 8% again at 224 px, blend that in, and score again."""
    data, doubt = self.data, self._first.scores.doubt
    rows, features = np.sort(np.argsort(-doubt)[: len(doubt) // 12]), l2_normalize(data.features)
    larger = data.extractor.extract(data.images, data.index.readable.rows[rows], 224)
    change = l2_normalize(larger) - features[rows]
    features[rows] += 0.7 * (change - change.mean(axis=0))
    with patch.object(Features, "name", "224 px"):
        return _score(type(self)(replace(data, features=features), self.run), decisions)


CHANGES = {
    "No class names": setting(ClassNames, "applies", lambda _: False),
    "No patch tokens": setting(PatchTokens, "applies", lambda _: False),
    "No neighbours' vote": stacking(lambda view: replace(view, robust=view.robust[:1])),
    "No plain fit": stacking(lambda view: replace(view, plain=(*view.robust, view.plain)[0])),
    "The likelihood's temperature": setting(calibration, "SHARPENING", lambda *_: 0.0),
    "One threshold, of 0.6": setting(posterior, "THRESHOLDS", (0.6, 0.6)),
    "No guesses": setting(noise_model.NoiseModel, "joint", without_guesses),
    "Guesses at a scale of 0.45": guess_scale(0.45),
    "Guesses at a scale of 0.65": guess_scale(0.65),
    "No ILFB rounds": setting(rounds, "WARM_UP_ROUNDS", 0, refits=True, sizes=(300,)),
    "No RLVI rounds": setting(rounds, "count_rounds", lambda _: 0, refits=True, sizes=(300,)),
    "No systematic errors": setting(
        Transition, "refitted", scattered_only, refits=True, sizes=(300,)
    ),
    "With a second look at 224 px": setting(ClassScorer, "score", second_look, sizes=(300,)),
    "With the small CNN": Change(list, sizes=(300,), cnn=True),
}


def measure(title: str, case: Labelling) -> dict[str, Any]:
    change = CHANGES.get(title, Change(list))
    with constants()[case.source].applied(), ExitStack() as stack:
        for each in change.patches():
            stack.enter_context(each)
        scores = scores_of(case, title if change.refits else "", change.cnn)
    figures = {"merit": merit(case, scores.suspect), "AP": precision_of(case, -scores.inlier_prob)}
    return {
        "change": title,
        "title": case.title,
        "source": case.source,
        "kind": case.kind,
        **figures,
    }


def measure_all(titles: list[str], case: Labelling) -> list[dict[str, Any]]:
    suited = [each for each in titles if len(case.rows) in CHANGES[each].sizes]
    return [measure(title, case) for title in ("", *suited)]


def rows(titles: list[str]) -> Iterator[list[object]]:
    cases = [case for case in labellings() if len(case.rows) in Change.sizes]
    found = in_parallel(partial(measure_all, titles), cases)
    every = pd.DataFrame([row for own in found for row in own]).set_index("title")
    usual = every[every.change == ""]
    for title in titles:
        frame = every[every.change == title].copy()
        frame[["merit", "AP"]] -= usual.loc[frame.index, ["merit", "AP"]]
        gains = frame[frame.kind != "clean"].groupby("source").merit.mean()
        means = [*frame.groupby("kind").merit.mean()[list(KINDS)], frame.AP.mean()]
        counts = f"{(gains > 0.005).sum()} better, {(gains < -0.005).sum()} worse"
        yield [title, *(f"{each:+.3f}" for each in means), counts]


if __name__ == "__main__":
    constants()
    chosen = [each for each in CHANGES if any(word in each for word in sys.argv[1:] or [""])]
    title = "The change in F1, in the share of clean labels flagged, and in AP"
    print_table(title, ("Change", *KINDS, "AP", "Sources"), rows(chosen))
