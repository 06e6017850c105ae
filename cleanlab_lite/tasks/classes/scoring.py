"""Score a set of classes. If it is mostly unlabeled, its unlabeled rows get first labels."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints, Mask, first_equal
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.errors import InputError
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.class_scorer import ClassScorer
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.groups import one_of_each
from cleanlab_lite.scoring.labels import fitting_rows, labelled_rows
from cleanlab_lite.scoring.prepare.text_embedder import LOGIT_SCALE
from cleanlab_lite.scoring.subject import with_neighbours
from cleanlab_lite.scoring.views.probes import centred
from cleanlab_lite.selection.label_noise.labels import Labels, class_names
from cleanlab_lite.selection.off_topic import OFF_TOPIC_CUT
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.selection.unlabeled.words import subject_prob
from cleanlab_lite.splits import held_out
from cleanlab_lite.tasks.classes.model import FOLDS, Pool
from cleanlab_lite.vision.centres import Centres

_MAX_GUESSES = 20_000  # Unlabeled rows that teach the heads. A judgement, which bounds the time.
_MAX_NAME_BIAS = 1
"""Some names are near to every image, so each one's mean logit is taken off, up to this much. More
than that shows a common class, and taking it all off ruins an unbalanced set."""

_ENOUGH_LABELS = 20
"""With this many in every class, the names are not asked, since CLIP would see every image."""


@dataclass(frozen=True)
class _Suggestions:
    """For each readable row: a class among `names`, and the probability that it is right."""

    names: list[str]
    classes: Ints
    prob: Floats
    off_topic_prob: Floats | None


class FirstLabelScorer(ClassScorer):
    @classmethod
    def check(cls, samples: Samples, run: Run) -> None:
        if len({*samples.named_classes, *samples.class_sizes()}) < 2 or not samples.named_classes:
            super().check(samples, run)

    def score(self, decisions: Decisions) -> SampleScores:
        if not self._is_starting:
            return super().score(decisions)
        index, feedback = self.data.index, Feedback.of(self.data.index, decisions)
        found = self._suggest(feedback) if feedback else self._unaided_suggestions
        given = fitting_rows(index.labels, index.splits)
        classes, folds = class_names(index.labels, given), {*index.readable.folds(FOLDS)[given]}
        scores = super().score(decisions) if min(len(classes), len(folds)) > 1 else self._unscored()
        lacks = ~labelled_rows(index.labels)
        guesses = [found.names[number] for number in found.classes]
        scored = scores.suggested or guesses
        is_off = np.zeros(len(lacks), bool)
        if found.off_topic_prob is not None:
            is_off = found.off_topic_prob >= OFF_TOPIC_CUT
        own = found.prob if scores.suggested_prob is None else scores.suggested_prob
        scores = replace(
            scores,
            suggested=[a if lack else b for a, b, lack in zip(guesses, scored, lacks, strict=True)],
            suggested_prob=np.where(lacks, found.prob, own),
            outlier=np.where(lacks, is_off, scores.outlier),
            off_topic_prob=found.off_topic_prob,
            first_labels=True,
        )
        return feedback.settle(scores, index.labels)

    def off_topic_prob(self, labels: Labels) -> Floats | None:
        """A few labelled rows are too few to show what is usual, so the guesses count too."""
        if not self._is_starting:
            return super().off_topic_prob(labels)
        prob = self._unaided_suggestions.off_topic_prob
        return None if prob is None else np.where(labels.certain, 0, prob)

    @cached_property
    def _is_starting(self) -> bool:
        samples = self.data.index.samples
        is_wanted = samples.is_mostly_unlabeled or bool(samples.named_classes)
        return is_wanted and self.data.whole_features is not None

    @cached_property
    def _unaided_suggestions(self) -> _Suggestions:
        return self._suggest(Feedback.of(self.data.index, {}))

    def _suggest(self, feedback: Feedback) -> _Suggestions:
        index = self.data.index
        names, pool = self._pool(feedback)
        asked = self._ask_names(names) if pool.smallest_class < _ENOUGH_LABELS else None
        lacks_labels = len(names) < 2 or (index.samples.named_classes and not pool.smallest_class)
        if lacks_labels and not asked:
            raise InputError(
                "Some classes have no labelled image, and the text model cannot read their names. "
                "Give --class-names words, or label a few images of each class."
            )
        by_names, belongs = asked or (None, np.zeros(len(pool.given)))
        with self.run.progress.task("Suggesting labels"):
            probs = executor.agree(pool.probabilities(by_names))
        if len(pool.known) and (pool.smallest_class > 1 or not asked):
            belongs = np.maximum(belongs, self._is_like_labelled(pool))
        classes, has_label = probs.argmax(axis=1), pool.given != NO_LABEL
        guessed, usual = np.where(has_label, pool.given, classes), has_label | (belongs > 0.5)
        labels = Labels(names, guessed, pool.fitted & usual, pool.folds, feedback.approved)
        if (off := super().off_topic_prob(labels)) is not None:
            belongs = np.minimum(belongs, 1 - off)
        # The tests only take away from a row that more likely than not is of no class.
        prob = probs.max(axis=1) * np.minimum(2 * belongs, 1)
        first = first_equal(index.readable.duplicates.tolist())  # Duplicates get one suggestion.
        return _Suggestions(names, classes[first], prob[first], None if off is None else off[first])

    def _pool(self, feedback: Feedback) -> tuple[list[str], Pool]:
        """The classes, and the rows with the labels that the data and the decisions give."""
        index, features = self.data.index, self.data.features
        assert features is not None
        labels = feedback.with_truths(index.labels)
        has_label, is_held_out = np.array([*map(bool, labels)]), held_out(index.splits)
        usable = ~is_held_out | is_held_out.all() | fitting_rows(index.labels, index.splits)
        names = sorted({*index.samples.named_classes, *class_names(labels, usable)})
        usable &= ~feedback.rejected | feedback.rejected[usable].all()
        fitted = _representatives(usable, has_label, index.readable.near_duplicates)
        fitted &= has_label | (np.cumsum(fitted & ~has_label) <= _MAX_GUESSES)
        folds, features = index.readable.folds(FOLDS), centred(features, np.flatnonzero(fitted))
        given = Labels.of(labels, names, fitted, folds).fitted
        return names, Pool(features, given, len(names), fitted, folds)

    def _is_like_labelled(self, pool: Pool) -> Mask:
        features, known = self.data.features, pool.known
        assert features is not None
        classes, groups = pool.given[known, None].tolist(), self.data.index.readable.group_ids
        return ~Centres.fit(features[known], classes, groups[known]).is_unknown(features)

    def _ask_names(self, names: list[str]) -> tuple[Floats, Floats] | None:
        """Each row's logits, and its probability of showing any of the classes."""
        data, embedder = self.data, self.data.text_embedder
        if not embedder:
            return None
        embedder.is_needed = not data.index.samples.class_sizes()
        if (texts := embedder.texts(names)) is None:
            return None
        images = embedder.images(np.arange(len(data.index.readable)))
        fits = embedder.best_fit(images, embedder.prompts(names))
        logits = LOGIT_SCALE * images @ texts.T
        means = logits.mean(axis=0)
        logits -= np.clip(means - np.median(means), -_MAX_NAME_BIAS, _MAX_NAME_BIAS)
        return logits, subject_prob(with_neighbours(data, fits))

    def _unscored(self) -> SampleScores:
        """For a set that has under two labelled classes."""
        labelled = compress(range(len(self.data.index.readable)), self.data.index.labels)
        return replace(
            SampleScores.all_inliers(len(self.data.index.readable)),
            threshold=self.run.selection.threshold_or(0.5),
            reliability="none",
            noise_range=(0, 1),
            unscored_reasons=dict.fromkeys(labelled, "not scored: too few images have a label"),
        )


def _representatives(rows: Mask, preferred: Mask, groups: Ints) -> Mask:
    """One of the `rows` in each group, and a `preferred` one if it has any."""
    order = np.flatnonzero(rows)[np.argsort(~preferred[rows], kind="stable")]
    return mark(one_of_each(order, groups), len(rows))
