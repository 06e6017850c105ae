"""A detection set as its files have it, whatever their format."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from cleanlab_lite.data.archives import Place

Corners = tuple[float, float, float, float]
BoxFormat = Literal["coco", "yolo", "voc"]


@dataclass(frozen=True)
class Box:
    """`entry` is its position in its file. `corners` are None if they do not parse."""

    entry: int
    label: str | None
    corners: Corners | None
    problem: str | None = None
    is_crowd: bool = False


@dataclass
class Picture:
    """The picture at `place`, whose boxes are in `file`. `entry` is its position in a COCO file."""

    place: Place
    file: Place | None
    split: str | None = None
    boxes: list[Box] = field(default_factory=list)
    declared_size: tuple[float, float] | None = None
    entry: int | None = None
    problem: str | None = None
    """Why its file of boxes cannot be read at all."""


@dataclass(frozen=True)
class DetectionLayout:
    """YOLO's corners are shares of the picture, and the other formats' are pixels."""

    format: BoxFormat
    root: Path
    classes: list[str]
    pictures: list[Picture]
    others: list[Place]
    """Every other file that belongs to the set."""
    class_file: Place | None = None

    @cached_property
    def rows(self) -> list[tuple[int, int | None]]:
        """Each row's picture and box. A picture with no boxes has one row."""
        return [
            (number, k)
            for number, picture in enumerate(self.pictures)
            for k in range(len(picture.boxes)) or [None]
        ]

    def box(self, row: int) -> Box | None:
        number, k = self.rows[row]
        return None if k is None else self.pictures[number].boxes[k]


def numbers(values: Any) -> list[float] | None:
    """None unless all are finite numbers."""
    try:
        found = [float(each) for each in values]
    except (OverflowError, TypeError, ValueError):
        return None
    return found if all(abs(each) < 1e12 and math.isfinite(each) for each in found) else None


def declared_size(width: Any, height: Any) -> tuple[float, float] | None:
    size = numbers((width, height))
    return (size[0], size[1]) if size else None
