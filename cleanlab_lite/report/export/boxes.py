"""The pictures and boxes of a detection set that an export writes."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cleanlab_lite.data.boxes.annotations import Box, DetectionLayout
from cleanlab_lite.data.boxes.crops import Boxes
from cleanlab_lite.progress import Progress
from cleanlab_lite.report.cleaning.plan import CleaningPlan
from cleanlab_lite.report.export.items import CleanedSet


@dataclass(frozen=True)
class CleanedBoxes:
    boxes: Boxes
    plan: CleaningPlan
    progress: Progress
    warnings: list[str]

    @property
    def layout(self) -> DetectionLayout:
        return self.boxes.layout

    @cached_property
    def pictures(self) -> dict[int, None]:
        """The numbers of the pictures that stay, in rising order."""
        gone = set(self.boxes.picture[list(self.plan.without_picture)].tolist())
        return dict.fromkeys(
            n for n in self.boxes.pictures.readable_rows().tolist() if n not in gone
        )

    @cached_property
    def classes(self) -> list[str]:
        """The source's classes in its order, and then any that a reviewer added."""
        return [
            *dict.fromkeys([*self.layout.classes, *sorted(filter(None, set(self.plan.labels)))])
        ]

    def rows_of(self, number: int) -> range:
        return range(*np.searchsorted(self.boxes.picture, [number, number + 1]))

    def boxes_of(self, number: int) -> Iterator[tuple[Box, str | None, bool]]:
        """Each box of a picture, its label now, and whether it stays."""
        for row, box in zip(self.rows_of(number), self.layout.pictures[number].boxes, strict=False):
            yield (
                box,
                self.plan.labels[row],
                bool(self.plan.weights[row]) and number in self.pictures,
            )

    def picture_files(self) -> Iterator[tuple[int, bytes]]:
        whole = self.boxes.pictures
        kept = CleanedSet(whole, np.array([*self.pictures]), whole.samples.labels, self.progress)
        return ((item.row, item.data) for item in kept.items())
