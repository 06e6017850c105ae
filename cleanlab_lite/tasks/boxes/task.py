"""The task of object detection. Each row is a box, or an image that has none."""

import re
from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import Any, ClassVar, cast

import numpy as np
import pyarrow as pa

from cleanlab_lite.annotations import Box
from cleanlab_lite.cleaning.classes import warn_of_losses
from cleanlab_lite.cleaning.rules import drop_issues, treat_suspects, warn_of_what_stays
from cleanlab_lite.decisions.decision import Decision, class_named
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.decisions import Line, is_yes
from cleanlab_lite.formats.detection.crops import Boxes, box_key
from cleanlab_lite.formats.detection.drawing import BoxOverlay
from cleanlab_lite.formats.detection.layout import DetectionLayout
from cleanlab_lite.formats.detection.placement import as_shares, place_boxes
from cleanlab_lite.formats.detection.reader import with_proposed_boxes
from cleanlab_lite.images.decode import read_header
from cleanlab_lite.images.images import Images, Overlay
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.issues import IMAGE_ISSUES
from cleanlab_lite.report.schema import Report
from cleanlab_lite.samples import Samples
from cleanlab_lite.tasks.boxes import cleaning
from cleanlab_lite.tasks.boxes.issues import (
    BROKEN_BOX,
    EMPTY_BOX,
    LOOSE_BOX,
    MISSING_BOX,
    ODD_BOX,
    WRONG_CLASS,
)
from cleanlab_lite.tasks.classes.task import ClassTask
from cleanlab_lite.text import plural


class BoxTask(ClassTask):
    name = "boxes"
    annotation = Box
    issue_kinds = (
        WRONG_CLASS,
        MISSING_BOX,
        LOOSE_BOX,
        EMPTY_BOX,
        *IMAGE_ISSUES,
        BROKEN_BOX,
        ODD_BOX,
    )
    cleaning_rules = (
        treat_suspects,
        drop_issues,
        cleaning.treat_boxes,
        cleaning.follow_box_decisions,
        cleaning.keep_one_of_repeats,
        cleaning.drop_images,
        cleaning.warn_of_kept_suspects,
        warn_of_what_stays,
        warn_of_losses,
    )
    column_types: ClassVar = {
        "image_id": pa.string(),
        "box": pa.list_(pa.float64()),
        "image_size": pa.list_(pa.int64()),
        "suggested_box": pa.list_(pa.float64()),
        "loose_prob": pa.float64(),
    }
    one_row_per_image = False
    words: ClassVar = {
        "unreadable": "broken or unreadable",
        "unlabeled": "with no box",
        "Unlabeled": "No boxes",
        "All images": "All rows",
        "detector": "your detector",
        "context": "size and surroundings",
        "images seem wrongly labelled or off-topic": "boxes seem wrongly labelled or empty",
    }

    def open_images(
        self, samples: Samples, progress: Progress, use: PixelUse | None = None
    ) -> Images:
        return Boxes(samples, progress, decodes=use is not None)

    def identify(self, samples: Samples, row: int, data: bytes) -> tuple[str, Overlay]:
        layout = cast(DetectionLayout, samples.layout)
        number, k = layout.rows[row]
        placed = place_boxes(layout.images[number], read_header(data), layout.relative)
        labels = [box.label if box else None for box in layout.images[number].rows]
        outlines = [(each.outline, label) for each, label in zip(placed, labels, strict=True)]
        return box_key(sha256(data), placed[k]), BoxOverlay(outlines, k)

    def with_proposals(
        self, samples: Samples, report: Report, renamed: Mapping[str, str]
    ) -> Samples:
        assert samples.whole
        numbers, proposed = {x: n for n, x in enumerate(samples.whole.ids)}, defaultdict(list)
        for row in np.flatnonzero(report.proposed).tolist():
            if (name := renamed.get(report.image_ids[row], report.image_ids[row])) in numbers:
                proposed[numbers[name]].append(tuple(report.texts("box")[row]))
        return with_proposed_boxes(samples, proposed) if proposed else samples

    def with_findings(self, overlay: Overlay, report: Report, row: int | None) -> Overlay:
        if row is None or not (corners := report.texts("suggested_box")[row]):
            return overlay
        shares = as_shares(corners, report.texts("image_size")[row])
        return replace(cast(BoxOverlay, overlay), suggested=shares)

    def decide(
        self, line: Line, today: str | None, classes: Set[str], where: str
    ) -> Decision | None:
        if today is None and re.search(r"#p\d+$", line.id) and line.action != "drop":
            if line.action != "relabel":
                raise InputError(
                    f"{where} says {line.action}, of a box that is only proposed. Write relabel "
                    "to add the box, or drop to reject it."
                )
            if not line.label:
                return Decision("relabel", label_only=is_yes(line.label_only))
        if line.action != "adjust":
            return super().decide(line, today, classes, where)
        is_new = line.label and class_named(line.label, classes) != [today]
        plain = (
            line._replace(decision="relabel")
            if is_new
            else line._replace(decision="confirm", label="")
        )
        decision = super().decide(plain, today, classes, where)
        return decision and Decision("adjust", decision.label)

    def scorer(self) -> type:
        from cleanlab_lite.tasks.boxes.scoring import BoxScorer

        return BoxScorer

    def columns(self, table: pa.Table, samples: Samples, images: Images | None) -> dict[str, Any]:
        boxes = cast(Boxes, images)
        ids = [boxes.whole.samples.ids[number] for number in boxes.image_numbers]
        headers = map(boxes.headers.__getitem__, boxes.image_numbers.tolist())
        sizes = [each.upright_size if each else None for each in headers]
        return {"image_id": ids, "box": [x.corners for x in boxes.placed], "image_size": sizes}

    def card_fields(self, report: Report) -> dict[int, dict[str, Any]]:
        return {row: {"repeats": first} for row, first in cleaning.repeats(report).items()}

    def in_brief(self, row: Mapping[str, Any]) -> dict[str, Any]:
        brief, issues = {**row}, row["issues"]
        if EMPTY_BOX.name in issues:
            brief["suggested_label"] = "(empty)"
        elif LOOSE_BOX.name in issues and WRONG_CLASS.name not in issues:
            brief["suggested_label"] = "(loose)"
        elif MISSING_BOX.name in issues:
            brief["label"] = "(no box)"
        return brief

    def describe(self, summary: Mapping[str, Any]) -> str:
        rows, images = plural(summary["samples"], "row"), plural(summary["pictures"], "image")
        count = len(summary["classes"])
        return f"{rows} of {images}, in {count:,} {'class' if count == 1 else 'classes'}"
