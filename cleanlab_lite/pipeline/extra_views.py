"""Add costlier views of the images where the backbone's own features score the labels badly."""

import numpy as np

from cleanlab_lite import ranks
from cleanlab_lite.data.cache import CacheStore
from cleanlab_lite.data.pixel_memmap import decode_to_memmap
from cleanlab_lite.data.stream import sha256
from cleanlab_lite.pipeline.prepared import FrozenBackboneData
from cleanlab_lite.pipeline.probing import probe_view
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.selection.label_noise.posterior import LabelScores, View
from cleanlab_lite.selection.label_noise.reliability import assess, error_rate
from cleanlab_lite.vision.training import pixel_cnn

PATCHES_ABOVE_ERROR = 0.05
PIXELS_ABOVE_ERROR = 0.17
_MIN_PATCH_WEIGHT = 0.5
"""These three only save time: the stack gives a view that does not help no weight."""


def add_patch_view(data: FrozenBackboneData, scores: LabelScores, run: Run) -> LabelScores:
    """The patch tokens were cached with the features, so they cost only the rounds."""
    labels = scores.labels
    if not (data.extractor.backbone.has_patch_view and labels.folds.any()):
        return scores
    if not ranks.broadcast(error_rate(scores) > PATCHES_ABOVE_ERROR):
        return scores
    run.progress.note("Running the rounds on the backbone's patch tokens too")
    rows = data.index.readable.rows
    patches = data.extractor.extract(data.images, rows, data.image_size, patches=True)
    view = probe_view("patch_tokens", patches, data, labels, run)
    return LabelScores.of([*scores.views, view], labels)


def add_pixel_view(data: FrozenBackboneData, scores: LabelScores, run: Run) -> LabelScores:
    """Train a small CNN where the error stays high, and the patch tokens outweigh the features.

    That marks drawings and the like. On photos such a CNN is far worse than the backbone, however
    hard the classes are. A few hundred updates cannot teach it very many classes either.
    """
    suited = scores.view_weights.get("patch_tokens", 0) > _MIN_PATCH_WEIGHT
    suited &= scores.labels.candidates.complete and error_rate(scores) > PIXELS_ABOVE_ERROR
    if not ranks.broadcast(suited and assess(scores)[0] != "none"):
        return scores
    run.progress.note(
        f"The heads reach about {scores.mean_confidence:.0%} accuracy. Adding a small CNN."
    )
    return LabelScores.of([*scores.views, _pixel_view(data, scores, run)], scores.labels)


def _pixel_view(data: FrozenBackboneData, scores: LabelScores, run: Run) -> View:
    """Each fold's predictions are cached for as long as the set and its labels stay the same."""
    labels, readable = scores.labels, data.index.readable
    transition, seed = scores.noise.transition.dense().round(3), run.selection.seed
    arrays = (labels.fitted, labels.folds, transition)
    inputs = sha256("".join(readable.contents).encode() + b"".join(a.tobytes() for a in arrays))
    store = CacheStore("predictions", pixel_cnn.VERSION, inputs, seed, data.runtime.device.type)
    own = np.unique(labels.folds).tolist()[ranks.local_slice()]
    keys = {fold: sha256(str(fold).encode()) for fold in own}
    cached = store.lookup([*keys.values()])
    found = {fold: cached[key] for fold, key in keys.items() if key in cached}
    if missing := [fold for fold in own if fold not in found]:
        store.prepare()
        pixels = decode_to_memmap(data.images, pixel_cnn.IMAGE_SIZE, run.progress, whole=True)
        cnn = pixel_cnn.PixelCNN(
            pixels.subset(readable.rows), labels, transition, data.runtime, seed
        )
        updates = len(missing) * pixel_cnn.count_steps(labels)
        with run.progress.task("Training the CNN", updates, "updates") as advance:
            for fold, values in cnn.fit_folds(missing, advance):
                found[fold] = values
                store.add(keys[fold], values)
                store.flush()
    log_probs = np.empty_like(scores.log_probs)
    for part in ranks.all_gather(found):
        for fold, values in part.items():
            log_probs[labels.folds == fold] = values
    return View("pixel_cnn", log_probs)
