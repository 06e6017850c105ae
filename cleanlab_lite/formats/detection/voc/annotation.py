"""Read and edit one XML file of Pascal VOC."""

import math
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from cleanlab_lite.annotations import Box
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection.reader import around, numbers, outline_of
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.text import printable

CORNERS = ("xmin", "ymin", "xmax", "ymax")
DAMAGE = (ElementTree.ParseError, LookupError, ValueError)

_MAX_DEPTH = 100  # The format has 5 levels. Python cannot write back about a thousand.
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding\s*=\s*["']([\w.-]+)""")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_SHAPES = ("polygon", "robndbox", "rotated_bndbox", "point", "points", "keypoints", "segm")
_ROTATIONS = ("attributes/attribute[name='rotation']", "rotation")


def load(path: Path) -> Element:
    """Raises one of `DAMAGE` if it does not parse."""
    content = read_file(path)
    # Expat itself reads no encoding that has several bytes to a character, such as GBK.
    declared = _DECLARED_ENCODING.match(content)
    text = content.decode(declared[1].decode()) if declared else content
    builder = ElementTree.TreeBuilder(insert_comments=True, insert_pis=True)
    root = ElementTree.fromstring(text, ElementTree.XMLParser(target=builder))
    level = [root]
    for _ in range(_MAX_DEPTH):
        if not (level := [child for each in level for child in each]):
            return root
    raise InputError(f"{path} is nested over {_MAX_DEPTH} deep. Correct it, or remove it.")


def as_xml_text(text: str) -> str:
    """XML has no way to hold a control code, so it is spelled out."""
    return _NOT_IN_XML.sub(lambda found: printable(found[0]), text)


def edit(root: Element, edits: dict[int, str | None], image: Path | None = None) -> None:
    """`image` is the image's new place, if it has moved."""
    dropped = set[Element]()
    if image:
        dropped.update(root.findall("path"))
        for tag, text in (("folder", image.parent.name), ("filename", image.name)):
            for element in root.findall(tag):
                element.text = as_xml_text(text)
    for entry, element in enumerate(root.findall("object")):
        if label := edits.get(entry):
            name = element.find("name")
            name = ElementTree.SubElement(element, "name") if name is None else name
            name.text = as_xml_text(label)
        elif entry in edits:
            dropped.add(element)
    root[:] = [child for child in root if child not in dropped]


def read_box(entry: int, element: Element) -> Box:
    label = (element.findtext("name") or "").strip() or None
    points, problem = _polygon(element), None if label else "has no class name"
    shapes = [each for tag in _SHAPES for each in element.findall(tag)]
    rotations = [each for path in _ROTATIONS for each in element.findall(path)]
    further = rotations if points else rotations + shapes
    extras = " ".join(word for each in further for word in _words(each))
    values = numbers(element.findtext(f"bndbox/{name}") for name in CORNERS)
    if not (values or points or shapes):
        return Box(entry, label, None, "does not parse: its bndbox is not four numbers")
    corners = around(points) if points else None
    if values:
        x0, y0, x1, y1 = values
        if (x0 == x1) != (y0 == y1):  # Both ends count, so this is a line of pixels.
            (x0, x1), (y0, y1) = _one_pixel(x0, x1), _one_pixel(y0, y1)
        corners = (x0, y0, x1, y1)
    outline = outline_of([points] if points else [])
    return Box(entry, label, corners, problem, outline=outline, extras=extras)


def _one_pixel(start: float, end: float) -> tuple[float, float]:
    return (max(start - 1, 0), max(end, 1)) if start == end and start.is_integer() else (start, end)


def _words(element: Element) -> list[str]:
    return [word for text in element.itertext() for word in text.split()]


def _polygon(element: Element) -> list[float]:
    """The points of a polygon or a rotated box, as x, y, x, y and so on. Empty if it has none."""
    turned = ("cx", "cy", "w", "h", "angle")
    if values := numbers(element.findtext(f"robndbox/{name}") for name in turned):
        x, y, width, height, angle = values
        turn = complex(math.cos(angle), math.sin(angle))
        ends = (complex(a * width, b * height) / 2 for a, b in ((-1, -1), (1, -1), (1, 1), (-1, 1)))
        return [v for end in ends for v in (x + (end * turn).real, y + (end * turn).imag)]
    for shape in (each for tag in _SHAPES[:3] for each in element.findall(tag)):
        xs, ys = (
            numbers(each.text for each in shape.iter() if str(each.tag).startswith(axis)) or []
            for axis in "xy"
        )
        if len(xs) == len(ys) > 2:
            return [value for point in zip(xs, ys, strict=True) for value in point]
    return []
