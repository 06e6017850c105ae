"""Go on from a fit to the majority's labels, with every annotator's votes."""

from collections import Counter
from dataclasses import replace

import numpy as np

from cleanlab_lite.annotations import Votes
from cleanlab_lite.arrays import Mask
from cleanlab_lite.images.index import DatasetIndex
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.class_scorer import ClassScorer, LabelFit
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.views.probes import ProbeView
from cleanlab_lite.selection.label_noise.knn_vote import vote_logits
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.selection.loop import FitOutput, Stage, run_loop
from cleanlab_lite.selection.rules import NO_LABEL
from cleanlab_lite.splits import held_out
from cleanlab_lite.tasks.votes.model import VotePosterior, VoteTable, weigh
from cleanlab_lite.vision.training.discriminant import Discriminants

_REFITS = 1  # A judgement: each costs a fit of every view.


class VoteScorer(ClassScorer):
    suggests_other_class = False

    def complete(self, fit: LabelFit, feedback: Feedback) -> LabelFit:
        """Duplicates have votes of their own, so each is scored apart."""
        index, fit = self.data.index, super().complete(fit, feedback)
        own = (index.samples.annotations[row] for row in index.readable.rows)
        tied = np.array([isinstance(each, Votes) and bool(each.tied) for each in own])
        tied &= ~held_out(index.splits) & ~feedback.rejected
        weighed, annotators = _weigh_votes(fit.scores, tied, self.data, self.run)
        own_rows = np.arange(len(fit.original))
        return replace(fit, scores=weighed, original=own_rows, details={"annotators": annotators})


def _weigh_votes(
    scores: LabelScores, tied: Mask, data: PreparedData, run: Run
) -> tuple[LabelScores, list[dict[str, object]]]:
    """The new scores, and each named annotator's estimated accuracy, lowest first.

    The `tied` rows had no label for the first fit. They teach this one, as all disagreements do.
    """
    labels = replace(scores.labels, training=scores.labels.training | tied)
    voted = (own for own in data.index.samples.annotations if isinstance(own, Votes))
    counts = Counter(annotator for own in voted for annotator, _ in own.cast)
    names = sorted(counts)
    every = _encode_votes(data.index, names, labels.names)
    # A class that never wins a majority is taken for a slip, which tells nothing of the image.
    votes = every[every.classes != NO_LABEL]
    rule, fits = VotePosterior(votes, labels), [scores.log_probs]
    with run.progress.task("Weighing the annotators"):
        start = rule.update(FitOutput(scores.losses, scores.log_probs))
        for view in (view for view in scores.views if isinstance(view, ProbeView)):
            probes = Discriminants(view.features, labels, data.runtime)
            loop = run_loop(probes, start, [Stage(rule, _REFITS)])
            fits.append(loop.last.log_probs)
            if view.neighbours and loop.targets.soft_labels is not None:
                fits.append(vote_logits(loop.targets.soft_labels, scores.labels, *view.neighbours))
        logits, posterior = weigh(fits, votes, labels, np.eye(len(fits))[0].tolist())
    right = labels.candidates[votes.rows].pick(posterior[votes.rows], votes.classes)
    hits = np.bincount(votes.annotators, right, len(names))
    seen = np.bincount(every.annotators, minlength=len(names))
    accuracy = {name: float(hits[at] / seen[at]) for at, name in enumerate(names) if seen[at]}
    annotators: list[dict[str, object]] = [
        {"name": name, "count": counts[name], "accuracy": accuracy.get(name)}
        for name in sorted(names, key=lambda name: accuracy.get(name, np.inf))
        if name
    ]
    log_probs = labels.candidates.normalize(logits)
    return replace(scores, log_probs=log_probs, posterior=posterior), annotators


def _encode_votes(index: DatasetIndex, annotators: list[str], classes: list[str]) -> VoteTable:
    """The votes on the readable rows, sorted so that their order in the data has no effect."""
    who = {name: at for at, name in enumerate(annotators)}
    number = {name: at for at, name in enumerate(classes)}
    coded = []
    for at, row in enumerate(index.readable.rows.tolist()):
        if isinstance(own := index.samples.annotations[row], Votes):
            for (annotator, label), count in zip(own.cast, own.counts, strict=True):
                coded.append((at, who[annotator], number.get(label, NO_LABEL), count))
    rows, voters, voted, counts = np.array(sorted(coded), float).T
    return VoteTable(rows.astype(int), voters.astype(int), voted.astype(int), counts)
