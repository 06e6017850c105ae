"""The task of object detection. Each row is a box, or an image that has none."""

from collections.abc import Mapping
from typing import Any, ClassVar, cast

import pyarrow as pa

from cleanlab_lite.annotations import Box
from cleanlab_lite.cleaning.classes import warn_of_losses
from cleanlab_lite.cleaning.rules import drop_issues, treat_suspects, warn_of_what_stays
from cleanlab_lite.formats.detection.crops import Boxes, box_key
from cleanlab_lite.formats.detection.drawing import BoxOverlay
from cleanlab_lite.formats.detection.layout import DetectionLayout
from cleanlab_lite.formats.detection.placement import place_boxes
from cleanlab_lite.images.decode import read_header
from cleanlab_lite.images.images import Images, Overlay
from cleanlab_lite.images.ingest import PixelUse
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.issues import IMAGE_ISSUES, LABEL
from cleanlab_lite.report.schema import Report
from cleanlab_lite.samples import Samples
from cleanlab_lite.tasks.boxes import cleaning
from cleanlab_lite.tasks.boxes.issues import BROKEN_BOX, EMPTY_BOX, ODD_BOX
from cleanlab_lite.tasks.classes.task import ClassTask
from cleanlab_lite.text import plural


class BoxTask(ClassTask):
    name = "boxes"
    annotation = Box
    issue_kinds = (LABEL, EMPTY_BOX, *IMAGE_ISSUES, BROKEN_BOX, ODD_BOX)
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
    column_types: ClassVar = {"image_id": pa.string(), "box": pa.list_(pa.float64())}
    one_row_per_image = False
    words: ClassVar = {
        "unreadable": "broken or unreadable",
        "unlabeled": "with no box",
        "Unlabeled": "No boxes",
        "All images": "All rows",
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
        labels = [box.label for box in layout.images[number].boxes] or [None]
        outlines = [(each.outline, label) for each, label in zip(placed, labels, strict=True)]
        return box_key(sha256(data), placed[k or 0]), BoxOverlay(outlines, k or 0)

    def scorer(self) -> type:
        from cleanlab_lite.tasks.boxes.scoring import BoxScorer

        return BoxScorer

    def columns(self, table: pa.Table, samples: Samples, images: Images | None) -> dict[str, Any]:
        boxes = cast(Boxes, images)
        ids = [boxes.whole.samples.ids[number] for number in boxes.image_numbers]
        return {"image_id": ids, "box": [each.corners for each in boxes.placed]}

    def card_fields(self, report: Report) -> dict[int, dict[str, Any]]:
        return {row: {"repeats": first} for row, first in cleaning.repeats(report).items()}

    def describe(self, summary: Mapping[str, Any]) -> str:
        rows, images = plural(summary["samples"], "row"), plural(summary["pictures"], "image")
        count = len(summary["classes"])
        return f"{rows} of {images}, in {count:,} {'class' if count == 1 else 'classes'}"
