"""The one loop: fit with weights, measure each sample's loss, turn losses into weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from cleanlab_lite.arrays import Floats


@dataclass(frozen=True)
class Evidence:
    """What a fit says of each sample: `losses` (n,), and a classifier's `log_probs` (n, K)."""

    losses: Floats
    log_probs: Floats | None = None


@dataclass(frozen=True)
class Targets:
    """What to fit next: `weights` (n,), and `soft_labels` (n, K) in place of the given ones."""

    weights: Floats
    soft_labels: Floats | None = None
    noise_rate: float | None = None
    """The share of outliers, from a rule that infers it."""


class Learner(Protocol):
    def step(self, targets: Targets) -> Evidence:
        """Refit, or train one more epoch, then measure every sample."""


class Rule(Protocol):
    name: str

    def update(self, evidence: Evidence) -> Targets:
        """Turn the last fit's evidence into the next fit's targets."""


@dataclass(frozen=True)
class Stage:
    rule: Rule
    steps: int


@dataclass(frozen=True)
class Round:
    """One fit. `kept` is its total weight as a share of the whole, `loss` its mean loss."""

    round: int
    rule: str
    kept: float
    loss: float
    noise_rate: float | None


@dataclass(frozen=True)
class Outcome:
    """The evidence of the first and the last fit, the last fit's targets, and every round."""

    first: Evidence
    last: Evidence
    targets: Targets
    rounds: list[Round]


def run_loop(
    learner: Learner,
    start: Targets,
    stages: Sequence[Stage],
    on_round: Callable[[Round], None] = lambda record: None,
    whole: int = 0,
) -> Outcome:
    """Fit on `start`, which is round 0, then refit once for each step of each stage.

    A rule's state follows from the evidence that it has seen. So a run resumes after any step if
    its learner gives back the evidence of the steps that it has finished. `whole` is the weight
    that counts as keeping everything, if that is not the weight of `start`.
    """
    rounds: list[Round] = []

    def fit(rule: str, targets: Targets) -> Evidence:
        evidence = learner.step(targets)
        used = targets.weights > 0
        losses = evidence.losses
        if targets.soft_labels is not None and evidence.log_probs is not None:
            losses = -np.vecdot(targets.soft_labels, evidence.log_probs)
        loss = np.average(losses[used], weights=targets.weights[used])
        kept = targets.weights.sum() / (whole or start.weights.sum())
        rounds.append(Round(len(rounds), rule, float(kept), float(loss), targets.noise_rate))
        on_round(rounds[-1])
        return evidence

    targets = start
    first = evidence = fit("start", targets)
    for stage in stages:
        for _ in range(stage.steps):
            targets = stage.rule.update(evidence)
            evidence = fit(stage.rule.name, targets)
    return Outcome(first, evidence, targets, rounds)
