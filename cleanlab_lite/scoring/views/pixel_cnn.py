"""A small CNN on the pixels, for images on which the backbone's features score badly."""

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.images.cache import CacheStore
from cleanlab_lite.images.pixel_memmap import decode_to_memmap
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.scoring.views.probes import PatchTokens
from cleanlab_lite.scoring.views.provider import Stack, ViewProvider
from cleanlab_lite.selection.label_noise.posterior import View
from cleanlab_lite.selection.label_noise.reliability import assess, error_rate
from cleanlab_lite.vision.training import pixel_cnn

PIXELS_ABOVE_ERROR = 0.17
_MIN_PATCH_WEIGHT = 0.5
"""These two only save time, since the stack gives no weight to a view that does not help."""


class SmallNetwork(ViewProvider):
    name = "pixel_cnn"

    def applies(self) -> bool:
        return self.may_add_to_backbone

    def is_worthwhile(self, stack: Stack) -> bool:
        """Where the error stays high, and the patch tokens outweigh the features.

        That marks drawings and the like. On photos such a CNN is far worse than the backbone,
        however hard the classes are. A few hundred updates cannot teach it very many classes.
        """
        scores = stack.scores
        return (
            not stack.partial_views
            and scores.view_weights.get(PatchTokens.name, 0) > _MIN_PATCH_WEIGHT
            and stack.labels.candidates.complete
            and error_rate(scores) > PIXELS_ABOVE_ERROR
            and assess(scores)[0] != "none"
        )

    def fit(self, stack: Stack) -> View:
        """Each fold's predictions are cached while the set and its labels are the same."""
        data, run, scores = self.data, self.run, stack.scores
        run.progress.note(
            f"The heads reach about {scores.mean_confidence:.0%} accuracy. Adding a small CNN."
        )
        labels, readable = scores.labels, data.index.readable
        transition, seed = scores.noise.transition.dense().round(3), run.selection.seed
        arrays = (labels.fitted, labels.folds, transition)
        inputs = sha256("".join(readable.contents).encode() + b"".join(a.tobytes() for a in arrays))
        store = CacheStore("predictions", pixel_cnn.VERSION, inputs, seed, data.runtime.device.type)
        own = executor.share(np.unique(labels.folds)).tolist()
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
        for fold, values in executor.merge(found).items():
            log_probs[labels.folds == fold] = values
        return View(self.name, log_probs)
