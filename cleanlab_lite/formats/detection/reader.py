"""What the readers of detection sets share: finding the files, and making a row for each box."""

import os
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from cleanlab_lite.annotations import Box
from cleanlab_lite.formats.detection.layout import DetectionLayout
from cleanlab_lite.formats.folder import samples_from_paths
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.listing import Listing, list_files
from cleanlab_lite.formats.split_names import split_in, splits_in
from cleanlab_lite.images.sources.archives import Place, safe_place
from cleanlab_lite.images.sources.files import open_file, read_file
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import split_kind
from cleanlab_lite.text import as_text, unique_ids

_MAX_NUMBER = 1e12  # Far beyond any image's size. Chosen by judgement.


@dataclass(frozen=True)
class SetFiles:
    root: Path
    listing: Listing

    @classmethod
    def of(cls, request: ReadRequest) -> "SetFiles":
        """If DATA is a file, the set is that file's folder, or the one above `annotations`."""
        path = request.source.data
        if request.is_folder:
            return cls(path, request.files)
        folder = path.absolute().parent
        root = folder.parent if folder.name.lower() == "annotations" else folder
        return cls(root, list_files(root, None))

    def find_image(self, name: str, near: Place) -> Place | None:
        """The image called `name` whose path is most like `name`, and then most like `near`."""
        place = safe_place(name)
        found = self._by_name.get(place[-1].casefold(), []) if place else []
        split = split_kind(split_in(near) or "")

        def likeness(each: Place) -> tuple[int, ...]:
            ending = len(os.path.commonprefix([each[::-1], place[::-1]]))  # noqa: RUF071
            start = len(os.path.commonprefix([each, near]))  # noqa: RUF071
            return ending, split_kind(split_in(each[:-1]) or "") == split, start, -len(each)

        best = max(found, key=likeness, default=None)
        if best is None or best == (*near[:-1], *place):
            return best
        # An image of the same name in another class's or split's folder is another image.
        other_split = split and split_kind(split_in(best[:-1]) or "") not in (None, split)
        other_folder = len(place) > 1 and len(found) > 1 and best[-2:-1] != place[-2:-1]
        is_foreign = name.startswith("/") or ":" in name
        return None if other_split or (other_folder and not is_foreign) else best

    @cached_property
    def other_files(self) -> set[Place]:
        return set(self.listing.others)

    @cached_property
    def _by_name(self) -> dict[str, list[Place]]:
        """Images by their names, with and without the extension."""
        found = defaultdict(list)
        for place in self.listing.images:
            for name in {place[-1], stem(place)}:
                found[name.casefold()].append(place)
        return found


def stem(place: Place) -> str:
    return place[-1].rpartition(".")[0] or place[-1]


def start_of(path: Path) -> bytes:
    with suppress(OSError), open_file(path) as file:
        return file.read(4096)
    return b""


def has_class_folders(request: ReadRequest) -> bool:
    """A set with class folders is read as classes, even if its images have boxes too."""
    names = set(filter(None, samples_from_paths(request.source.data, request.files).labels))
    plain = ("image", "label", "annotation", "segmentation", "mask")
    return sum(not split_kind(n) and not any(p in n.lower() for p in plain) for n in names) > 1


def lines_of(path: Path) -> list[str]:
    """The lines, with their ends. Encoded with `surrogateescape`, they keep their bytes."""
    return read_file(path).decode("utf-8-sig", "surrogateescape").splitlines(keepends=True)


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


def may_have_boxes(request: ReadRequest) -> bool:
    return request.needs_labels and not request.source.names_columns


def box_samples(
    name: str, layout: DetectionLayout, files: SetFiles, request: ReadRequest
) -> Samples:
    """A row for each box of `layout`, which was read in the format that is called `name`."""
    images, root = layout.images, layout.root
    for image, split in zip(images, splits_in([each.place[:-1] for each in images]), strict=True):
        image.split = image.split or split
    used = {each.place for each in images} | {each.file for each in images} | {layout.class_file}
    others = [place for place in files.listing.visible if place not in used]
    layout = replace(layout, others=others if request.is_folder or layout.class_file else [])
    paths = [root.joinpath(*image.place) for image in images]
    ids = unique_ids([as_text("/".join(image.place)) for image in images])
    none, splits = [None] * len(paths), [image.split for image in images]
    whole = Samples(ids, none, splits, [*none], paths.__iter__, locate=paths.__getitem__)
    warnings, unlisted = list(files.listing.warnings), set(files.listing.images) - used
    if unlisted and request.is_folder:
        warnings.append(f"{len(unlisted):,} images are not in the annotations, and are ignored.")
    boxes = [*map(layout.box, range(len(layout.rows)))]
    count = sum(box is not None for box in boxes)
    return Samples(
        ids=[ids[n] if k is None else f"{ids[n]}#{k}" for n, k in layout.rows],
        annotations=boxes,
        splits=[splits[n] for n, _ in layout.rows],
        groups=[None] * len(boxes),
        locations=lambda: (paths[n] for n, _ in layout.rows),
        locate=lambda row: paths[layout.rows[row][0]],
        ignored=Counter(Path(place[-1]).suffix.lower() for place in layout.others),
        warnings=warnings,
        layout=layout,
        description=f"a {name} detection set, with {count:,} boxes in {len(images):,} images",
        annotation_type=Box,
        whole=whole,
    )
