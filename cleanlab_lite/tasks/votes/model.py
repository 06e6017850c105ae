"""RLVI for several annotators: Dawid and Skene's model, with the images as the prior.

    P(class c | image, votes) ~ softmax(z)[c] * product over the votes (a, y) of T_a[c, y]

Each annotator's confusion matrix T_a is shrunk towards the crowd's, mixed with that annotator's own
share of random answers. So a few votes estimate their accuracy, and many the classes they confuse.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.selection.label_noise.em import newton_step
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import Transition
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import NO_LABEL

# The model was tuned on cifar10n (docs/tags.md). No value has a measurement of its own.
_STEPS = 20  # EM steps. More converge further, but take longer.
_FIRST_RATE = 0.2  # The error rate that EM starts from.
_PRIOR_VOTES = 50
"""The prior's weight in votes, for each true class. Lower follows an annotator's quirks sooner."""

_GUESS_PRIOR = (0.2, 4)  # An annotator's prior: 0.2 random answers in 4 votes.


@dataclass(frozen=True)
class VoteTable:
    """For each vote: its row, its annotator's number, its class, and how often it was cast."""

    rows: Ints
    annotators: Ints
    classes: Ints
    counts: Floats

    def __getitem__(self, kept: Mask) -> "VoteTable":
        return VoteTable(
            self.rows[kept], self.annotators[kept], self.classes[kept], self.counts[kept]
        )


def weigh(
    log_probs: Sequence[Floats], votes: VoteTable, labels: Labels, start: Sequence[float] = (1,)
) -> tuple[Floats, Floats]:
    """Fit the model by EM, on the training rows. Returns stacked logits and the posterior (n, C).

    `log_probs` has an array (n, C) for each classifier, and `start` their initial weights.
    """
    candidates, count, given = labels.candidates, len(labels.names), votes.classes[:, None]
    true, teaches = candidates.classes[votes.rows], labels.training[votes.rows, None]
    sizes, who = np.bincount(votes.classes, votes.counts, count), votes.annotators[:, None]
    cell = true.astype(np.int64) * count + given
    # Number the cells and the rows of the crowd's matrix, and of each annotator's, for np.bincount.
    crowd = [np.unique(keys, return_inverse=True)[1].reshape(true.shape) for keys in (cell, true)]
    own = [
        np.unique(keys.astype(np.int64) * (who.max() + 1) + who, return_inverse=True)[1]
        for keys in crowd
    ]
    by_row = csr_array(
        (votes.counts, (votes.rows, np.arange(len(who)))), (len(labels.given), len(who))
    )
    scales, transition = np.array(start, float), Transition.even(sizes, _FIRST_RATE)
    guessing = np.full(votes.annotators.max() + 1, _GUESS_PRIOR[0] / _GUESS_PRIOR[1])
    mass: Floats = np.zeros(true.shape)
    meant = mass
    random = (sizes / sizes.sum())[given]
    known, rows = labels.confirmed & (labels.given != NO_LABEL), np.flatnonzero(labels.training)
    inputs = [each[rows] for each in log_probs]
    for _ in range(_STEPS):
        guess = guessing[who] * random
        shared = _shrunk(meant, crowd, transition.at(true, given))
        usual = (1 - guessing[who]) * shared + guess
        likelihood = _shrunk(mass, own, usual)
        z = np.tensordot(scales.astype(np.float32), log_probs, 1)
        weighted = z + np.log(candidates.sizes)
        posterior = softmax(weighted + by_row @ np.log(likelihood), axis=1).astype(np.float32)
        posterior[known] = labels.columns[known, None] == np.arange(z.shape[1])
        mass = np.where(teaches, candidates.named(posterior[votes.rows]), 0)
        mass = mass * votes.counts[:, None]
        guessed = mass * guess / usual
        lucky, cast = (np.bincount(votes.annotators, x.sum(axis=1)) for x in (guessed, mass))
        guessing = (lucky + _GUESS_PRIOR[0]) / (cast + _GUESS_PRIOR[1])
        meant = mass - guessed
        transition = transition.refitted(meant, votes.classes, candidates[votes.rows])
        scales = newton_step(scales, inputs, softmax(weighted[rows], axis=1), posterior[rows])
    return z, posterior


def _shrunk(mass: Floats, places: Sequence[Ints], prior: Floats) -> Floats:
    """Each vote's matrix entry for each true class, from the other votes, shrunk to `prior`."""
    same, every = (np.bincount(n.ravel(), mass.ravel())[n] - mass for n in places)
    return (same.clip(0) + _PRIOR_VOTES * prior) / (every + _PRIOR_VOTES)


@dataclass
class VotePosterior:
    """RLVI's rule: refit on each training row's probable true classes, given all its votes."""

    votes: VoteTable
    labels: Labels
    name: str = "rlvi"

    def update(self, output: FitOutput) -> Targets:
        posterior = weigh([output.log_probs], self.votes, self.labels)[1]
        return Targets(self.labels.training.astype(float), self.labels.candidates.named(posterior))
