"""The user's own class probabilities, as they are."""

import numpy as np

from cleanlab_lite.scoring.views.provider import Stack, ViewProvider
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import View


class OwnProbabilities(ViewProvider):
    name = "pred_probs"

    def applies(self) -> bool:
        return bool(self.data.classes)

    def fit(self, stack: Stack) -> View:
        return self._view(stack.labels)

    def refit(self, view: View, labels: Labels) -> View:
        return self._view(labels)  # Its columns follow the new shortlist.

    def _view(self, labels: Labels) -> View:
        """A class that a reviewer added gets each row's lowest probability."""
        assert self.data.features is not None
        logits = np.c_[self.data.features, self.data.features.min(axis=1)]
        column = {name: at for at, name in enumerate(self.data.classes)}
        logits = logits[:, [column.get(name, -1) for name in labels.names]]
        return View(self.name, labels.candidates.shorten(logits))
