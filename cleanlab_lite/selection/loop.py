"""The one loop: fit with weights, measure each sample's loss, turn losses into weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from cleanlab_lite.arrays import Floats


@dataclass(frozen=True)
class FitOutput:
    """The result of one fit: `losses` (n,), and for a classifier `log_probs` (n, C)."""

    losses: Floats
    log_probs: Floats = field(default_factory=lambda: np.empty((0, 0)))


@dataclass(frozen=True)
class Targets:
    """What to fit next: `weights` (n,), and `soft_labels` (n, C) in place of the given ones."""

    weights: Floats
    soft_labels: Floats | None = None
    noise_rate: float | None = None
    """The share of outliers, from a rule that infers it."""


class Learner(Protocol):
    def step(self, targets: Targets) -> FitOutput:
        """Refit, or train one more epoch, then measure every sample."""


class Rule(Protocol):
    name: str

    def update(self, output: FitOutput) -> Targets:
        """Turn the last fit's output into the next fit's targets."""


@dataclass(frozen=True)
class Stage:
    rule: Rule
    steps: int


@dataclass(frozen=True)
class Round:
    """A record of one fit. `kept` is the share of the weight that it used, `loss` its mean loss."""

    round: int
    rule: str
    kept: float
    loss: float
    noise_rate: float | None


@dataclass(frozen=True)
class LoopResult:
    """The outputs of the first and the last fit, the last fit's targets, and every round."""

    first: FitOutput
    last: FitOutput
    targets: Targets
    rounds: list[Round]


def run_loop(
    learner: Learner,
    start: Targets,
    stages: Sequence[Stage],
    on_round: Callable[[Round, Targets], None] = lambda record, targets: None,
    whole: int = 0,
) -> LoopResult:
    """Fit on `start`, which is round 0, then refit once for each step of each stage.

    A rule's state depends only on the outputs that it has seen, so a run resumes after any step if
    the learner replays them. `Round.kept` is relative to the total weight `whole`, which by default
    is that of `start`.
    """
    rounds: list[Round] = []

    def fit(rule: str, targets: Targets) -> FitOutput:
        output = learner.step(targets)
        used = targets.weights > 0
        losses = output.losses
        if targets.soft_labels is not None:
            losses = -np.vecdot(targets.soft_labels, output.log_probs)
        loss = np.average(losses[used], weights=targets.weights[used])
        kept = targets.weights.sum() / (whole or start.weights.sum())
        rounds.append(Round(len(rounds), rule, float(kept), float(loss), targets.noise_rate))
        on_round(rounds[-1], targets)
        return output

    targets = start
    first = output = fit("start", targets)
    for stage in stages:
        for _ in range(stage.steps):
            targets = stage.rule.update(output)
            output = fit(stage.rule.name, targets)
    return LoopResult(first, output, targets, rounds)
