"""Score an unlabeled corpus: by a density on features, by words, or by a GAN's discriminator."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_examples
from cleanlab_lite.images.duplicates.alignment import signatures
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.images.memmap import center_and_normalize, normalize_rows, take
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.rounds import WARM_UP_ROUNDS, count_rounds, run_with_progress
from cleanlab_lite.scoring.scorer import Scorer
from cleanlab_lite.scoring.subject import with_neighbours
from cleanlab_lite.selection import off_topic
from cleanlab_lite.selection.correction import correct
from cleanlab_lite.selection.loop import FitOutput, Learner, Stage, Targets
from cleanlab_lite.selection.rules import LowestLoss, lowest_loss
from cleanlab_lite.selection.scores import INLIER_CUT, SampleScores
from cleanlab_lite.selection.unlabeled import clusters
from cleanlab_lite.selection.unlabeled.density import HeldOutGaussian
from cleanlab_lite.selection.unlabeled.mixture import ScorePosterior
from cleanlab_lite.selection.unlabeled.words import subject_prob
from cleanlab_lite.splits import held_out
from cleanlab_lite.task import Task
from cleanlab_lite.tasks.corpus.captions import CheckedCaptions
from cleanlab_lite.tasks.corpus.discriminator import gan_files, make_gan, prepare_pixels, thumbs_of
from cleanlab_lite.tasks.corpus.warnings import (
    ambiguous_groups,
    clusters_without_examples,
    nothing_fits,
)
from cleanlab_lite.vision.knn import nearest

_MIN_IMAGES = 10  # Two for each fold.
_FOLDS = 5  # As for labels.
_BLOCK_ROWS = 1 << 16
_MATCHES_PER_EXAMPLE = 5  # A judgement: more would reach into other kinds of image.
_UNREACHABLE_PENALTY = 10  # Taken off a fit, so that images out of the examples' reach rank last.


class CorpusScorer(Scorer):
    def __init__(self, data: PreparedData, run: Run, examples: WholeImages | None) -> None:
        """Find each image's neighbours and cluster. `examples` are those of --like."""
        super().__init__(data, run)
        readable, vectors = data.index.readable, similarity_vectors(data, examples)
        every = np.arange(len(vectors))
        corpus, liked = np.split(every, [len(readable)])
        self._vectors = own = vectors[: len(readable)]
        self._knn, cosines = nearest(
            own, corpus[: clusters.SAMPLE], clusters.NEIGHBOURS, readable.group_ids, data.runtime
        )
        self._known: Ints | None = None
        """The rows (m, 5) nearest to each example that is typical of the corpus."""
        if examples:
            rows, near = nearest(vectors, corpus, _MATCHES_PER_EXAMPLE, every, data.runtime, liked)
            typical = clusters.typical_examples(near[:, 0], cosines[rows[:, 0], -1])
            self._known = executor.agree(rows[typical])
        seed = run.selection.seed
        self._groups, self._ids = cluster_corpus(own, self._knn, readable.near_duplicates, seed)
        self._fits = _fits_to_about(data, run)
        self._captions = CheckedCaptions.of(data)

    @classmethod
    def check(cls, samples: Samples, run: Run) -> None:
        if len(samples) < _MIN_IMAGES:
            raise InputError(f"{run.source.data} has too few images. Give {_MIN_IMAGES} at least.")

    @classmethod
    def prepare(cls, task: Task, samples: Samples, run: Run) -> Self:
        assert run.corpus
        examples = None
        if run.corpus.like:
            examples = WholeImages(read_examples(run.corpus.like, run.out), run.progress).decoded()
        if run.corpus.scorer == "discriminator":
            return cls(prepare_pixels(samples, run), run, examples)
        frozen = replace(run, model=replace(run.model, tune="head"))
        return cls(cls.prepare_data(task, samples, frozen), run, examples)

    def settings(self) -> dict[str, Any]:
        assert self.run.corpus
        return self.run.corpus.record()

    def score(self, decisions: Decisions) -> SampleScores:
        data, run, rows = self.data, self.run, self.data.index.readable.rows
        assert run.corpus
        # To drop an image for its caption says nothing against the images that are like it.
        miscaptioned = set(rows[self._captions.prob < INLIER_CUT].tolist())
        telling = {
            r: d for r, d in decisions.items() if d.action != "drop" or r not in miscaptioned
        }
        feedback = Feedback.of(data.index, telling)
        if self._fits is not None:
            scores = self._by_words(self._fits, feedback)
        elif data.pixels is None:
            scores = self._by_density(feedback)
        else:
            gan = make_gan(data, run, run.corpus.steps, self._known, decisions)
            learner, remote = on_training_rows(gan, data.index), np.zeros(len(data.pixels))
            scores = select_corpus(learner, remote, self._known, feedback, run)
            self.files = gan_files(gan)
        scores = Feedback.of(data.index, decisions).settle(scores, data.index.labels)
        return self._captions.add_to(replace(scores, clusters=self._ids))

    def _by_words(self, fits: Floats, feedback: Feedback) -> SampleScores:
        """With --like too, an image must also be within reach of the examples."""
        selection, prob = self.run.selection, subject_prob(fits)
        if self._known is not None:
            remote = self._remote_prob(feedback)
            prob = prob * (1 - remote)
            fits = fits - _UNREACHABLE_PENALTY * remote
        rejected = prob < INLIER_CUT
        if selection.keep is not None:
            rejected = ~lowest_loss(-fits, np.zeros(len(fits), int), selection.keep)
        threshold, rate = selection.threshold_or(INLIER_CUT), float(1 - prob.mean())
        scores = SampleScores(-fits, prob, rejected, rejected, rate, threshold, [])
        scores = learn_from(feedback, scores, self._vectors)
        return replace(scores, warnings=nothing_fits(scores))

    def _by_density(self, feedback: Feedback) -> SampleScores:
        remote, folds = self._remote_prob(feedback), self.data.index.readable.folds(_FOLDS)
        density = HeldOutGaussian(self._vectors, folds, 1 - remote < INLIER_CUT)
        scores = select_corpus(density, remote, self._known, feedback, self.run)
        scores = learn_from(feedback, scores, self._vectors)
        if self._known is None:
            return replace(scores, warnings=ambiguous_groups(self._groups, scores, feedback))
        warnings = clusters_without_examples(self._ids, scores.suspect, feedback)
        return replace(scores, warnings=warnings)

    def _remote_prob(self, feedback: Feedback) -> Floats:
        """Each image's probability of being from another domain."""
        if self._known is not None:
            goals = np.r_[self._known[:, 0], np.flatnonzero(feedback.approved)]
            return clusters.unreachable_rows(self._knn, goals).astype(float)
        fitted, one_class = ~feedback.rejected | feedback.rejected.all(), np.zeros_like(self._ids)
        knn, groups = self._knn[:, : off_topic.NEIGHBOURS], self.data.index.readable.near_duplicates
        model = off_topic.OffTopicModel(
            self._vectors, one_class, fitted, knn, groups, feedback.approved
        )
        return model.probabilities(off_topic.WITHOUT_LABELS)


def _fits_to_about(data: PreparedData, run: Run) -> Floats | None:
    """How well each readable row fits the best of the texts of --about."""
    if not (run.corpus and (about := run.corpus.about)):
        return None
    embedder, rows = data.text_embedder, np.arange(len(data.index.readable))
    assert embedder
    embedder.is_needed = True
    parts = (embedder.images(rows[block]) for block in blocks(len(rows), _BLOCK_ROWS))
    return with_neighbours(data, np.concatenate([embedder.best_fit(x, about) for x in parts]))


def similarity_vectors(data: PreparedData, examples: WholeImages | None) -> Floats:
    """Unit vectors to compare images by: the corpus's rows first, then the readable `examples`."""
    if data.features is None:
        more = [examples.stats()["thumb"][examples.readable_rows()]] if examples else []
        return normalize_rows(signatures(np.concatenate([thumbs_of(data), *more])))
    if examples:
        known = data.embed(examples, examples.readable_rows())
        return normalize_rows(np.concatenate([data.features, known]))
    return normalize_rows(data.features)


def cluster_corpus(
    vectors: Floats, neighbours: Ints, group_ids: Ints, seed: int
) -> tuple[Ints, Ints]:
    """Each image's separate group or 0, and its cluster. A separate group is one cluster.

    Duplicates count once, or they would pass for a tight group.
    """
    _, first, place = np.unique(
        group_ids[: clusters.SAMPLE], return_index=True, return_inverse=True
    )
    groups = clusters.separate_groups(vectors[first])[place]
    groups = np.r_[groups, groups[neighbours[len(groups) :, 0]]]
    numbers, rest = -groups, groups == 0
    if rest.any():
        numbers[rest] = clusters.find_clusters(take(vectors, np.flatnonzero(rest)), seed)
    return groups, np.unique(numbers, return_inverse=True)[1]


@dataclass
class _Reweighted:
    """A learner that scores every image, but fits with weights that `change` has changed."""

    learner: Learner
    change: Callable[[Floats], Floats]

    def step(self, targets: Targets) -> FitOutput:
        return self.learner.step(Targets(self.change(targets.weights)))


def on_training_rows(learner: Learner, index: DatasetIndex) -> Learner:
    """Keep held-out images and their duplicates out of the fits, unless there are no others."""
    allowed = ~held_out(index.splits) & ~index.leaked()[index.readable.rows]

    def restrict(weights: Floats) -> Floats:
        return weights * allowed if weights[allowed].any() else allowed.astype(float)

    return _Reweighted(learner, restrict) if 0 < allowed.sum() < len(allowed) else learner


def learn_from(feedback: Feedback, scores: SampleScores, vectors: Floats) -> SampleScores:
    """Move each image's score towards the decisions on those like it."""
    if not feedback or scores.threshold is None:
        return scores
    features = center_and_normalize(vectors, np.arange(len(vectors)))
    inlier_prob = correct(scores.inlier_prob, feedback.known, feedback.approved, [features])
    suspect = inlier_prob < scores.threshold
    return replace(scores, inlier_prob=inlier_prob, suspect=suspect, outlier=suspect)


def select_corpus(
    learner: Learner, remote: Floats, known: Ints | None, feedback: Feedback, run: Run
) -> SampleScores:
    """`remote` is each image's probability of being from another domain."""
    count, selection, unreachable = len(remote), run.selection, 1 - remote < INLIER_CUT
    start = np.ones(count) if known is None else np.isin(np.arange(count), known).astype(float)
    infer = ScorePosterior(unreachable, None if known is None else known[:, 0])
    if selection.keep is None:
        warm_up = Stage(LowestLoss(0.5 * (1 - unreachable.mean())), WARM_UP_ROUNDS)
        stages = [warm_up, Stage(infer, count_rounds(selection))]
    else:
        stages = [Stage(LowestLoss(selection.keep), count_rounds(selection))]

    def overrule(weights: Floats) -> Floats:
        """Always fit the images that a reviewer kept, and never those dropped."""
        decided = np.where(feedback.approved, 1, weights * ~feedback.rejected)
        return decided if decided.any() else weights

    learner = _Reweighted(learner, overrule) if feedback else learner
    result = run_with_progress(learner, Targets(start), stages, run.progress, whole=count)
    share, inlier_prob = infer.posterior(result.last.losses)
    inlier_prob = np.where(unreachable, 1 - remote, np.minimum(inlier_prob, 1 - remote))
    threshold = selection.threshold_or(INLIER_CUT)
    rejected = stages[-1].rule.update(result.last).weights == 0
    losses, rounds = result.last.losses, result.rounds
    return SampleScores(losses, inlier_prob, rejected, rejected, 1 - share, threshold, rounds)
