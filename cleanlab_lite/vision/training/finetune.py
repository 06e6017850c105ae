"""Whole networks as learners: retrained in each round, or trained one epoch in each step."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import nn

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.images.pixel_memmap import PixelMemmap
from cleanlab_lite.progress import Progress
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.checkpoints import Checkpoints
from cleanlab_lite.vision.training.trainer import TrainConfig, Trainer

_BATCH_SIZE = 64
_PRETRAINED_LENGTH, _SCRATCH_LENGTH = (4, 60), (10, 400)
"""The default epochs, and the fewest updates for a small set. Judgements: longer training fits
better, but takes more time and memorises more wrong labels."""

Module = nn.Module
Start = Callable[[Labels, Targets], Module]
"""Makes the network that a fit starts from, given that fit's labels and targets."""


def default_epochs(backbone: Backbone, steps: int) -> int:
    epochs, updates = _PRETRAINED_LENGTH if backbone.weights else _SCRATCH_LENGTH
    return max(epochs, math.ceil(updates / steps))


def choose_config(model: ModelConfig, backbone: Backbone, rows: int) -> TrainConfig:
    batch_size = model.batch_size or _BATCH_SIZE
    steps = math.ceil(rows / batch_size)
    return TrainConfig(model.epochs or default_epochs(backbone, steps), steps, batch_size, model.lr)


@dataclass(frozen=True)
class FineTuner:
    """Trains whole networks on one set. Each fit has a name, under which it is checkpointed."""

    start: Start
    backbone: Backbone
    pixels: PixelMemmap
    config: TrainConfig
    runtime: Runtime
    seed: int
    checkpoints: Checkpoints
    progress: Progress

    def capped(self) -> "FineTuner":
        """The same tuner, with no more than the default number of epochs."""
        epochs = min(self.config.epochs, default_epochs(self.backbone, self.config.steps))
        return replace(self, config=replace(self.config, epochs=epochs))

    def begin(self, name: str, labels: Labels, targets: Targets) -> Trainer:
        torch.manual_seed(self._seed_of(name))
        model = self.start(labels, targets)
        log_prior = labels.log_prior(targets)
        trainer = Trainer(model, self.backbone, self.pixels, self.config, self.runtime, log_prior)
        saved = self.checkpoints.load("trainer")
        if saved and saved["fit"].item() == self._seed_of(name):
            trainer.restore(saved)
        if 0 < trainer.epoch < self.config.epochs:
            self.progress.note(f"Resuming {name} after epoch {trainer.epoch}.")
        return trainer

    def train(self, name: str, trainer: Trainer, labels: Labels, targets: Targets, to: int) -> None:
        """Train up to the end of epoch `to`, with a checkpoint after each."""
        updates = (to - trainer.epoch) * self.config.steps
        if updates <= 0:
            return
        with self.progress.task(f"Training {name}", updates, "updates") as advance:
            while trainer.epoch < to:
                trainer.train_epoch(labels, targets, self._seed_of(name), advance)
                mark = {"fit": torch.tensor(self._seed_of(name))}
                self.checkpoints.save("trainer", trainer.state() | mark)

    def fit(self, name: str, labels: Labels, targets: Targets) -> Trainer:
        trainer = self.begin(name, labels, targets)
        self.train(name, trainer, labels, targets, self.config.epochs)
        return trainer

    def once(self, name: str, measure: Callable[[], Floats]) -> Floats:
        state = self.checkpoints.once(name, lambda: {"log_probs": torch.from_numpy(measure())})
        return state["log_probs"].numpy()

    def _seed_of(self, name: str) -> int:
        return zlib.crc32(f"{self.seed}:{name}".encode())


class RetrainLearner:
    """A learner that trains a new network in every step, for each fold if there are several."""

    def __init__(self, tuner: FineTuner, labels: Labels) -> None:
        self._tuner, self._labels, self._round = tuner, labels, 0

    @staticmethod
    def name(number: int) -> str:
        return f"round {number}"

    def step(self, targets: Targets) -> FitOutput:
        folds, parts = self._labels.folds, []
        for fold in np.unique(folds):
            name, own, others = self.name(self._round), folds == fold, targets
            if folds.max() > 0:
                name = f"{name}, fold {fold + 1}"
                others = replace(targets, weights=np.where(own, 0, targets.weights))
                if not others.weights.any():  # In a tiny set, one fold can hold all that was kept.
                    others = Targets((self._labels.training & ~own).astype(float))
            measure = partial(self._measure, name, others, np.flatnonzero(own))
            parts.append(self._tuner.once(name, measure))
        rows_by_fold = np.argsort(folds, kind="stable")
        log_probs = np.concatenate(parts)[np.argsort(rows_by_fold)]
        self._round += 1
        return FitOutput(self._labels.losses(log_probs), log_probs)

    def _measure(self, name: str, targets: Targets, rows: Ints) -> Floats:
        trainer = self._tuner.fit(name, self._labels, targets)
        with self._tuner.progress.task(f"Scoring {name}"):
            return trainer.log_probs(rows, self._labels, with_prior=True)


class EpochLearner:
    """A learner whose step trains one network for one more epoch."""

    def __init__(self, tuner: FineTuner, name: str, labels: Labels, start: Targets) -> None:
        self.trainer = tuner.begin(name, labels, start)
        self._tuner, self._name, self._labels, self._epoch = tuner, name, labels, 0

    def step(self, targets: Targets) -> FitOutput:
        self._epoch += 1

        def measure() -> Floats:
            self._tuner.train(self._name, self.trainer, self._labels, targets, self._epoch)
            return self.trainer.log_probs(np.arange(len(self._labels.given)), self._labels)

        log_probs = self._tuner.once(f"{self._name}, epoch {self._epoch}", measure)
        return FitOutput(self._labels.losses(log_probs), log_probs)
