"""The ways in which `train` fits its model: a head, a whole network, or a network in a loop."""

from dataclasses import dataclass, field, replace

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.errors import InputError
from cleanlab_lite.selection.labels import Labels
from cleanlab_lite.selection.loop import Round, Stage, Targets
from cleanlab_lite.selection.rules import lowest_loss
from cleanlab_lite.selection.truncation import EpochWeights
from cleanlab_lite.settings import Selection
from cleanlab_lite.vision.classifier import Classifier, LastLayer, fit_last_layer
from cleanlab_lite.vision.finetune import Epochs, Refits, Tuning
from cleanlab_lite.vision.predictions import predict
from cleanlab_lite.vision.trainer import Trainer
from cleanlab_lite.workflows.exam import Exam
from cleanlab_lite.workflows.judge import run_rounds
from cleanlab_lite.workflows.look import Look
from cleanlab_lite.workflows.rounds import run_aloud

_WATCHED_SHARE = 0.1


@dataclass(frozen=True)
class Fit:
    """`weights` are those of the cohort's rows. `layer` is set if nothing else was trained."""

    classifier: Classifier
    weights: Floats
    layer: LastLayer | None = None
    rounds: list[Round] = field(default_factory=list)
    held_back: int = 0
    """Good rows that were left out of training, to watch it."""

    def answers(self, exam: Exam, look: Look) -> Ints:
        embedder = look.embedder
        assert embedder
        if self.layer:
            features = embedder.embed(exam.images, exam.rows, self.classifier.side)
            return self.layer.logits(features).argmax(axis=1)
        return predict(self.classifier, exam.images, exam.rows, look.runtime, embedder.progress)[0]


def fit_head(look: Look, labels: Labels, weights: Floats) -> Fit:
    assert look.embedder and look.features is not None
    backbone, side, classes = look.embedder.backbone, look.sides[0], labels.names
    with look.embedder.progress.task("Fitting the head"):
        targets = Targets(weights)
        layer = fit_last_layer(look.features, labels.fitted, len(classes), targets, look.runtime)
        model = backbone.build(side, len(classes))
    if not layer.copy_into(model):
        raise InputError(
            f"{backbone.name} has no plain last layer to hold a head. "
            "Use --tune full, or another --backbone."
        )
    return Fit(Classifier(model, backbone, side, classes), weights, layer)


def fit_network(tuning: Tuning, name: str, labels: Labels, weights: Floats) -> Fit:
    return _fit_of(tuning, tuning.fit(name, labels.fitted, Targets(weights)), labels, weights)


def fit_in_rounds(tuning: Tuning, labels: Labels, selection: Selection) -> Fit:
    """The paper's ILFB: the network of the last round is the result."""
    learner = Refits(tuning, labels.fitted, labels.folds)
    outcome = run_rounds(learner, labels, selection, tuning.progress)
    # That round's last checkpoint is still there, so this trains no further.
    fit = fit_network(tuning, Refits.name(len(outcome.rounds) - 1), labels, outcome.targets.weights)
    return replace(fit, rounds=outcome.rounds)


def fit_with_epoch_weights(tuning: Tuning, labels: Labels, weights: Floats) -> Fit:
    """The slides' RLVI. A tenth of each class, the first in the random order, tells when to cut."""
    watched = lowest_loss(np.zeros(len(weights)), labels.fitted, _WATCHED_SHARE) & ~labels.trusted
    start = Targets(weights * ~watched)
    learner = Epochs(tuning, "the model", labels.fitted, start)
    stage = Stage(EpochWeights(start.weights, labels.fitted, watched), tuning.recipe.epochs - 1)
    outcome = run_aloud(learner, start, [stage], tuning.progress)
    fit = _fit_of(tuning, learner.trainer, labels, start.weights)
    return replace(fit, rounds=outcome.rounds, held_back=int(watched.sum()))


def _fit_of(tuning: Tuning, trainer: Trainer, labels: Labels, weights: Floats) -> Fit:
    return Fit(Classifier(trainer.model, tuning.backbone, tuning.pack.side, labels.names), weights)
