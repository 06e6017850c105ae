"""Go on from a fit to the majority's labels, with every annotator's votes."""

from collections import Counter
from dataclasses import replace

import numpy as np

from cleanlab_lite.annotations import Votes
from cleanlab_lite.arrays import Mask
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.class_scorer import ClassScorer, LabelFit
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.prepare.data import PreparedData
from cleanlab_lite.scoring.views.probes import ProbeView
from cleanlab_lite.selection.label_noise.knn_vote import vote_logits
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.selection.loop import FitOutput, Stage, run_loop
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
    annotations = enumerate(data.index.samples.annotations)
    voted = ((row, own) for row, own in annotations if isinstance(own, Votes))
    cast = [(r, *vote, n) for r, own in voted for vote, n in zip(own.cast, own.counts, strict=True)]
    place = {row: at for at, row in enumerate(data.index.readable.rows.tolist())}
    counts = Counter(annotator for _, annotator, _, _ in cast)
    number = {n: at for at, n in enumerate(labels.names)}
    who = {name: at for at, name in enumerate(sorted(counts))}
    # A class that never wins a majority is taken for a slip, which tells nothing of the image.
    coded = [
        (place[row], who[annotator], number.get(label, -1), count)
        for row, annotator, label, count in cast
        if row in place
    ]
    every = np.array(sorted(coded), float).T
    rows, annotators_of, classes = every[:3, every[2] >= 0].astype(int)
    votes = VoteTable(rows, annotators_of, classes, every[3, every[2] >= 0])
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
    hits = np.bincount(votes.annotators, right, len(who))
    seen = np.bincount(every[1].astype(int), None, len(who))
    accuracy = {name: float(hits[at] / seen[at]) for name, at in who.items() if seen[at]}
    annotators: list[dict[str, object]] = [
        {"name": name, "count": counts[name], "accuracy": accuracy.get(name)}
        for name in sorted(who, key=lambda name: accuracy.get(name, np.inf))
        if name
    ]
    log_probs = labels.candidates.normalize(logits)
    return replace(scores, log_probs=log_probs, posterior=posterior), annotators
