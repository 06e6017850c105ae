"""From a --backbone name to a timm model, with the preprocessing that goes with its weights."""

import difflib
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import DEFAULT_BACKBONE, MAX_IMAGE_SIZE
from cleanlab_lite.storage import CONFIG, WEIGHTS, check_format, file_sha256
from cleanlab_lite.vision import dinov2, hub
from cleanlab_lite.vision.vit import VitShape

MODEL_FORMAT_VERSION = 2

_SMALL_CNN = "small-cnn"
_BUILD_ERRORS = (ArithmeticError, AssertionError, LookupError, RuntimeError, TypeError, ValueError)


@dataclass(frozen=True)
class Backbone:
    """`config` is timm's `pretrained_cfg`, and `image_size` the default size in pixels."""

    name: str
    architecture: str
    config: dict[str, Any]
    image_size: int
    weights: Path | None = None
    arguments: dict[str, Any] = field(default_factory=dict)
    to_timm: Callable[[dict[str, Tensor]], dict[str, Tensor]] = dict
    """Renames the stored weights, if they are not in timm's layout."""
    tested_shape: VitShape | None = None
    """Set for the default weights, whose int8 form the tests compare with timm's model."""

    @cached_property
    def identity(self) -> list[object]:
        """Everything that this backbone's features depend on, for the cache's key."""
        weights = _sha256(self.weights) if self.weights else None
        return [self.architecture, self.arguments, weights, self.config["mean"], self.config["std"]]

    @property
    def has_patch_view(self) -> bool:
        return "dinov2" in self.architecture

    @property
    def is_transformer(self) -> bool:
        return self.architecture.startswith(("vit_", "deit_", "deit3_"))

    def arguments_at(self, image_size: int) -> dict[str, Any]:
        """timm's model arguments for an image size. A ViT needs `img_size`; a ResNet rejects it."""
        sized = self.config.get("fixed_input_size") or "img_size" in self.arguments
        return self.arguments | ({"img_size": image_size} if sized else {})

    def build(self, image_size: int, classes: int = 0) -> nn.Module:
        """The network with a new classifier. With 0 `classes`, it outputs pooled features."""
        # No model has -1 classes, so timm always drops the stored classifier.
        config = self.config | {"num_classes": -1, "custom_load": False, "label_offset": 0}
        stored = self.state() if self.weights else {}
        if stored:
            config["state_dict"] = stored
        arguments = self.arguments_at(image_size) | {"num_classes": classes}
        if stored and self.tested_shape:  # Drawing random weights would take most of the time.
            arguments["weight_init"] = "skip"
        try:
            model = _timm().create_model(
                self.architecture, bool(self.weights), pretrained_cfg_overlay=config, **arguments
            )
            with torch.no_grad():
                model.eval()(torch.zeros(1, 3, image_size, image_size))
        except _BUILD_ERRORS as error:
            raise InputError(
                f"{self.name} cannot be built for {image_size} px images: {error}. "
                f"Try --image-size {self.image_size}, or another --backbone."
            ) from error
        if self.weights and len(stored.keys() & model.state_dict().keys()) <= len(stored) / 2:
            raise InputError(f"{self.weights} holds no {self.architecture}. Check its {CONFIG}.")
        patch = getattr(getattr(getattr(model, "patch_embed", None), "proj", None), "stride", None)
        if isinstance(patch, tuple) and image_size % patch[0] and image_size != self.image_size:
            below = image_size - image_size % patch[0]
            raise InputError(
                f"--image-size must be a multiple of {patch[0]} for {self.name}, "
                f"such as {below} or {below + patch[0]}."
            )
        return model

    def state(self) -> dict[str, Tensor]:
        try:
            state = load_file(str(self.weights))
        except (OSError, SafetensorError) as error:
            raise InputError(f"{self.weights} is damaged ({error}). Get a new copy.") from error
        return self.to_timm(state)

    def normalise(self, pixels: Tensor) -> Tensor:
        """Convert uint8 images (n, height, width, 3) to normalised floats (n, 3, height, width)."""
        mean, std = (
            torch.tensor(self.config[key], device=pixels.device) for key in ("mean", "std")
        )
        return ((pixels / 255 - mean) / std).permute(0, 3, 1, 2)


def find_backbone(name: str, pretrained: bool, progress: Progress) -> Backbone:
    """Resolve a name, and download its weights if they are wanted and not yet here."""
    timm_name = "small_cnn" if name == _SMALL_CNN else name
    folder = Path(name.removeprefix("local-dir:"))
    if name == DEFAULT_BACKBONE or name.startswith("hf-hub:"):
        hub_id = dinov2.HUB_ID if name == DEFAULT_BACKBONE else name.removeprefix("hf-hub:")
        backbone = describe(name, read_config(hub.fetch(hub_id, CONFIG, progress)))
        backbone = replace(backbone, tested_shape=dinov2.SHAPE if hub_id == dinov2.HUB_ID else None)
    elif _timm().is_model(timm_name):
        backbone = _registered(name, timm_name)
        hub_id = backbone.config.get("hf_hub_id", "")
        if pretrained and not hub_id and backbone.config.get("url"):
            raise InputError(
                f"The weights of {name} are not published as safetensors. "
                "Choose another --backbone, or add --no-pretrained."
            )
    elif folder.is_dir():
        backbone = describe(name, read_config(folder / CONFIG))
        return replace(backbone, weights=local_weights(folder) if pretrained else None)
    else:
        known = [DEFAULT_BACKBONE, _SMALL_CNN, *_timm().list_models()]
        close = difflib.get_close_matches(name, known)
        hint = f"Close names: {listing(close)}. " if close else ""
        raise InputError(
            f"Unknown backbone '{name}'. {hint}Give {DEFAULT_BACKBONE}, {_SMALL_CNN}, a timm name, "
            "hf-hub:owner/name, or a model folder."
        )
    wanted = pretrained and hub_id
    return replace(backbone, weights=hub.fetch(hub_id, WEIGHTS, progress) if wanted else None)


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = dict(json.loads(path.read_bytes()))
        ours = dict(config.get("ilfb", {}))
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"{path} is missing or damaged. A model folder holds {CONFIG} and {WEIGHTS}."
        ) from error
    if "ilfb" in config:
        check_format(path, ours.get("format_version"), MODEL_FORMAT_VERSION)
    return config


def local_weights(folder: Path) -> Path:
    if not (folder / WEIGHTS).is_file():
        raise InputError(
            f"{folder} has no {WEIGHTS}. ilfb reads no other kind of weights, since a pickle can "
            "run code. Convert them to safetensors."
        )
    return folder / WEIGHTS


def describe(name: str, config: dict[str, Any]) -> Backbone:
    """The backbone in a config.json: one that timm wrote, or DINOv2's for transformers."""
    if timm_name := dinov2.architecture(config):
        return Backbone(name, timm_name, dinov2.CONFIG, dinov2.IMAGE_SIZE, to_timm=dinov2.to_timm)
    if not _timm().is_model(str(config.get("architecture"))):
        raise InputError(
            f"{name} is not a model that this timm knows. Choose a timm model, or upgrade timm."
        )
    backbone = _registered(name, config["architecture"])
    try:
        stored = config.get("pretrained_cfg", config)
        known = {key: stored[key] for key in ("mean", "std", "input_size") if key in stored}
        merged = backbone.config | known
        arguments = dict(config.get("model_args") or {})
        _check_preprocessing(merged)
        size = merged["input_size"][-1]
        return replace(backbone, config=merged, image_size=size, arguments=arguments)
    except (LookupError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(f"The {CONFIG} of {name} is damaged. Get a new copy.") from error


def _check_preprocessing(config: dict[str, Any]) -> None:
    size = config["input_size"][-1]
    mean, std = (
        torch.tensor(config[key], dtype=torch.float32).expand(3) for key in ("mean", "std")
    )
    if not (isinstance(size, int) and 0 < size <= MAX_IMAGE_SIZE and (mean / std).isfinite().all()):
        raise ValueError("input_size, mean or std")


def _registered(name: str, timm_name: str) -> Backbone:
    architecture, timm = timm_name.partition(".")[0], _timm()
    try:
        config = timm.get_pretrained_cfg(timm_name) or timm.models.PretrainedCfg()
    except RuntimeError:
        tags = listing(timm.list_pretrained(f"{architecture}.*"))
        raise InputError(f"timm has no weights called {timm_name}. It has: {tags}.") from None
    return Backbone(name, timm_name, config.to_dict(remove_null=True), config.input_size[-1])


def _sha256(path: Path) -> str:
    """The hub's cache names a large file by its hash, so such a file need not be read."""
    blob = path.resolve()
    return blob.name if blob.parent.name == "blobs" and len(blob.name) == 64 else file_sha256(path)


def _timm() -> ModuleType:
    """Import timm, with small-cnn registered. It takes seconds, so a cached rescan skips it."""
    import timm

    from cleanlab_lite.vision import small_cnn  # noqa: F401

    return timm
