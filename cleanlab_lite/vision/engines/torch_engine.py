"""The engine for any backbone on any device: its timm model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from cleanlab_lite.arrays import Floats, Ints, Pixels
from cleanlab_lite.vision.engines.base import PATCH_GRID, Engine, patch_block
from cleanlab_lite.vision.inference import run_network
from cleanlab_lite.vision.runtime import Runtime


class WithPatchTokens(nn.Module):
    """Adds an earlier block's patch tokens, which help with drawings, digits and aerial images."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, images: Tensor) -> Tensor:
        block = patch_block(len(self.model.blocks))
        last, [tokens] = self.model.forward_intermediates(images, [block], norm=True)
        pooled = nn.functional.adaptive_avg_pool2d(tokens, PATCH_GRID).flatten(1)
        return torch.cat([self.model.forward_head(last), pooled], dim=1)


@dataclass
class TorchEngine(Engine):
    runtime: Runtime
    batch_size: int | None = None

    @property
    def identity(self) -> str:
        return str(self.runtime.dtype)

    def build(self, size: int) -> nn.Module:
        model = self.backbone.build(size)
        return WithPatchTokens(model) if self.backbone.has_patch_view else model

    def run(self, images: Iterable[tuple[int, Pixels]], size: int) -> Iterator[tuple[Ints, Floats]]:
        return run_network(
            lambda: self.build(size), self.backbone, images, self.runtime, self.batch_size
        )
