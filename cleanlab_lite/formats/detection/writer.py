"""What the writers of detection sets share."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cleanlab_lite.annotations import Corners
from cleanlab_lite.errors import listing
from cleanlab_lite.formats.cleaned_set import CleanedSet, Item, Names, Target, safe_name
from cleanlab_lite.formats.detection.crops import Boxes
from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.layout import AnnotatedImage, ImageList
from cleanlab_lite.formats.detection.placement import as_shares
from cleanlab_lite.formats.detection.yolo.config import is_config
from cleanlab_lite.formats.sidecars import copy_others, copy_top_files, write_file
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.splits import is_held_out, name_words, split_kind
from cleanlab_lite.text import as_text

Edits = dict[int, str | None]
"""For the entries of a file that change: the new class, or None to drop it."""
Staying = dict[Place, list[str | None]]
"""The splits of each image that is written."""


@dataclass(frozen=True)
class Written:
    """An image in its new place. `boxes` have a class number, upright pixels, and `is_crowd`."""

    path: Path
    split: str
    size: tuple[int, int]
    boxes: list[tuple[int, list[float], bool]]


class Drawn(NamedTuple):
    """A box that a reviewer has accepted, in the source's unit. `entry` is None if it is new."""

    entry: int | None
    label: str
    corners: Corners


class CleanedBoxes:
    """The images and boxes that stay. `numbers` are those of the images, in rising order."""

    def __init__(self, cleaned: CleanedSet, target: Target) -> None:
        assert isinstance(cleaned.images, Boxes)
        self._cleaned, self._boxes, self._target = cleaned, cleaned.images, target
        self.layout, self.folder = self._boxes.layout, target.folder
        self.warnings = cleaned.warnings
        gone = self._boxes.image_numbers[list(cleaned.without_image)]
        self.numbers = np.setdiff1d(self._boxes.whole.readable_rows(), gone).tolist()
        staying = set(self.numbers)
        self.gone = [each for n, each in enumerate(self.layout.images) if n not in staying]
        self._rows = {row for row in cleaned.rows.tolist() if self.layout.rows[row][0] in staying}
        added = sorted(filter(None, set(cleaned.labels)))
        self.classes = list(dict.fromkeys([*self.layout.classes, *added]))

    @cached_property
    def drawn(self) -> dict[int, list[Drawn]]:
        """By the number of each image that has some."""
        layout, cleaned, found = self.layout, self._cleaned, defaultdict(list)
        for row in sorted(self._rows):
            (number, _), box, label = layout.rows[row], layout.boxes[row], cleaned.labels[row]
            if not (box and label):
                continue
            if pixels := box.corners if box.is_proposed else cleaned.adjusted.get(row):
                corners = as_shares(pixels, self.size_of(number)) if layout.relative else pixels
                found[number].append(Drawn(None if box.is_proposed else box.entry, label, corners))
        return dict(found)

    @cached_property
    def drawn_in(self) -> dict[Place | None, list[tuple[AnnotatedImage, Drawn]]]:
        """By their file. An image that is listed in two splits has them once."""
        found = defaultdict[Place | None, dict[object, tuple[AnnotatedImage, Drawn]]](dict)
        for number, own in self.drawn.items():
            image = self.layout.images[number]
            found[image.file] |= {(image.place, each): (image, each) for each in own}
        return defaultdict(list, {file: [*own.values()] for file, own in found.items()})

    def warn_of_rectangles(self) -> None:
        warning = "The set has outlines, and each added box has only its rectangle for one."
        if warning not in self.warnings:
            self.warnings.append(warning)

    def with_no_file(self) -> Iterator[tuple[int, list[Drawn]]]:
        """The images that gain their first boxes, and need a file for them."""
        return ((n, own) for n, own in self.drawn.items() if not self.layout.images[n].file)

    def place_images(self, pattern: str) -> Iterator[tuple[int, Path, str]]:
        """Write the images to the folder `pattern`, in which {} stands for the split.

        Yields each one's number, path and split.
        """
        self._target.require_folder("A detection set")
        names, is_resplit = Names(), bool(self._cleaned.new_splits)
        for item in self.images.items():
            if self._boxes.headers[item.row] is None:
                continue
            own = item.split if is_resplit else self.layout.images[item.row].split
            split = safe_name(own or "train")
            yield item.row, place_image(item, self.folder / pattern.format(split), names), split

    def size_of(self, number: int) -> tuple[int, int]:
        header = self._boxes.headers[number]
        assert header
        return header.upright_size

    def copy_top_files(self, but: Collection[Place] = ()) -> None:
        others = [place for place in self.layout.others if place not in but]
        self.warnings.extend(copy_top_files(others, self.layout.root, self.folder))

    def convert(self, pattern: str, holds_crowds: bool = True) -> list[Written]:
        """Place the images, and give their boxes in a form that any format can write."""
        written, boxes, left_out = [], self._boxes, Counter[str]()
        number_of = {name: number for number, name in enumerate(self.classes)}
        for number, path, split in self.place_images(pattern):
            size = self.size_of(number)
            written.append(Written(path, split, size, []))
            for row in boxes.rows_of(number):
                box, label = self.layout.boxes[row], self._cleaned.labels[row]
                placed = boxes.placed[row]
                shares = placed.outline if placed.is_repeat else placed.shares
                if adjusted := self._cleaned.adjusted.get(row):
                    shares = as_shares(adjusted, size)
                if not box or row not in self._rows or (box.is_proposed and not label):
                    continue
                if not (label and shares and box.corners):
                    left_out["with no class or no place"] += 1
                elif box.is_crowd and not holds_crowds:
                    left_out["marked as a crowd"] += 1
                else:
                    corners = np.multiply(shares, size * 2).round(3).tolist()
                    written[-1].boxes.append((number_of[label], corners, box.is_crowd))
        self.warnings.append(
            "Only boxes and classes are converted. Masks, polygons and attributes stay in the "
            "source."
        )
        if left_out:
            counts = listing(f"{count:,} {why}" for why, count in left_out.items())
            self.warnings.append(
                f"The format cannot hold some boxes, which are left out: {counts}."
            )
        return written

    def edits(self, of_gone_images: bool) -> dict[Place | None, Edits]:
        """Each file's changes. An image that is gone may share its own file with one that stays."""
        layout, staying = self.layout, set(self.numbers)
        edits = defaultdict[Place | None, Edits](dict)
        for row, (number, _) in enumerate(layout.rows):
            box, label, stays = layout.boxes[row], self._cleaned.labels[row], row in self._rows
            if not box or box.is_proposed or (stays and label == box.label):
                continue
            if of_gone_images or number in staying:
                edits[layout.images[number].file][box.entry] = label if stays else None
        return edits

    def rewrite(
        self,
        edit: Callable[[Place, Edits], bytes],
        shared_files: bool = False,
        written: Collection[Place] = (),
    ) -> None:
        """Write the set in its own layout, but for its lists and the files that are `written`.

        `edit` gives the content of a file of boxes. With `shared_files`, one lists many images.
        """
        self._target.require_folder("A detection set")
        layout, edits = self.layout, self.edits(of_gone_images=shared_files)
        for item in self.images.items():
            self.write(layout.images[item.row].place, item.data)
        kept = layout.images if shared_files else [layout.images[n] for n in self.numbers]
        for place in {image.file for image in kept if image.file}:
            self.write(place, edit(place, edits[place]))
        # A mask goes with its image.
        lost = {*map(stem, self._gone_places)} - {*map(stem, self.staying)}
        others = [p for p in layout.others if p not in written and not _is_image_of(p, lost)]
        # These would lead a trainer to the uncleaned set, or give it the labels that it had.
        stale = {p for p in others if p[-1].endswith(".cache") or is_config(layout.root, p)}
        if stale:
            names = listing(map(place_text, sorted(stale)), 3)
            self.warnings.append(f"Left out, since they describe the uncleaned set: {names}.")
        others = [place for place in others if place not in stale]
        differs = bool(self.gone or self.drawn or any(edits.values()))
        self.warnings.extend(copy_others(others, layout.root, self.folder, differs))

    def write(self, place: Place, content: bytes) -> None:
        write_file(self.folder.joinpath(*place), content)

    def write_list(self, listed: ImageList) -> None:
        self.write(listed.place, cleaned_list(listed, self._gone_places, self.staying))

    def stays(self, place: Place, split: str) -> bool:
        return _stays(place, split, self._gone_places, self.staying)

    @cached_property
    def staying(self) -> Staying:
        found = defaultdict(list)
        for image in map(self.layout.images.__getitem__, self.numbers):
            found[image.place].append(image.split)
        return dict(found)

    @cached_property
    def _gone_places(self) -> set[Place]:
        return {image.place for image in self.gone}

    @property
    def images(self) -> CleanedSet:
        """The same set, with a row for each image."""
        whole, cleaned = self._boxes.whole, self._cleaned
        rows = np.array(self.numbers, int)
        splits = dict(zip(self._boxes.image_numbers.tolist(), cleaned.new_splits, strict=False))
        labels, new_splits = whole.samples.labels, [splits[number] for number in sorted(splits)]
        return replace(cleaned, images=whole, rows=rows, labels=labels, new_splits=new_splits)


def place_image(item: Item, folder: Path, names: Names) -> Path:
    """Write an image under a stem of its own, since its boxes or its mask are named after it."""
    name = Path(as_text(item.name))
    path = names.new_stem(folder, name.stem.strip() or "image", name.suffix)
    write_file(path, item.data)
    return path


def cleaned_list(listed: ImageList, gone: set[Place], staying: Staying) -> bytes:
    """A list's content, without the lines of the images that are gone from its split."""
    lines = (text for text, at in listed.lines if not at or _stays(at, listed.split, gone, staying))
    return "".join(lines).encode(errors="surrogateescape")


def _stays(place: Place, split: str, gone: set[Place], staying: Staying) -> bool:
    """Whether the image at `place`, which was in the list or folder of `split`, still is.

    An image that was in two splits can be both `gone` and `staying`.
    """
    if place not in gone:
        return True
    kinds = {split_kind(split), *map(split_kind, name_words(split))} - {None}
    return any(not kinds or role_of(each) in kinds for each in staying.get(place, ()))


def _is_image_of(place: Place, stems: set[str]) -> bool:
    return stem(place) in stems and Path(place[-1]).suffix.lower() in EXTENSIONS


def role_of(split: str | None) -> str:
    """`train`, `validation` or `test`, for any split."""
    return split_kind(split or "") or ("test" if is_held_out(split) else "train")
