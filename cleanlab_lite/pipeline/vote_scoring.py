"""Go on from a fit to the majority's labels, with every annotator's votes."""

from collections import Counter
from dataclasses import replace

import numpy as np

from cleanlab_lite.pipeline.prepared import PreparedData
from cleanlab_lite.pipeline.probing import ProbeView
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.selection.label_noise.annotators import VotePosterior, Votes, weigh
from cleanlab_lite.selection.label_noise.knn_vote import vote_logits
from cleanlab_lite.selection.label_noise.posterior import LabelScores
from cleanlab_lite.selection.loop import FitOutput, Stage, run_loop
from cleanlab_lite.vision.training.discriminant import Discriminants

_REFITS = 1


def weigh_votes(
    scores: LabelScores, data: PreparedData, run: Run
) -> tuple[LabelScores, list[dict[str, object]]]:
    """The new scores, and each annotator's estimated accuracy, lowest first."""
    labels, cast = scores.labels, data.index.samples.votes
    place = {row: at for at, row in enumerate(data.index.readable.rows.tolist())}
    counts = Counter(v.annotator for v in cast)
    number = {n: at for at, n in enumerate(labels.names)}
    who = {name: at for at, name in enumerate(sorted(counts))}
    # A class that never wins a majority is taken for a slip, which tells nothing of the image.
    coded = [
        (place[v.row], who[v.annotator], number.get(v.label, -1)) for v in cast if v.row in place
    ]
    every = np.array(sorted(coded)).T
    votes = Votes(*every[:, every[2] >= 0])
    rule, fits = VotePosterior(votes, labels), [scores.log_probs]
    with run.progress.task("Weighing the annotators"):
        start = rule.update(FitOutput(scores.losses, scores.log_probs))
        for view in (view for view in scores.views if isinstance(view, ProbeView)):
            probes = Discriminants(view.features, labels, data.runtime)
            loop = run_loop(probes, start, [Stage(rule, _REFITS)])
            fits.append(loop.last.log_probs)
            if view.neighbours and loop.targets.soft_labels is not None:
                fits.append(vote_logits(loop.targets.soft_labels, labels, *view.neighbours))
        logits, posterior = weigh(fits, votes, labels, np.eye(len(fits))[0].tolist())
    right = labels.candidates[votes.rows].pick(posterior[votes.rows], votes.classes)
    hits = np.bincount(votes.annotators, right, len(who))
    seen = np.bincount(every[1], None, len(who))
    accuracy = {name: float(hits[at] / seen[at]) for name, at in who.items() if seen[at]}
    annotators: list[dict[str, object]] = [
        {"name": name, "count": counts[name], "accuracy": accuracy.get(name)}
        for name in sorted(who, key=lambda name: accuracy.get(name, 2))
    ]
    log_probs = labels.candidates.normalize(logits)
    return replace(scores, log_probs=log_probs, posterior=posterior), annotators
