"""Score a set whose labels are lists of tags."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from cleanlab_lite.arrays import Floats, Mask
from cleanlab_lite.data import memmap
from cleanlab_lite.data.samples import held_out
from cleanlab_lite.data.tags import join_tags
from cleanlab_lite.errors import listing
from cleanlab_lite.pipeline.classes import encode_tags, first_copies, fitting_rows, fold_numbers
from cleanlab_lite.pipeline.feedback import Feedback
from cleanlab_lite.pipeline.prepared import FeatureData
from cleanlab_lite.pipeline.rounds import count_folds, count_rounds, run_with_progress
from cleanlab_lite.pipeline.run import Run
from cleanlab_lite.report.decisions.decision import Decisions
from cleanlab_lite.report.warnings import reliability_warning
from cleanlab_lite.selection.label_noise.knn_vote import NEIGHBOURS, neighbour_graph
from cleanlab_lite.selection.label_noise.tags import (
    LowestLists,
    TagPosterior,
    Tags,
    infer_tags,
    logits_of,
    right_prob,
)
from cleanlab_lite.selection.loop import Rule, Stage
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss
from cleanlab_lite.selection.scores import Reliability, SampleScores
from cleanlab_lite.vision.knn import nearest
from cleanlab_lite.vision.training.tag_probe import TagProbes

_THRESHOLD = 0.6
_GOOD_AUC = 0.8
_VOTE_FLOOR = 0.02
_UNSCORED = "not scored: its tags are too rare, or the images do not predict them"


@dataclass
class TagScorer:
    data: FeatureData
    run: Run

    def score(self, decisions: Decisions) -> SampleScores:
        data, index, selection = self.data, self.data.index, self.run.selection
        feedback = Feedback.of(index, decisions)
        labels = [new or old for new, old in zip(feedback.truths, index.labels, strict=True)]
        lists = np.unique([label or "" for label in labels], return_inverse=True)[1]
        original = first_copies(index, lists, held_out(index.splits))
        training = fitting_rows(labels, index.splits) & (original == np.arange(len(labels)))
        training &= ~feedback.rejected if np.any(training & ~feedback.rejected) else True
        tags = encode_tags(labels, training, feedback.confirmed)
        folds = count_folds(data, selection)
        with self.run.progress.task("Fitting"):
            features = memmap.center_and_normalize(data.features, np.flatnonzero(training))
            probes = TagProbes(features, tags, fold_numbers(index, training, folds), data.runtime)
            rule: Rule = (
                TagPosterior(tags) if selection.keep is None else LowestLists(tags, selection.keep)
            )
            stages = [Stage(rule, count_rounds(selection))]
            loop = run_with_progress(probes, tags.as_given(), stages, self.run.progress)
            auc = tags.separation(logits_of(loop.first.log_probs))
            logits = [logits_of(loop.last.log_probs)]
            logits.append(self._vote(features, tags, infer_tags(logits, tags, auc > 0).posterior))
            found = infer_tags(logits, tags, auc > 0)

        labelled = np.array([label is not None for label in labels])
        posterior = np.where(labelled[:, None], found.posterior, found.prior)[original]
        inlier_prob = np.where(labelled, right_prob(posterior, tags.given), 1)
        loss = -np.log(right_prob(found.prior[original], tags.given) + 1e-300)
        threshold = _THRESHOLD if selection.threshold is None else selection.threshold
        suspect = inlier_prob < threshold
        if selection.keep is not None:
            parts = np.where(labelled, held_out(index.splits), NO_LABEL)
            suspect = labelled & ~lowest_loss(loss, parts, selection.keep)[original]
        best, (reliability, cause) = _best_lists(posterior, tags.given, suspect), _assess(auc)
        unscored = labelled & ~suspect
        if reliability != "none":
            unscored &= tags.given.any(axis=1) & ~tags.given[:, auc > 0].any(axis=1)
        scores = SampleScores(
            loss=loss,
            inlier_prob=inlier_prob,
            suspect=suspect,
            outlier=np.zeros(len(loss), bool),
            noise_rate=float(1 - inlier_prob[training].mean()),
            threshold=threshold if selection.keep is None else None,
            rounds=loop.rounds,
            suggested=[join_tags(tags.names[at] for at in np.flatnonzero(own)) for own in best],
            suggested_prob=right_prob(posterior, best),
            unscored_reasons=dict.fromkeys(np.flatnonzero(unscored).tolist(), _UNSCORED),
            warnings=[*reliability_warning(reliability, cause, data.model), *_unscored(tags, auc)],
            reliability=reliability,
            views={"features": 1.0},
            details={"tags": _rates(tags, auc > 0, found.missed, found.added)},
        )
        return feedback.settle(scores, index.labels)

    def _vote(self, features: Floats, tags: Tags, posterior: Floats) -> Floats:
        among, groups = np.flatnonzero(tags.training), self.data.index.readable.group_ids
        graph = neighbour_graph(*nearest(features, among, NEIGHBOURS, groups, self.data.runtime))
        vote = graph @ posterior / (graph.sum(axis=1)[:, None] + 1e-30)
        return logit(_VOTE_FLOOR + (1 - 2 * _VOTE_FLOOR) * vote)


def _best_lists(posterior: Floats, given: Mask, suspect: Mask) -> Mask:
    """The most probable lists. For a suspect, the most probable but for its own."""
    best = posterior > 0.5
    rows = np.flatnonzero(suspect & (best == given).all(axis=1))
    best[rows, np.abs(posterior[rows] - 0.5).argmin(axis=1)] ^= True
    return best


def _assess(auc: Floats) -> tuple[Reliability, str]:
    if not auc.any():
        return "none", "the images predict no tag better than chance"
    if auc[auc > 0].mean() < _GOOD_AUC:
        return "weak", "the images predict the tags only loosely"
    return "good", ""


def _unscored(tags: Tags, auc: Floats) -> Iterator[str]:
    if auc.any() and (names := [tags.names[at] for at in np.flatnonzero(auc == 0)]):
        yield (
            "These tags are too rare, or the images do not predict them, so they are not "
            f"scored: {listing(names)}."
        )


def _rates(tags: Tags, scored: Mask, missed: Floats, added: Floats) -> list[dict[str, object]]:
    return [
        {"name": name, "count": int(tags.given[:, at].sum())}
        | {"missed": float(missed[at]) if scored[at] else None}
        | {"added": float(added[at]) if scored[at] else None}
        for at, name in enumerate(tags.names)
    ]
