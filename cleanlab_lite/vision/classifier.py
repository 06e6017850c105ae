"""A trained model as an ordinary timm folder: its last layer, saving, loading and predicting."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
import torch
from scipy.special import expit, log_expit, softmax
from torch import Tensor, nn

from cleanlab_lite.annotations import Annotation, ClassLabel, Tags
from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.errors import InputError
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.storage import CONFIG, WEIGHTS, write_json
from cleanlab_lite.vision.backbone import (
    MODEL_FORMAT_VERSION,
    Backbone,
    describe,
    local_weights,
    read_config,
)
from cleanlab_lite.vision.centres import Centres, load_centres
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.checkpoints import as_safetensors
from cleanlab_lite.vision.training.linear_probe import LinearProbes

_STEPS = 100  # Of L-BFGS. A judgement: this fit is saved, so it gets more than a round does.
_EMPTY_CLASS_BIAS = -30.0
"""Low enough that a class with no rows is never predicted."""

_LEADING_VARIANCE = 0.1  # Roughly that of unit features, along one of their main axes.


class SigmoidProbes(LinearProbes):
    """Linear classifiers with a sigmoid for each of T tags.

    `given`, soft labels and log-probabilities are (n, 2T): each tag is true, and then each is
    false. A tag that is 0 on both sides adds nothing to the loss.
    """

    steps = (12, 5)
    """More gained no F1 on six sources, and (8, 3) lost up to 0.03 on small sets."""

    def __init__(
        self, features: Floats, given: Floats, training: Mask, folds: Ints, runtime: Runtime
    ) -> None:
        super().__init__(
            features, np.where(training, 0, NO_LABEL), np.ones(given.shape[1] // 2), folds, runtime
        )
        self._given = given
        true, false = np.split(given.sum(axis=0, where=training[:, None]) + np.float32(0.5), 2)
        self.weights[..., -1] = runtime.send(np.log(true / false))
        self._variances = runtime.send(true * false / (true + false) ** 2)

    def _units(self, penalty: float) -> Tensor:
        """A rare tag's loss curves far less than a common one's, and would converge last."""
        curvature = (self._variances * _LEADING_VARIANCE + penalty)[:, None]
        curvature = curvature.repeat(1, self.weights.shape[2])
        curvature[:, -1] = self._variances
        return curvature.rsqrt()

    def _loss(self, logits: Tensor, shares: Tensor, wanted: Tensor) -> tuple[Tensor, Tensor]:
        true, false = wanted.chunk(2)
        shares = shares * (true + false > 0)
        probs = logits.sigmoid()
        softplus = logits.relu() - torch.maximum(probs, 1 - probs).log_()  # torch's is slower.
        loss = softplus.addcmul_(true, logits, value=-1).mul_(shares).sum()
        return loss, probs.sub_(true).mul_(shares)

    def _class_weights(self, soft_labels: Floats | None) -> Floats:
        return np.ones(1)

    def _output(self, logits: Floats) -> FitOutput:
        log_probs = log_expit(np.c_[logits, -logits])
        return FitOutput(-np.vecdot(self._given, log_probs), log_probs)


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
    features: Floats, labels: Labels, targets: Targets, runtime: Runtime
) -> LastLayer:
    """The biases leave out the classes' `log_prior`, so that no class is favoured for its size."""
    numbers, even = labels.fitted, np.ones(len(labels.names), np.float32)
    if targets.soft_labels is not None and not labels.candidates.complete:
        numbers, targets = labels.candidates.best(targets.soft_labels), Targets(targets.weights)
    log_prior = labels.log_prior(targets)

    def probes(scaled: Floats, folds: Ints) -> LinearProbes:
        made = LinearProbes(scaled, numbers.astype(int), even, folds, runtime)
        # A rare class's bias converges slowly from 0, and an empty class's never does.
        start = np.where(labels.class_weights(targets) > 0, log_prior, _EMPTY_CLASS_BIAS)
        made.weights[0, :, -1] = runtime.send(start)
        return made

    return _fit_scaled(features, targets, probes, log_prior)


def fit_sigmoid_layer(
    features: Floats, training: Mask, targets: Targets, runtime: Runtime
) -> LastLayer:
    given = targets.soft_labels
    assert given is not None

    def probes(scaled: Floats, folds: Ints) -> LinearProbes:
        return SigmoidProbes(scaled, given, training, folds, runtime)

    return _fit_scaled(features, targets, probes, np.zeros(given.shape[1] // 2, np.float32))


def _fit_scaled(
    features: Floats, targets: Targets, make: Callable[[Floats, Ints], LinearProbes], prior: Floats
) -> LastLayer:
    """Fit one probe on centred and scaled features, then fold that scaling into the layer."""
    used = features[targets.weights > 0]
    centre, scale = used.mean(axis=0), max(float(np.sqrt(used.var(axis=0).sum())), 1e-12)
    probes = make((features - centre) / scale, np.zeros(len(features), np.int64))
    probes.fit(targets, _STEPS)
    fitted = probes.weights[0].cpu().numpy()
    weight = np.ascontiguousarray(fitted[:, :-1] / scale)
    return LastLayer(weight, fitted[:, -1] - prior - weight @ centre)


@dataclass(frozen=True)
class Classifier:
    model: nn.Module
    backbone: Backbone
    image_size: int
    classes: list[str]
    annotation: type[Annotation] = ClassLabel
    """With tags, each class has a sigmoid of its own."""
    centres: Centres | None = None

    def decide(self, logits: Floats) -> tuple[list[str], Floats]:
        """Each row's label, and its probability."""
        if self.annotation is not Tags:
            return [self.classes[n] for n in logits.argmax(axis=1)], softmax(logits, 1).max(axis=1)
        lists = (compress(self.classes, row) for row in logits > 0)
        return [*map(Tags.label_of, lists)], expit(np.abs(logits)).prod(axis=1)

    def save(self, folder: Path) -> None:
        """The config gives timm the same whole-image resize that ilfb uses."""
        (folder / WEIGHTS).write_bytes(as_safetensors(self.model.state_dict()))
        inherited = ("mean", "std", "fixed_input_size", "first_conv", "classifier")
        preprocessing = {
            key: self.backbone.config[key] for key in inherited if key in self.backbone.config
        }
        size = self.image_size
        preprocessing |= {"input_size": [3, size, size], "num_classes": len(self.classes)}
        preprocessing |= {"interpolation": "bicubic", "crop_pct": 1.0, "crop_mode": "squash"}
        config = {
            "architecture": self.backbone.architecture.partition(".")[0],
            "num_classes": len(self.classes),
            "label_names": self.classes,
            "model_args": self.backbone.arguments_at(size),
            "pretrained_cfg": preprocessing,
            "ilfb": {"format_version": 1},
        }
        if self.annotation is Tags:  # Only such a model needs the newer format.
            config["ilfb"] = {"format_version": MODEL_FORMAT_VERSION, "multi_label": True}
        write_json(folder / CONFIG, config)
        if self.centres:
            self.centres.save(folder)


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
    annotation = Tags if dict(config["ilfb"]).get("multi_label") else ClassLabel
    names, centres = [*map(str, classes)], load_centres(folder)
    return Classifier(model, backbone, backbone.image_size, names, annotation, centres)
