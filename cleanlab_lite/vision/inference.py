"""Run a trained classifier, in full precision, so that its answers are those of plain timm."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.vision.classifier import Classifier
from cleanlab_lite.vision.engines.torch_engine import run_network
from cleanlab_lite.vision.runtime import Runtime

Value = TypeVar("Value")


class Prediction(NamedTuple):
    label: str
    prob: float
    unknown: bool | None
    """None if the model has no class centres."""


class _WithFeatures(nn.Module):
    """Gives the logits, and then the last layer's input."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model: Any = model

    def forward(self, images: Tensor) -> Tensor:
        tokens = self.model.forward_features(images)
        logits = self.model.forward_head(tokens, pre_logits=False)
        features = self.model.forward_head(tokens, pre_logits=True)
        return torch.cat([logits.flatten(1), features.flatten(1)], dim=1)


@dataclass(frozen=True)
class Inference:
    classifier: Classifier
    runtime: Runtime
    progress: Progress
    batch_size: int | None = None

    def predict(self, images: Images, rows: Ints) -> list[Prediction]:
        """The label is "" for a row that does not decode."""
        centres = self.classifier.centres

        def answer(logits: Floats, features: Floats) -> list[Prediction]:
            if centres and centres.vectors.shape[1] != features.shape[1]:
                raise InputError("The model's class centres are another model's. Train again.")
            labels, probs = self.classifier.decide(logits)
            unknown = centres.is_unknown(features).tolist() if centres else [None] * len(labels)
            return [*map(Prediction, labels, probs.tolist(), unknown)]

        found = self._run("Predicting", images, rows, answer)
        return [found.get(row, Prediction("", 0, None)) for row in images.first[rows].tolist()]

    def features(self, images: Images, rows: Ints) -> Floats:
        """The last layer's input (len(rows), d), for rows that decode."""
        found = self._run("Finding the class centres", images, rows, lambda _, x: [*x])
        return np.stack([found[row] for row in images.first[rows].tolist()])

    def _run(
        self, title: str, images: Images, rows: Ints, read: Callable[[Floats, Floats], list[Value]]
    ) -> dict[int, Value]:
        """By each image's first row, what `read` makes of its logits and its features."""
        classifier, found = self.classifier, dict[int, Value]()
        own = executor.share(np.unique(images.first[rows]))
        with self.progress.task(title, len(own)) as advance:
            for done, outputs in run_network(
                lambda: _WithFeatures(classifier.model),
                classifier.backbone,
                images.pixels(own, classifier.image_size),
                self.runtime.in_full_precision(),
                self.batch_size,
            ):
                if not np.isfinite(outputs).all():
                    raise InputError(
                        f"The model {classifier.backbone.name} gives NaN or infinity, so its "
                        "training diverged. Train again with a lower --lr."
                    )
                logits, features = np.hsplit(outputs, [len(classifier.classes)])
                found.update(zip(done.tolist(), read(logits, features), strict=True))
                advance(len(done))
        return executor.merge(found)
