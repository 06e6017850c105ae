"""A classifier's best class for each image."""

from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax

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
) -> tuple[Ints, Floats]:
    """A class number and its probability for each of `rows`, and zeros if it does not decode.

    In full precision, so that the answers are those of plain timm.
    """

    def work(own: Ints) -> Floats:
        answers = np.zeros((len(own), 2))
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
                best = logits.argmax(axis=1), softmax(logits, axis=1).max(axis=1)
                answers[np.searchsorted(own, done)] = np.stack(best, axis=1)
                advance(len(done))
        return answers

    distinct, spread = np.unique(images.first[rows], return_inverse=True)
    best, prob = ranks.gather_rows(work(distinct[ranks.local_slice()]))[spread].T
    images.share_faults()
    return best.astype(int), prob.astype(float)
