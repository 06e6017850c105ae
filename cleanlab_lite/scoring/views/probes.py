"""Score labels with linear probes on fixed features."""

from abc import abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.images import memmap
from cleanlab_lite.scoring.rounds import run_label_rounds
from cleanlab_lite.scoring.views.provider import Stack, ViewProvider
from cleanlab_lite.selection.label_noise.calibration import infer_classes
from cleanlab_lite.selection.label_noise.candidates import MAX_DENSE_CLASSES
from cleanlab_lite.selection.label_noise.knn_vote import NEIGHBOURS, vote_logits
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import View
from cleanlab_lite.selection.label_noise.reliability import error_rate
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.discriminant import Discriminants

MAX_WIDTH = 512
"""Wider features are cut to this many principal components, since a head's cost is cubic in it."""

PATCHES_ABOVE_ERROR = 0.05
"""This only saves time, since the stack gives no weight to a view that does not help."""


@dataclass(frozen=True, kw_only=True)
class ProbeView(View):
    """A view that can be refitted: its centred `features`, and their nearest rows and cosines."""

    features: Floats
    neighbours: tuple[Ints, Floats] | None


class ProbeProvider(ViewProvider):
    """Runs the selection loop with cross-validated heads on some fixed features."""

    asks_neighbours = False
    """Whether RLVI adds the vote of each row's nearest neighbours."""

    @abstractmethod
    def features(self) -> Floats:
        """(n, d), for the readable rows."""

    def fit(self, stack: Stack) -> View:
        data, labels, features = self.data, stack.labels, self.features()
        training, group_ids = np.flatnonzero(labels.training), data.index.readable.group_ids
        with self.run.progress.task("Fitting"):
            features, neighbours = centred(features, training), None
            if self.asks_neighbours and self.run.selection.method == "rlvi":
                neighbours = nearest(features, training, NEIGHBOURS, group_ids, data.runtime)
            unfitted = ProbeView(self.name, np.empty(0), features=features, neighbours=neighbours)
            return self.refit(unfitted, labels)

    def refit(self, view: View, labels: Labels) -> View:
        assert isinstance(view, ProbeView)
        self.run.progress.detail(f"Rounds on the view '{self.name}'")
        heads = Discriminants(view.features, labels, self.data.runtime)
        loop = run_label_rounds(heads, labels, self.run)
        robust = [loop.last.log_probs]
        if view.neighbours:
            posterior = infer_classes(robust[0], labels)
            robust.append(vote_logits(posterior, labels, *view.neighbours))
        return replace(view, plain=loop.first.log_probs, robust=robust, rounds=loop.rounds)


class Features(ProbeProvider):
    name = "features"
    asks_neighbours = True

    def applies(self) -> bool:
        return self.data.pixels is None

    def features(self) -> Floats:
        assert self.data.features is not None
        return self.data.features


class PatchTokens(ProbeProvider):
    """The patch tokens were cached with the features, so they cost only the rounds."""

    name = "patch_tokens"

    def applies(self) -> bool:
        return self.may_add_to_backbone and self.data.backbone.has_patch_view

    def is_worthwhile(self, stack: Stack) -> bool:
        return bool(stack.labels.folds.any()) and error_rate(stack.scores) > PATCHES_ABOVE_ERROR

    def features(self) -> Floats:
        return self.data.embed(self.data.images, self.data.index.readable.rows, patches=True)


def with_shortlist(labels: Labels, features: Floats | None, runtime: Runtime) -> Labels:
    """With many classes, choose the few on which each row is scored."""
    if features is None or len(labels.names) <= MAX_DENSE_CLASSES:
        return labels
    heads = Discriminants(centred(features, np.flatnonzero(labels.training)), labels, runtime)
    return replace(labels, shortlist=heads.shortlist())


def centred(features: Floats, training: Ints) -> Floats:
    features = memmap.center_and_normalize(features, training)
    if features.shape[1] <= MAX_WIDTH:
        return features
    return memmap.principal_components(features, training, MAX_WIDTH)
