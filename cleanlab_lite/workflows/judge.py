"""Judge a set's labels. `scan` reports the verdict, and `train` acts on it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from cleanlab_lite.arrays import Floats, Mask, unit_length
from cleanlab_lite.data import mapped
from cleanlab_lite.data.samples import held_out
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.cautions import cautions, remarks
from cleanlab_lite.selection.judging import THRESHOLD, UNSEEN_LOSS, Belief, beyond_share
from cleanlab_lite.selection.labels import Labels, LowestOfEachClass, class_names, label_losses
from cleanlab_lite.selection.loop import Evidence, Learner, Outcome, Stage
from cleanlab_lite.selection.neighbourhood import VOTERS, fits_no_class, vote_logits
from cleanlab_lite.selection.noise import LabelPosterior, estimate_noise, true_classes
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.selection.verdict import Verdict
from cleanlab_lite.settings import Network, Selection
from cleanlab_lite.vision import ranks
from cleanlab_lite.vision.finetune import Refits, usual_epochs
from cleanlab_lite.vision.head import Heads, on_sphere
from cleanlab_lite.vision.neighbours import nearest
from cleanlab_lite.workflows.look import Look
from cleanlab_lite.workflows.rounds import OPENING_ROUNDS, count_rounds, run_aloud
from cleanlab_lite.workflows.tuning import prepare_tuning

MOST_CLASSES = 10_000
SECOND_LOOK_SHARE = 0.08
_SECOND_LOOK_WEIGHT = 0.7
_FEWEST_FOR_SECOND_LOOK = 8
_HEAD_FOLDS = 5


def judge_labels(
    look: Look,
    network: Network,
    selection: Selection,
    out: Path,
    progress: Progress,
    briefly: bool = False,
) -> Verdict:
    """`briefly` holds each round to the usual epochs: a long one would memorise wrong labels."""
    survey = look.survey
    require_classes(survey.labels, survey.splits)
    training, count = fitting_rows(survey.labels, survey.splits), count_folds(look, selection)
    folds = survey.cohort.folds(count)
    if count > 1 and len(np.unique(folds[training])) == 1:
        raise InputError(
            "All the training images are copies of one picture, or in one group, so none can be "
            "judged by the others. Check --group-column, or use --folds 1."
        )
    labels = Labels.of(survey.labels, class_names(survey.labels, training), training, folds)
    if look.tune == "full":
        tuning = prepare_tuning(look, network, labels, selection.seed, out, asdict(selection))
        if briefly:
            epochs = min(tuning.recipe.epochs, usual_epochs(tuning.backbone, tuning.recipe.steps))
            tuning = replace(tuning, recipe=replace(tuning.recipe, epochs=epochs))
        outcome = run_rounds(Refits(tuning, labels.fitted, folds), labels, selection, progress)
        belief = Belief.of(_log_probs(outcome.last), labels, outcome)
    else:
        assert look.features is not None
        belief = _believe_heads(look, look.features, labels, selection, progress)
        if selection.method == "rlvi" and (closer := _second_look(look, belief)) is not None:
            belief = _believe_heads(look, closer, labels, selection, progress)
    return _conclude(look, belief, selection)


def count_folds(look: Look, selection: Selection) -> int:
    return selection.folds or (_HEAD_FOLDS if look.tune == "head" else 1)


def fitting_rows(labels: Sequence[str | None], splits: Sequence[str | None]) -> Mask:
    """The labelled training rows. A set that is all validation or test data judges itself."""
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
    if len(names) > MOST_CLASSES or len(names) == training.sum() > 20:
        raise InputError(
            f"The data has {len(names):,} classes for {training.sum():,} images "
            f"({listing(names, 3)}). The limit is {MOST_CLASSES:,}, of several images each. "
            "Check --label-column."
        )


def run_rounds(
    learner: Learner, labels: Labels, selection: Selection, progress: Progress
) -> Outcome:
    if selection.keep is not None:
        stages = [Stage(LowestOfEachClass(selection.keep, labels), count_rounds(selection))]
    else:
        stages = [
            Stage(LowestOfEachClass(0.5, labels), OPENING_ROUNDS),
            Stage(LabelPosterior(labels, isinstance(learner, Refits)), count_rounds(selection)),
        ]
    return run_aloud(learner, labels.as_given(), stages, progress)


def _believe_heads(
    look: Look, features: Floats, labels: Labels, selection: Selection, progress: Progress
) -> Belief:
    training = np.flatnonzero(labels.training)
    with progress.task("Fitting"):
        features = on_sphere(features, training)
        heads = Heads(features, labels.fitted, labels.balance, labels.folds, look.runtime)
        outcome = run_rounds(heads, labels, selection, progress)
        logits = _log_probs(outcome.last)
        if selection.method == "rlvi":
            # Two opinions whose mistakes differ: the last head's, and the neighbours'.
            noise = estimate_noise(logits, labels)
            voters = nearest(features, training, VOTERS, look.survey.cohort.kin, look.runtime)
            vote = vote_logits(true_classes(noise, logits, labels), labels, *voters)
            logits = noise.temperature * logits + vote
        return Belief.of(logits, labels, outcome)


def _second_look(look: Look, belief: Belief) -> Floats | None:
    """The features, with those of the rows in doubt taken again at a higher resolution."""
    rows = ranks.agree(belief.in_doubt(SECOND_LOOK_SHARE))
    training = belief.labels.training[rows]
    if len(look.sides) < 2 or training.sum() < _FEWEST_FOR_SECOND_LOOK:
        return None
    assert look.embedder and look.survey.images and look.features is not None
    look.embedder.progress.note(f"A second look at the {len(rows):,} images most in doubt")
    features = mapped.unit_rows(look.features)
    close = look.embedder.embed(look.survey.images, look.survey.cohort.rows[rows], look.sides[1])
    change = unit_length(close) - features[rows]
    # What all images gain from the resolution says nothing of their class.
    features[rows] += _SECOND_LOOK_WEIGHT * (change - change[training].mean(axis=0))
    return features


def _conclude(look: Look, belief: Belief, selection: Selection) -> Verdict:
    labels, threshold = belief.labels, None
    if selection.keep is None:
        threshold = THRESHOLD if selection.threshold is None else selection.threshold
        losses, suspect = belief.losses, belief.inlier_prob < threshold
    else:
        losses = label_losses(_log_probs(belief.outcome.last), labels.given)
        suspect = beyond_share(losses, labels, selection.keep)
    suggested, suggested_prob = belief.suggestions(suspect)
    outlier = np.zeros_like(suspect)
    if look.features is not None:
        outlier = fits_no_class(look.features, belief.posterior.argmax(axis=1), labels)
    return Verdict(
        loss=np.where(labels.given == NO_LABEL, UNSEEN_LOSS, losses),
        inlier_prob=belief.inlier_prob,
        suspect=suspect,
        outlier=outlier,
        noise_rate=belief.noise_rate,
        threshold=threshold,
        rounds=belief.outcome.rounds,
        suggested=[labels.names[number] for number in suggested],
        suggested_prob=suggested_prob,
        remarks=remarks(labels, look.survey.labels),
        warnings=list(cautions(belief, look.survey.labels, look.tune)),
    )


def _log_probs(evidence: Evidence) -> Floats:
    assert evidence.log_probs is not None
    return evidence.log_probs
