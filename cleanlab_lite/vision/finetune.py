"""Whole networks as learners: one that starts again in each round, and one that goes on."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import nn

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data.pack import Pack
from cleanlab_lite.progress import Progress
from cleanlab_lite.selection.labels import label_losses
from cleanlab_lite.selection.loop import Evidence, Targets
from cleanlab_lite.settings import Network
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.checkpoints import Checkpoints
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.trainer import Recipe, Trainer

_BATCH_SIZE = 64
# The usual number of epochs, and the fewest updates, which small sets need.
_PRETRAINED_LENGTH = (4, 60)
_SCRATCH_LENGTH = (10, 400)

Start = Callable[[Ints, Targets], nn.Module]
"""Makes the network that a fit starts from, given that fit's labels and targets."""


def usual_epochs(backbone: Backbone, steps: int) -> int:
    epochs, updates = _PRETRAINED_LENGTH if backbone.weights else _SCRATCH_LENGTH
    return max(epochs, math.ceil(updates / steps))


def choose_recipe(network: Network, backbone: Backbone, rows: int) -> Recipe:
    batch_size = network.batch_size or _BATCH_SIZE
    steps = math.ceil(rows / batch_size)
    return Recipe(network.epochs or usual_epochs(backbone, steps), steps, batch_size, network.lr)


@dataclass(frozen=True)
class Tuning:
    """All that the fits of one run share. Each fit has a name, by which it resumes."""

    start: Start
    backbone: Backbone
    pack: Pack
    recipe: Recipe
    runtime: Runtime
    seed: int
    checkpoints: Checkpoints
    progress: Progress

    def begin(self, name: str, labels: Ints, targets: Targets) -> Trainer:
        torch.manual_seed(self._seed_of(name))
        model = self.start(labels, targets)
        trainer = Trainer(model, self.backbone, self.pack, self.recipe, self.runtime)
        saved = self.checkpoints.load("trainer")
        if saved and saved["fit"].item() == self._seed_of(name):
            trainer.restore(saved)
        if 0 < trainer.epoch < self.recipe.epochs:
            self.progress.note(f"Resuming {name} after epoch {trainer.epoch}.")
        return trainer

    def train(self, name: str, trainer: Trainer, labels: Ints, targets: Targets, to: int) -> None:
        """Train up to the end of epoch `to`, with a checkpoint after each."""
        updates = (to - trainer.epoch) * self.recipe.steps
        if updates <= 0:
            return
        with self.progress.task(f"Training {name}", updates, "updates") as advance:
            while trainer.epoch < to:
                trainer.train_epoch(labels, targets, self._seed_of(name), advance)
                mark = {"fit": torch.tensor(self._seed_of(name))}
                self.checkpoints.save("trainer", trainer.state() | mark)

    def fit(self, name: str, labels: Ints, targets: Targets) -> Trainer:
        trainer = self.begin(name, labels, targets)
        self.train(name, trainer, labels, targets, self.recipe.epochs)
        return trainer

    def once(self, name: str, measure: Callable[[], Floats]) -> Floats:
        state = self.checkpoints.once(name, lambda: {"log_probs": torch.from_numpy(measure())})
        return state["log_probs"].numpy()

    def _seed_of(self, name: str) -> int:
        return zlib.crc32(f"{self.seed}:{name}".encode())


class Refits:
    """A learner that trains a new network in every step, for each fold if there are several."""

    def __init__(self, tuning: Tuning, labels: Ints, folds: Ints) -> None:
        self._tuning, self._labels, self._folds = tuning, labels, folds
        self._round = 0

    @staticmethod
    def name(number: int) -> str:
        return f"round {number}"

    def step(self, targets: Targets) -> Evidence:
        parts = []
        for fold in np.unique(self._folds):
            name, own = self.name(self._round), self._folds == fold
            others = targets
            if self._folds.any():
                name = f"{name}, fold {fold + 1}"
                others = replace(targets, weights=targets.weights * ~own)
                if not others.weights.any():  # In a tiny set, one fold can hold all that was kept.
                    others = Targets(1.0 * ((self._labels >= 0) & ~own))
            measure = partial(self._measure, name, others, np.flatnonzero(own))
            parts.append(self._tuning.once(name, measure))
        log_probs = np.concatenate(parts)[np.argsort(np.argsort(self._folds, kind="stable"))]
        self._round += 1
        return Evidence(label_losses(log_probs, self._labels), log_probs)

    def _measure(self, name: str, targets: Targets, rows: Ints) -> Floats:
        trainer = self._tuning.fit(name, self._labels, targets)
        with self._tuning.progress.task(f"Scoring {name}"):
            return trainer.log_probs(rows)


class Epochs:
    """A learner whose step is one more epoch of one network, the `trainer`'s."""

    def __init__(self, tuning: Tuning, name: str, labels: Ints, start: Targets) -> None:
        self.trainer = tuning.begin(name, labels, start)
        self._tuning, self._name, self._labels = tuning, name, labels
        self._epoch = 0

    def step(self, targets: Targets) -> Evidence:
        self._epoch += 1

        def measure() -> Floats:
            self._tuning.train(self._name, self.trainer, self._labels, targets, self._epoch)
            return self.trainer.log_probs(np.arange(len(self._labels)))

        log_probs = self._tuning.once(f"{self._name}, epoch {self._epoch}", measure)
        return Evidence(label_losses(log_probs, self._labels), log_probs)
