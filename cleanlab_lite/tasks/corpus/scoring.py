"""Score an unlabeled corpus: by a density on its features, or by a GAN's discriminator."""

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.scorer import Scorer
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.selection.unlabeled import clusters
from cleanlab_lite.selection.unlabeled.density import HeldOutGaussian
from cleanlab_lite.selection.unlabeled.mixture import INLIER_CUT
from cleanlab_lite.settings import Source
from cleanlab_lite.splits import NO_SPLITS
from cleanlab_lite.task import Task
from cleanlab_lite.tasks.corpus.discriminator import gan_files, make_gan, prepare_pixels
from cleanlab_lite.tasks.corpus.selection import (
    cluster_corpus,
    find_remote,
    learn_from,
    match_examples,
    on_training_rows,
    select_corpus,
    similarity_vectors,
)
from cleanlab_lite.tasks.corpus.warnings import ambiguous_groups, clusters_without_examples
from cleanlab_lite.vision.knn import nearest

_MIN_IMAGES = 10
_FOLDS = 5


class CorpusScorer(Scorer):
    examples: WholeImages | None
    """Those of --like."""

    @classmethod
    def check(cls, samples: Samples, run: Run) -> None:
        if len(samples) < _MIN_IMAGES:
            raise InputError(f"{run.source.data} has too few images. Give {_MIN_IMAGES} at least.")

    @classmethod
    def prepare(cls, task: Task, samples: Samples, run: Run) -> Self:
        assert run.corpus
        examples = None
        if run.corpus.like:
            like = read_samples(
                Source(run.corpus.like, split_column=NO_SPLITS), run.out, labels=False
            )
            examples = WholeImages(like, run.progress).decoded()
        if run.corpus.scorer == "discriminator":
            scorer = cls(prepare_pixels(samples, run), run)
        else:
            frozen = replace(run, model=replace(run.model, tune="head"))
            scorer = cls(super().prepare(task, samples, frozen).data, run)
        scorer.examples = examples
        return scorer

    def settings(self) -> dict[str, Any]:
        assert self.run.corpus
        return self.run.corpus.record()

    def score(self, decisions: Decisions) -> SampleScores:
        data, run, feedback = self.data, self.run, Feedback.of(self.data.index, decisions)
        assert run.corpus
        if data.pixels is None:
            scores = self._by_density(feedback)
        else:
            known = self._graph.known
            gan = make_gan(data, run, run.corpus.steps, known, decisions)
            learner, remote = on_training_rows(gan, data.index), np.zeros(len(data.pixels))
            scores = select_corpus(learner, remote, known, feedback, run)
            self.files = gan_files(gan)
        return replace(feedback.settle(scores, data.index.labels), clusters=self._graph.clusters)

    def _by_density(self, feedback: Feedback) -> SampleScores:
        own, knn, known, groups, ids = self._graph
        if known is None:
            remote = find_remote(own, knn, feedback, self.data)
        else:
            goals = np.r_[known[:, 0], np.flatnonzero(feedback.approved)]
            remote = clusters.unreachable_rows(knn, goals).astype(float)
        folds = self.data.index.readable.folds(_FOLDS)
        density = HeldOutGaussian(own, folds, 1 - remote < INLIER_CUT)
        scores = learn_from(
            feedback, select_corpus(density, remote, known, feedback, self.run), own
        )
        if known is None:
            return replace(scores, warnings=ambiguous_groups(groups, scores, feedback))
        return replace(scores, warnings=clusters_without_examples(ids, scores.suspect, feedback))

    @cached_property
    def _graph(self) -> "_Graph":
        readable, runtime = self.data.index.readable, self.data.runtime
        vectors = similarity_vectors(self.data, self.examples)
        own, sample = vectors[: len(readable)], np.arange(len(readable))[: clusters.SAMPLE]
        knn, cosines = nearest(own, sample, clusters.NEIGHBOURS, readable.group_ids, runtime)
        known = executor.agree(match_examples(vectors, cosines, runtime)) if self.examples else None
        groups, ids = cluster_corpus(own, knn, readable.near_duplicates, self.run.selection.seed)
        return _Graph(own, knn, known, groups, ids)


class _Graph(NamedTuple):
    """`known` are the rows nearest to the examples. `groups` number the parts that stand apart."""

    vectors: Floats
    neighbours: Ints
    known: Ints | None
    groups: Ints
    clusters: Ints
