"""Score masks by the selection loop, with heads on the backbone's patch tokens."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from cleanlab_lite import executor
from cleanlab_lite.arrays import Ints, Mask
from cleanlab_lite.decisions.decision import Decisions
from cleanlab_lite.decisions.open_findings import mark
from cleanlab_lite.errors import InputError
from cleanlab_lite.run import Run
from cleanlab_lite.samples import Samples
from cleanlab_lite.scoring.groups import one_of_each, related_groups
from cleanlab_lite.scoring.labels import fitting_rows
from cleanlab_lite.scoring.prepare.data import require_head
from cleanlab_lite.scoring.rounds import count_folds, run_with_progress
from cleanlab_lite.scoring.scorer import Scorer
from cleanlab_lite.selection.loop import FitOutput, Stage, Targets
from cleanlab_lite.selection.rules import NO_LABEL, lowest_loss
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.task import Task
from cleanlab_lite.tasks.masks.issues import MaskScores
from cleanlab_lite.tasks.masks.model import MaskedRows, MaskFit, MaskHeads
from cleanlab_lite.tasks.masks.pairs import Pairs
from cleanlab_lite.tasks.masks.prepare import MaskData, for_whole_images, prepare_masks
from cleanlab_lite.tasks.masks.reliability import Assessment, assess

_THRESHOLD = 0.6  # For calibrated probabilities and an F1 of 0.8, this cut is the best.
_ROUNDS = 1  # Each costs a pass over the set, and a second gained nothing.
_FEW_BLANK = 0.1  # A judgement: if more masks are blank, the set has images of nothing on purpose.


@dataclass
class _ByImage:
    """RLVI weighs each image by its inlier probability, and ILFB keeps the share `keep` of them."""

    training: Mask
    keep: float | None
    name: str

    def kept(self, output: FitOutput, among: Mask) -> Mask:
        return lowest_loss(output.losses, np.where(among, 0, NO_LABEL), self.keep or 1)

    def update(self, output: FitOutput) -> Targets:
        if self.keep is not None:
            return Targets(self.kept(output, self.training).astype(float))
        weights = np.exp(-output.losses) * self.training
        return Targets(weights, noise_rate=float(1 - weights[self.training].mean()))


class MaskScorer(Scorer):
    data: MaskData
    own_options = ("ignore_value",)

    @classmethod
    def check(cls, samples: Samples, run: Run) -> None:
        if not run.model.needs_images:
            raise InputError(
                "Masks are scored from their images. Leave out --embeddings and --pred-probs."
            )

    @classmethod
    def check_training(cls, samples: Samples, run: Run) -> None:
        raise InputError(
            "ilfb trains no model of masks. Clean the set with ilfb scan and ilfb export, and give "
            "that to your own trainer."
        )

    @classmethod
    def check_model(cls, model: ModelConfig, samples: Samples) -> None:
        require_head(model, "Masks")

    @classmethod
    def prepare_data(cls, task: Task, samples: Samples, run: Run) -> MaskData:
        images, extractor = cls.read_images(task, samples, for_whole_images(run))
        return prepare_masks(cast(Pairs, images), extractor, run)

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"legend": self.data.legend.record()}

    def score(self, decisions: Decisions) -> SampleScores:
        """A decision settles its own row. The loop has already kept a wrong mask from the heads."""
        scores, rows = self._unaided, self.data.index.readable.rows.tolist()
        own = [decisions.get(row) for row in rows]
        decided = np.array([each is not None for each in own])
        is_dropped = np.array([bool(each and each.action == "drop") for each in own])
        inlier_prob = np.where(decided, ~is_dropped, scores.inlier_prob)
        suspect = np.where(decided, is_dropped, scores.suspect)
        return replace(scores, inlier_prob=inlier_prob, suspect=suspect)

    @cached_property
    def _unaided(self) -> MaskScores:
        data, selection, rows = self.data, self.run.selection, self._rows()
        with self.run.progress.task("Fitting"):
            heads = MaskHeads(rows, data.tokens, data.runtime, selection.seed)
            rule, rounds = _ByImage(rows.teaches, selection.keep, str(selection.method)), []
            if heads.is_learnt.sum() > 1:
                stage = Stage(rule, _ROUNDS if selection.rounds is None else selection.rounds)
                start = Targets(rows.teaches.astype(float))
                rounds = run_with_progress(heads, start, [stage], self.run.progress).rounds
        fit, threshold = executor.agree(heads.last), selection.threshold_or(_THRESHOLD)
        verdict = assess(rows, heads.is_learnt, fit, data.legend.classes, threshold or _THRESHOLD)
        is_scored = rows.is_scored & (verdict.reliability != "none")
        losses = np.zeros(len(is_scored))
        if fit:
            losses[is_scored] = np.logaddexp(0, fit.log_odds[is_scored])
        if threshold is None:
            parts = (is_scored & rows.teaches, is_scored & ~rows.teaches)
            suspect = is_scored & ~np.any([rule.kept(FitOutput(losses), x) for x in parts], axis=0)
        else:
            suspect = is_scored & (np.exp(-losses) < threshold)
        broken = data.broken | dict(self._misfits(fit, verdict, is_scored))
        unscored = np.flatnonzero(~is_scored & [*map(bool, data.index.labels)]).tolist()
        cause = verdict.cause if verdict.reliability == "none" else "its mask has no class"
        scores = MaskScores(
            loss=losses,
            inlier_prob=np.exp(-losses),
            suspect=suspect,
            outlier=np.zeros(len(losses), bool),
            noise_rate=0,
            threshold=threshold,
            rounds=rounds,
            unscored_reasons={at: broken.get(at, f"not scored: {cause}") for at in unscored},
            warnings=verdict.warnings,
            reliability=verdict.reliability,
            views={"patch_tokens": 1.0},
            columns=self._columns(fit, is_scored, broken),
            broken=broken,
            doubts={at: self._describe(fit, at) for at in np.flatnonzero(suspect).tolist()},
        )
        rate = scores.share_wrong(fitting_rows(data.index.labels, data.index.splits))
        return replace(
            scores, noise_rate=rate, noise_range=(min(verdict.low, rate), max(verdict.high, rate))
        )

    def _rows(self) -> MaskedRows:
        data, index = self.data, self.data.index
        readable, count = index.readable, len(index.readable)
        has_classes = np.array([(mask >= 0).any() for mask in data.masks])
        sound = has_classes & ~mark(data.broken, count)
        teaching = np.flatnonzero(fitting_rows(index.labels, index.splits) & sound)
        teaches = mark(one_of_each(teaching, readable.duplicates), count)
        groups = self._groups(teaches)
        hashes = np.full(count, np.iinfo(np.uint64).max)
        np.minimum.at(hashes, groups, readable.group_hash)
        folds = replace(readable, group_hash=hashes[groups]).folds(
            count_folds(data, self.run.selection)
        )
        classes = len(data.legend.classes)
        return MaskedRows(readable.rows, data.masks, classes, teaches, has_classes, folds, groups)

    def _groups(self, teaches: Mask) -> Ints:
        """Similar images stay together, unless most of training is one scene, as in one video."""
        index = self.data.index
        groups = related_groups(index)
        is_one_scene = 2 * np.bincount(groups, teaches).max() > teaches.sum()
        return index.readable.group_ids if is_one_scene else groups

    def _misfits(
        self, fit: MaskFit | None, verdict: Assessment, is_scored: Mask
    ) -> Iterator[tuple[int, str]]:
        """A rare blank mask is broken, unless a good model sees nothing in its image either."""
        data = self.data
        is_rare = data.is_blank.sum() <= max(_FEW_BLANK * is_scored.sum(), 1)
        for at in np.flatnonzero(data.is_blank & is_rare).tolist():
            is_right = fit and verdict.reliability == "good" and at not in fit.doubts
            if at not in data.broken and not is_right:
                yield at, f"its mask is empty: every pixel is {data.legend.classes[0]}"
        if fit:
            for at in set(np.flatnonzero(fit.is_foreign & is_scored).tolist()) - data.broken.keys():
                yield at, "its mask does not follow the image, and seems to be another image's"

    def _describe(self, fit: MaskFit | None, at: int) -> str:
        if not (fit and (doubt := fit.doubts.get(at))):
            return "its mask is in doubt"
        label, suggested = (self.data.legend.classes[x] for x in (doubt.label, doubt.suggested))
        return f"a region of {doubt.share:.1%} is labelled {label}, and may be {suggested}"

    def _columns(
        self, fit: MaskFit | None, is_scored: Mask, broken: dict[int, str]
    ) -> dict[str, dict[int, Any]]:
        data, names = self.data, self.data.legend.classes
        rows = data.index.readable.rows.tolist()
        doubts = {
            rows[at]: each for at, each in (fit.doubts if fit else {}).items() if is_scored[at]
        }

        def pixels(row: int) -> list[float]:
            header = data.pairs.whole.header(row)
            assert header
            width, height = header.upright_size
            return (doubts[row].box * (width, height, width, height)).round().tolist()

        return {
            "label": dict.fromkeys(range(len(data.index.samples)))
            | {row: names[each.label] for row, each in doubts.items()},
            "suggested_label": {row: names[each.suggested] for row, each in doubts.items()},
            "suggested_prob": {row: each.prob for row, each in doubts.items()},
            "box": {row: pixels(row) for row in doubts},
            "region": {row: each.outline for row, each in doubts.items()},
            "predicted_mask": dict(zip(rows, fit.predicted if fit else (), strict=False)),
            "labels": {
                row: [names[n] for n in own] for row, own in zip(rows, data.present, strict=True)
            },
            "selected": {rows[at]: False for at in broken},
        }
