"""Select from an unlabeled corpus, with any learner that gives each image a loss."""

from dataclasses import dataclass, replace

import numpy as np

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.images.duplicates.alignment import signatures
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.images.memmap import center_and_normalize, normalize_rows, take
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.rounds import WARM_UP_ROUNDS, count_rounds, run_with_progress
from cleanlab_lite.selection import off_topic
from cleanlab_lite.selection.correction import correct
from cleanlab_lite.selection.loop import FitOutput, Learner, Stage, Targets
from cleanlab_lite.selection.rules import LowestLoss
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.selection.unlabeled import clusters
from cleanlab_lite.selection.unlabeled.clusters import typical_examples
from cleanlab_lite.selection.unlabeled.mixture import INLIER_CUT, ScorePosterior
from cleanlab_lite.splits import held_out
from cleanlab_lite.tasks.corpus.discriminator import thumbs_of
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.runtime import Runtime

_MATCHES_PER_EXAMPLE = 5


def similarity_vectors(data: PreparedData, examples: WholeImages | None) -> Floats:
    """Unit vectors to compare images by: the corpus's rows first, then the readable `examples`."""
    if data.features is None:
        more = [examples.stats()["thumb"][examples.readable_rows()]] if examples else []
        return normalize_rows(signatures(np.concatenate([thumbs_of(data), *more])))
    if examples:
        known = data.embed(examples, examples.readable_rows())
        return normalize_rows(np.concatenate([data.features, known]))
    return normalize_rows(data.features)


def match_examples(vectors: Floats, cosines: Floats, runtime: Runtime) -> Ints:
    """The corpus rows (m, 5) nearest to each known-good example that is typical of the corpus.

    `cosines` has a row for each corpus image: the similarities of its nearest neighbours.
    """
    every = np.arange(len(vectors))
    corpus, examples = np.split(every, [len(cosines)])
    rows, closeness = nearest(vectors, corpus, _MATCHES_PER_EXAMPLE, every, runtime, of=examples)
    return rows[typical_examples(closeness[:, 0], cosines[rows[:, 0], -1])]


def find_remote(
    vectors: Floats, neighbours: Ints, feedback: Feedback, data: PreparedData
) -> Floats:
    """Each image's probability of being off-topic."""
    fitted, one_class = ~feedback.rejected | feedback.rejected.all(), np.zeros(len(vectors), int)
    neighbours, groups = neighbours[:, : off_topic.NEIGHBOURS], data.index.readable.near_duplicates
    model = off_topic.OffTopicModel(
        vectors, one_class, fitted, neighbours, groups, feedback.approved
    )
    return model.probabilities(off_topic.WITHOUT_LABELS)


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
class _Overruled:
    """A learner that always fits the images that a reviewer kept, and never those dropped."""

    learner: Learner
    feedback: Feedback

    def step(self, targets: Targets) -> FitOutput:
        weights = np.where(self.feedback.approved, 1, targets.weights * ~self.feedback.rejected)
        return self.learner.step(Targets(weights) if weights.any() else targets)


@dataclass
class _Restricted:
    """A learner that scores every image, but fits only the `allowed` ones."""

    learner: Learner
    allowed: Mask

    def step(self, targets: Targets) -> FitOutput:
        weights = targets.weights * self.allowed
        return self.learner.step(Targets(weights if weights.any() else self.allowed.astype(float)))


def on_training_rows(learner: Learner, index: DatasetIndex) -> Learner:
    """Keep held-out images and their duplicates out of the fits, unless there are no others."""
    allowed = ~held_out(index.splits) & ~index.leaked()[index.readable.rows]
    return _Restricted(learner, allowed) if 0 < allowed.sum() < len(allowed) else learner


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
    learner = _Overruled(learner, feedback) if feedback else learner
    result = run_with_progress(learner, Targets(start), stages, run.progress, whole=count)
    share, inlier_prob = infer.posterior(result.last.losses)
    inlier_prob = np.where(unreachable, 1 - remote, np.minimum(inlier_prob, 1 - remote))
    threshold = selection.threshold_or(INLIER_CUT)
    rejected = stages[-1].rule.update(result.last).weights == 0
    losses, rounds = result.last.losses, result.rounds
    return SampleScores(losses, inlier_prob, rejected, rejected, 1 - share, threshold, rounds)
