"""The engine for any backbone on any device: its timm model."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cleanlab_lite.arrays import Floats, Ints, Pixels
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.reading import Forward
from cleanlab_lite.threads import batched, peek
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.engines.base import PATCH_GRID, Engine, patch_block
from cleanlab_lite.vision.runtime import Runtime, is_out_of_device_memory

_CPU_BATCH_PIXELS = 32 * 112**2
_GPU_BATCH_PIXELS = 256 * 224**2


def pool_patches(tokens: Tensor) -> Tensor:
    """`adaptive_avg_pool2d`, flattened. On mps, that refuses a side that does not divide evenly."""
    rows, columns = (
        [slice(n * side // PATCH_GRID, -(-(n + 1) * side // PATCH_GRID)) for n in range(PATCH_GRID)]
        for side in tokens.shape[2:]
    )
    cells = [tokens[:, :, down, across].mean(dim=(2, 3)) for down in rows for across in columns]
    return torch.stack(cells, dim=2).flatten(1)


class WithPatchTokens(nn.Module):
    """Adds an earlier block's patch tokens, which help with drawings, digits and aerial images."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, images: Tensor) -> Tensor:
        block = patch_block(len(self.model.blocks))
        last, [tokens] = self.model.forward_intermediates(images, [block], norm=True)
        return torch.cat([self.model.forward_head(last), pool_patches(tokens)], dim=1)


class EveryPatch(nn.Module):
    """The last layer's tokens, or a convolutional network's last map, as (n, rows, columns, d)."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, images: Tensor) -> Tensor:
        [last] = self.model.forward_intermediates(images, 1, norm=True, intermediates_only=True)
        return last.permute(0, 2, 3, 1)


@dataclass
class TorchEngine(Engine):
    runtime: Runtime
    batch_size: int | None = None

    @property
    def identity(self) -> str:
        return str(self.runtime.dtype)

    def build(self, size: int) -> nn.Module:
        model = self.backbone.build(size)
        if not self.dense:
            return WithPatchTokens(model) if self.backbone.has_patch_view else model
        if not hasattr(model, "forward_intermediates"):
            raise InputError(
                f"{self.backbone.name} gives no features for the parts of an image, which masks "
                "need. Leave out --backbone, or choose another."
            )
        return EveryPatch(model)

    def run(self, images: Iterable[tuple[int, Pixels]], size: int) -> Iterator[tuple[Ints, Floats]]:
        return run_network(
            lambda: self.build(size), self.backbone, images, self.runtime, self.batch_size
        )

    def loaded(self, size: int) -> Forward:
        model = self.build(size)
        return lambda images: run_network(
            lambda: model, self.backbone, images, self.runtime, self.batch_size
        )


def run_network(
    build: Callable[[], nn.Module],
    backbone: Backbone,
    images: Iterable[tuple[int, Pixels]],
    runtime: Runtime,
    batch_size: int | None = None,
) -> Iterator[tuple[Ints, Floats]]:
    """Yield rows with their outputs, a batch at a time. With no images, `build` is not called."""
    first, images = peek(images)
    if first is None:
        return
    budget = _CPU_BATCH_PIXELS if runtime.on_cpu else _GPU_BATCH_PIXELS
    size = batch_size or min(max(budget // len(first[1]) ** 2, 1), 1024)
    # bfloat16 has float32's range, so the weights can be cast once. float16 needs autocast.
    dtype = runtime.dtype if runtime.on_cpu else torch.float32
    model = build().eval().to(runtime.device, dtype)
    limit = size

    def forward(pixels: Tensor) -> Tensor:
        with torch.inference_mode(), runtime.autocast():
            output = model(backbone.normalise(runtime.send(pixels)).to(dtype))
        # A copy, since a ViT's pooled output is a view of all its tokens.
        return output.to("cpu", torch.float32, copy=True)

    def work(batch: list[tuple[int, Pixels]]) -> tuple[Ints, Floats]:
        nonlocal limit
        rows, squares = zip(*batch, strict=True)
        pixels = torch.from_numpy(np.stack(squares))
        while True:
            try:
                return np.array(rows), torch.cat([*map(forward, pixels.split(limit))]).numpy()
            except RuntimeError as error:
                if limit == 1 or not is_out_of_device_memory(error):
                    raise
                limit //= 2

    yield from runtime.map(work, batched(images, size))
