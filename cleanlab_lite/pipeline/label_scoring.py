"""Score a set's labels. `scan` reports the scores, and `train` acts on them."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from cleanlab_lite.pipeline.box_scoring import context_features, trust_unplaced
from cleanlab_lite.pipeline.classes import encode_labels, first_copies
from cleanlab_lite.pipeline.extra_views import add_views
from cleanlab_lite.pipeline.feedback import Feedback
from cleanlab_lite.pipeline.fine_tuning import make_fine_tuner
from cleanlab_lite.pipeline.flagging import LabelFit, flag_suspects, is_off_topic
from cleanlab_lite.pipeline.off_topic_scoring import find_off_topic
from cleanlab_lite.pipeline.prepared import (
    BoxData,
    FeatureData,
    FineTuneData,
    FrozenBackboneData,
    ProbabilityData,
)
from cleanlab_lite.pipeline.probing import (
    probe_view,
    reembed_uncertain,
    refit_view,
    with_shortlist,
)
from cleanlab_lite.pipeline.rounds import count_folds, run_label_rounds
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.pipeline.tag_scoring import TagScorer
from cleanlab_lite.pipeline.vote_scoring import weigh_votes
from cleanlab_lite.report.decisions.decision import Decisions
from cleanlab_lite.report.text import plural
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores, View
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.vision.training.finetune import RetrainLearner

LabelledData = FeatureData | FineTuneData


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
        details = {}
        if data.index.samples.votes:
            weighed, details["annotators"] = weigh_votes(fit.scores, data, self.run)
            fit = replace(fit, scores=weighed, original=np.arange(len(fit.original)))
        scores = replace(flag_suspects(data, fit, feedback, self.run.selection), details=details)
        scores = trust_unplaced(scores, data) if isinstance(data, BoxData) else scores
        scores = feedback.settle(scores, data.index.labels)
        return replace(
            scores, noise_rate=float(1 - scores.inlier_prob[self._given.training].mean())
        )

    @cached_property
    def _given(self) -> Labels:
        return encode_labels(self.data.index, count_folds(self.data, self.run.selection))

    @cached_property
    def _first_fit(self) -> LabelFit:
        return self._fit(self._given)

    def _fit(self, labels: Labels) -> LabelFit:
        data = self.data
        run = self.run
        original = first_copies(self.data.index, labels.given, labels.training)
        distinct, infers = original == np.arange(len(original)), run.selection.keep is None
        labels = with_shortlist(labels.excluding(~distinct), data.features, data.runtime)
        scores, off_topic_prob, arrays = None, None, data.runtime.arrays
        if isinstance(data, ProbabilityData):
            views = [
                probe_view("features", data.features, data, labels, run),
                _own_view(data, labels),
            ]
            return LabelFit(LabelScores.of(views, labels, arrays), None, original)
        if data.features is not None and (isinstance(data, FeatureData) or infers):
            view = probe_view("features", data.features, data, labels, run)
            scores = LabelScores.of([view], labels, arrays)
            off_topic_prob = find_off_topic(data, data.features, scores, original)
        on_topic = ~is_off_topic(off_topic_prob, len(distinct))
        if infers and not on_topic[labels.training].all():
            left_out = plural(
                int(np.sum(~on_topic)),
                "off-topic row" if isinstance(data, BoxData) else "off-topic image",
            )
            run.progress.note(f"Leaving {left_out} out of the fits")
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
                run.progress.note("Running the rounds again, with those changes")
                view = probe_view("features", features, data, labels, run)
                scores = LabelScores.of([view], labels, arrays)
            if isinstance(data, BoxData):
                run.progress.note("Running the rounds on the boxes' sizes and surroundings alone")
                view = probe_view("context", context_features(data), data, labels, run)
                scores = LabelScores.of([*scores.views, view], labels, arrays)
            elif isinstance(data, FrozenBackboneData):
                scores = add_views(data, scores, run)
        return LabelFit(scores, off_topic_prob, original)

    def _refit(self, data: FeatureData, labels: Labels) -> LabelFit:
        first, original = self._first_fit, first_copies(data.index, labels.given, labels.training)
        labels, prob = labels.excluding(original != np.arange(len(original))), first.off_topic_prob
        if is_off_topic(prob, len(original))[labels.confirmed].any():
            # The images that were kept widen what is on topic.
            as_before = replace(labels, shortlist=first.scores.labels.shortlist)
            prob = find_off_topic(
                data, data.features, replace(first.scores, labels=as_before), original
            )
        if self.run.selection.keep is None:
            labels = labels.excluding(is_off_topic(prob, len(original)))
        with self.run.progress.task("Fitting to the decisions"):
            labels = with_shortlist(labels, data.features, data.runtime)
            views = [refit_view(view, data, labels, self.run) for view in first.scores.views]
            if isinstance(data, ProbabilityData):  # Its columns follow the new shortlist.
                views[-1] = _own_view(data, labels)
            prob = None if prob is None else prob * ~labels.confirmed
            return LabelFit(LabelScores.of(views, labels, data.runtime.arrays), prob, original)


Scorer = LabelScorer | TagScorer


def make_scorer(data: LabelledData, run: Run, cap_epochs: bool = False) -> Scorer:
    if data.index.samples.multi_label and isinstance(data, FeatureData):
        return TagScorer(data, run)
    return LabelScorer(data, run, cap_epochs)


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
