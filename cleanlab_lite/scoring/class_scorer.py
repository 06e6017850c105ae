"""Score one class for each row, by a stack of views."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.flagging import LabelFit, flag_suspects, is_off_topic
from cleanlab_lite.scoring.labels import encode_labels, first_duplicates
from cleanlab_lite.scoring.off_topic import find_off_topic
from cleanlab_lite.scoring.prepare.own_model import Memorised, find_memorised
from cleanlab_lite.scoring.rounds import count_folds
from cleanlab_lite.scoring.scorer import Scorer
from cleanlab_lite.scoring.views.class_names import ClassNames
from cleanlab_lite.scoring.views.network import Network
from cleanlab_lite.scoring.views.pixel_cnn import SmallNetwork
from cleanlab_lite.scoring.views.probabilities import OwnProbabilities
from cleanlab_lite.scoring.views.probes import Features, PatchTokens, with_shortlist
from cleanlab_lite.scoring.views.provider import Stack, ViewProvider
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.memorisation import contradicted
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.selection.scores import Reliability, SampleScores
from cleanlab_lite.text import plural


class ClassScorer(Scorer):
    """Runs the selection loop on each view, and gives each readable row its scores."""

    off_topic_needs_labels = True
    """Whether off-topic rows are found by way of the classes, and so not with unreliable labels."""
    suggests_other_class = True
    """Whether a suspect's suggested label always differs from its own."""

    def providers(self) -> list[ViewProvider]:
        """Each is asked in turn, and sees the views before it."""
        kinds = (Features, OwnProbabilities, PatchTokens, ClassNames, SmallNetwork)
        network = Network(self.data, self.run, self.cap_epochs)
        return [network, *(kind(self.data, self.run) for kind in kinds)]

    def off_topic_prob(self, labels: Labels) -> Floats | None:
        return find_off_topic(self.data, labels)

    def flag(self, fit: LabelFit, feedback: Feedback) -> SampleScores:
        return flag_suspects(
            self.data,
            fit,
            feedback,
            self.run.selection,
            self._memorised,
            off_topic_needs_labels=self.off_topic_needs_labels,
            suggests_other_class=self.suggests_other_class,
        )

    def score(self, decisions: Decisions) -> SampleScores:
        """With decisions, only the probes are fitted again, unless a class is new.

        So the costly views come from the cache, and a second call takes seconds.
        """
        index = self.data.index
        feedback = Feedback.of(index, decisions)
        labels = feedback.correct(index, self._given)
        if labels is self._given:
            stack, fit = self._first
        elif self.data.pixels is None and labels.names == self._given.names:
            stack, fit = self._refit(labels)
        else:
            stack, fit = self._fit(labels)
        for view in stack.partial_views:
            fit = replace(fit, scores=view.add_to(fit.scores))
        scores = feedback.settle(self.flag(fit, feedback), index.labels)
        rate = scores.share_wrong(self._given.training)
        warnings = scores.warnings + [w for each in self._providers.values() for w in each.warnings]
        noise_range = self._noise_range(fit.scores, rate, scores.reliability)
        return replace(scores, noise_rate=rate, noise_range=noise_range, warnings=warnings)

    def _noise_range(
        self, scores: LabelScores, rate: float, reliability: Reliability | None
    ) -> tuple[float, float]:
        """The calibration's range, widened for the off-topic images and to hold `rate`."""
        if reliability == "none":
            return 0, 1
        calibration = scores.calibration
        high = 1 if self._memorised else calibration.high + max(rate - calibration.fit.rate, 0)
        if reliability == "weak" and self.data.classes:
            # The range assumes Gaussian logits, which a forest's or a vote's are far from.
            mistakes = contradicted(scores.log_probs, scores.labels.columns)
            high = max(high, float(mistakes[scores.labels.training].mean()))
        return min(calibration.low, rate), min(high, 1)

    @cached_property
    def _providers(self) -> dict[str, ViewProvider]:
        return {each.name: each for each in self.providers() if each.applies()}

    @cached_property
    def _memorised(self) -> Memorised | None:
        return None if self.data.extractor else find_memorised(self.data, self._first[1].scores)

    @cached_property
    def _given(self) -> Labels:
        return encode_labels(self.data.index, count_folds(self.data, self.run.selection))

    @cached_property
    def _first(self) -> tuple[Stack, LabelFit]:
        return self._fit(self._given)

    def _fit(self, labels: Labels) -> tuple[Stack, LabelFit]:
        labels, off_topic_prob, original = self._rows_to_fit(labels)
        stack = Stack(labels)
        for provider in self._providers.values():
            view = provider.fit(stack) if executor.agree(provider.is_worthwhile(stack)) else None
            if view is not None:
                stack.add(view)
        return stack, LabelFit(stack.scores, off_topic_prob, original)

    def _refit(self, labels: Labels) -> tuple[Stack, LabelFit]:
        first = self._first[0]
        with self.run.progress.task("Fitting to the decisions"):
            labels, off_topic_prob, original = self._rows_to_fit(labels)
            stack = Stack(labels, first.partial_views)
            for view in first.views:
                stack.add(self._providers[view.name].refit(view, labels))
            return stack, LabelFit(stack.scores, off_topic_prob, original)

    def _rows_to_fit(self, labels: Labels) -> tuple[Labels, Floats | None, Ints]:
        """Leave duplicates and off-topic rows out of the fits, and choose any shortlists."""
        data, original = self.data, first_duplicates(self.data.index, labels.given, labels.training)
        labels = labels.excluding(original != np.arange(len(original)))
        prob = self.off_topic_prob(labels)
        prob = None if prob is None else prob[original]
        off_topic = is_off_topic(prob, len(original))
        if self.run.selection.keep is None and off_topic[labels.training].any():
            count = plural(int(off_topic.sum()), "off-topic row")
            self.run.progress.detail(f"Leaving {count} out of the fits")
            labels = labels.excluding(off_topic)
        return with_shortlist(labels, data.features, data.runtime), prob, original
