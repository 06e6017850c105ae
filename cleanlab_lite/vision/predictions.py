"""A classifier's best label for each image."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from cleanlab_lite import ranks
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data.images import PictureSet
from cleanlab_lite.errors import InputError
from cleanlab_lite.progress import Progress
from cleanlab_lite.vision.classifier import Classifier
from cleanlab_lite.vision.inference import run_network
from cleanlab_lite.vision.runtime import Runtime


def predict(
    classifier: Classifier,
    images: PictureSet,
    rows: Ints,
    runtime: Runtime,
    progress: Progress,
    batch_size: int | None = None,
) -> tuple[list[str], Floats]:
    """A label and its probability for each of `rows`. They are void if it does not decode.

    In full precision, so that the answers are those of plain timm.
    """

    def work(own: Ints) -> NDArray[Any]:
        answers = np.zeros((len(own), 2), object)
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
                places = np.searchsorted(own, done)
                answers[places, 0], answers[places, 1] = classifier.decide(logits)
                advance(len(done))
        return answers

    distinct, spread = np.unique(images.first[rows], return_inverse=True)
    best, prob = ranks.gather_rows(work(distinct[ranks.local_slice()]))[spread].T
    images.share_faults()
    return best.tolist(), prob.astype(float)
