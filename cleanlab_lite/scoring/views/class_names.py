"""Score each image against the names of the classes, a view that owes nothing to the labels."""

from dataclasses import dataclass

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Ints, blocks
from cleanlab_lite.scoring.prepare.text_embedder import LOGIT_SCALE
from cleanlab_lite.scoring.views.provider import Stack, ViewProvider
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.posterior import LabelScores

SMALL_SET = 1000
"""Up to this many images, the text model sees them all. The next three limit its cost beyond."""

SAMPLE_ROWS = 256
MIN_DOUBT = 0.1
"""At 0.03, it sees half as many rows again, for the same F1. At 0.2 it loses 0.01 on CIFAR-100."""

MAX_DOUBTFUL = {5000: 2500, 10_000: 600}
"""The most doubtful rows to see, by the set's size, and beyond that the same share as at the last.
A large set has better heads, and its scan is long already."""

_SOME_DOUBT = 0.03  # A judgement: if the heads are surer than this of every row, names add nothing.
_TRIAL_ROWS = 64  # A judgement: it bounds the cost of names that turn out useless.
_MIN_RELATIVE_SKILL = 0.6
"""Photos and clothes reach 0.7 or more of the head's skill, and digits or scans under 0.5."""

_BLOCK_VALUES = 1 << 22


@dataclass(frozen=True)
class NameView:
    """Unit vectors for the `images` of the rising `rows`, and for the classes' `texts`.

    The rows `sample` are the training rows, or a random few of them.
    """

    rows: Ints
    sample: Ints
    images: Floats
    texts: Floats

    def log_probs(self, labels: Labels) -> Floats:
        """Each class's mean score is taken off, since some names are near to every image."""
        centre = self.images[np.searchsorted(self.rows, self.sample)].mean(axis=0)
        parts = []
        for block in blocks(len(self.rows), _BLOCK_VALUES // len(self.texts)):
            logits = LOGIT_SCALE * (self.images[block] - centre) @ self.texts.T
            parts.append(labels.candidates[self.rows[block]].widened(logits))
        return np.concatenate(parts)

    def add_to(self, scores: LabelScores) -> LabelScores:
        return scores.refined(
            ClassNames.name, self.rows, self.log_probs(scores.labels), self.sample
        )


class ClassNames(ViewProvider):
    name = "class_names"

    def applies(self) -> bool:
        return self.may_add_to_backbone and self.data.text_embedder is not None

    def is_worthwhile(self, stack: Stack) -> bool:
        return bool(stack.scores.doubt.max() > _SOME_DOUBT)

    def fit(self, stack: Stack) -> NameView | None:
        """None if the names are no words, or predict the labels of a few rows badly."""
        labels, scores, embedder = stack.labels, stack.scores, self.data.text_embedder
        if not embedder or (texts := embedder.texts(labels.names)) is None:
            return None
        rows, sample = np.arange(len(labels.given)), executor.agree(np.flatnonzero(labels.training))
        trial = sample[:_TRIAL_ROWS]
        view = NameView(trial, trial, embedder.images(trial), texts)
        if not executor.agree(_says_enough(view, scores)):
            return None
        if len(rows) > SMALL_SET:
            sample = sample[:SAMPLE_ROWS]
            rows = np.union1d(sample, executor.agree(_most_doubtful(scores)))
        return NameView(rows, sample, embedder.images(rows), texts)


def _says_enough(view: NameView, scores: LabelScores) -> bool:
    """Whether the names predict the labels of the view's rows nearly as well as the heads do."""
    labels, chance = scores.labels, 1 / len(scores.labels.names)
    by_names, by_heads = (
        np.mean(each.argmax(axis=1) == labels.columns[view.rows]) - chance
        for each in (view.log_probs(labels), scores.log_probs[view.rows])
    )
    error = np.sqrt(chance * (1 - chance) / len(view.rows))
    return bool(by_names > max(_MIN_RELATIVE_SKILL * by_heads, 2 * error))


def _most_doubtful(scores: LabelScores) -> Ints:
    """Training rows are chosen apart from the others, so that those cannot affect them."""
    chosen, sizes, counts = [], [*MAX_DOUBTFUL], [*MAX_DOUBTFUL.values()]
    for part in (scores.labels.training, ~scores.labels.training):
        rows = np.flatnonzero(part & (scores.doubt > MIN_DOUBT))
        order = np.argsort(-scores.doubt[rows], kind="stable")
        most = np.interp(len(part), sizes, counts) * max(len(part) / sizes[-1], 1)
        chosen.append(rows[order[: int(most * part.mean())]])
    return np.concatenate(chosen)
