"""A classifier's best class for each image."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from scipy.special import softmax

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data.images import Images
from cleanlab_lite.progress import Progress
from cleanlab_lite.vision.classifier import Classifier
from cleanlab_lite.vision.inference import run_network
from cleanlab_lite.vision.runtime import Runtime


def predict(
    classifier: Classifier,
    images: Images,
    rows: Iterable[int],
    runtime: Runtime,
    progress: Progress,
    batch_size: int | None = None,
) -> tuple[Ints, Floats]:
    """A class number and its probability for every sample, valid for the sound ones of `rows`.

    In full precision, so that the answers are those of plain timm.
    """
    wanted = np.unique(images.first[list(rows)])
    best, chance = np.zeros(len(images.first), dtype=int), np.zeros(len(images.first))
    with progress.task("Predicting", len(wanted)) as advance:
        for done, logits in run_network(
            lambda: classifier.model,
            classifier.backbone,
            images.pixels(wanted, classifier.side),
            replace(runtime, dtype=torch.float32),
            batch_size,
        ):
            best[done], chance[done] = logits.argmax(axis=1), softmax(logits, axis=1).max(axis=1)
            advance(len(done))
    return best[images.first], chance[images.first]
