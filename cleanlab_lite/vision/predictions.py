"""A classifier's best label for each image."""

from dataclasses import replace

import numpy as np
import torch

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.errors import InputError
from cleanlab_lite.images.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.vision.classifier import Classifier
from cleanlab_lite.vision.engines.torch_engine import run_network
from cleanlab_lite.vision.runtime import Runtime


def predict(
    classifier: Classifier,
    images: Images,
    rows: Ints,
    runtime: Runtime,
    progress: Progress,
    batch_size: int | None = None,
) -> tuple[list[str], Floats]:
    """A label and its probability for each of `rows`. They are "" and 0 if it does not decode.

    In full precision, so that the answers are those of plain timm.
    """

    distinct, spread = np.unique(images.first[rows], return_inverse=True)
    own, answers = executor.share(distinct), dict[int, tuple[str, float]]()
    with progress.task("Predicting", len(own)) as advance:
        for done, logits in run_network(
            lambda: classifier.model,
            classifier.backbone,
            images.pixels(own, classifier.image_size),
            replace(runtime, dtype=torch.float32),
            batch_size,
        ):
            if not np.isfinite(logits).all():
                raise InputError(
                    f"The model {classifier.backbone.name} gives NaN or infinity, so its "
                    "training diverged. Train again with a lower --lr."
                )
            labels, probs = classifier.decide(logits)
            answers.update(
                zip(done.tolist(), zip(labels, probs.tolist(), strict=True), strict=True)
            )
            advance(len(done))
    answers = executor.merge(answers)
    found = [answers.get(row, ("", 0.0)) for row in distinct[spread].tolist()]
    return [label for label, _ in found], np.array([prob for _, prob in found])
