"""The task of semantic segmentation. Each row is an image with its mask."""

from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar, cast

import pyarrow as pa

from cleanlab_lite.annotations import Segmentation
from cleanlab_lite.cleaning import duplicates, rules
from cleanlab_lite.decisions.decision import Decision
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.decisions import Line
from cleanlab_lite.formats.detection.crops import region_key
from cleanlab_lite.images.decode import ImageFault, read_header
from cleanlab_lite.images.images import Images, Overlay
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.images.stream import read_bytes, sha256
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.issues import IMAGE_ISSUES
from cleanlab_lite.report.schema import Report
from cleanlab_lite.samples import Samples
from cleanlab_lite.tasks.classes.task import ClassTask
from cleanlab_lite.tasks.masks import cleaning
from cleanlab_lite.tasks.masks.drawing import MaskOverlay, colour_of
from cleanlab_lite.tasks.masks.issues import BROKEN_MASK, WRONG_REGION
from cleanlab_lite.tasks.masks.legend import Legend
from cleanlab_lite.tasks.masks.pairs import Pairs
from cleanlab_lite.tasks.masks.values import turn_of
from cleanlab_lite.text import plural


class MaskTask(ClassTask):
    name = "masks"
    annotation = Segmentation
    issue_kinds = (WRONG_REGION, BROKEN_MASK, *(x for x in IMAGE_ISSUES if x.name != "conflict"))
    cleaning_rules = (
        cleaning.drop_suspects_on_request,
        rules.drop_issues,
        rules.follow_decisions,
        cleaning.drop_broken,
        cleaning.keep_best_duplicates,
        duplicates.warn_of_leaks,
        cleaning.warn_of_kept_suspects,
        rules.warn_of_what_stays,
    )
    column_types: ClassVar = {
        "mask": pa.string(),
        "box": pa.list_(pa.float64()),
        "labels": pa.list_(pa.string()),
        "predicted_mask": pa.binary(),
        "region": pa.binary(),
    }
    has_confusions = False
    labels_rows = False
    on_suspect = "keep"
    thumbnail_side = 440
    words: ClassVar = {
        "unlabeled": "with no mask",
        "Unlabeled": "No mask",
        "images seem wrongly labelled or off-topic": "masks seem to have a wrong region",
    }

    def open_images(
        self, samples: Samples, progress: Progress, use: PixelUse | None = None
    ) -> Images:
        return Pairs(samples, progress, use)

    def identify(self, samples: Samples, row: int, data: bytes) -> tuple[str, Overlay]:
        assert samples.masks
        own, mask = cast(Segmentation | None, samples.annotations[row]), None
        with suppress(ImageFault):
            mask = read_bytes(samples.masks.location(row))
        digest = None if mask is None else sha256(mask)
        turn = turn_of(read_header(data), read_header(mask or b""))
        overlay = MaskOverlay(mask, digest, own.segments if own else None, turn)
        return region_key(sha256(data), digest), overlay

    def with_findings(self, overlay: Overlay, report: Report, row: int | None) -> Overlay:
        own = replace(
            cast(MaskOverlay, overlay), legend=Legend.from_record(report.settings["legend"])
        )
        if row is None:
            return own
        predicted, region = (report.table[x][row].as_py() for x in ("predicted_mask", "region"))
        return replace(own, predicted=predicted, region=region)

    def scorer(self) -> type:
        from cleanlab_lite.tasks.masks.scoring import MaskScorer

        return MaskScorer

    def columns(self, table: pa.Table, samples: Samples, images: Images | None) -> dict[str, Any]:
        own = cast(list[Segmentation | None], samples.annotations)
        return {"mask": [each and each.path for each in own]}

    def card_fields(self, report: Report) -> dict[int, dict[str, Any]]:
        """The colour of each class that a card names."""
        classes = Legend.from_record(report.settings["legend"]).classes
        colours = {name: f"#{bytes(colour_of(n)).hex()}" for n, name in enumerate(classes)}
        rows = zip(report.row_classes, report.texts("suggested_label"), strict=True)
        named = (dict.fromkeys(filter(None, (*own, suggested))) for own, suggested in rows)
        return {row: {"colours": [(x, colours[x]) for x in own]} for row, own in enumerate(named)}

    def decide(self, line: Line, today: str | None, classes: Set[str], where: str) -> Decision:
        """A row's hash covers its mask, so no decision outlasts an edit to that."""
        if line.action not in ("confirm", "keep", "drop"):
            raise InputError(
                f"{where} says {line.action}, but ilfb does not edit masks. Write confirm, keep or "
                "drop. Or correct the mask's file, and scan again."
            )
        return Decision(line.action)

    def describe(self, summary: Mapping[str, Any]) -> str:
        count = len(summary["classes"])
        classes = f"{count:,} {'class' if count == 1 else 'classes'}"
        return f"{plural(summary['samples'], 'image')} with masks of {classes}"
