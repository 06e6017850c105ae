"""Score a set whose labels are lists of tags."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from cleanlab_lite.annotations import Tags
from cleanlab_lite.arrays import Floats, Ints, Mask, first_equal
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.images import memmap
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.feedback import Feedback
from cleanlab_lite.scoring.labels import (
    MAX_CLASSES,
    first_duplicates,
    fitting_rows,
    fold_numbers,
    labelled_rows,
)
from cleanlab_lite.scoring.prepare.data import require_head
from cleanlab_lite.scoring.rounds import count_folds, count_rounds, run_with_progress
from cleanlab_lite.scoring.scorer import Scorer
from cleanlab_lite.scoring.warnings import lack_of_scores, reliability_warning
from cleanlab_lite.selection.correction import correct, log_odds
from cleanlab_lite.selection.label_noise.knn_vote import NEIGHBOURS, neighbour_graph
from cleanlab_lite.selection.label_noise.labels import Labels
from cleanlab_lite.selection.loop import Round, Rule, Stage
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss
from cleanlab_lite.selection.scores import Reliability, SampleScores
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.splits import held_out
from cleanlab_lite.tasks.tags.model import (
    LowestLists,
    TagMatrix,
    TagPosterior,
    TagScores,
    infer_tags,
    logits_of,
    right_prob,
)
from cleanlab_lite.vision.classifier import LastLayer, SigmoidProbes, fit_sigmoid_layer
from cleanlab_lite.vision.knn import nearest

_THRESHOLD = 0.6  # A judgement, near the thresholds for classes.
_GOOD_AUC = 0.8  # The customary bound for a good classifier.
_VOTE_FLOOR = 0.02  # A judgement: it keeps the logit of the neighbours' vote finite.
_UNSCORED = "not scored: its tags are too rare, or the images do not predict them"


@dataclass(frozen=True)
class TagFit:
    """`original` is each row's first duplicate, which stands for it in `found`."""

    tags: TagMatrix
    original: Ints
    features: Floats
    found: TagScores
    scored: Mask
    rounds: list[Round]
    reliability: Reliability
    cause: str

    def mixed_with(self, unaided: "TagFit", share: float) -> "TagFit":
        """Give this fit only a `share` of the weight. `unaided` may lack the last tags."""
        share = 0 if unaided.reliability == "none" else share
        shares = np.where(self.tags.confirmed, 1, share)[:, None]
        added = 0, len(self.scored) - len(unaided.scored)

        def mix(new: Floats, old: Floats) -> Floats:
            old = np.pad(old[unaided.original], ((0, 0), added))
            return shares * new + (1 - shares) * old

        prior = mix(self.found.prior, unaided.found.prior)
        posterior = mix(self.found.posterior, unaided.found.posterior)
        found = replace(self.found, prior=prior, posterior=posterior)
        return replace(self, found=found, reliability=unaided.reliability, cause=unaided.cause)


class TagScorer(Scorer):
    better_model = "--image-size 224 or another --backbone"

    @classmethod
    def check(cls, samples: Samples, run: Run) -> None:
        if not 0 < len(tags := samples.class_sizes()) <= MAX_CLASSES:
            raise InputError(
                f"The data has {len(tags):,} tags, not 1 to {MAX_CLASSES:,}. Check --label-column."
            )
        if run.model.pred_probs:
            raise InputError("--pred-probs is for one class a row. For tags, give --embeddings.")

    @classmethod
    def check_model(cls, model: ModelConfig, samples: Samples) -> None:
        require_head(model, "Tags")

    def fit_head(
        self, features: Floats, labels: Labels, weights: Floats
    ) -> tuple[LastLayer, list[str]]:
        """Each class of `labels` is a whole list."""
        lists = [None if number == NO_LABEL else labels.names[number] for number in labels.given]
        tags = self._encode(lists, _names(lists), labels.training, labels.confirmed)
        targets = replace(tags.as_given(), weights=weights)
        layer = fit_sigmoid_layer(features, tags.training, targets, self.data.runtime)
        return layer, tags.names

    def score(self, decisions: Decisions) -> SampleScores:
        data, index, selection = self.data, self.data.index, self.run.selection
        feedback = Feedback.of(index, decisions)
        labels = feedback.with_truths(index.labels)
        fit = self._refit(labels, feedback) if feedback else self._unaided
        tags, original, found = fit.tags, fit.original, fit.found
        labelled = labelled_rows(labels)
        posterior = np.where(labelled[:, None], found.posterior, found.prior)[original]
        inlier_prob = np.where(labelled, right_prob(posterior, tags.given, tags.sure), 1)
        reliability, cause = fit.reliability, fit.cause
        if learns := bool(feedback) and reliability != "none":
            corrected = self._corrected(fit, inlier_prob, feedback)[original]
            inlier_prob = np.where(labelled, corrected, 1)
        loss = -np.log(right_prob(found.prior[original], tags.given, tags.sure) + 1e-300)
        threshold = selection.threshold_or(_THRESHOLD)
        if selection.keep is None:
            suspect = inlier_prob < threshold
        else:
            parts = np.where(labelled, held_out(index.splits), NO_LABEL)
            suspect = labelled & ~lowest_loss(loss, parts, selection.keep)[original]
        best = _best_lists(posterior, tags, suspect)
        best_prob = right_prob(posterior, best, tags.sure)
        if learns:
            revised, prob = _revised_lists(posterior, tags, suspect, inlier_prob)
            best[labelled], best_prob[labelled] = revised[labelled], prob[labelled]
        if reliability == "good" and (lack := lack_of_scores(index, ~labelled)):
            reliability, cause = "weak", lack
        unscored = labelled & ~suspect
        if reliability != "none":
            unscored &= tags.given.any(axis=1) & ~tags.given[:, fit.scored].any(axis=1)
        scores = SampleScores(
            loss=loss,
            inlier_prob=inlier_prob,
            suspect=suspect,
            outlier=np.zeros(len(loss), bool),
            noise_rate=0,
            threshold=threshold,
            rounds=fit.rounds,
            suggested=[Tags.label_of(tags.names[at] for at in np.flatnonzero(own)) for own in best],
            suggested_prob=best_prob,
            unscored_reasons=dict.fromkeys(np.flatnonzero(unscored).tolist(), _UNSCORED),
            warnings=[
                *reliability_warning(reliability, cause, data.model, self.better_model),
                *_unscored(fit),
            ],
            reliability=reliability,
            views={"features": 1.0},
            details={"tags": _rates(tags, fit.scored, found.missed, found.added)},
        )
        scores = feedback.settle(scores, index.labels)
        rate = 1 - scores.inlier_prob[self._unaided.tags.training].mean()
        return replace(scores, noise_rate=float(rate))

    def _corrected(self, fit: TagFit, inlier_prob: Floats, feedback: Feedback) -> Floats:
        """Learn where the model errs, from its opinion of the lists that the reviewer saw."""
        found, seen, given = fit.found, fit.tags.original, self.data.index.labels
        assert seen is not None
        unaided = right_prob(found.unaided, seen.given, seen.sure)
        prob = np.where(fit.tags.confirmed, unaided, inlier_prob)
        lists = (seen.given, found.prior > 0.5)
        statistics = [log_odds(right_prob(found.prior, each, seen.sure)) for each in lists]
        # A list is judged with its image, so rows are alike by their tags too.
        marks = np.c_[seen.given, ~seen.given.any(axis=1)].astype(np.float32)
        features = [fit.features, memmap.center_and_normalize(marks, np.flatnonzero(seen.training))]
        known = feedback.known & labelled_rows(given)
        strength = feedback.strength(self.data.index)
        return correct(prob, known, feedback.right(given), features, statistics, strength)

    @cached_property
    def _unaided(self) -> TagFit:
        labels = self.data.index.labels
        training, original = self._rows_to_fit(labels)
        tags = self._encode(labels, _names(labels), training, np.zeros_like(training))
        return self._fit(tags, original)

    def _refit(self, labels: Sequence[str | None], feedback: Feedback) -> TagFit:
        """Fit to the decisions, and mix that with the fit without them while they are few."""
        index, first = self.data.index, self._unaided
        training, original = self._rows_to_fit(labels)
        share = feedback.refit_share(index, training | first.tags.training)
        if np.any(training & ~feedback.rejected):
            training &= ~feedback.rejected
        names = first.tags.names + sorted({*_names(labels)} - {*first.tags.names})
        seen = self._encode(index.labels, names, first.tags.training, first.tags.confirmed)
        tags = replace(self._encode(labels, names, training, feedback.confirmed), original=seen)
        fit = self._fit(tags, original)
        return fit.mixed_with(first, share) if share < 1 else fit

    def _fit(self, tags: TagMatrix, original: Ints) -> TagFit:
        assert self.data.features is not None
        with self.run.progress.task("Fitting"):
            features = memmap.center_and_normalize(
                self.data.features, np.flatnonzero(tags.training)
            )
            last, auc, rounds = self._run_rounds(features, tags)
            vote = self._vote(features, tags, infer_tags([last], tags, auc > 0).posterior)
            found = infer_tags([last, vote], tags, auc > 0)
        return TagFit(tags, original, features, found, auc > 0, rounds, *_assess(auc, tags))

    def _run_rounds(self, features: Floats, tags: TagMatrix) -> tuple[Floats, Floats, list[Round]]:
        """The last fit's logits (n, T), each tag's AUC under the first fit, and the rounds."""
        data, selection, start = self.data, self.run.selection, tags.as_given()
        assert start.soft_labels is not None
        folds = fold_numbers(data.index, tags.training, count_folds(data, selection))
        probes = SigmoidProbes(features, start.soft_labels, tags.training, folds, data.runtime)
        rule: Rule = (
            TagPosterior(tags) if selection.keep is None else LowestLists(tags, selection.keep)
        )
        stages = [Stage(rule, count_rounds(selection))]
        loop = run_with_progress(probes, start, stages, self.run.progress)
        auc = tags.separation(logits_of(loop.first.log_probs))
        return logits_of(loop.last.log_probs), auc, loop.rounds

    def _rows_to_fit(self, labels: Sequence[str | None]) -> tuple[Mask, Ints]:
        """The training rows without their duplicates, and each row's first duplicate."""
        index = self.data.index
        lists = first_equal(zip(labels, map(tuple, self._unsure(labels)), strict=True))
        original = first_duplicates(index, lists, held_out(index.splits))
        return fitting_rows(labels, index.splits) & (original == np.arange(len(labels))), original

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

    def _encode(
        self, labels: Sequence[str | None], names: list[str], training: Mask, confirmed: Mask
    ) -> TagMatrix:
        column, shape = {name: at for at, name in enumerate(names)}, (len(labels), len(names))
        given, sure = np.zeros(shape, bool), np.ones(shape, bool)
        for row, (label, unsure) in enumerate(zip(labels, self._unsure(labels), strict=True)):
            given[row, [column[tag] for tag in Tags.names_in(label)]] = True
            sure[row, [column[tag] for tag in unsure if tag in column]] = False
        return TagMatrix(names, given, training, confirmed, sure)


def _names(labels: Sequence[str | None]) -> list[str]:
    return sorted({tag for label in set(labels) for tag in Tags.names_in(label)})


def _best_lists(posterior: Floats, tags: TagMatrix, suspect: Mask) -> Mask:
    """The most probable lists, with no unsure tag. For a suspect, the best but for its own."""
    best = (posterior > 0.5) & tags.sure
    rows = np.flatnonzero(suspect & (best == tags.given).all(axis=1) & tags.sure.any(axis=1))
    best[rows, np.where(tags.sure[rows], np.abs(posterior[rows] - 0.5), 1).argmin(axis=1)] ^= True
    return best


def _revised_lists(
    posterior: Floats, tags: TagMatrix, suspect: Mask, inlier_prob: Floats
) -> tuple[Mask, Floats]:
    """The best lists and their probabilities, given that a row's own has `inlier_prob`.

    The other lists lose what the own one gains. They gain nothing of what it loses, since the image
    may be unwanted under any list.
    """
    other = _best_lists(posterior, tags, np.ones_like(suspect))
    doubt = np.maximum(1 - right_prob(posterior, tags.given, tags.sure), 1e-12)
    prob = right_prob(posterior, other, tags.sure) * np.minimum((1 - inlier_prob) / doubt, 1)
    differs = suspect | (prob > inlier_prob)
    return np.where(differs[:, None], other, tags.given), np.where(differs, prob, inlier_prob)


def _assess(auc: Floats, tags: TagMatrix) -> tuple[Reliability, str]:
    if not auc.any():
        return "none", "the images predict no tag better than chance"
    sizes = tags.given.sum(axis=0)
    auc, sizes = auc[sizes > 0], sizes[sizes > 0]  # A reviewer may have removed a tag everywhere.
    if 2 * np.count_nonzero(auc) < len(auc) or 2 * sizes[auc > 0].sum() < sizes.sum():
        return "weak", (
            f"{np.sum(auc == 0):,} of the {len(auc):,} tags are not scored, since they are too "
            "rare or the images do not predict them"
        )
    if auc[auc > 0].mean() < _GOOD_AUC:
        return "weak", "the images predict the tags only loosely"
    return "good", ""


def _unscored(fit: TagFit) -> Iterator[str]:
    left_out = np.flatnonzero(~fit.scored & fit.tags.given.any(axis=0))
    if fit.scored.any() and (names := [fit.tags.names[at] for at in left_out]):
        yield (
            "These tags are too rare, or the images do not predict them, so they are not "
            f"scored: {listing(names)}."
        )


def _rates(tags: TagMatrix, scored: Mask, missed: Floats, added: Floats) -> list[dict[str, object]]:
    return [
        {
            "name": name,
            "count": int(tags.given[:, at].sum()),
            "unsure": int(np.sum(~tags.sure[:, at])),
            "missed": float(missed[at]) if scored[at] else None,
            "added": float(added[at]) if scored[at] else None,
        }
        for at, name in enumerate(tags.names)
        if tags.given[:, at].any()
    ]
