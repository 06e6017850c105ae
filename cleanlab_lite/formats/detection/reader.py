"""What the readers of detection sets share: finding the files, and making a row for each box."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from cleanlab_lite.annotations import Box, Corners, ProposedBox
from cleanlab_lite.formats.detection.finder import Finder
from cleanlab_lite.formats.detection.layout import DetectionLayout
from cleanlab_lite.formats.folder import samples_from_paths
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.listing import Listing, list_files
from cleanlab_lite.formats.split_names import splits_in
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.sources import buckets
from cleanlab_lite.images.sources.files import open_file, read_file
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.progress import Progress
from cleanlab_lite.samples import Location, Samples
from cleanlab_lite.settings import address_of
from cleanlab_lite.splits import split_kind
from cleanlab_lite.storage import absolute_path
from cleanlab_lite.text import as_text, plural, unique_ids

_MAX_NUMBER = 1e12  # Far beyond any image's size. Chosen by judgement.
MAX_TRIED = 200  # How many files are opened to recognise a set. Chosen by judgement.
MAX_SHARE = 1.01
"""The largest number that is still a share of an image. Ultralytics allows as much."""

Item = TypeVar("Item")


@dataclass(frozen=True)
class SetFiles:
    root: Path
    listing: Listing

    @classmethod
    def of(cls, request: ReadRequest) -> "SetFiles":
        """If DATA is a file, the set is that file's folder, or the one above `annotations`."""
        path, images = request.source.data, request.source.image_root
        if request.is_folder:
            return cls(path, request.files)
        folder = absolute(path).parent
        root = folder.parent if folder.name.lower() == "annotations" else folder
        images = fetched(absolute(images or root), request.progress)
        root, found = Path(os.path.commonpath([root, images])), list_files(images, None)
        above = images.relative_to(root).parts
        if above:
            found = Listing([(*above, *place) for place in found.images])
        return cls(root, found)

    @cached_property
    def finder(self) -> Finder:
        return Finder(self.listing.images)

    def place_of(self, path: Path) -> Place:
        return absolute(path).relative_to(absolute(self.root)).parts


def absolute(path: Path) -> Path:
    """With no `..`, and with links left as they are. An address gives its path."""
    address = address_of(path)
    return buckets.path_of(address) if address else absolute_path(path)


def fetched(folder: Path, progress: Progress) -> Path:
    """`folder`, once it has been listed if it is in a bucket."""
    address = address_of(folder)
    return buckets.list_below(address, progress) if address else folder


def spread(items: list[Item], limit: int = MAX_TRIED) -> list[Item]:
    """Enough of `items` to recognise a set by, from all of its folders."""
    return items[:: len(items) // limit + 1]


def start_of(path: Path) -> bytes:
    with suppress(OSError), open_file(path) as file:
        return file.read(4096)
    return b""


def in_class_folders(images: Iterable[Place], request: ReadRequest) -> bool:
    """Whether these annotated images are read as classes, as they are unless --task says not."""
    images = [place for place in images if "JPEGImages" not in place]
    if request.source.task or not images:
        return False
    labels = samples_from_paths(request.source.data, request.files).labels
    label_of = dict(zip(request.files.images, labels, strict=True))
    names = set(filter(None, map(label_of.get, images)))
    plain = ("image", "label", "annotation", "segmentation")
    return sum(not split_kind(n) and not any(p in n.lower() for p in plain) for n in names) > 1


def lines_of(path: Path) -> list[str]:
    """The lines, with their ends. Encoded with `surrogateescape`, they keep their bytes."""
    text = read_file(path).decode("utf-8-sig", "surrogateescape")
    return re.findall(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+", text)


def numbers(values: Any) -> list[float] | None:
    """None unless all are numbers. NaN, infinity and huge values do not count."""
    try:
        found = [float(each) for each in values]
    except (OverflowError, TypeError, ValueError):
        return None
    return found if all(abs(each) < _MAX_NUMBER for each in found) else None


def declared_size(width: Any, height: Any) -> tuple[float, float] | None:
    size = numbers((width, height))
    return (size[0], size[1]) if size else None


def outline_of(polygons: Iterable[Sequence[float]]) -> tuple[bytes, ...]:
    return tuple(np.array(each, np.float32).tobytes() for each in polygons)


def from_centre(x: float, y: float, width: float, height: float) -> Corners:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def around(points: Sequence[float]) -> Corners:
    """The box around x, y, x, y and so on."""
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


def files_as_samples(
    name: str, layout: DetectionLayout, listing: Listing, warnings: Iterable[str]
) -> Samples:
    """A row for each box of a set of image files. `listing` has the files that an export copies."""
    images, root = layout.images, layout.root
    for image, split in zip(images, splits_in([each.place[:-1] for each in images]), strict=True):
        image.split = image.split or split
    used = {each.place for each in images} | {each.file for each in images}
    used |= {each.place for each in layout.lists}
    layout = replace(layout, others=[place for place in listing.visible if place not in used])
    paths = [root.joinpath(*image.place) for image in images]
    ids = unique_ids([place_text(image.place) for image in images])
    whole = samples_at(paths, ids, [image.split for image in images])
    unlisted = sorted(set(listing.images) - used)
    warnings = [*listing.warnings, *warnings, *unlisted_warning(unlisted)]
    ignored = Counter(as_text(Path(place[-1]).suffix.lower()) for place in layout.others)
    whole = replace(whole, warnings=warnings, ignored=ignored)
    return box_samples(f"a {name} detection set", layout, whole)


def samples_at(paths: Sequence[Location], ids: list[str], splits: list[str | None]) -> Samples:
    """A row for each of `paths`, with no annotation and no group."""
    count = len(paths)
    return Samples(
        ids, [None] * count, splits, [None] * count, paths.__iter__, locate=paths.__getitem__
    )


def unlisted_warning(images: list[Place]) -> list[str]:
    if not images:
        return []
    return [
        f"Ignored, since the set's files do not list them: {plural(len(images), 'image')}, such "
        f"as {place_text(images[0])}."
    ]


def box_samples(description: str, layout: DetectionLayout, whole: Samples) -> Samples:
    """A row for each box of `layout`. `whole` has a row for each of its images."""
    boxes = [*filter(None, layout.boxes)]
    corners = [box.corners for box in boxes if box.corners]
    if corners and all(max(each) <= MAX_SHARE for each in corners):
        layout = replace(layout, relative=True)
    counts = f"with {len(boxes):,} boxes in {plural(len(whole), 'image')}"
    return replace(_as_rows(layout, whole), description=f"{description}, {counts}")


def with_proposed_boxes(samples: Samples, proposed: Mapping[int, Sequence[Corners]]) -> Samples:
    """With further rows for the images of these numbers."""
    layout, whole = samples.layout, samples.whole
    assert whole and isinstance(layout, DetectionLayout)
    images = list(layout.images)
    for number, own in proposed.items():
        boxes = [ProposedBox(k, None, corners) for k, corners in enumerate(own)]
        images[number] = replace(images[number], proposed=boxes)
    new = _as_rows(replace(layout, images=images), whole)
    of_rows = ("ids", "annotations", "splits", "groups", "locations", "locate", "layout")
    return replace(samples, **{name: vars(new)[name] for name in of_rows})


def _as_rows(layout: DetectionLayout, whole: Samples) -> Samples:
    rows = layout.rows

    def name(number: int, k: int, box: Box | None) -> str:
        place = "" if not box else f"#p{box.entry}" if box.is_proposed else f"#{k}"
        return whole.ids[number] + place

    def locations() -> Iterator[Location]:
        for image, location in zip(layout.images, whole.locations(), strict=True):
            yield from [location] * len(image.rows)

    return Samples(
        ids=[name(*row, box) for row, box in zip(rows, layout.boxes, strict=True)],
        annotations=layout.boxes,
        splits=[whole.splits[n] for n, _ in rows],
        groups=[whole.groups[n] for n, _ in rows],
        locations=locations,
        locate=lambda row: whole.location(rows[row][0]),
        ignored=whole.ignored,
        warnings=whole.warnings,
        layout=layout,
        annotation_type=Box,
        whole=whole,
        tables=whole.tables,
    )
