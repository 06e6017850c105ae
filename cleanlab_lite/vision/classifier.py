"""A trained model as an ordinary timm folder: its last layer, saving it, and loading it."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit, softmax
from torch import nn

from cleanlab_lite.arrays import Floats
from cleanlab_lite.data.tags import join_tags
from cleanlab_lite.errors import InputError
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.tags import Tags
from cleanlab_lite.selection.loop import Targets
from cleanlab_lite.storage import CONFIG, WEIGHTS, write_json
from cleanlab_lite.vision.backbone import (
    MODEL_FORMAT_VERSION,
    Backbone,
    describe,
    local_weights,
    read_config,
)
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.checkpoints import as_safetensors
from cleanlab_lite.vision.training.linear_probe import LinearProbes
from cleanlab_lite.vision.training.tag_probe import TagProbes

_STEPS = 100
_EMPTY_CLASS_BIAS = -30.0
"""Low enough that a class with no rows is never predicted."""


@dataclass(frozen=True)
class LastLayer:
    """A linear layer with `weight` (K, d) and `bias` (K,), for unnormalised features."""

    weight: Floats
    bias: Floats

    def logits(self, features: Floats) -> Floats:
        return features @ self.weight.T + self.bias

    def copy_into(self, model: nn.Module) -> bool:
        """Copy into the model's classifier. False if that is not a plain linear layer."""
        found = model.get_classifier()  # type: ignore[operator]
        for layer in found if isinstance(found, tuple) else (found,):  # Distilled models have two.
            weight, bias = getattr(layer, "weight", None), getattr(layer, "bias", None)
            if weight is None or bias is None or weight.numel() != self.weight.size:
                return False
            weight.data.copy_(torch.from_numpy(self.weight).view_as(weight))
            bias.data.copy_(torch.from_numpy(self.bias))
        return True


def fit_last_layer(
    features: Floats, labels: Labels | Tags, targets: Targets, runtime: Runtime
) -> LastLayer:
    """Fit on centred and scaled features, then fold that scaling into the layer.

    The biases leave out the classes' `log_prior`, so that a class is not favoured for its size.
    """
    used = features[targets.weights > 0]
    centre, scale = used.mean(axis=0), max(float(np.sqrt(used.var(axis=0).sum())), 1e-12)
    features, one_fold = (features - centre) / scale, np.zeros(len(features), np.int64)
    if isinstance(labels, Tags):
        probes: LinearProbes = TagProbes(features, labels, one_fold, runtime)
        targets = replace(labels.as_given(), weights=targets.weights)
        log_prior = np.zeros(len(labels.names), np.float32)
    else:
        numbers, even = labels.fitted, np.ones(len(labels.names), np.float32)
        if targets.soft_labels is not None and not labels.candidates.complete:
            numbers, targets = labels.candidates.best(targets.soft_labels), Targets(targets.weights)
        probes = LinearProbes(features, numbers.astype(int), even, one_fold, runtime)
        log_prior = labels.log_prior(targets)
        # A rare class's bias converges slowly from 0, and an empty class's never does.
        start = np.where(labels.class_weights(targets) > 0, log_prior, _EMPTY_CLASS_BIAS)
        probes.weights[0, :, -1] = runtime.send(start)
    probes.fit(targets, _STEPS)
    fitted = probes.weights[0].cpu().numpy()
    weight = np.ascontiguousarray(fitted[:, :-1] / scale)
    return LastLayer(weight, fitted[:, -1] - log_prior - weight @ centre)


@dataclass(frozen=True)
class Classifier:
    model: nn.Module
    backbone: Backbone
    image_size: int
    classes: list[str]
    multi_label: bool = False
    """Whether each class is a tag, with a sigmoid of its own."""

    def decide(self, logits: Floats) -> tuple[list[str], Floats]:
        """Each row's label, and its probability."""
        if not self.multi_label:
            return [self.classes[n] for n in logits.argmax(axis=1)], softmax(logits, 1).max(axis=1)
        lists = (compress(self.classes, row) for row in logits > 0)
        return [*map(join_tags, lists)], expit(np.abs(logits)).prod(axis=1)

    def save(self, folder: Path) -> None:
        """The config gives timm the same whole-image resize that ilfb uses."""
        (folder / WEIGHTS).write_bytes(as_safetensors(self.model.state_dict()))
        inherited = ("mean", "std", "fixed_input_size", "first_conv", "classifier")
        preprocessing = {
            key: self.backbone.config[key] for key in inherited if key in self.backbone.config
        }
        preprocessing |= {
            "input_size": [3, self.image_size, self.image_size],
            "num_classes": len(self.classes),
        }
        preprocessing |= {"interpolation": "bicubic", "crop_pct": 1.0, "crop_mode": "squash"}
        config = {
            "architecture": self.backbone.architecture.partition(".")[0],
            "num_classes": len(self.classes),
            "label_names": self.classes,
            "model_args": self.backbone.arguments_at(self.image_size),
            "pretrained_cfg": preprocessing,
            "ilfb": {"format_version": 1},
        }
        if self.multi_label:  # Only such a model needs the newer format.
            config["ilfb"] = {"format_version": MODEL_FORMAT_VERSION, "multi_label": True}
        write_json(folder / CONFIG, config)


def load_classifier(folder: Path) -> Classifier:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a model folder. Give the folder that ilfb train wrote.")
    config = read_config(folder / CONFIG)
    classes = config.get("label_names")
    if "ilfb" not in config or not isinstance(classes, list):
        raise InputError(f"{folder} was not written by ilfb train. Train on it as a --backbone.")
    backbone = describe(str(folder), config)
    state = replace(backbone, weights=local_weights(folder)).state()
    model = backbone.build(backbone.image_size, len(classes))
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        raise InputError(
            f"The weights in {folder} do not fit its {CONFIG}. Train again."
        ) from error
    multi_label = bool(dict(config["ilfb"]).get("multi_label"))
    return Classifier(model, backbone, backbone.image_size, [*map(str, classes)], multi_label)
