"""Score a set's labels. `scan` reports the scores, and `train` acts on them."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property

import numpy as np

from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.pipeline.box_scoring import context_features, unscore_unplaced
from cleanlab_lite.pipeline.classes import encode_labels, first_copies
from cleanlab_lite.pipeline.extra_views import add_patch_view, add_pixel_view
from cleanlab_lite.pipeline.feedback import Feedback
from cleanlab_lite.pipeline.fine_tuning import make_fine_tuner
from cleanlab_lite.pipeline.flagging import LabelFit, flag_suspects, is_off_topic
from cleanlab_lite.pipeline.name_scoring import NameScorer
from cleanlab_lite.pipeline.off_topic_scoring import find_off_topic
from cleanlab_lite.pipeline.own_model import Memorised, find_memorised
from cleanlab_lite.pipeline.prepared import (
    BackboneData,
    BoxData,
    FeatureData,
    FineTuneData,
    FrozenBackboneData,
    ProbabilityData,
)
from cleanlab_lite.pipeline.probing import (
    probe_view,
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
from cleanlab_lite.selection.label_noise.memorisation import contradicted
from cleanlab_lite.selection.label_noise.posterior import LabelScores, View
from cleanlab_lite.selection.scores import Reliability, SampleScores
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
        if fit.names:
            fit = replace(fit, scores=fit.names.add_to(fit.scores))
        details = {}
        if data.index.samples.votes:
            weighed, details["annotators"] = weigh_votes(fit.scores, data, self.run)
            fit = replace(fit, scores=weighed, original=np.arange(len(fit.original)))
        scores = flag_suspects(data, fit, feedback, self.run.selection, self._memorised)
        scores = unscore_unplaced(scores, data) if isinstance(data, BoxData) else scores
        scores = feedback.settle(scores, data.index.labels)
        rate = scores.share_wrong(self._given.training)
        warnings = scores.warnings + (self._names.warnings if self._names else [])
        noise_range = self._noise_range(fit, rate, scores.reliability)
        return replace(
            scores, noise_rate=rate, noise_range=noise_range, warnings=warnings, details=details
        )

    def _noise_range(
        self, fit: LabelFit, rate: float, reliability: Reliability | None
    ) -> tuple[float, float]:
        """The calibration's range, widened for the off-topic images and to hold `rate`."""
        if reliability == "none":
            return 0, 1
        scores, calibration = fit.scores, fit.scores.calibration
        high = 1 if self._memorised else calibration.high + max(rate - calibration.fit.rate, 0)
        if reliability == "weak" and isinstance(self.data, ProbabilityData):
            # The range assumes Gaussian logits, which a forest's or a vote's are far from.
            mistakes = contradicted(scores.log_probs, scores.labels.columns)
            high = max(high, float(mistakes[scores.labels.training].mean()))
        return min(calibration.low, rate), min(high, 1)

    @cached_property
    def _memorised(self) -> Memorised | None:
        if isinstance(self.data, BackboneData):
            return None
        return find_memorised(self.data, self._first_fit.scores)

    @cached_property
    def _given(self) -> Labels:
        return encode_labels(self.data.index, count_folds(self.data, self.run.selection))

    @cached_property
    def _first_fit(self) -> LabelFit:
        return self._fit(self._given)

    @cached_property
    def _names(self) -> NameScorer | None:
        if isinstance(self.data, FrozenBackboneData) and not isinstance(self.data, BoxData):
            return NameScorer(self.data, self.run)
        return None

    def _fit(self, labels: Labels) -> LabelFit:
        data, run = self.data, self.run
        labels, off_topic_prob, original = self._rows_to_fit(labels)
        if isinstance(data, FineTuneData):
            views = [_network_view(data, labels, run, self.cap_epochs)]
        else:
            views = [probe_view("features", data.features, data, labels, run, vote=True)]
        infers = run.selection.keep is None
        if isinstance(data, ProbabilityData):
            views.append(_own_view(data, labels))
        if isinstance(data, BoxData) and infers:
            run.progress.note("Running the rounds on the boxes' sizes and surroundings alone")
            views.append(probe_view("context", context_features(data), data, labels, run))
        scores, names = LabelScores.of(views, labels), None
        if self._names and infers:
            scores = add_patch_view(self._names.data, scores, run)
            names = self._names.view(scores)
            scores = scores if names else add_pixel_view(self._names.data, scores, run)
        return LabelFit(scores, off_topic_prob, original, names)

    def _refit(self, data: FeatureData, labels: Labels) -> LabelFit:
        first = self._first_fit
        with self.run.progress.task("Fitting to the decisions"):
            labels, off_topic_prob, original = self._rows_to_fit(labels)
            views = [refit_view(view, data, labels, self.run) for view in first.scores.views]
            if isinstance(data, ProbabilityData):  # Its columns follow the new shortlist.
                views[-1] = _own_view(data, labels)
            return LabelFit(LabelScores.of(views, labels), off_topic_prob, original, first.names)

    def _rows_to_fit(self, labels: Labels) -> tuple[Labels, Floats | None, Ints]:
        """Leave duplicates and off-topic images out of the fits, and choose any shortlists."""
        data, original = self.data, first_copies(self.data.index, labels.given, labels.training)
        labels = labels.excluding(original != np.arange(len(original)))
        prob = find_off_topic(data, data.features, labels, original)
        off_topic = is_off_topic(prob, len(original))
        if self.run.selection.keep is None and off_topic[labels.training].any():
            noun = "off-topic row" if isinstance(data, BoxData) else "off-topic image"
            self.run.progress.note(f"Leaving {plural(int(off_topic.sum()), noun)} out of the fits")
            labels = labels.excluding(off_topic)
        return with_shortlist(labels, data.features, data.runtime), prob, original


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
    loop = run_label_rounds(learner, labels, run)
    return View("network", loop.first.log_probs, [loop.last.log_probs], loop.rounds)
