"""Write a detection set as Pascal VOC."""

import math
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection.voc.annotation import CORNERS, as_xml_text, edited
from cleanlab_lite.formats.detection.writer import CleanedBoxes


def write(cleaned: CleanedSet, target: Target) -> None:
    boxes, lists = CleanedBoxes(cleaned, target), defaultdict(list)
    for each in boxes.convert("JPEGImages"):
        root = _new_annotation(each.path, each.size)
        for number, (x0, y0, x1, y1), is_crowd in each.boxes:
            element = SubElement(root, "object")
            _add(element, name=boxes.classes[number], difficult=int(is_crowd))
            (left, right), (top, bottom) = _whole(x0, x1), _whole(y0, y1)
            left -= (left, top) == (right, bottom)  # A single point would be read as broken.
            whole = dict(zip(CORNERS, (left, top, right, bottom), strict=True))
            _add(SubElement(element, "bndbox"), **whole)
        ElementTree.indent(root)
        boxes.write(("Annotations", f"{each.path.stem}.xml"), ElementTree.tostring(root))
        lists[each.split].append(f"{each.path.stem}\n")
    _write_lists(boxes, lists)


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    boxes = CleanedBoxes(cleaned, target)
    boxes.rewrite(lambda place, edits: edited(boxes.layout.root.joinpath(*place), edits))
    for listed in boxes.layout.lists:
        boxes.write_list(listed)


def resplit(cleaned: CleanedSet, target: Target) -> None:
    """In VOC's usual folders. Each XML file keeps all that it holds."""
    boxes, lists = CleanedBoxes(cleaned, target), defaultdict(list)
    root, edits = boxes.layout.root, boxes.edits(of_gone_images=False)
    for number, path, split in boxes.place_images("JPEGImages"):
        if (image := boxes.layout.images[number]).file and not image.problem:
            content = edited(root.joinpath(*image.file), edits[image.file], path)
        else:
            content = ElementTree.tostring(_new_annotation(path, boxes.size_of(number)))
        boxes.write(("Annotations", f"{path.stem}.xml"), content)
        lists[split].append(f"{path.stem}\n")
    _write_lists(boxes, lists)
    boxes.copy_top_files()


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
