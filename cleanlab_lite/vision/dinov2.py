"""Meta's DINOv2 weights, which are published in the transformers layout, as a timm model."""

import re
from typing import Any

import torch
from torch import Tensor

from cleanlab_lite.vision.vit import VitShape

HUB_ID = "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056"
SHAPE = VitShape(heads=6, epsilon=1e-6)
IMAGE_SIZE = 112
"""A quarter of the patches of 224 px, for speed. 84 px loses accuracy on fine classes."""

CONFIG = {
    "mean": (0.485, 0.456, 0.406),
    "std": (0.229, 0.224, 0.225),
    "fixed_input_size": True,
    "first_conv": "patch_embed.proj",
    "classifier": "head",
}
"""A copy of timm's config, so that a scan whose features are all cached never imports timm."""

_ARCHITECTURES = {
    384: "vit_small_patch14_dinov2",
    768: "vit_base_patch14_dinov2",
    1024: "vit_large_patch14_dinov2",
}
_RENAMES = [
    (r"^embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"^embeddings\.position_embeddings", "pos_embed"),
    (r"^embeddings\.", ""),
    (r"^encoder\.layer", "blocks"),
    (r"attention\.output\.dense", "attn.proj"),
    (r"attention\.attention", "attn"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
    (r"^layernorm", "norm"),
]


def architecture(config: dict[str, Any]) -> str | None:
    """timm's name for the network that a transformers config describes, if it is a DINOv2."""
    if config.get("model_type") != "dinov2":
        return None
    return _ARCHITECTURES.get(config.get("hidden_size", 0))


def to_timm(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Rename the keys, and join each block's query, key and value."""
    renamed = {}
    for name, tensor in weights.items():
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    renamed.pop("mask_token", None)
    for name in [key for key in renamed if ".query." in key]:
        parts = [renamed.pop(name.replace("query", part)) for part in ("query", "key", "value")]
        renamed[name.replace("query", "qkv")] = torch.cat(parts)
    return renamed
