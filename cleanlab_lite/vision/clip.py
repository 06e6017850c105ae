"""CLIP, which puts images and texts in one space, from weights in open_clip's layout.

Radford and others, "Learning Transferable Visual Models From Natural Language Supervision", 2021.
The image tower is a timm model, so it runs through the same engines and cache as a backbone.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor, nn

from cleanlab_lite.arrays import Floats, l2_normalize
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.settings import DEFAULT_TEXT_MODEL
from cleanlab_lite.threads import batched
from cleanlab_lite.vision import hub
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.vit import VitShape

FILES = ("open_clip_config.json", "tokenizer.json", "open_clip_model.safetensors")
HUB_ID = f"timm/{DEFAULT_TEXT_MODEL}@a6f597a30f7b82c51704746581f9a4e41421e878"

_ADVICE = "give --text-model a folder that holds its files, or none"
_ARCHITECTURE = "vit_base_patch32_clip_224"
_SHAPE = VitShape(heads=12, epsilon=1e-5, quick_gelu=True)
_TEXTS_PER_BATCH = 256
_TIMM_NAMES = {
    "visual.": "",
    "class_embedding": "cls_token",
    "positional_embedding": "pos_embed",
    "conv1": "patch_embed.proj",
    "transformer.resblocks": "blocks",
    "ln_pre": "norm_pre",
    "ln_post": "norm",
    "ln_": "norm",
    "in_proj_": "qkv.",
    "out_proj": "proj",
    "c_fc": "fc1",
    "c_proj": "fc2",
}
_LAYER_NAMES = {
    "attn": "self_attn",
    "mlp.c_fc": "linear1",
    "mlp.c_proj": "linear2",
    "ln_1": "norm1",
    "ln_2": "norm2",
}


@dataclass(frozen=True)
class TextModel:
    """`config` is open_clip's `model_cfg`, and `image_tower` gives features before projection."""

    image_tower: Backbone
    config: dict[str, Any]
    tokenizer: Path

    def embed_images(self, features: Floats) -> Floats:
        """Unit vectors (n, d), from the image tower's features."""
        return l2_normalize(features @ self._weight("visual.proj").numpy())

    def embed_texts(self, texts: Sequence[str], progress: Progress = SILENT) -> Floats:
        """Unit vectors (m, d). They are cached, and a long text is cut to the model's length."""
        store = CacheStore("texts", self.image_tower.identity)
        keys = [sha256(text.encode(errors="replace")) for text in texts]
        found = store.lookup(list(set(keys)))
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in found}
        by_length = sorted(new, key=lambda key: len(new[key]))  # A batch is padded to its longest.
        with progress.task("Reading the words", len(new), "texts") as advance:
            for batch in batched(by_length, _TEXTS_PER_BATCH):
                vectors = self._encode([new[key] for key in batch])
                for key, vector in zip(batch, vectors, strict=True):
                    found[key] = vector
                    store.add(key, vector)
                advance(len(batch))
        store.prepare()
        store.flush()
        return np.stack([found[key] for key in keys])

    def known_words(self, words: Sequence[str]) -> set[str]:
        """Those that are one token, and so were common in the model's training."""
        tokenizer = Tokenizer.from_file(str(self.tokenizer))
        encoded = tokenizer.encode_batch([*words], add_special_tokens=False)
        return {word for word, each in zip(words, encoded, strict=True) if len(each.ids) == 1}

    @torch.inference_mode()
    def _encode(self, texts: list[str]) -> Floats:
        tokenizer = Tokenizer.from_file(str(self.tokenizer))
        tokenizer.enable_truncation(self.config["text_cfg"]["context_length"])
        tokenizer.enable_padding()
        encoded = tokenizer.encode_batch([t.encode(errors="replace").decode() for t in texts])
        tokens = torch.tensor([each.ids for each in encoded])
        length = tokens.shape[1]
        x = self._weight("token_embedding.weight")[tokens]
        x += self._weight("positional_embedding")[:length]
        causal = nn.Transformer.generate_square_subsequent_mask(length)
        for layer in self._text_layers:
            x = layer(x, causal, is_causal=True)
        # A text's features are those of its last token.
        ends = x[range(len(x)), [sum(each.attention_mask) - 1 for each in encoded]]
        scale, shift = self._weight("ln_final.weight"), self._weight("ln_final.bias")
        ends = nn.functional.layer_norm(ends, scale.shape, scale, shift)
        return l2_normalize((ends @ self._weight("text_projection")).numpy())

    @cached_property
    def _text_layers(self) -> list[nn.TransformerEncoderLayer]:
        config, layers = self.config["text_cfg"], []
        width, heads = config["width"], config["heads"]
        act = _quick_gelu if self.config.get("quick_gelu") else nn.functional.gelu
        for number in range(config["layers"]):
            layer = nn.TransformerEncoderLayer(
                width, heads, 4 * width, 0, act, batch_first=True, norm_first=True, device="meta"
            )
            state = {
                f"{ours}.{name}": self._weight(f"transformer.resblocks.{number}.{theirs}.{name}")
                for theirs, ours in _LAYER_NAMES.items()
                for name in layer.get_submodule(ours).state_dict()
            }
            layer.load_state_dict(state, assign=True)
            layers.append(layer.eval())
        return layers

    def _weight(self, name: str) -> Tensor:
        # By default, each tensor would keep its own writable mapping of the whole file.
        with safe_open(str(self.image_tower.weights), "pt", backend="pread") as weights:
            return weights.get_tensor(name).float()


def find_text_model(name: str, progress: Progress) -> TextModel:
    """Resolve a folder, a hub id or a timm name, and download what is not yet here."""
    hub_id = None
    if Path(name).is_dir():
        paths = [Path(name) / each for each in FILES]
    else:
        hub_id = name.removeprefix("hf-hub:")
        hub_id = hub_id if "/" in hub_id else f"timm/{hub_id}"
        hub_id = HUB_ID if hub_id == HUB_ID.partition("@")[0] else hub_id
        paths = [hub.fetch(hub_id, each, progress, _ADVICE) for each in FILES]
    try:
        return _describe(name, _SHAPE if hub_id == HUB_ID else None, *paths)
    except Exception as error:  # The tokenizer's library raises a bare Exception.
        raise InputError(
            f"--text-model {name} is not a whole CLIP model with a ViT ({error}). It needs "
            f"{', '.join(FILES)}. Get a new copy, or give --text-model none."
        ) from error


def _describe(
    name: str, shape: VitShape | None, config_path: Path, tokenizer: Path, weights: Path
) -> TextModel:
    stored = json.loads(config_path.read_bytes())
    config, vision = stored["model_cfg"], stored["model_cfg"]["vision_cfg"]
    arguments = {
        "patch_size": vision["patch_size"],
        "embed_dim": vision["width"],
        "depth": vision["layers"],
        "num_heads": vision["width"] // vision.get("head_width", 64),
        "act_layer": "quick_gelu" if config.get("quick_gelu") else "gelu",
    }
    preprocessing = {key: stored["preprocess_cfg"][key] for key in ("mean", "std")}
    preprocessing.update(fixed_input_size=True, first_conv="patch_embed.proj", classifier="head")
    size = vision["image_size"]
    tower = Backbone(
        name, _ARCHITECTURE, preprocessing, size, weights, arguments, _image_tower, shape
    )
    model = TextModel(tower, config, tokenizer)
    model.embed_texts(["a photo"])  # A damaged file fails here, before any long work.
    return model


def _quick_gelu(x: Tensor) -> Tensor:
    return x * torch.sigmoid(1.702 * x)  # The approximation of GELU that CLIP was trained with.


def _image_tower(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """The image tower's weights under timm's names, without the projection."""
    renamed = {}
    for name, tensor in weights.items():
        if name.startswith("visual.") and name != "visual.proj":
            for theirs, ours in _TIMM_NAMES.items():
                name = name.replace(theirs, ours)
            renamed[name] = tensor
    renamed["cls_token"] = renamed["cls_token"][None, None]
    renamed["pos_embed"] = renamed["pos_embed"][None]
    return renamed
