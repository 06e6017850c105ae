"""Score labels with linear probes on fixed features."""

from dataclasses import dataclass, replace

import numpy as np

from cleanlab_lite import ranks
from cleanlab_lite.arrays import Floats, Ints, Mask, l2_normalize
from cleanlab_lite.data import memmap
from cleanlab_lite.pipeline.prepared import FrozenBackboneData, PreparedData
from cleanlab_lite.pipeline.rounds import run_label_rounds
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.selection.label_noise.candidates import MAX_DENSE_CLASSES
from cleanlab_lite.selection.label_noise.em import infer_classes
from cleanlab_lite.selection.label_noise.knn_vote import NEIGHBOURS, vote_logits
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores, View
from cleanlab_lite.selection.loop import Learner
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import Runtime
from cleanlab_lite.vision.training.discriminant import Discriminants
from cleanlab_lite.vision.training.linear_probe import LinearProbes

REEMBED_SHARE = 0.08
_REEMBED_WEIGHT = 0.7
_MIN_REEMBED_ROWS = 8


@dataclass(frozen=True, kw_only=True)
class ProbeView(View):
    """A view that can be refitted: its centred `features`, and their nearest rows and cosines."""

    features: Floats
    neighbours: tuple[Ints, Floats] | None


def with_shortlist(labels: Labels, features: Floats | None, runtime: Runtime) -> Labels:
    """With many classes, choose the few on which each row is scored."""
    if features is None or len(labels.names) <= MAX_DENSE_CLASSES:
        return labels
    features = memmap.center_and_normalize(features, np.flatnonzero(labels.training))
    return replace(labels, shortlist=Discriminants(features, labels, runtime).shortlist())


def make_probes(features: Floats, labels: Labels, runtime: Runtime) -> Learner:
    if labels.candidates.complete:
        return LinearProbes(features, labels.fitted, labels.balance, labels.folds, runtime)
    return Discriminants(features, labels, runtime)


def probe_view(name: str, features: Floats, data: PreparedData, labels: Labels, run: Run) -> View:
    """Run the loop with cross-validated probes. RLVI then adds the nearest neighbours' vote."""
    training, group_ids = np.flatnonzero(labels.training), data.index.readable.group_ids
    with run.progress.task("Fitting"):
        features = memmap.center_and_normalize(features, training)
        neighbours = None
        if run.selection.method == "rlvi":
            neighbours = nearest(features, training, NEIGHBOURS, group_ids, data.runtime)
        unfitted = ProbeView(name, np.empty(0), features=features, neighbours=neighbours)
        return refit_view(unfitted, data, labels, run)


def refit_view(view: View, data: PreparedData, labels: Labels, run: Run) -> View:
    """Fit a view's probes to `labels`. A view that has none stays as it is."""
    if not isinstance(view, ProbeView):
        return view
    loop = run_label_rounds(
        make_probes(view.features, labels, data.runtime), labels, run, data.runtime
    )
    robust = [loop.last.log_probs]
    if view.neighbours:
        posterior = infer_classes(robust[0], labels, data.runtime.arrays)
        robust.append(vote_logits(posterior, labels, *view.neighbours))
    return replace(view, plain=loop.first.log_probs, robust=robust, rounds=loop.rounds)


def reembed_uncertain(
    data: FrozenBackboneData, scores: LabelScores, among: Mask, original: Ints
) -> Floats:
    """The features, with higher-resolution ones blended into the most uncertain rows of `among`.

    A copy is treated like its `original` row. With too few such rows, nothing changes.
    """
    chosen = ranks.broadcast(scores.most_uncertain(REEMBED_SHARE, among))
    rows = np.flatnonzero(np.isin(original, chosen))
    training, size = scores.labels.training[rows], data.image_sizes[-1]
    if len(data.image_sizes) < 2 or training.sum() < _MIN_REEMBED_ROWS:
        return data.features
    data.extractor.progress.note(f"Embedding the {len(rows):,} most uncertain images at {size} px")
    features = memmap.normalize_rows(data.features)
    larger = data.extractor.extract(data.images, data.index.readable.rows[rows], size)
    change = l2_normalize(larger) - features[rows]
    # The shift that all images share comes from the resolution, and says nothing of the class.
    features[rows] += _REEMBED_WEIGHT * (change - change[training].mean(axis=0))
    return features
