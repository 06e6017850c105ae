"""The engine for any backbone on any device: its timm model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from torch import nn

from cleanlab_lite.arrays import Floats, Ints, Pixels
from cleanlab_lite.vision.engines.base import Engine
from cleanlab_lite.vision.inference import run_network
from cleanlab_lite.vision.patch_tokens import WithPatchTokens
from cleanlab_lite.vision.runtime import Runtime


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
