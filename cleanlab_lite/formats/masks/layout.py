"""A set of masks as its files have it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from cleanlab_lite.formats.detection.layout import ImageList
from cleanlab_lite.formats.masks.class_list import ClassList
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.samples import Layout


@dataclass
class MaskedImage:
    """An image that is listed in two splits has one of these for each, and so shows as a leak."""

    place: Place
    mask: Place | None
    split: str | None = None
    companions: list[Place] = field(default_factory=list)
    """Its other masks, such as one of instances. They are exported with it, and not checked."""
    entry: tuple[Place, str] | None = None
    """In a panoptic set: the JSON file that lists it, and its id there."""


@dataclass(frozen=True)
class MaskLayout(Layout):
    root: Path
    images: list[MaskedImage]
    others: Sequence[Place]
    """The files that are copied to an export as they are."""
    classes: ClassList | None = None
    lists: Sequence[ImageList] = ()
