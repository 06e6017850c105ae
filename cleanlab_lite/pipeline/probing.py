"""Score labels with linear probes on fixed features."""

from dataclasses import dataclass, replace

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.data import memmap
from cleanlab_lite.pipeline.prepared import PreparedData
from cleanlab_lite.pipeline.rounds import run_label_rounds
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.selection.label_noise.calibration import infer_classes
from cleanlab_lite.selection.label_noise.candidates import MAX_DENSE_CLASSES
from cleanlab_lite.selection.label_noise.knn_vote import NEIGHBOURS, vote_logits
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import View
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.discriminant import Discriminants

MAX_WIDTH = 512
"""Wider features are cut to this many principal components, since a head's cost is cubic in it."""


@dataclass(frozen=True, kw_only=True)
class ProbeView(View):
    """A view that can be refitted: its centred `features`, and their nearest rows and cosines."""

    features: Floats
    neighbours: tuple[Ints, Floats] | None


def with_shortlist(labels: Labels, features: Floats | None, runtime: Runtime) -> Labels:
    """With many classes, choose the few on which each row is scored."""
    if features is None or len(labels.names) <= MAX_DENSE_CLASSES:
        return labels
    heads = Discriminants(_centred(features, labels), labels, runtime)
    return replace(labels, shortlist=heads.shortlist())


def probe_view(
    name: str, features: Floats, data: PreparedData, labels: Labels, run: Run, vote: bool = False
) -> View:
    """Run the loop with cross-validated heads. With `vote`, RLVI adds the neighbours' vote."""
    training, group_ids = np.flatnonzero(labels.training), data.index.readable.group_ids
    with run.progress.task("Fitting"):
        features, neighbours = _centred(features, labels), None
        if vote and run.selection.method == "rlvi":
            neighbours = nearest(features, training, NEIGHBOURS, group_ids, data.runtime)
        unfitted = ProbeView(name, np.empty(0), features=features, neighbours=neighbours)
        return refit_view(unfitted, data, labels, run)


def refit_view(view: View, data: PreparedData, labels: Labels, run: Run) -> View:
    """Fit a view's probes to `labels`. A view that has none stays as it is."""
    if not isinstance(view, ProbeView):
        return view
    loop = run_label_rounds(Discriminants(view.features, labels, data.runtime), labels, run)
    robust = [loop.last.log_probs]
    if view.neighbours:
        posterior = infer_classes(robust[0], labels)
        robust.append(vote_logits(posterior, labels, *view.neighbours))
    return replace(view, plain=loop.first.log_probs, robust=robust, rounds=loop.rounds)


def _centred(features: Floats, labels: Labels) -> Floats:
    training = np.flatnonzero(labels.training)
    features = memmap.center_and_normalize(features, training)
    if features.shape[1] <= MAX_WIDTH:
        return features
    return memmap.principal_components(features, training, MAX_WIDTH)
