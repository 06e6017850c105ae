"""Turn a fit's posterior into each row's scores and flags."""

from dataclasses import dataclass

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.prepare.own_model import Memorised
from cleanlab_lite.scoring.views.probes import ProbeView
from cleanlab_lite.scoring.warnings import reliability_warning, scan_warnings, unscored_reasons
from cleanlab_lite.selection import off_topic
from cleanlab_lite.selection.correction import correct, log_odds
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores, beyond_keep
from cleanlab_lite.selection.label_noise.reliability import assess
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.settings import SelectionConfig

_UNSEEN_LOSS = -np.log(1e-6)
"""The loss of a label that no training row has, which no model can predict."""


@dataclass(frozen=True)
class LabelFit:
    """`original` is each row's first duplicate, which stands for it in `scores`."""

    scores: LabelScores
    off_topic_prob: Floats | None
    original: Ints


def is_off_topic(prob: Floats | None, count: int) -> Mask:
    return np.zeros(count, bool) if prob is None else prob >= off_topic.OFF_TOPIC_CUT


def _corrected(
    scores: LabelScores,
    inlier_prob: Floats,
    on_topic: Floats,
    feedback: Feedback,
    data: PreparedData,
) -> Floats:
    """Learn where the model errs, from its opinion of the labels that the reviewer saw."""
    labels, pick = scores.labels, scores.labels.candidates.pick
    seen = Labels.of(data.index.labels, labels.names, labels.training, labels.folds).given
    unaided = scores.noise.posterior(scores.log_probs, seen, labels.candidates)
    prob = np.where(labels.confirmed, pick(unaided, seen) * on_topic, inlier_prob)
    fits = [scores.log_probs, *(view.plain for view in scores.views)]
    statistics = [log_odds(np.exp(x)) for fit in fits for x in (pick(fit, seen), fit.max(axis=1))]
    features = [view.features for view in scores.views if isinstance(view, ProbeView)]
    known, good = feedback.known & (seen != NO_LABEL), feedback.right(data.index.labels)
    return np.where(labels.trusted, 1, correct(prob, known, good, features, statistics))


def flag_suspects(
    data: PreparedData,
    fit: LabelFit,
    feedback: Feedback,
    selection: SelectionConfig,
    memorised: Memorised | None,
    *,
    off_topic_needs_labels: bool,
    suggests_other_class: bool,
) -> SampleScores:
    """The last two are those of `ClassScorer`."""
    scores, off_topic_prob, original = fit.scores, fit.off_topic_prob, fit.original
    # Duplicates get one score, so that cleaning cannot keep the luckiest one of a wrong label.
    scores = scores.of_rows(original)
    labels, (reliability, cause) = scores.labels, assess(scores)
    way_out = []
    if memorised and reliability != "none":
        reliability, cause, way_out = "weak", memorised.cause, [memorised.advice]
    if reliability == "none" and off_topic_needs_labels:
        off_topic_prob = None
    on_topic_prob = np.ones(len(original)) if off_topic_prob is None else 1 - off_topic_prob
    outlier = is_off_topic(off_topic_prob, len(original))
    labelled = labels.given != NO_LABEL
    # If the reliability is `none`, no row is a suspect, so that cleaning drops none.
    inlier_prob = np.where(
        labelled & (reliability != "none"), scores.inlier_prob * on_topic_prob, 1
    )
    if feedback and reliability != "none":
        inlier_prob = _corrected(scores, inlier_prob, on_topic_prob, feedback, data)[original]
    threshold = selection.threshold_or(scores.threshold)
    if selection.keep is None:
        losses, suspect = scores.losses, inlier_prob < threshold
    else:
        losses = labels.losses(scores.views[0].robust[0])
        suspect = beyond_keep(np.where(outlier, np.inf, losses), labels, selection.keep, original)
    suggested, suggested_prob = scores.suggestions(suspect & suggests_other_class)
    advice = reliability_warning(reliability, cause, data.model)
    unscored = unscored_reasons(labels, data.index.labels)
    if reliability == "none":
        rows = np.flatnonzero(labelled & ~suspect).tolist()
        unscored = dict.fromkeys(rows, f"not scored: {cause}") | unscored
    return SampleScores(
        loss=np.where(labelled, losses, _UNSEEN_LOSS),
        inlier_prob=inlier_prob,
        suspect=suspect,
        outlier=outlier,
        noise_rate=scores.noise_rate,
        threshold=threshold,
        rounds=list(scores.views[0].rounds),
        suggested=[labels.names[number] for number in suggested],
        suggested_prob=suggested_prob * on_topic_prob,
        unscored_reasons=unscored,
        warnings=[*advice, *way_out, *scan_warnings(scores, data.index.labels, reliability)],
        off_topic_prob=off_topic_prob,
        reliability=reliability,
        views={name: round(share, 3) for name, share in scores.view_weights.items()},
    )
