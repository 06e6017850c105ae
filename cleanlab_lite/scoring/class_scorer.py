"""Score one class for each row, by a stack of views."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.images import memmap
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.labels import encode_labels, first_duplicates
from cleanlab_lite.scoring.rounds import count_folds
from cleanlab_lite.scoring.scorer import Scorer
from cleanlab_lite.scoring.views.class_names import ClassNames
from cleanlab_lite.scoring.views.network import Network
from cleanlab_lite.scoring.views.own_model import Memorised, OwnProbabilities, find_memorised
from cleanlab_lite.scoring.views.pixel_cnn import SmallNetwork
from cleanlab_lite.scoring.views.probes import Features, PatchTokens, ProbeView, with_shortlist
from cleanlab_lite.scoring.views.provider import PartialView, Stack, ViewProvider
from cleanlab_lite.scoring.warnings import (
    lack_of_scores,
    reliability_warning,
    scan_warnings,
    unscored_reasons,
)
from cleanlab_lite.selection import off_topic
from cleanlab_lite.selection.correction import correct, log_odds
from cleanlab_lite.selection.label_noise.labels import Labels, class_numbers
from cleanlab_lite.selection.label_noise.memorisation import contradicted
from cleanlab_lite.selection.label_noise.posterior import LabelScores, beyond_keep
from cleanlab_lite.selection.label_noise.reliability import assess
from cleanlab_lite.selection.off_topic import OFF_TOPIC_CUT
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.selection.scores import Reliability, SampleScores
from cleanlab_lite.vision.knn import nearest

_UNSEEN_LOSS = -np.log(1e-6)
"""The loss of a label that no training row has, which no model can predict."""


@dataclass(frozen=True)
class LabelFit:
    """`original` is each row's first duplicate, which stands for it in `scores`."""

    scores: LabelScores
    off_topic_prob: Floats | None
    original: Ints
    partial_views: list[PartialView]
    details: dict[str, Any] = field(default_factory=dict)
    unaided: LabelScores | None = None
    """The scores without decisions, for as long as they are mixed in."""
    share: float = 1
    """The weight of the fit to the decisions in that mix."""

    def mixed_with(self, unaided: "LabelFit", share: float) -> "LabelFit":
        scores = self.scores.mixed_with(unaided.scores, share)
        new, old = self.off_topic_prob, unaided.off_topic_prob
        if new is not None and old is not None:
            new = np.where(scores.labels.confirmed, new, share * new + (1 - share) * old)
        return replace(self, scores=scores, off_topic_prob=new, unaided=unaided.scores, share=share)

    @property
    def basis(self) -> LabelScores:
        """The scores that give the reliability, the threshold and the noise rate's range."""
        return self.unaided or self.scores

    @property
    def ilfb_losses(self) -> Floats:
        """The losses under the first view's last fit, mixed as the scores are."""
        new, old = (x.labels.losses(x.views[0].robust[0]) for x in (self.scores, self.basis))
        if self.unaided is None:
            return new
        is_mixed = ~self.scores.labels.confirmed & (self.unaided.labels.given != NO_LABEL)
        return new + np.where(is_mixed, 1 - self.share, 0) * (old - new)


class ClassScorer(Scorer):
    """Runs the selection loop on each view, and gives each readable row its scores."""

    providers: tuple[type[ViewProvider], ...]
    providers = (Network, Features, OwnProbabilities, PatchTokens, ClassNames, SmallNetwork)
    """Each is asked in turn, and sees the views before it."""
    off_topic_needs_labels = True
    """Whether off-topic rows are found by way of the classes, and so not with unreliable labels."""
    suggests_other_class = True
    """Whether a suspect's suggested label always differs from its own."""

    def off_topic_prob(self, labels: Labels) -> Floats | None:
        """Each row's probability, or None if there is too little to tell what is on topic."""
        data, features, training = self.data, self.data.features, np.flatnonzero(labels.training)
        if features is None or data.classes:
            return None
        if np.count_nonzero(~labels.unscored[training]) <= off_topic.NEIGHBOURS:
            return None
        vectors, groups = memmap.normalize_rows(features), data.index.readable.group_ids
        neighbours, _ = nearest(vectors, training, off_topic.NEIGHBOURS, groups, data.runtime)
        model = off_topic.OffTopicModel(
            vectors, labels.given, labels.training, neighbours, groups, labels.confirmed
        )
        prob = model.probabilities(off_topic.WITH_LABELS)
        return np.where(labels.certain, 0, prob)

    def complete(self, fit: LabelFit, feedback: Feedback) -> LabelFit:
        """Add the evidence that is no view of every row."""
        for view in fit.partial_views:
            fit = replace(fit, scores=view.add_to(fit.scores))
        return fit

    def flag(self, fit: LabelFit, feedback: Feedback) -> SampleScores:
        data, selection, memorised = self.data, self.run.selection, self._memorised
        scores, off_topic_prob, original = fit.scores, fit.off_topic_prob, fit.original
        # Duplicates get one score, so that cleaning cannot keep the luckiest one of a wrong label.
        scores = scores.of_rows(original)
        labels = scores.labels
        reliability, cause = assess(fit.basis)
        if reliability == "good" and (lack := lack_of_scores(data.index, labels.unscored)):
            reliability, cause = "weak", lack
        way_out = []
        if memorised and reliability != "none":
            reliability, cause, way_out = "weak", memorised.cause, [memorised.advice]
        if reliability == "none" and self.off_topic_needs_labels:
            off_topic_prob = None
        on_topic_prob = np.ones(len(original)) if off_topic_prob is None else 1 - off_topic_prob
        outlier = np.zeros(len(original), bool)
        if off_topic_prob is not None:
            outlier = off_topic_prob >= OFF_TOPIC_CUT
        labelled = labels.given != NO_LABEL
        # If the reliability is `none`, no row is a suspect, so that cleaning drops none.
        inlier_prob = np.where(
            labelled & (reliability != "none"), scores.inlier_prob * on_topic_prob, 1
        )
        if feedback and reliability != "none":
            inlier_prob = self._corrected(scores, inlier_prob, on_topic_prob, feedback)[original]
        threshold = selection.threshold_or(fit.basis.threshold)
        if selection.keep is None:
            losses, suspect = scores.losses, inlier_prob < threshold
        else:
            losses = fit.ilfb_losses
            ranked = np.where(outlier, np.inf, losses)
            suspect = beyond_keep(ranked, labels, selection.keep, original)
        suggested, suggested_prob = scores.suggestions(suspect & self.suggests_other_class)
        advice = reliability_warning(reliability, cause, data.model, self.better_model)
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
            details=fit.details,
        )

    def _corrected(
        self, scores: LabelScores, inlier_prob: Floats, on_topic: Floats, feedback: Feedback
    ) -> Floats:
        """Learn where the model errs, from its opinion of the labels that the reviewer saw."""
        labels, pick = scores.labels, scores.labels.candidates.pick
        seen = class_numbers(self.data.index.labels, labels.names)
        unaided = scores.noise.posterior(scores.log_probs, seen, labels.candidates)
        prob = np.where(labels.confirmed, pick(unaided, seen) * on_topic, inlier_prob)
        fits = [scores.log_probs, *(view.plain for view in scores.views)]
        statistics = [
            log_odds(np.exp(x)) for fit in fits for x in (pick(fit, seen), fit.max(axis=1))
        ]
        features = [view.features for view in scores.views if isinstance(view, ProbeView)]
        known, good = feedback.known & (seen != NO_LABEL), feedback.right(self.data.index.labels)
        strength = feedback.strength(self.data.index)
        corrected = correct(prob, known, good, features, statistics, strength)
        return np.where(labels.trusted, inlier_prob, corrected)

    def score(self, decisions: Decisions) -> SampleScores:
        """With decisions, only the probes are fitted again, so a second call takes seconds."""
        index = self.data.index
        feedback = Feedback.of(index, decisions)
        labels = feedback.correct(index, self._given)
        if labels is self._given:
            fit = self._unaided
        elif self.data.pixels is None:
            fit = self._refit(labels, feedback)
        else:
            fit = self.complete(self._fit(labels), feedback)
        scores = feedback.settle(self.flag(fit, feedback), index.labels)
        rate = scores.share_wrong(self._given.training)
        noise_range = self._noise_range(fit.basis, rate, scores.reliability)
        return replace(scores, noise_rate=rate, noise_range=noise_range)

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
        every = (kind(self.data, self.run) for kind in self.providers)
        return {each.name: each for each in every if each.applies()}

    @cached_property
    def _memorised(self) -> Memorised | None:
        return None if self.data.extractor else find_memorised(self.data, self._first.scores)

    @cached_property
    def _given(self) -> Labels:
        return encode_labels(self.data.index, count_folds(self.data, self.run.selection))

    @cached_property
    def _first(self) -> LabelFit:
        return self._fit(self._given)

    @cached_property
    def _unaided(self) -> LabelFit:
        return self.complete(self._first, Feedback.of(self.data.index, {}))

    def _fit(self, labels: Labels) -> LabelFit:
        labels, off_topic_prob, original = self._rows_to_fit(labels)
        stack = Stack(labels)
        for provider in self._providers.values():
            view = provider.fit(stack) if executor.agree(provider.is_worthwhile(stack)) else None
            if view is not None:
                stack.add(view)
        return LabelFit(stack.scores, off_topic_prob, original, stack.partial_views)

    def _refit(self, labels: Labels, feedback: Feedback) -> LabelFit:
        """Fit to the decisions, and mix that with the fit without them while they are few."""
        first = self._first
        share = feedback.refit_share(self.data.index, labels.training | self._given.training)
        with self.run.progress.task("Fitting to the decisions"):
            labels, off_topic_prob, original = self._rows_to_fit(labels)
            stack = Stack(labels, first.partial_views)
            for view in first.scores.views:
                stack.add(self._providers[view.name].refit(view, labels))
            fit = LabelFit(stack.scores, off_topic_prob, original, stack.partial_views)
        fit = self.complete(fit, feedback)
        return fit.mixed_with(self._unaided, share) if share < 1 else fit

    def _rows_to_fit(self, labels: Labels) -> tuple[Labels, Floats | None, Ints]:
        """Leave duplicates and off-topic rows out of the fits, and choose any shortlists."""
        data, original = self.data, first_duplicates(self.data.index, labels.given, labels.training)
        labels = labels.excluding(original != np.arange(len(original)))
        prob = self.off_topic_prob(labels)
        prob = None if prob is None else prob[original]
        if prob is not None and self.run.selection.keep is None:
            outliers = prob >= OFF_TOPIC_CUT
            if outliers[labels.training].any():
                self.run.progress.detail(
                    f"Leaving {outliers.sum():,} off-topic rows out of the fits"
                )
                labels = labels.excluding(outliers)
        return with_shortlist(labels, data.features, data.runtime), prob, original
