"""The interface of an engine, and the layout of its outputs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Pixels
from cleanlab_lite.images.reading import Forward, Network
from cleanlab_lite.vision.backbone import Backbone

PATCH_GRID = 2
_PATCH_DEPTH = 0.75
"""Patch tokens are taken this far through the blocks, and pooled on a 2 by 2 grid. Both are
judgements: later blocks lose layout and texture, and a finer grid makes the cache larger."""


def patch_block(depth: int) -> int:
    """The index of the block that gives the patch tokens, in a ViT of `depth` blocks."""
    return round(_PATCH_DEPTH * depth) - 1


@dataclass
class Engine(ABC):
    """Outputs features (n, d), followed by pooled patch tokens (n, 4d) if the backbone has them."""

    backbone: Backbone
    dense: bool = field(default=False, kw_only=True)
    """If set, it outputs the last layer at every place instead, as (n, rows, columns, d)."""

    @property
    @abstractmethod
    def identity(self) -> str:
        """Names the engine and its precision, in the cache's keys and in reports."""

    @abstractmethod
    def run(self, images: Iterable[tuple[int, Pixels]], size: int) -> Iterator[tuple[Ints, Floats]]:
        """Yield rows with their outputs, a batch at a time."""

    def network(self, size: int) -> Network:
        return Network(partial(self.run, size=size))

    def loaded(self, size: int) -> Forward:
        """`run`, for many calls."""
        return partial(self.run, size=size)

    def views(self, outputs: Floats) -> tuple[Floats, ...]:
        """Split outputs into the features, and any patch tokens as float16."""
        if not self.backbone.has_patch_view:
            return (outputs,)
        width = outputs.shape[1] // (1 + PATCH_GRID**2)
        return outputs[:, :width], outputs[:, width:].astype(np.float16)
