"""What the writers of detection sets share."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Item, Names, Target, safe_name
from cleanlab_lite.formats.detection.crops import Boxes
from cleanlab_lite.formats.detection.layout import AnnotatedImage, DetectionLayout
from cleanlab_lite.formats.detection.reader import lines_of, stem
from cleanlab_lite.formats.sidecars import copy_others, write_file
from cleanlab_lite.images.sources.archives import Place
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.splits import split_kind
from cleanlab_lite.text import as_text

Edits = dict[int, str | None]
"""For the entries of a file that change: the new class, or None to drop it."""


@dataclass(frozen=True)
class Written:
    """An image in its new place. `boxes` have a class number, upright pixels, and `is_crowd`."""

    path: Path
    split: str
    size: tuple[int, int]
    boxes: list[tuple[int, list[float], bool]]


class CleanedBoxes:
    """The images and boxes that stay. `numbers` are those of the images, in rising order."""

    def __init__(self, cleaned: CleanedSet, target: Target) -> None:
        if target.name:
            path = target.home / target.name
            raise InputError(f"A detection set is written to a folder, and {path} names a file.")
        assert isinstance(cleaned.images, Boxes)
        self._cleaned, self._boxes, self.folder = cleaned, cleaned.images, target.folder
        self.layout = self._boxes.layout
        gone = self._boxes.image_numbers[list(cleaned.without_image)]
        self.numbers = np.setdiff1d(self._boxes.whole.readable_rows(), gone).tolist()
        staying = set(self.numbers)
        self.gone = [each for n, each in enumerate(self.layout.images) if n not in staying]
        self._rows = {row for row in cleaned.rows.tolist() if self.layout.rows[row][0] in staying}
        added = sorted(filter(None, set(cleaned.labels)))
        self.classes = list(dict.fromkeys([*self.layout.classes, *added]))

    def convert(self, pattern: str) -> list[Written]:
        """Write the images to the folder `pattern`, in which {} stands for the split.

        Names are unique without their extensions, since files of boxes are named after them.
        """
        names, written, boxes = Names(), [], self._boxes
        number_of = {name: number for number, name in enumerate(self.classes)}
        for item in self._items():
            image, header = self.layout.images[item.row], boxes.headers[item.row]
            if header is None:
                continue
            split, name = safe_name(image.split or "train"), Path(as_text(image.place[-1]))
            path = names.new(self.folder / pattern.format(split), name.stem)
            path = path.with_name(path.name + name.suffix)
            write_file(path, item.data)
            written.append(Written(path, split, header.upright_size, []))
            for row, box in zip(boxes.rows_of(item.row), image.boxes, strict=False):
                label, shares = self._cleaned.labels[row], boxes.shares[row]
                if row in self._rows and label and shares:
                    corners = np.multiply(shares, header.upright_size * 2).round(3).tolist()
                    written[-1].boxes.append((number_of[label], corners, box.is_crowd))
        self._cleaned.warnings.append(
            "Only boxes and classes are converted. Masks, polygons and attributes stay in the "
            "source."
        )
        return written

    def rewrite(self, edit: Callable[[Path, Edits], bytes], shared_files: bool = False) -> None:
        """Write the set in its own layout. A file in which nothing changes keeps its bytes.

        `edit` gives a changed file's content. With `shared_files`, a file lists many images.
        """
        layout, edits = self.layout, defaultdict[Place | None, Edits](dict)
        for row, (number, _) in enumerate(layout.rows):
            box, label, stays = layout.box(row), self._cleaned.labels[row], row in self._rows
            if box and (label != box.label or not stays):
                edits[layout.images[number].file][box.entry] = label if stays else None
        for item in self._items():
            self.write(layout.images[item.row].place, item.data)
        kept = layout.images if shared_files else [layout.images[n] for n in self.numbers]
        shortened = {image.file for image in self.gone}
        for place in {image.file for image in kept if image.file}:
            path = layout.root.joinpath(*place)
            changes = edits[place] or (shared_files and place in shortened)
            self.write(place, edit(path, edits[place]) if changes else read_file(path))
        differs = bool(self.gone or any(edits.values()))
        self._cleaned.warnings.extend(copy_others(layout.others, layout.root, self.folder, differs))
        if self.gone:
            _update_lists(layout, self.gone, self.folder)

    def write(self, place: Place, content: bytes) -> None:
        write_file(self.folder.joinpath(*place), content)

    def _items(self) -> Iterator[Item]:
        whole, progress = self._boxes.whole, self._cleaned.progress
        return CleanedSet(whole, np.array(self.numbers), whole.samples.labels, progress).items()


def _update_lists(layout: DetectionLayout, gone: list[AnnotatedImage], folder: Path) -> None:
    """Take the images that are gone out of lists such as train.txt."""
    endings = {"/".join(image.place[-2:]) for image in gone}
    stems = {stem(image.place) for image in gone}
    for place in layout.others:
        if place[-1].endswith(".txt") and ("ImageSets" in place or split_kind(stem(place))):
            path = folder.joinpath(*place)
            lines = [
                line
                for line in lines_of(path)
                if "/".join(line.strip().replace("\\", "/").split("/")[-2:]) not in endings
                and stems.isdisjoint(line.split()[:1])
            ]
            path.write_bytes("".join(lines).encode(errors="surrogateescape"))
