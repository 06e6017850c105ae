"""The ILFB paper's learner for unlabeled images: a DCGAN, whose discriminator gives the loss."""

import io
import math
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus
from torchvision.transforms.functional import to_pil_image
from torchvision.utils import make_grid

from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.data.pack import Pack
from cleanlab_lite.progress import Progress
from cleanlab_lite.selection.loop import Evidence, Targets
from cleanlab_lite.vision.checkpoints import Checkpoints, State
from cleanlab_lite.vision.runtime import Runtime

SIDES = (32, 64)
STEPS = 1000
LATENT = 64

_WIDTH = 16
_HIDDEN = 256
_BATCH_SIZE = 64
_RATE = 1e-3
_LOOKS = 20
_GRID_SIDE = 8


def generator(side: int, channels: int) -> nn.Sequential:
    """From (n, LATENT) standard normal numbers to (n, channels, side, side) in -1 to 1."""
    top, *widths = reversed(_widths(side))
    layers: list[nn.Module] = [nn.Linear(LATENT, top * 16), nn.Unflatten(1, (top, 4, 4))]
    for before, after in zip([top, *widths], [*widths, channels], strict=True):
        layers += [nn.BatchNorm2d(before), nn.ReLU(), nn.ConvTranspose2d(before, after, 4, 2, 1)]
    return nn.Sequential(*layers, nn.Tanh())


def discriminator(side: int, channels: int) -> nn.Sequential:
    """No batch normalisation: with it, the loss says nothing of which images are junk."""
    widths = _widths(side)
    layers: list[nn.Module] = []
    for before, after in zip([channels, *widths], widths, strict=False):
        layers += [nn.Conv2d(before, after, 4, 2, 1), nn.LeakyReLU(0.2)]
    dense = (nn.Linear(widths[-1] * 16, _HIDDEN), nn.LeakyReLU(0.2), nn.Linear(_HIDDEN, 1))
    return nn.Sequential(*layers, nn.Flatten(), *dense, nn.Flatten(0))


@dataclass
class Gan:
    """Each step trains a new pair of networks on the selected rows, for `steps` updates.

    An image's loss is its highest so far, relative to each round's median. A discriminator that
    was shown no junk has no opinion of it, and alone would let it back in.

    It leaves a PNG in `grids`, from the same latent vectors each time, and the last `weights`.
    """

    pack: Pack
    channels: int
    steps: int
    runtime: Runtime
    seed: int
    checkpoints: Checkpoints
    progress: Progress
    grids: list[bytes] = field(default_factory=list)
    weights: State = field(default_factory=dict)
    _highest: Floats | float = 0.0

    def step(self, targets: Targets) -> Evidence:
        number = len(self.grids)
        train = partial(self._train, number, np.flatnonzero(targets.weights))
        self.weights = self.checkpoints.once(f"round {number}", train)
        losses = self.weights.pop("losses").numpy()
        self._highest = highest = np.maximum(self._highest, losses / np.median(losses))
        grid = io.BytesIO()
        to_pil_image(self.weights.pop("grid")).save(grid, "PNG")
        self.grids.append(grid.getvalue())
        return Evidence(highest)

    def _train(self, number: int, rows: Ints) -> State:
        chance, device = np.random.default_rng([self.seed, number]), self.runtime.device
        torch.manual_seed(int(chance.integers(1 << 62)))
        maker, critic = (
            build(self.pack.side, self.channels).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
            for build in (generator, discriminator)
        )
        for_maker, for_critic = (
            torch.optim.Adam(network.parameters(), _RATE, betas=(0.5, 0.999), fused=True)
            for network in (maker, critic)
        )
        # The loss swings with the generator's latest flaws, so it is averaged over many looks.
        looks = set(np.linspace(self.steps // _LOOKS, self.steps - 1, _LOOKS).astype(int))
        losses = torch.zeros(len(self.pack))
        with self.progress.task(f"Training round {number}", self.steps, "updates") as advance:
            for step in range(self.steps):
                real = self._images(chance.choice(rows, _BATCH_SIZE))
                fake = maker(torch.randn(_BATCH_SIZE, LATENT, device=device))
                of_real, of_fake = critic(torch.cat([real, fake.detach()])).chunk(2)
                _descend(for_critic, softplus(-of_real).mean() + softplus(of_fake).mean(), critic)
                _descend(for_maker, softplus(-critic(fake)).mean(), maker)
                if step in looks:
                    losses += self._losses(critic) / len(looks)
                advance(1)
        latents = torch.randn(_GRID_SIDE**2, LATENT, generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            grid = make_grid(maker.eval()(latents.to(device)) / 2 + 0.5, _GRID_SIDE)
        return {**maker.state_dict(), "losses": losses, "grid": grid}

    @torch.no_grad()
    def _losses(self, critic: nn.Module) -> Tensor:
        rows = np.arange(len(self.pack))
        batches = (self._images(rows[block]) for block in blocks(len(rows), 256))
        return torch.cat([softplus(-critic(batch)).cpu() for batch in batches])

    def _images(self, rows: Ints) -> Tensor:
        pixels = self.runtime.send(torch.from_numpy(self.pack[rows][..., : self.channels].copy()))
        return (pixels / 127.5 - 1).permute(0, 3, 1, 2)


def _widths(side: int) -> list[int]:
    """The channels after each halving of the image, down to 4 by 4."""
    return [_WIDTH << level for level in range(int(math.log2(side // 4)))]


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor, network: nn.Module) -> None:
    optimizer.zero_grad()
    loss.backward(inputs=list(network.parameters()))
    optimizer.step()
