"""Score a set whose labels are lists of tags."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import logit

from cleanlab_lite.annotations import Tags
from cleanlab_lite.arrays import Floats, Mask, first_equal
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.images import memmap
from cleanlab_lite.images.images import Images
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.labels import MAX_CLASSES, first_duplicates, fitting_rows, fold_numbers
from cleanlab_lite.scoring.prepare.data import PreparedData, require_head, resolve_model
from cleanlab_lite.scoring.rounds import count_folds, count_rounds, run_with_progress
from cleanlab_lite.scoring.scorer import Scorer
from cleanlab_lite.scoring.warnings import lack_of_scores, reliability_warning
from cleanlab_lite.selection.label_noise.knn_vote import NEIGHBOURS, neighbour_graph
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import Rule, Stage
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss
from cleanlab_lite.selection.scores import Reliability, SampleScores
from cleanlab_lite.splits import held_out
from cleanlab_lite.tasks.tags.model import (
    LowestLists,
    TagMatrix,
    TagPosterior,
    both_sides,
    infer_tags,
    logits_of,
    right_prob,
)
from cleanlab_lite.vision.classifier import LastLayer, SigmoidProbes, fit_sigmoid_layer
from cleanlab_lite.vision.features import FeatureExtractor
from cleanlab_lite.vision.knn import nearest

_THRESHOLD = 0.6  # A judgement, near the thresholds for classes.
_GOOD_AUC = 0.8  # The customary bound for a good classifier.
_VOTE_FLOOR = 0.02  # A judgement: it keeps the logit of the neighbours' vote finite.
_UNSCORED = "not scored: its tags are too rare, or the images do not predict them"


class TagScorer(Scorer):
    @classmethod
    def check(cls, samples: Samples, run: Run) -> None:
        if not 0 < len(tags := samples.class_sizes()) <= MAX_CLASSES:
            raise InputError(
                f"The data has {len(tags):,} tags, not 1 to {MAX_CLASSES:,}. Check --label-column."
            )
        if run.model.pred_probs:
            raise InputError("--pred-probs is for one class a row. For tags, give --embeddings.")

    @classmethod
    def prepare_images(cls, images: Images, extractor: FeatureExtractor, run: Run) -> PreparedData:
        require_head(resolve_model(run.model, extractor.backbone), "Tags")
        return super().prepare_images(images, extractor, run)

    def fit_head(
        self, features: Floats, labels: Labels, weights: Floats
    ) -> tuple[LastLayer, list[str]]:
        """Each class of `labels` is a whole list."""
        lists = [None if number == NO_LABEL else labels.names[number] for number in labels.given]
        tags = self._encode(lists, labels.training, labels.confirmed)
        targets = replace(tags.as_given(), weights=weights)
        layer = fit_sigmoid_layer(features, tags.training, targets, self.data.runtime)
        return layer, tags.names

    def score(self, decisions: Decisions) -> SampleScores:
        data, index, selection = self.data, self.data.index, self.run.selection
        assert data.features is not None
        feedback = Feedback.of(index, decisions)
        labels = [new or old for new, old in zip(feedback.truths, index.labels, strict=True)]
        lists = first_equal(zip(labels, map(tuple, self._unsure(labels)), strict=True))
        original = first_duplicates(index, lists, held_out(index.splits))
        training = fitting_rows(labels, index.splits) & (original == np.arange(len(labels)))
        if np.any(training & ~feedback.rejected):
            training &= ~feedback.rejected
        tags = self._encode(labels, training, feedback.confirmed)
        folds = fold_numbers(index, training, count_folds(data, selection))
        with self.run.progress.task("Fitting"):
            features = memmap.center_and_normalize(data.features, np.flatnonzero(training))
            probes = SigmoidProbes(
                features, both_sides(tags.given, tags.sure), training, folds, data.runtime
            )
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
        inlier_prob = np.where(labelled, right_prob(posterior, tags.given, tags.sure), 1)
        loss = -np.log(right_prob(found.prior[original], tags.given, tags.sure) + 1e-300)
        threshold = selection.threshold_or(_THRESHOLD)
        if selection.keep is None:
            suspect = inlier_prob < threshold
        else:
            parts = np.where(labelled, held_out(index.splits), NO_LABEL)
            suspect = labelled & ~lowest_loss(loss, parts, selection.keep)[original]
        best, (reliability, cause) = _best_lists(posterior, tags, suspect), _assess(auc, tags)
        if reliability == "good" and (lack := lack_of_scores(index, ~labelled)):
            reliability, cause = "weak", lack
        unscored = labelled & ~suspect
        if reliability != "none":
            unscored &= tags.given.any(axis=1) & ~tags.given[:, auc > 0].any(axis=1)
        scores = SampleScores(
            loss=loss,
            inlier_prob=inlier_prob,
            suspect=suspect,
            outlier=np.zeros(len(loss), bool),
            noise_rate=float(1 - inlier_prob[training].mean()),
            threshold=threshold,
            rounds=loop.rounds,
            suggested=[Tags.label_of(tags.names[at] for at in np.flatnonzero(own)) for own in best],
            suggested_prob=right_prob(posterior, best, tags.sure),
            unscored_reasons=dict.fromkeys(np.flatnonzero(unscored).tolist(), _UNSCORED),
            warnings=[*reliability_warning(reliability, cause, data.model), *_unscored(tags, auc)],
            reliability=reliability,
            views={"features": 1.0},
            details={"tags": _rates(tags, auc > 0, found.missed, found.added)},
        )
        return feedback.settle(scores, index.labels)

    def _vote(self, features: Floats, tags: TagMatrix, posterior: Floats) -> Floats:
        among, groups = np.flatnonzero(tags.training), self.data.index.readable.group_ids
        graph = neighbour_graph(*nearest(features, among, NEIGHBOURS, groups, self.data.runtime))
        vote = graph @ posterior / (graph.sum(axis=1)[:, None] + 1e-30)
        return logit(_VOTE_FLOOR + (1 - 2 * _VOTE_FLOOR) * vote)

    def _unsure(self, labels: Sequence[str | None]) -> list[list[str]]:
        index = self.data.index
        own = (index.samples.annotations[row] for row in index.readable.rows)
        rows = zip(own, labels, strict=True)
        return [tags.unsure_under(label) if isinstance(tags, Tags) else [] for tags, label in rows]

    def _encode(self, labels: Sequence[str | None], training: Mask, confirmed: Mask) -> TagMatrix:
        names = sorted({tag for label in set(labels) for tag in Tags.names_in(label)})
        column, shape = {name: at for at, name in enumerate(names)}, (len(labels), len(names))
        given, sure = np.zeros(shape, bool), np.ones(shape, bool)
        for row, (label, unsure) in enumerate(zip(labels, self._unsure(labels), strict=True)):
            given[row, [column[tag] for tag in Tags.names_in(label)]] = True
            sure[row, [column[tag] for tag in unsure if tag in column]] = False
        return TagMatrix(names, given, training, confirmed, sure)


def _best_lists(posterior: Floats, tags: TagMatrix, suspect: Mask) -> Mask:
    """The most probable lists, with no unsure tag. For a suspect, the best but for its own."""
    best = (posterior > 0.5) & tags.sure
    rows = np.flatnonzero(suspect & (best == tags.given).all(axis=1) & tags.sure.any(axis=1))
    best[rows, np.where(tags.sure[rows], np.abs(posterior[rows] - 0.5), 1).argmin(axis=1)] ^= True
    return best


def _assess(auc: Floats, tags: TagMatrix) -> tuple[Reliability, str]:
    if not auc.any():
        return "none", "the images predict no tag better than chance"
    sizes = tags.given.sum(axis=0)
    if 2 * np.count_nonzero(auc) < len(auc) or 2 * sizes[auc > 0].sum() < sizes.sum():
        return "weak", (
            f"{np.sum(auc == 0):,} of the {len(auc):,} tags are not scored, since they are too "
            "rare or the images do not predict them"
        )
    if auc[auc > 0].mean() < _GOOD_AUC:
        return "weak", "the images predict the tags only loosely"
    return "good", ""


def _unscored(tags: TagMatrix, auc: Floats) -> Iterator[str]:
    if auc.any() and (names := [tags.names[at] for at in np.flatnonzero(auc == 0)]):
        yield (
            "These tags are too rare, or the images do not predict them, so they are not "
            f"scored: {listing(names)}."
        )


def _rates(tags: TagMatrix, scored: Mask, missed: Floats, added: Floats) -> list[dict[str, object]]:
    return [
        {"name": name, "count": int(tags.given[:, at].sum())}
        | {"unsure": int(np.sum(~tags.sure[:, at]))}
        | {"missed": float(missed[at]) if scored[at] else None}
        | {"added": float(added[at]) if scored[at] else None}
        for at, name in enumerate(tags.names)
    ]
