"""Score a set's labels. `scan` reports the scores, and `train` acts on them."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from cleanlab_lite import ranks
from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.data import memmap
from cleanlab_lite.pipeline.box_scoring import context_features, empty_prob, trust_unplaced
from cleanlab_lite.pipeline.classes import encode_labels, first_copies
from cleanlab_lite.pipeline.extra_views import add_views
from cleanlab_lite.pipeline.feedback import Feedback
from cleanlab_lite.pipeline.fine_tuning import make_fine_tuner
from cleanlab_lite.pipeline.prepare import (
    BoxData,
    FeatureData,
    FineTuneData,
    FrozenBackboneData,
    ProbabilityData,
)
from cleanlab_lite.pipeline.probing import (
    ProbeView,
    probe_view,
    reembed_uncertain,
    refit_view,
    with_shortlist,
)
from cleanlab_lite.pipeline.rounds import run_label_rounds
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.report.decisions.matching import Decisions
from cleanlab_lite.report.warnings import reliability_warning, scan_warnings, unscored_reasons
from cleanlab_lite.selection.correction import correct, log_odds
from cleanlab_lite.selection.label_noise import off_topic
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import THRESHOLD, LabelScores, View, beyond_keep
from cleanlab_lite.selection.label_noise.reliability import assess
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.settings import SelectionConfig
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.training.finetune import RetrainLearner

LabelledData = FeatureData | FineTuneData

_PROBE_FOLDS = 5
_UNSEEN_LOSS = -np.log(1e-6)
"""The loss of a label that no training row has, which no model can predict."""


@dataclass(frozen=True)
class _Fit:
    """`original` is each row's first copy, which stands for it in `scores`."""

    scores: LabelScores
    off_topic_prob: Floats | None
    original: Ints


@dataclass
class LabelScorer:
    """Runs the selection loop, and gives each readable row its scores.

    `cap_epochs` limits each round to the default epochs, since a long one memorises wrong labels.
    """

    data: LabelledData
    run: Run
    cap_epochs: bool = False

    def score(self, decisions: Decisions) -> SampleScores:
        """With decisions, only the probes are fitted again, unless a class is new.

        So the costly views come from the cache, and a second call takes seconds.
        """
        data, feedback = self.data, Feedback.of(self.data.index, decisions)
        labels = feedback.correct(data.index, self._given)
        if labels is self._given:
            fit = self._first_fit
        elif isinstance(data, FeatureData) and labels.names == self._given.names:
            fit = self._refit(data, labels)
        else:
            fit = self._fit(labels)
        scores = feedback.settle(
            _flag_suspects(data, fit, feedback, self.run.selection), data.index.labels
        )
        scores = trust_unplaced(scores, data) if isinstance(data, BoxData) else scores
        return replace(
            scores, noise_rate=float(1 - scores.inlier_prob[self._given.training].mean())
        )

    @cached_property
    def _given(self) -> Labels:
        return encode_labels(self.data.index, count_folds(self.data, self.run.selection))

    @cached_property
    def _first_fit(self) -> _Fit:
        return self._fit(self._given)

    def _fit(self, labels: Labels) -> _Fit:
        data, run, original = self.data, self.run, first_copies(self.data.index, labels)
        distinct, infers = original == np.arange(len(original)), run.selection.keep is None
        labels = with_shortlist(labels.excluding(~distinct), data.features, data.runtime)
        scores, off_topic_prob, arrays = None, None, data.runtime.arrays
        if isinstance(data, ProbabilityData):
            views = [
                probe_view("features", data.features, data, labels, run),
                _own_view(data, labels),
            ]
            return _Fit(LabelScores.of(views, labels, arrays), None, original)
        if data.features is not None and (isinstance(data, FeatureData) or infers):
            view = probe_view("features", data.features, data, labels, run)
            scores = LabelScores.of([view], labels, arrays)
            off_topic_prob = _off_topic_prob(data, data.features, scores, original)
        on_topic = ~_is_off_topic(off_topic_prob, len(distinct))
        if infers and not on_topic[labels.training].all():
            run.progress.note(f"Leaving {np.sum(~on_topic):,} off-topic images out of the fits")
            labels = labels.excluding(~on_topic)

        if isinstance(data, FineTuneData):
            view = _network_view(data, labels, run, self.cap_epochs)
            scores = LabelScores.of([view], labels, arrays)
        assert scores
        if isinstance(data, FeatureData) and infers:
            features = data.features
            if isinstance(data, FrozenBackboneData):
                features = reembed_uncertain(data, scores, distinct & on_topic, original)
            if features is not data.features or labels is not scores.labels:
                view = probe_view("features", features, data, labels, run)
                scores = LabelScores.of([view], labels, arrays)
            if isinstance(data, BoxData):
                view = probe_view("context", context_features(data), data, labels, run)
                scores = LabelScores.of([*scores.views, view], labels, arrays)
            elif isinstance(data, FrozenBackboneData):
                scores = add_views(data, scores, run)
        return _Fit(scores, off_topic_prob, original)

    def _refit(self, data: FeatureData, labels: Labels) -> _Fit:
        first, original = self._first_fit, first_copies(data.index, labels)
        labels, prob = labels.excluding(original != np.arange(len(original))), first.off_topic_prob
        if _is_off_topic(prob, len(original))[labels.confirmed].any():
            # The images that were kept widen what is on topic.
            as_before = replace(labels, shortlist=first.scores.labels.shortlist)
            prob = _off_topic_prob(
                data, data.features, replace(first.scores, labels=as_before), original
            )
        if self.run.selection.keep is None:
            labels = labels.excluding(_is_off_topic(prob, len(original)))
        with self.run.progress.task("Fitting to the decisions"):
            labels, arrays = (
                with_shortlist(labels, data.features, data.runtime),
                data.runtime.arrays,
            )
            views = [
                _own_view(data, labels)
                if isinstance(data, ProbabilityData) and view.name == "pred_probs"
                else refit_view(view, data, labels, self.run)
                for view in first.scores.views
            ]
            prob = None if prob is None else prob * ~labels.confirmed
            return _Fit(LabelScores.of(views, labels, arrays), prob, original)


def count_folds(data: LabelledData, selection: SelectionConfig) -> int:
    return selection.folds or (1 if isinstance(data, FineTuneData) else _PROBE_FOLDS)


def _own_view(data: ProbabilityData, labels: Labels) -> View:
    """The user's probabilities as they are. A class that a reviewer added gets the lowest."""
    logits = np.c_[data.features, data.features.min(axis=1)]
    column = {name: at for at, name in enumerate(data.classes)}
    logits = logits[:, [column.get(name, -1) for name in labels.names]]
    return View("pred_probs", labels.candidates.shorten(logits))


def _network_view(data: FineTuneData, labels: Labels, run: Run, cap_epochs: bool) -> View:
    tuner = make_fine_tuner(data, labels, run, asdict(run.selection))
    learner = RetrainLearner(tuner.capped() if cap_epochs else tuner, labels)
    loop = run_label_rounds(learner, labels, run, data.runtime)
    return View("network", loop.first.log_probs, [loop.last.log_probs], loop.rounds)


def _off_topic_prob(
    data: LabelledData, features: Floats, scores: LabelScores, original: Ints
) -> Floats | None:
    """None if the labels say too little of the images to define what is on topic."""
    if isinstance(data, BoxData):
        return empty_prob(data, scores.labels)[original]
    features, labels = memmap.normalize_rows(features), scores.labels
    core = np.flatnonzero(off_topic.class_cores(features, scores))
    if ranks.broadcast(assess(scores)[0] == "none" or len(core) <= off_topic.CORE_NEIGHBOURS):
        return None
    groups, training = data.index.readable.group_ids, np.flatnonzero(labels.training)
    _, cosines = nearest(features, core, off_topic.CORE_NEIGHBOURS, groups, data.runtime)
    neighbours, _ = nearest(features, training, off_topic.NEIGHBOURS, groups, data.runtime)
    found = np.isfinite(cosines)
    similarity = np.where(found, cosines, 0).sum(axis=1) / np.maximum(found.sum(axis=1), 1)
    prob = off_topic.OffTopicModel(labels, similarity, neighbours).probabilities(scores)
    return ranks.broadcast(prob[original])


def _is_off_topic(prob: Floats | None, count: int) -> Mask:
    return np.zeros(count, bool) if prob is None else prob >= off_topic.OFF_TOPIC_CUT


def _corrected(
    scores: LabelScores,
    inlier_prob: Floats,
    on_topic: Floats,
    feedback: Feedback,
    data: LabelledData,
) -> Floats:
    """Learn where the model errs, from its opinion of the labels that the reviewer saw."""
    labels, pick = scores.labels, scores.labels.candidates.pick
    seen = Labels.of(data.index.labels, labels.names, labels.training, labels.folds).given
    unaided = scores.noise.with_hidden_errors(labels.counts).posterior(
        scores.log_probs, seen, labels.candidates
    )
    prob = np.where(labels.confirmed, pick(unaided, seen) * on_topic, inlier_prob)
    fits = [scores.log_probs, *(view.plain for view in scores.views)]
    statistics = [log_odds(np.exp(x)) for fit in fits for x in (pick(fit, seen), fit.max(axis=1))]
    features = [view.features for view in scores.views if isinstance(view, ProbeView)]
    known, good = feedback.known & (seen != NO_LABEL), feedback.right(data.index.labels)
    return np.where(labels.trusted, 1, correct(prob, known, good, features, statistics))


def _flag_suspects(
    data: LabelledData, fit: _Fit, feedback: Feedback, selection: SelectionConfig
) -> SampleScores:
    scores, off_topic_prob, original = fit.scores, fit.off_topic_prob, fit.original
    # Copies get one score, so that cleaning cannot keep the luckiest copy of a wrong label.
    scores = scores.of_rows(original)
    labels, (reliability, cause) = scores.labels, assess(scores)
    on_topic_prob = np.ones(len(original)) if off_topic_prob is None else 1 - off_topic_prob
    outlier = _is_off_topic(off_topic_prob, len(original))
    labelled = labels.given != NO_LABEL
    # Void scores flag nothing, so that cleaning cannot act on them.
    inlier_prob = np.where(
        labelled & (reliability != "none"), scores.inlier_prob * on_topic_prob, 1
    )
    if feedback and reliability != "none":
        inlier_prob = _corrected(scores, inlier_prob, on_topic_prob, feedback, data)[original]
    if selection.keep is None:
        threshold = THRESHOLD if selection.threshold is None else selection.threshold
        losses, suspect = scores.losses, inlier_prob < threshold
    else:
        threshold, losses = None, labels.losses(scores.views[0].robust[0])
        suspect = beyond_keep(np.where(outlier, np.inf, losses), labels, selection.keep, original)
    suggested, suggested_prob = scores.suggestions(suspect)
    advice = reliability_warning(reliability, cause, data.model)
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
        unscored_reasons=unscored_reasons(labels, data.index.labels),
        warnings=[*advice, *scan_warnings(scores, data.index.labels, reliability)],
        off_topic_prob=off_topic_prob,
        reliability=reliability,
        views={name: round(share, 3) for name, share in scores.view_weights.items()},
    )
