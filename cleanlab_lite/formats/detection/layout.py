"""A detection set as its files have it, whatever their format."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from zlib import crc32

from cleanlab_lite.annotations import Box, ProposedBox
from cleanlab_lite.images.sources.members import Place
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
    key: str | None = field(default=None, repr=False)
    """Its id in a COCO file."""
    proposed: Sequence[ProposedBox] = field(default=(), repr=False)

    @property
    def rows(self) -> list[Box | None]:
        """Its boxes, or one row for having none, and then those that a scan proposes."""
        own: Sequence[Box | None] = self.boxes or [None]
        return [*own, *self.proposed]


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
    class_ids: Mapping[str, str] = field(default_factory=dict)
    """The classes by the numbers that the set's own files give them, as text."""

    @cached_property
    def rows(self) -> list[tuple[int, int]]:
        """Each row's image, and its place among that image's rows."""
        return [(n, k) for n, image in enumerate(self.images) for k in range(len(image.rows))]

    @cached_property
    def boxes(self) -> list[Box | None]:
        return [box for image in self.images for box in image.rows]

    def stamps(self) -> list[tuple[int, int]]:
        checksums = [crc32(ascii(each).encode()) for each in self.images]
        return [(number, checksums[number]) for number, _ in self.rows]
