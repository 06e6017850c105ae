"""The ways in which `train` fits its model: a head, a whole network, or a network in a loop."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace

import numpy as np

from cleanlab_lite.arrays import Floats
from cleanlab_lite.errors import InputError
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.rounds import run_label_rounds, run_with_progress
from cleanlab_lite.scoring.scorer import Scorer
from cleanlab_lite.scoring.views.network import make_fine_tuner
from cleanlab_lite.scoring.views.probes import with_shortlist
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import Round, Stage, Targets
from cleanlab_lite.selection.rules import EpochWeights, lowest_loss
from cleanlab_lite.training.evaluation import EvalSet
from cleanlab_lite.vision.centres import MAX_ROWS, Centres
from cleanlab_lite.vision.classifier import Classifier, LastLayer
from cleanlab_lite.vision.features import FeatureExtractor
from cleanlab_lite.vision.inference import Inference
from cleanlab_lite.vision.training.finetune import EpochLearner, FineTuner, RetrainLearner
from cleanlab_lite.vision.training.trainer import Trainer

_VALIDATION_SHARE = 0.1  # The customary tenth.


@dataclass(frozen=True)
class Fit:
    """A trained model and its rows' `weights`. `layer` is set if only a head was fitted."""

    classifier: Classifier
    weights: Floats
    layer: LastLayer | None = None
    rounds: list[Round] = field(default_factory=list)
    held_back: int = 0
    """The number of good rows that were kept out of training, for validation."""

    def predict(self, eval_set: EvalSet, extractor: FeatureExtractor) -> list[str]:
        """As `ilfb predict` would. A head's features are cached, so a second head costs nothing."""
        images, rows, classifier = eval_set.images, eval_set.rows, self.classifier
        if self.layer:
            features = extractor.in_full_precision().extract(images, rows, classifier.image_size)
            return classifier.decide(self.layer.logits(features))[0]
        inference = Inference(classifier, extractor.runtime, extractor.progress)
        return [each.label for each in inference.predict(images, rows)]

    def centres(self, scorer: Scorer, labels: Labels) -> Centres:
        """Of the first rows of each class that were trained on. Having no tag is a class too."""
        data, number, sizes = scorer.data, dict[str, int](), Counter[str]()
        classes: dict[int, list[int]] = {}
        for row in np.flatnonzero(self.weights > 0).tolist():
            names = self.classifier.annotation.names_in(labels.names[labels.given[row]]) or ("",)
            if any(sizes[name] < MAX_ROWS for name in names):
                classes[row] = [number.setdefault(name, len(number)) for name in names]
                sizes.update(names)
        rows, index = np.array([*classes]), data.index
        if self.layer and data.features is not None:
            features = data.features[rows]
        else:
            inference = Inference(self.classifier, data.runtime, scorer.run.progress)
            features = inference.features(data.images, index.readable.rows[rows])
        groups = index.readable.group_ids if index.similar is None else index.similar
        return Centres.fit(features, [*classes.values()], groups[rows])


@dataclass(frozen=True)
class Fitter:
    """Fits classifiers on one set. `given` are its labels before cleaning."""

    scorer: Scorer
    given: Labels

    def fit(self, name: str, labels: Labels, weights: Floats, selects: bool = False) -> Fit:
        """Fit a head or a whole network. If `selects`, a network trains inside the loop."""
        data, run = self.scorer.data, self.scorer.run
        if data.pixels is None:
            return _fit_head(self.scorer, labels, weights)
        job = (name, labels.fitted.tolist(), weights.tolist(), asdict(run.selection), selects)
        tuner = make_fine_tuner(data, self.given, run, *job)
        labels = with_shortlist(labels, data.features, data.runtime)
        if not selects:
            return _fit_network(tuner, name, labels, weights)
        if run.selection.method == "ilfb":
            return _fit_in_rounds(tuner, labels, run)
        return _fit_with_epoch_weights(tuner, labels, weights)


def _fit_head(scorer: Scorer, labels: Labels, weights: Floats) -> Fit:
    data = scorer.data
    assert data.features is not None
    backbone, image_size = data.backbone, data.image_size
    with scorer.run.progress.task("Fitting the head"):
        layer, classes = scorer.fit_head(data.features, labels, weights)
        model = backbone.build(image_size, len(classes))
    if not layer.copy_into(model):
        raise InputError(
            f"{backbone.name} has no plain last layer to hold a head. "
            "Use --tune full, or another --backbone."
        )
    annotation = data.index.samples.annotation_type
    return Fit(Classifier(model, backbone, image_size, classes, annotation), weights, layer)


def _fit_network(tuner: FineTuner, name: str, labels: Labels, weights: Floats) -> Fit:
    return _fit_of(tuner, tuner.fit(name, labels, Targets(weights)), labels, weights)


def _fit_in_rounds(tuner: FineTuner, labels: Labels, run: Run) -> Fit:
    """ILFB as in its paper: the last round's network is the result."""
    learner = RetrainLearner(tuner, labels)
    result = run_label_rounds(learner, labels, run)
    # That round's last checkpoint is still there, so this trains no further.
    name = RetrainLearner.name(len(result.rounds) - 1)
    return replace(_fit_network(tuner, name, labels, result.targets.weights), rounds=result.rounds)


def _fit_with_epoch_weights(tuner: FineTuner, labels: Labels, weights: Floats) -> Fit:
    """RLVI with per-epoch weights. Classes of ten or more give a tenth for validation."""
    val_mask = lowest_loss(np.zeros(len(weights)), labels.fitted, _VALIDATION_SHARE)
    val_mask &= (_VALIDATION_SHARE * labels.counts[labels.given] >= 1) & ~labels.trusted
    start = Targets(weights * ~val_mask)
    learner = EpochLearner(tuner, "the model", labels, start)
    rule = EpochWeights(start.weights, labels.columns, val_mask, labels.trusted)
    stage = Stage(rule, tuner.config.epochs - 1)
    result = run_with_progress(learner, start, [stage], tuner.progress)
    fit = _fit_of(tuner, learner.trainer, labels, start.weights)
    return replace(fit, rounds=result.rounds, held_back=int(val_mask.sum()))


def _fit_of(tuner: FineTuner, trainer: Trainer, labels: Labels, weights: Floats) -> Fit:
    classifier = Classifier(trainer.model, tuner.backbone, tuner.pixels.image_size, labels.names)
    return Fit(classifier, weights)
