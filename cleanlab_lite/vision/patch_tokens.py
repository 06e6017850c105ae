"""A second view from a vision transformer: the patch tokens of an earlier block."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from cleanlab_lite.arrays import Floats

GRID = 2
_DEPTH = 0.75


class WithPatchTokens(nn.Module):
    """Outputs a ViT's features (n, d), then its patch tokens pooled on a 2 by 2 grid (n, 4d).

    The last blocks keep what matters in photos, and discard layout and texture. Drawings, digits
    and aerial images are told apart by those.
    """

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, images: Tensor) -> Tensor:
        block = patch_block(self.model)
        last, [tokens] = self.model.forward_intermediates(images, [block], norm=True)
        pooled = nn.functional.adaptive_avg_pool2d(tokens, GRID).flatten(1)
        return torch.cat([self.model.forward_head(last), pooled], dim=1)


def patch_block(model: Any) -> int:
    return round(_DEPTH * len(model.blocks)) - 1


def split_views(outputs: Floats) -> tuple[Floats, Floats]:
    """Part the module's output into the features, and the patch tokens as float16."""
    width = outputs.shape[1] // (1 + GRID**2)
    return outputs[:, :width], outputs[:, width:].astype(np.float16)
