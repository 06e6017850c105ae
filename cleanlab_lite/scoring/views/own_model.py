"""The user's own model: its probabilities as a view, and a check that it can contradict a label."""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.views.probes import ProbeView
from cleanlab_lite.scoring.views.provider import Stack, ViewProvider
from cleanlab_lite.selection.label_noise.em import Observed
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.memorisation import sign_in_features, sign_in_probabilities
from cleanlab_lite.selection.label_noise.posterior import LabelScores, View
from cleanlab_lite.splits import held_out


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


@dataclass(frozen=True)
class Memorised:
    """Why the user's model seems to have been fitted on these labels, and what to give instead."""

    cause: str
    advice: str


def find_memorised(data: PreparedData, scores: LabelScores) -> Memorised | None:
    """`scores` are those of the labels as given, before any decision."""
    labels, view = scores.labels, scores.views[0]
    assert isinstance(view, ProbeView)
    rows = Observed.of(labels).rows
    if data.classes and data.features is not None:
        columns = np.array([data.classes.index(name) for name in labels.names])
        probs = softmax(data.features[rows], axis=1)
        what, sign = "probabilities", sign_in_probabilities(probs, columns[labels.given[rows]])
        advice = "out-of-sample probabilities, as from cross-validation, or leave out --pred-probs"
    else:
        tested = view.plain[held_out(data.index.splits) & ~labels.training]
        sign = sign_in_features(view.plain[rows], labels.columns[rows], tested)
        what = "features"
        advice = "features from a model that never saw these labels, or leave out --embeddings"
    if sign is None:
        return None
    return Memorised(
        f"the {what} seem to come from a model that was fitted on these labels, since {sign}",
        f"A model that was fitted on these labels repeats the wrong ones. Give {advice}.",
    )
