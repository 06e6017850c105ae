"""A detection set as its files have it, whatever their format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from zlib import crc32

from cleanlab_lite.annotations import Box
from cleanlab_lite.images.sources.archives import Place
from cleanlab_lite.samples import Layout


@dataclass
class AnnotatedImage:
    """The image at `place`, whose boxes are in `file`. `entry` is its position in a COCO file.

    An image that is listed in two splits has one of these for each, so that it shows as a leak.
    """

    place: Place
    file: Place | None
    split: str | None = None
    boxes: list[Box] = field(default_factory=list)
    declared_size: tuple[float, float] | None = None
    entry: int | None = None
    problem: str | None = None
    """Why its file of boxes cannot be read at all."""


@dataclass(frozen=True)
class ImageList:
    """A text file that lists a split. Each of `lines` has its text, and the image that it names."""

    place: Place
    split: str
    lines: list[tuple[str, Place | None]]


@dataclass(frozen=True)
class DetectionLayout(Layout):
    root: Path
    classes: list[str]
    images: list[AnnotatedImage]
    others: Sequence[Place] = ()
    """Every other file that belongs to the set."""
    lists: Sequence[ImageList] = ()
    relative: bool = False
    """Whether corners are shares of the image, as in YOLO. Otherwise they are pixels."""

    @cached_property
    def rows(self) -> list[tuple[int, int | None]]:
        """Each row's image and box. An image with no boxes has one row."""
        return [
            (number, k)
            for number, image in enumerate(self.images)
            for k in range(len(image.boxes)) or [None]
        ]

    def stamps(self) -> list[tuple[int, int]]:
        checksums = [crc32(ascii(each).encode()) for each in self.images]
        return [(number, checksums[number]) for number, _ in self.rows]

    def box(self, row: int) -> Box | None:
        number, k = self.rows[row]
        return None if k is None else self.images[number].boxes[k]
