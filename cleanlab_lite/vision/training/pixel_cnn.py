"""A small CNN trained from scratch in each fold, for images that the backbone does not suit."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.images.pixel_memmap import PixelMemmap
from cleanlab_lite.progress import Advance
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.batches import Affine, augment, shuffled_batches

VERSION = 1  # Part of the cache's key. Raise it when the network or its training changes.

IMAGE_SIZE = 48
_BATCH_SIZE, _EPOCHS, _LR = 64, 32, 4e-3
_MIN_STEPS, _MAX_STEPS = 150, 800
"""Judgements, which trade accuracy for minutes on a CPU."""

_UNIFORM_NOISE = 0.05
"""Mixed into the transition matrix. A judgement: it bounds the loss of an unexpected label."""

_TRAINING = Affine(rotation=0.2, zoom=0.3, shift=0.1, stretch=0.15)
_SCORING = Affine(rotation=0.14, zoom=0.2, shift=0.07, stretch=0.1)
_SCORING_PASSES = 6
"""Judgements. Augmentation delays memorising, and more passes give steadier but slower scores."""

_SAMPLE_ROWS = 1000  # For the pixels' mean and standard deviation.


def _build(classes: int) -> nn.Sequential:
    def block(before: int, after: int, kernel: int = 3, stride: int = 1) -> list[nn.Module]:
        return [
            nn.Conv2d(before, after, kernel, stride, 1, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(True),
        ]

    return nn.Sequential(
        *block(3, 16, 4, 2),
        *block(16, 32),
        nn.MaxPool2d(2),
        *block(32, 64),
        nn.MaxPool2d(2),
        *block(64, 96),
        *block(96, 96),
        nn.AdaptiveMaxPool2d(1),
        nn.Flatten(),
        nn.Linear(96, classes),
    )


def count_steps(labels: Labels) -> int:
    """The updates of one fold's network. The upper limit bounds the cost on large sets."""
    rows = labels.training.sum() * (1 - 1 / (labels.folds.max() + 1))
    return int(np.clip(math.ceil(_EPOCHS * rows / _BATCH_SIZE), _MIN_STEPS, _MAX_STEPS))


@dataclass
class PixelCNN:
    """Trains on the given labels through the `transition` matrix (K, K): forward correction.

    It never sees the other views' guesses, so it does not inherit their mistakes.
    """

    pixels: PixelMemmap
    labels: Labels
    transition: Floats
    runtime: Runtime
    seed: int
    _stop: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        sample = self.pixels[np.flatnonzero(self.labels.training)[:_SAMPLE_ROWS]]
        self._mean, self._std = float(sample.mean()), max(float(sample.std()), 1)

    def fit_folds(self, folds: list[int], advance: Advance) -> Iterator[tuple[int, Floats]]:
        """Yield each fold with its rows' log-probabilities, from a network that left it out."""
        jobs = []
        for fold in folds:
            torch.manual_seed(self._seed_of(fold))
            jobs.append((fold, _build(len(self.labels.names))))
        yield from self.runtime.map(lambda job: self._fit(*job, advance), jobs, self._stop)

    def _fit(self, fold: int, model: nn.Module, advance: Advance) -> tuple[int, Floats]:
        labels, device, steps = self.labels, self.runtime.device, count_steps(self.labels)
        rng = np.random.default_rng(self._seed_of(fold))
        torch_rng = torch.Generator().manual_seed(self._seed_of(fold))
        rows = np.flatnonzero(labels.training & (labels.folds != fold))
        noisy = (1 - _UNIFORM_NOISE) * self.transition + _UNIFORM_NOISE / len(labels.names)
        by_label = torch.from_numpy(noisy.T).to(device, torch.float32)

        model = model.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimizer = torch.optim.AdamW(model.parameters(), _LR, weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, _LR, steps, pct_start=0.2, cycle_momentum=False
        )
        for batch in shuffled_batches(rows, steps, _BATCH_SIZE, rng):
            probs = model(augment(self._inputs(batch), _TRAINING, torch_rng)).softmax(1)
            given = labels.given[batch]
            likelihoods = (probs * by_label[self.runtime.send(given)]).sum(1)
            optimizer.zero_grad()
            (-likelihoods.log() * self.runtime.send(labels.balance[given])).mean().backward()
            optimizer.step()
            schedule.step()
            advance(1)
        return fold, self._score(model.eval(), np.flatnonzero(labels.folds == fold), torch_rng)

    @torch.no_grad()
    def _score(self, model: nn.Module, rows: Ints, rng: torch.Generator) -> Floats:
        """Average the logits over a few augmentations."""
        parts = []
        for block in blocks(len(rows), 2 * _BATCH_SIZE):
            images = self._inputs(rows[block])
            logits = [model(augment(images, _SCORING, rng)) for _ in range(_SCORING_PASSES)]
            parts.append(torch.stack(logits).mean(0).log_softmax(1).cpu())
        return torch.cat(parts).numpy()

    def _inputs(self, rows: Ints) -> Tensor:
        if self._stop.is_set():  # The caller has left, as on Ctrl-C.
            raise InterruptedError
        pixels = self.runtime.send(self.pixels[rows])
        return ((pixels.float() - self._mean) / self._std).permute(0, 3, 1, 2)

    def _seed_of(self, fold: int) -> int:
        return int(np.random.default_rng([self.seed, fold]).integers(1 << 62))
