"""The ILFB paper's learner for unlabeled images: a DCGAN, whose discriminator gives the loss."""

import io
import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.distributed import all_reduce
from torch.nn.functional import softplus
from torchvision.transforms.functional import to_pil_image
from torchvision.utils import make_grid

from cleanlab_lite import ranks
from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.images.pixel_memmap import PixelMemmap
from cleanlab_lite.progress import Progress
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.checkpoints import Checkpoints, State

STEPS = 1000
LATENT, _WIDTH, _HIDDEN = 64, 16, 256
_BATCH_SIZE, _RATE = 64, 1e-3
"""Judgements: a small network and a short run, so that all the rounds take minutes on a CPU."""

_SNAPSHOTS = 20
"""An image's loss is the mean of this many, since it swings with the generator. A judgement."""

_GRID_SIDE = 8


def build_generator(image_size: int, channels: int) -> nn.Sequential:
    """From (n, LATENT) standard normal numbers to (n, channels, side, side) in -1 to 1."""
    top, *widths = reversed(_widths(image_size))
    layers: list[nn.Module] = [nn.Linear(LATENT, top * 16), nn.Unflatten(1, (top, 4, 4))]
    for before, after in zip([top, *widths], [*widths, channels], strict=True):
        layers += [nn.BatchNorm2d(before), nn.ReLU(), nn.ConvTranspose2d(before, after, 4, 2, 1)]
    return nn.Sequential(*layers, nn.Tanh())


def build_discriminator(image_size: int, channels: int) -> nn.Sequential:
    """It has no batch normalisation, with which the loss would not show which images are junk."""
    widths = _widths(image_size)
    layers: list[nn.Module] = []
    for before, after in zip([channels, *widths], widths, strict=False):
        layers += [nn.Conv2d(before, after, 4, 2, 1), nn.LeakyReLU(0.2)]
    dense = (nn.Linear(widths[-1] * 16, _HIDDEN), nn.LeakyReLU(0.2), nn.Linear(_HIDDEN, 1))
    return nn.Sequential(*layers, nn.Flatten(), *dense, nn.Flatten(0))


@dataclass
class GanLearner:
    """A learner that trains a new DCGAN on the selected rows in each step, for `steps` updates.

    An image's loss is its highest over the rounds, relative to each round's median. The last round
    alone would readmit junk, because its discriminator has seen none.

    Each step adds a PNG of samples to `grids`. `weights` are the last generator's.
    """

    pixels: PixelMemmap
    channels: int
    steps: int
    runtime: Runtime
    seed: int
    checkpoints: Checkpoints
    progress: Progress
    grids: list[bytes] = field(default_factory=list)
    weights: State = field(default_factory=dict)
    _highest: Floats | float = 0.0

    def step(self, targets: Targets) -> FitOutput:
        number = len(self.grids)
        train = partial(self._train, number, np.flatnonzero(targets.weights))
        self.weights = self.checkpoints.once(f"round {number}", train)
        losses = self.weights.pop("losses").numpy()
        self._highest = np.maximum(self._highest, losses / np.median(losses))
        grid = io.BytesIO()
        to_pil_image(self.weights.pop("grid")).save(grid, "PNG")
        self.grids.append(grid.getvalue())
        return FitOutput(np.asarray(self._highest))

    def _train(self, number: int, rows: Ints) -> State:
        rng, device = np.random.default_rng([self.seed, number]), self.runtime.device
        torch.manual_seed(int(rng.integers(1 << 62)))
        shape = (self.pixels.image_size, self.channels)
        generator, discriminator = (
            build(*shape).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            for build in (build_generator, build_discriminator)
        )
        optimizer_g, optimizer_d = (
            torch.optim.Adam(network.parameters(), _RATE, betas=(0.5, 0.999), fused=True)
            for network in (generator, discriminator)
        )
        if ranks.world_size() > 1:  # The ranks start from the same weights, but draw other batches.
            rng = np.random.default_rng([self.seed, number, ranks.rank()])
            torch.manual_seed(int(rng.integers(1 << 62)))
        rows, share = self.pixels.training_share(rows)
        size = max(_BATCH_SIZE // ranks.world_size(), 2)
        snapshots = set(
            np.linspace(self.steps // _SNAPSHOTS, self.steps - 1, _SNAPSHOTS, dtype=int)
        )
        losses = torch.zeros(len(self.pixels))
        with self.progress.task(f"Training round {number}", self.steps, "updates") as advance:
            for step in range(self.steps):
                real = self._images(rng.choice(rows, size))
                fake = generator(torch.randn(size, LATENT, device=device))
                of_real, of_fake = discriminator(torch.cat([real, fake.detach()])).chunk(2)
                loss_d = share * softplus(-of_real).mean() + softplus(of_fake).mean()
                _descend(optimizer_d, loss_d, discriminator)
                _descend(optimizer_g, softplus(-discriminator(fake)).mean(), generator)
                if step in snapshots:
                    losses += self._losses(discriminator) / len(snapshots)
                advance(1)
        latents = torch.randn(_GRID_SIDE**2, LATENT, generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            grid = make_grid(generator.eval()(latents.to(device)) / 2 + 0.5, _GRID_SIDE)
        if ranks.world_size() > 1:
            all_reduce(losses)
        return {**generator.state_dict(), "losses": losses, "grid": grid}

    @torch.no_grad()
    def _losses(self, discriminator: nn.Module) -> Tensor:
        """The discriminator's loss on each image. It is 0 for the images of other ranks."""
        rows, losses = self.pixels.own(np.arange(len(self.pixels))), torch.zeros(len(self.pixels))
        for block in blocks(len(rows), 256):
            losses[rows[block]] = softplus(-discriminator(self._images(rows[block]))).cpu()
        return losses

    def _images(self, rows: Ints) -> Tensor:
        pixels = self.runtime.send(self.pixels[rows][..., : self.channels].copy())
        return (pixels / 127.5 - 1).permute(0, 3, 1, 2)


def _widths(image_size: int) -> list[int]:
    """The channels after each halving of the image, down to 4 by 4."""
    return [_WIDTH * 2**level for level in range(int(math.log2(image_size // 4)))]


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor, network: nn.Module) -> None:
    """Take one step on `network`, with the gradients averaged over the ranks."""
    optimizer.zero_grad()
    loss.backward(inputs=list(network.parameters()))
    if ranks.world_size() > 1:
        gradients = [each.grad for each in network.parameters() if each.grad is not None]
        total = torch.cat([each.flatten() for each in gradients])
        all_reduce(total)
        mean = total / ranks.world_size()
        for each, part in zip(gradients, mean.split([g.numel() for g in gradients]), strict=True):
            each.copy_(part.view(each.shape))
    optimizer.step()
