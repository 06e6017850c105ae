"""Score a set's labels. `scan` reports the scores, and `train` acts on them."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np

from cleanlab_lite.arrays import Mask
from cleanlab_lite.data.samples import held_out
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.pipeline.fine_tuning import make_fine_tuner
from cleanlab_lite.pipeline.prepare import FeatureData, FineTuneData, FrozenBackboneData
from cleanlab_lite.pipeline.probing import reembed_uncertain, score_with_probes
from cleanlab_lite.pipeline.rounds import run_label_rounds
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.report.warnings import scan_warnings, unscored_reasons
from cleanlab_lite.selection.label_noise.knn_vote import far_from_classes
from cleanlab_lite.selection.label_noise.labels import Labels, class_names, label_losses
from cleanlab_lite.selection.label_noise.posterior import THRESHOLD, LabelScores, beyond_keep
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.settings import SelectionConfig
from cleanlab_lite.vision.training.finetune import RetrainLearner

LabelledData = FeatureData | FineTuneData

MAX_CLASSES = 10_000
_PROBE_FOLDS = 5
_UNSEEN_LOSS = -np.log(1e-6)
"""The loss of a label that no training row has, which no model can predict."""


def score_labels(data: LabelledData, run: Run, cap_epochs: bool = False) -> SampleScores:
    """Run the selection loop, and give each readable row its scores.

    `cap_epochs` limits each round to the default epochs, since a long one memorises wrong labels.
    """
    labels = _encode_labels(data, count_folds(data, run.selection))
    if isinstance(data, FineTuneData):
        tuner = make_fine_tuner(data, labels, run, asdict(run.selection))
        tuner = tuner.capped() if cap_epochs else tuner
        loop = run_label_rounds(RetrainLearner(tuner, labels.fitted, labels.folds), labels, run)
        scores = LabelScores.of(loop.last.log_probs, labels, loop)
    else:
        scores = score_with_probes(data, labels, run)
        if isinstance(data, FrozenBackboneData) and run.selection.method == "rlvi":
            refined = reembed_uncertain(data, scores)
            if refined is not data:
                scores = score_with_probes(refined, labels, run)
    return _flag_suspects(data, scores, run.selection)


def count_folds(data: LabelledData, selection: SelectionConfig) -> int:
    return selection.folds or (1 if isinstance(data, FineTuneData) else _PROBE_FOLDS)


def fitting_rows(labels: Sequence[str | None], splits: Sequence[str | None]) -> Mask:
    """Mark the labelled training rows. If there is no training split, all rows are used."""
    labelled = np.array([label is not None for label in labels], dtype=bool)
    training = labelled & ~held_out(splits)
    return training if training.any() else labelled


def require_classes(labels: Sequence[str | None], splits: Sequence[str | None]) -> None:
    training = fitting_rows(labels, splits)
    names = class_names(labels, training)
    if len(names) < 2:
        found = f"only one class to train on, '{names[0]}'" if names else "no labels"
        raise InputError(
            f"The data has {found}, and two classes are needed: a subfolder for each, or a label "
            "column. If the classes lie one folder down, give that folder. To clean a set without "
            "classes, use `ilfb gan`."
        )
    if len(names) > MAX_CLASSES or len(names) == training.sum() > 20:
        raise InputError(
            f"The data has {len(names):,} classes for {training.sum():,} images "
            f"({listing(names, 3)}). The limit is {MAX_CLASSES:,}, of several images each. "
            "Check --label-column."
        )


def _encode_labels(data: LabelledData, n_folds: int) -> Labels:
    index = data.index
    require_classes(index.labels, index.splits)
    training, folds = fitting_rows(index.labels, index.splits), index.readable.folds(n_folds)
    if n_folds > 1 and len(np.unique(folds[training])) == 1:
        raise InputError(
            "All the training images are copies of one picture, or in one group, so none can be "
            "scored by the others. Check --group-column, or use --folds 1."
        )
    return Labels.of(index.labels, class_names(index.labels, training), training, folds)


def _flag_suspects(
    data: LabelledData, scores: LabelScores, selection: SelectionConfig
) -> SampleScores:
    labels, threshold = scores.labels, None
    if selection.keep is None:
        threshold = THRESHOLD if selection.threshold is None else selection.threshold
        losses, suspect = scores.losses, scores.inlier_prob < threshold
    else:
        losses = label_losses(scores.loop.last.log_probs, labels.given)
        suspect = beyond_keep(losses, labels, selection.keep)
    suggested, suggested_prob = scores.suggestions(suspect)
    outlier = np.zeros_like(suspect)
    if data.features is not None:
        outlier = far_from_classes(data.features, scores.posterior.argmax(axis=1), labels)
    return SampleScores(
        loss=np.where(labels.given == NO_LABEL, _UNSEEN_LOSS, losses),
        inlier_prob=scores.inlier_prob,
        suspect=suspect,
        outlier=outlier,
        noise_rate=scores.noise_rate,
        threshold=threshold,
        rounds=scores.loop.rounds,
        suggested=[labels.names[number] for number in suggested],
        suggested_prob=suggested_prob,
        unscored_reasons=unscored_reasons(labels, data.index.labels),
        warnings=list(scan_warnings(scores, data.index.labels, data.model.tune)),
    )
