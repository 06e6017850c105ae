"""Write a detection set as Pascal VOC."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.voc.annotation import CORNERS, as_xml_text, edit, load
from cleanlab_lite.formats.detection.writer import CleanedBoxes, Drawn, Edits
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.images.sources.members import Place


def write(cleaned: CleanedSet, target: Target) -> None:
    boxes, lists = CleanedBoxes(cleaned, target), defaultdict(list)
    for each in boxes.convert("JPEGImages"):
        root = _new_annotation(each.path, each.size)
        for number, corners, is_crowd in each.boxes:
            _set_corners(_new_object(root, boxes.classes[number], is_crowd), corners)
        ElementTree.indent(root)
        boxes.write(("Annotations", f"{each.path.stem}.xml"), ElementTree.tostring(root))
        lists[each.split].append(f"{each.path.stem}\n")
    _write_lists(boxes, lists)


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    boxes = CleanedBoxes(cleaned, target)
    images = boxes.layout.images

    def content(place: Place, edits: Edits) -> bytes:
        path, drawn = boxes.layout.root.joinpath(*place), [x for _, x in boxes.drawn_in[place]]
        return _edited(load(path), edits, drawn) if edits or drawn else read_file(path)

    boxes.rewrite(content)
    for number, drawn in boxes.with_no_file():
        place = images[number].place
        folders = (x.file[:-1] for x in images if x.file and x.place[:-1] == place[:-1])
        root = _new_annotation(Path(*place), boxes.size_of(number))
        boxes.write((*next(folders, place[:-1]), f"{stem(place)}.xml"), _edited(root, {}, drawn))
    for listed in boxes.layout.lists:
        boxes.write_list(listed)


def resplit(cleaned: CleanedSet, target: Target) -> None:
    """In VOC's usual folders. Each XML file keeps all that it holds."""
    boxes, lists = CleanedBoxes(cleaned, target), defaultdict(list)
    root, edits = boxes.layout.root, boxes.edits(of_gone_images=False)
    for number, path, split in boxes.place_images("JPEGImages"):
        if (image := boxes.layout.images[number]).file and not image.problem:
            xml = load(root.joinpath(*image.file))
        else:
            xml = _new_annotation(path, boxes.size_of(number))
        content = _edited(xml, edits[image.file], boxes.drawn.get(number, []), path)
        boxes.write(("Annotations", f"{path.stem}.xml"), content)
        lists[split].append(f"{path.stem}\n")
    _write_lists(boxes, lists)
    boxes.copy_top_files()


def _edited(root: Element, edits: Edits, drawn: list[Drawn], image: Path | None = None) -> bytes:
    objects = root.findall("object")
    for each in drawn:
        element = _new_object(root, each.label) if each.entry is None else objects[each.entry]
        _set_corners(element, each.corners)
    edit(root, edits, image)
    return ElementTree.tostring(root, encoding="utf-8")


def _new_object(root: Element, name: str, is_crowd: bool = False) -> Element:
    element = SubElement(root, "object")
    _add(element, name=name, difficult=int(is_crowd))
    return element


def _set_corners(element: Element, corners: Sequence[float]) -> None:
    (left, right), (top, bottom) = _whole(*corners[::2]), _whole(*corners[1::2])
    if (left, top) == (right, bottom):  # A single point would be read as broken.
        left -= 1
    box = element.find("bndbox")
    box = SubElement(element, "bndbox") if box is None else box
    box[:] = [child for child in box if child.tag not in CORNERS]
    _add(box, **dict(zip(CORNERS, (left, top, right, bottom), strict=True)))


def _new_annotation(image: Path, size: tuple[int, int]) -> Element:
    root = Element("annotation")
    _add(root, folder=image.parent.name, filename=image.name)
    _add(SubElement(root, "size"), width=size[0], height=size[1], depth=3)
    return root


def _write_lists(boxes: CleanedBoxes, lists: dict[str, list[str]]) -> None:
    for split, lines in lists.items():
        boxes.write(("ImageSets", "Main", f"{split}.txt"), "".join(lines).encode())


def _whole(start: float, end: float) -> tuple[int, int]:
    """Whole pixels, since most readers take nothing else.

    Some readers count from 1 and some from 0. Rounded up, the start is within a pixel for both.
    """
    first = math.ceil(round(start, 2))
    return first, round(end) if first < round(end) else max(math.ceil(round(end, 2)), first)


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = as_xml_text(str(value))
