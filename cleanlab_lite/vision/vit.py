"""A plain vision transformer as its weights alone, which need no timm to be converted."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import interpolate

_MAX_PARAMETERS = 1_500_000_000  # At one byte each, they fit in an ONNX file's 2 GiB.


@dataclass(frozen=True)
class VitShape:
    """What the weights do not show. `epsilon` is that of the layer norms."""

    heads: int
    epsilon: float
    quick_gelu: bool = False


@dataclass(frozen=True)
class Vit:
    """`weights` have timm's names."""

    weights: Mapping[str, Tensor]
    shape: VitShape

    @classmethod
    def of(cls, model: Any) -> "Vit":
        """Raises NotImplementedError for a timm model of another kind.

        The caller must compare the outputs with the model's, since a variant can have the same
        parts and use them otherwise.
        """
        try:
            block, embed = model.blocks[0], model.patch_embed.proj
            is_plain = type(model).__name__ == "VisionTransformer" and model.global_pool == "token"
            is_plain &= block.mlp.fc1.out_features == block.mlp.fc2.in_features
            is_plain &= embed.kernel_size == embed.stride and embed.in_channels == 3
            is_plain &= model.patch_embed.img_size[0] % embed.stride[0] == 0
            parts = (model.cls_token, model.pos_embed, model.norm.bias, block.attn.qkv.weight)
            is_plain &= all(isinstance(each, Tensor) for each in parts)
            is_quick = type(block.mlp.act).__name__ == "QuickGELU"
            shape = VitShape(block.attn.num_heads, model.norm.eps, is_quick)
        except (AttributeError, TypeError) as error:
            raise NotImplementedError from error
        if not is_plain or sum(each.numel() for each in model.parameters()) > _MAX_PARAMETERS:
            raise NotImplementedError
        return cls(model.state_dict(), shape)

    @property
    def depth(self) -> int:
        return sum(name.endswith("attn.qkv.weight") for name in self.weights)

    @property
    def patch(self) -> int:
        return self.weights["patch_embed.proj.weight"].shape[-1]

    def embeddings(self, side: int) -> tuple[Tensor, Tensor]:
        """The tokens that come before the patches (1, p, d), and the positions (1, side², d)."""
        names = (name for name in ("cls_token", "reg_token") if name in self.weights)
        prefix = torch.cat([self.weights[name] for name in names], dim=1).float()
        table = self.weights["pos_embed"].float()
        stored = math.isqrt(table.shape[1])
        own, positions = table.split([table.shape[1] - stored**2, stored**2], dim=1)
        if stored != side:  # As timm resamples them.
            grid = positions.unflatten(1, (stored, stored)).permute(0, 3, 1, 2)
            grid = interpolate(grid, (side, side), mode="bicubic", antialias=True)
            positions = grid.flatten(2).transpose(1, 2)
        return prefix + own if own.numel() else prefix, positions
