"""RLVI for several annotators: Dawid and Skene's model, with the images as the prior.

    P(class c | image, votes) ~ softmax(z)[c] * product over the votes (a, y) of T_a[c, y]

Each annotator's T_a is shrunk towards a prior: the crowd's matrix, with that annotator's own share
of answers at random. So a few votes tell how good an annotator is, and many tell how they err.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from cleanlab_lite.arrays import NUMPY, Floats, Ints
from cleanlab_lite.selection.label_noise.em import update_logit_scales
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.label_noise.noise_model import NoiseModel
from cleanlab_lite.selection.label_noise.transition import Cells, Transition, estimate_transition
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import NO_LABEL

_STEPS = 20
_FIRST_RATE = 0.2
_PRIOR_VOTES = 50
"""For each true class, the crowd's matrix counts as much as this many of an annotator's votes."""

_GUESS_PRIOR = (0.2, 4)
_MARGIN_ROWS = 1000


@dataclass(frozen=True)
class Votes:
    """For each vote: its row, its annotator's number, and its class."""

    rows: Ints
    annotators: Ints
    classes: Ints


def weigh(
    log_probs: Sequence[Floats], votes: Votes, labels: Labels, start: Sequence[float] = (1,)
) -> tuple[Floats, Floats]:
    """The stacked logits and the posterior, both (n, C). Only training rows teach the model."""
    candidates, count, given = labels.candidates, len(labels.names), votes.classes[:, None]
    true, teaches = candidates.classes[votes.rows], labels.training[votes.rows, None]
    cells = Cells.of(true, given, count)
    cell, sizes = cells.find(true, given), np.bincount(votes.classes, minlength=count)
    # Numbers for the annotators' own cells and rows that any vote can fall in.
    who = votes.annotators[:, None].astype(np.int64)
    own = [
        np.unique(keys, return_inverse=True)[1].reshape(true.shape)
        for keys in (who * len(cells.keys) + cell, who * count + true)
    ]
    by_row = csr_array(
        (np.ones(len(who)), (votes.rows, np.arange(len(who)))), (len(labels.given), len(who))
    )
    noise = NoiseModel(Transition.even(cells, _FIRST_RATE), np.array(start, float), 0.0, NUMPY)
    guessing = np.full(votes.annotators.max() + 1, _GUESS_PRIOR[0] / _GUESS_PRIOR[1])
    mass: Floats = np.zeros(true.shape)
    random = (sizes / sizes.sum())[given]
    known, rows = labels.confirmed & (labels.given != NO_LABEL), np.flatnonzero(labels.training)
    inputs = [each[rows] for each in log_probs]
    for _ in range(_STEPS):
        guess = guessing[who] * random
        usual = (1 - guessing[who]) * noise.transition.rates[cell] + guess
        # A vote is judged by its annotator's other votes.
        same, every = (np.bincount(n.ravel(), mass.ravel())[n] - mass for n in own)
        likelihood = (same.clip(0) + _PRIOR_VOTES * usual) / (every + _PRIOR_VOTES)
        z = noise.combine(log_probs)
        weighted = z + np.log(candidates.sizes)
        posterior = softmax(weighted + by_row @ np.log(likelihood), axis=1).astype(np.float32)
        posterior[known] = labels.columns[known, None] == np.arange(z.shape[1])
        mass = candidates.named(posterior[votes.rows]) * teaches
        guessed = mass * guess / usual
        lucky, cast = (np.bincount(votes.annotators, x.sum(axis=1)) for x in (guessed, mass))
        guessing = (lucky + _GUESS_PRIOR[0]) / (cast + _GUESS_PRIOR[1])
        counts = np.bincount(cell.ravel(), (mass - guessed).ravel(), len(cells.keys)) * 1.0
        sample, probs = [x[:_MARGIN_ROWS] for x in inputs], softmax(weighted[rows], axis=1)
        scales = update_logit_scales(noise, inputs, sample, probs, posterior[rows])
        noise = replace(
            noise, transition=estimate_transition(cells, counts, sizes), logit_scales=scales
        )
    return z, posterior


@dataclass
class VotePosterior:
    """RLVI's rule: refit on each training row's probable true classes, given all its votes."""

    votes: Votes
    labels: Labels
    name: str = "rlvi"

    def update(self, output: FitOutput) -> Targets:
        posterior = weigh([output.log_probs], self.votes, self.labels)[1]
        return Targets(self.labels.training.astype(float), self.labels.candidates.named(posterior))
