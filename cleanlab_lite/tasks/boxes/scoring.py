"""Score boxes as classes, with their context, and with examples of background."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from cleanlab_lite.arrays import Floats, l2_normalize
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection.crops import Boxes
from cleanlab_lite.formats.detection.placement import areas
from cleanlab_lite.images import memmap
from cleanlab_lite.images.images import Images
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.class_scorer import ClassScorer, LabelFit
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.labels import fitting_rows, fold_numbers
from cleanlab_lite.scoring.prepare.data import require_head
from cleanlab_lite.scoring.rounds import count_folds
from cleanlab_lite.scoring.views.probes import Features, ProbeProvider
from cleanlab_lite.scoring.views.provider import Stack, ViewProvider
from cleanlab_lite.scoring.warnings import unscored_reasons
from cleanlab_lite.selection.label_noise.labels import Labels, class_names
from cleanlab_lite.selection.label_noise.posterior import View, beyond_keep
from cleanlab_lite.selection.loop import Targets
from cleanlab_lite.selection.off_topic import OFF_TOPIC_CUT
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.task import Task
from cleanlab_lite.tasks.boxes.detector import DetectorView, consult_detector
from cleanlab_lite.tasks.boxes.model import background_prob, too_small
from cleanlab_lite.tasks.boxes.places import with_places
from cleanlab_lite.tasks.boxes.prepare import BoxData, prepare_boxes
from cleanlab_lite.vision.features import FeatureExtractor
from cleanlab_lite.vision.training.linear_probe import LinearProbes

_SIZE_CENTRES = np.linspace(-5, 0, 11)  # Log shares of the image, from 0.7% to all of it.
_ASPECT_CENTRES = np.linspace(-1.5, 1.5, 7)  # Log ratios of the sides, up to 4.5.
_MIN_BACKGROUND = 20  # A judgement: fewer examples cannot train a probe.
_UNSEEN_SCORE = 0.1  # What the detector's silence leaves to all classes together. A judgement.
_ROUNDS = 2  # The second fit leaves out the boxes that the first took for background.

_NO_CONTRAST = "the images have too little background that differs from the boxes"
_NO_DETECTOR = (
    "ilfb trains no detector. This model tells the class of a crop of one object, and cannot find "
    "objects. To train a detector, give it the set that ilfb export writes."
)


class Context(ProbeProvider):
    name = "context"
    data: BoxData

    def applies(self) -> bool:
        return self.may_add_to_backbone

    def features(self) -> Floats:
        """Each box's size and shape, and the features of its whole image."""
        data = self.data
        shares = np.array([data.boxes.shares[row] for row in data.index.readable.rows])
        width, height = np.log(shares[:, 2:] - shares[:, :2] + 1e-6).T
        size, aspect = (width + height)[:, None] / 2, (width - height)[:, None]
        bumps = np.exp(-2 * np.c_[size - _SIZE_CENTRES, aspect - _ASPECT_CENTRES] ** 2)
        surroundings = memmap.center_and_normalize(data.image_features(), np.arange(len(shares)))
        return np.c_[l2_normalize(bumps), surroundings].astype(np.float32)


class Detector(ViewProvider):
    name = "detector"
    data: BoxData

    def applies(self) -> bool:
        return self.may_add_to_backbone and bool(self.data.detector.class_scores)

    def fit(self, stack: Stack) -> View:
        return self._view(stack.labels)

    def refit(self, view: View, labels: Labels) -> View:
        return self._view(labels)

    def _view(self, labels: Labels) -> View:
        """Where the detector sees nothing, it favours no class."""
        rows, number = (
            self.data.index.readable.rows.tolist(),
            {x: n for n, x in enumerate(labels.names)},
        )
        scores = np.full((len(rows), len(number)), _UNSEEN_SCORE / len(number), np.float32)
        for at, row in enumerate(rows):
            for name, score in self.data.detector.class_scores.get(row, {}).items():
                if name in number:
                    scores[at, number[name]] += score
        return View(self.name, labels.candidates.shorten(np.log(scores)))


class BoxScorer(ClassScorer):
    data: BoxData
    providers = (Features, Context, Detector)
    own_options = ("predictions",)
    better_model = "--image-size 224, another --backbone, or a detector's --predictions"
    off_topic_needs_labels = False
    training_warnings = (_NO_DETECTOR,)

    @classmethod
    def check(cls, samples: Samples, run: Run) -> None:
        if len(_classes(samples.labels, samples.splits)) != 1:
            super().check(samples, run)
        if not run.model.needs_images:
            raise InputError(
                "Boxes are scored from their pixels. Leave out --embeddings and --pred-probs."
            )

    @classmethod
    def check_training(cls, samples: Samples, run: Run) -> None:
        if len(_classes(samples.labels, samples.splits)) == 1:
            raise InputError(
                "The set has only one class, and ilfb trains only a classifier of crops. To train "
                "a detector, give it the set that ilfb export writes."
            )
        cls.check(samples, run)

    @classmethod
    def check_model(cls, model: ModelConfig, samples: Samples) -> None:
        require_head(model, "Boxes")

    @classmethod
    def prepare_images(cls, images: Images, extractor: FeatureExtractor, run: Run) -> BoxData:
        return prepare_boxes(cast(Boxes, images), extractor, run, DetectorView())

    @classmethod
    def prepare_data(cls, task: Task, samples: Samples, run: Run) -> BoxData:
        images, extractor = cls.read_images(task, samples, run)
        images.whole.require_mostly_readable()
        cast(Boxes, images).require_mostly_placed()
        boxes, detector = consult_detector(cast(Boxes, images), run)
        return prepare_boxes(boxes, extractor, run, detector)

    def off_topic_prob(self, labels: Labels) -> Floats:
        """The probability that a box holds only background, by held-out probes of box or not."""
        count, beside = len(labels.given), self.data.background_rows
        drawn = np.arange(count + len(beside)) >= count
        training = np.r_[labels.training, labels.training[beside]]
        if np.sum(training & drawn) < _MIN_BACKGROUND:
            return np.zeros(count)
        features = memmap.center_and_normalize(self.data.layouts, np.flatnonzero(training))
        folds = np.r_[labels.folds, labels.folds[beside]]
        two = Labels(
            ["box", "background"], drawn.astype(np.int64), training, folds, np.zeros_like(drawn)
        )
        probes = LinearProbes(features, two.fitted, two.balance, folds, self.data.runtime)
        prob: Floats = np.zeros(len(drawn))
        for _ in range(_ROUNDS):
            log_probs = probes.step(Targets(training * np.where(drawn, 1, 1 - prob))).log_probs
            prob = background_prob(log_probs[:, 1] - log_probs[:, 0], drawn, training)
        return prob[:count] * ~labels.confirmed

    def score(self, decisions: Decisions) -> SampleScores:
        return with_places(self._score_classes(decisions), self.data, decisions)

    def _score_classes(self, decisions: Decisions) -> SampleScores:
        index = self.data.index
        if len(names := _classes(index.labels, index.splits)) != 1:
            return super().score(decisions)
        feedback = Feedback.of(index, decisions)
        scores = self._without_unplaced(self._score_one_class(names[0], feedback))
        scores = feedback.settle(scores, index.labels)
        training = fitting_rows(index.labels, index.splits)
        return replace(scores, noise_rate=scores.share_wrong(training))

    def flag(self, fit: LabelFit, feedback: Feedback) -> SampleScores:
        return self._without_unplaced(super().flag(fit, feedback))

    def _score_one_class(self, name: str, feedback: Feedback) -> SampleScores:
        """No class can be wrong, so a box is a suspect only if it seems to hold nothing."""
        index, selection = self.data.index, self.run.selection
        training = fitting_rows(index.labels, index.splits)
        folds = fold_numbers(index, training, count_folds(self.data, selection))
        labels = Labels.of(index.labels, [name], training & ~feedback.rejected, folds)
        prob = self.off_topic_prob(replace(labels, confirmed=feedback.confirmed))
        is_scored, threshold = bool(prob.any()), selection.threshold_or(1 - OFF_TOPIC_CUT)
        loss = -np.log(np.maximum(1 - prob, 1e-6))
        if selection.keep is None:
            suspect = 1 - prob < cast(float, threshold)
        else:
            suspect = beyond_keep(loss, labels, selection.keep, np.arange(len(loss))) & is_scored
        unscored = dict.fromkeys(
            range(0 if is_scored else len(prob)), f"not scored: {_NO_CONTRAST}"
        )
        warning = (
            f"The boxes are not checked for being empty: {_NO_CONTRAST}. With one class, no label "
            "can be wrong, so this scan finds only broken boxes and the issues of whole images."
        )
        return SampleScores(
            loss=loss,
            inlier_prob=1 - prob,
            suspect=suspect,
            outlier=(prob >= OFF_TOPIC_CUT) | suspect,
            noise_rate=float(prob.mean()),
            threshold=threshold,
            rounds=[],
            suggested=[name] * len(prob),
            suggested_prob=1 - prob,
            unscored_reasons=unscored_reasons(labels, index.labels) | unscored,
            warnings=[] if is_scored else [warning],
            off_topic_prob=prob if is_scored else None,
            reliability="good" if is_scored else "weak",
            views={Features.name: 1.0},
        )

    def _without_unplaced(self, scores: SampleScores) -> SampleScores:
        """Crowds, boxes too small to recognise, and those whose place is in doubt get no score."""
        placed = [self.data.boxes.placed[row] for row in self.data.index.readable.rows]
        is_own = np.array([x is not None for x in self.data.index.labels])
        corners = np.array([each.corners or (0, 0, np.inf, np.inf) for each in placed])
        is_small = np.zeros(len(placed), bool)
        is_small[is_own] = too_small(np.sqrt(areas(corners[is_own])), scores.suspect[is_own])
        reasons = [
            each.unscored or ("too small to recognise" if small else None)
            for each, small in zip(placed, is_small, strict=True)
        ]
        unscored = np.array([*map(bool, reasons)])
        reliability, warnings = scores.reliability, scores.warnings
        if unscored.mean() > 0.5 and reliability != "none":
            reliability = "none" if unscored.all() else "weak"
            warning = (
                f"{unscored.sum():,} of {len(unscored):,} boxes are not scored, since they are "
                "crowds or tiny, or their place is in doubt. Check iscrowd and the declared sizes."
            )
            warnings = [warning, *warnings]
        return replace(
            scores,
            inlier_prob=np.where(unscored, 1, scores.inlier_prob),
            suspect=scores.suspect & ~unscored,
            outlier=scores.outlier & ~unscored,
            unscored_reasons=scores.unscored_reasons
            | {at: f"not scored: {reason}" for at, reason in enumerate(reasons) if reason},
            reliability=reliability,
            warnings=warnings,
        )


def _classes(labels: Sequence[str | None], splits: Sequence[str | None]) -> list[str]:
    return class_names(labels, fitting_rows(labels, splits))
