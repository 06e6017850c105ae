"""Add costlier views of the images where the backbone's own features score the labels badly."""

import numpy as np

from cleanlab_lite import ranks
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data import memmap
from cleanlab_lite.data.cache import CacheStore
from cleanlab_lite.data.pixel_memmap import decode_to_memmap
from cleanlab_lite.data.stream import sha256
from cleanlab_lite.pipeline.prepared import FrozenBackboneData
from cleanlab_lite.pipeline.probing import make_probes, probe_view
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores, View
from cleanlab_lite.selection.label_noise.reliability import beats_chance, error_rate
from cleanlab_lite.vision.training import pixel_cnn

PATCHES_ABOVE_ERROR = 0.05
PIXELS_ABOVE_ERROR = 0.17

_TRIAL_ROWS = 1500
_TRIAL_ROWS_PER_CLASS = 10
_TRIAL_MARGIN = 0.02


def add_views(data: FrozenBackboneData, scores: LabelScores, run: Run) -> LabelScores:
    """Stack the patch tokens, and then a CNN on the pixels, for as long as the error stays high.

    Both depend on a trial of the patch tokens. On photos they are far worse than the backbone's
    features, and a small CNN is worse still, however hard the classes are.
    """
    labels = scores.labels
    if not (data.extractor.backbone.has_patch_view and labels.folds.any()):
        return scores
    if not ranks.broadcast(error_rate(scores) > PATCHES_ABOVE_ERROR):
        return scores
    if not ranks.broadcast(_patches_compete(data, labels)):
        return scores
    run.progress.note("The backbone's features may not suit these images. Adding its patch tokens.")
    patches = _patch_features(data, np.arange(len(labels.given)))
    training = np.flatnonzero(labels.training)
    patches = memmap.center_and_normalize(patches, training)
    patches = memmap.principal_components(patches, training, data.features.shape[1])
    scores = LabelScores.of(
        [*scores.views, probe_view("patch_tokens", patches, data, labels, run)],
        labels,
        data.runtime.arrays,
    )
    # A few hundred updates cannot teach a CNN very many classes.
    if not ranks.broadcast(error_rate(scores) > PIXELS_ABOVE_ERROR and labels.candidates.complete):
        return scores
    run.progress.note(
        f"They reach about {scores.mean_confidence:.0%} accuracy. Adding a small CNN on the pixels."
    )
    return LabelScores.of(
        [*scores.views, _pixel_view(data, scores, run)], labels, data.runtime.arrays
    )


def _patch_features(data: FrozenBackboneData, rows: Ints) -> Floats:
    sample_rows = data.index.readable.rows[rows]
    return data.extractor.extract(data.images, sample_rows, data.image_sizes[0], patches=True)


def _patches_compete(data: FrozenBackboneData, labels: Labels) -> bool:
    """Whether, on a sample, the patch tokens classify about as well as the features."""
    rows = np.flatnonzero(labels.training)[
        : max(_TRIAL_ROWS, _TRIAL_ROWS_PER_CLASS * len(labels.names))
    ]
    sample = labels.take(rows)

    def fit(features: Floats) -> Floats:
        features = memmap.center_and_normalize(features, np.arange(len(rows)))
        return make_probes(features, sample, data.runtime).step(sample.as_given()).log_probs

    usual, patches = fit(data.features[rows]), fit(_patch_features(data, rows))
    to_beat, accuracy = (
        np.mean(each.argmax(axis=1) == sample.columns) for each in (usual, patches)
    )
    return bool(accuracy >= (1 - _TRIAL_MARGIN) * to_beat) and beats_chance(patches, sample)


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
