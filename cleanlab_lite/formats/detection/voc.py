"""Pascal VOC: an XML file for each image, with an `object` for each box."""

from pathlib import Path
from xml.etree import ElementTree

from cleanlab_lite.annotations import Box
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.layout import AnnotatedImage, DetectionLayout
from cleanlab_lite.formats.detection.reader import SetFiles, lines_of, numbers, start_of, stem
from cleanlab_lite.formats.detection.writer import CleanedBoxes, Edits
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.split_names import is_plain_split, split_in
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.archives import Place
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import is_held_out, split_kind
from cleanlab_lite.text import as_text, printable

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_MAX_TRIED = 50  # How many XML files are opened to recognise a set. Chosen by judgement.


def recognises(request: ReadRequest) -> bool:
    if not (reader.may_have_boxes(request) and request.files.images):
        return False
    tried = request.files.with_suffix(".xml")[:_MAX_TRIED]
    starts = (start_of(request.source.data.joinpath(*place)) for place in tried)
    has_boxes = any(b"<annotation" in start and b"<bndbox" in start for start in starts)
    return has_boxes and not reader.has_class_folders(request)


def read(request: ReadRequest) -> Samples:
    files = SetFiles.of(request)
    images = [image for file in files.listing.with_suffix(".xml") if (image := _image(file, files))]
    folders = {image.place[:-1] for image in images}
    without_file = set(files.listing.images) - {image.place for image in images}
    images += [AnnotatedImage(place, None) for place in without_file if place[:-1] in folders]
    images.sort(key=lambda image: image.place)
    listed = _listed_splits(files)
    for image in images:
        image.split = listed.get(stem(image.place)) or split_in(image.place[:-1])
    classes = sorted({box.label for image in images for box in image.boxes if box.label})
    layout = DetectionLayout(files.root, classes, images, [])
    return reader.box_samples("Pascal VOC", layout, files, request)


def write(cleaned: CleanedSet, target: Target) -> None:
    boxes, folder = CleanedBoxes(cleaned, target), target.folder
    written, classes = boxes.convert("JPEGImages"), boxes.classes

    def add(parent: ElementTree.Element, **children: object) -> None:
        for tag, value in children.items():
            ElementTree.SubElement(parent, tag).text = printable(str(value))

    for name in ("Annotations", "ImageSets/Main"):
        (folder / name).mkdir(parents=True)
    for each in written:
        root = ElementTree.Element("annotation")
        add(root, folder="JPEGImages", filename=each.path.name)
        add(ElementTree.SubElement(root, "size"), width=each.size[0], height=each.size[1], depth=3)
        for number, corners, is_crowd in each.boxes:
            element = ElementTree.SubElement(root, "object")
            add(element, name=classes[number], difficult=int(is_crowd))
            # Whole pixels, since most readers of the format take nothing else.
            x0, y0, x1, y1 = map(round, corners)
            whole = (x0, y0, max(x1, x0 + 1), max(y1, y0 + 1))
            add(
                ElementTree.SubElement(element, "bndbox"), **dict(zip(_CORNERS, whole, strict=True))
            )
        ElementTree.indent(root)
        (folder / "Annotations" / f"{each.path.stem}.xml").write_bytes(ElementTree.tostring(root))
        with (folder / f"ImageSets/Main/{each.split}.txt").open("a", encoding="utf-8") as listed:
            listed.write(f"{each.path.stem}\n")


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    CleanedBoxes(cleaned, target).rewrite(_edit)


def _edit(path: Path, edits: Edits) -> bytes:
    root = _load(path)
    for entry, element in enumerate(root.findall("object")):
        if label := edits.get(entry):
            name = element.find("name")
            (ElementTree.SubElement(element, "name") if name is None else name).text = label
        elif entry in edits:
            root.remove(element)
    return ElementTree.tostring(root, encoding="utf-8")


def _load(path: Path) -> ElementTree.Element:
    builder = ElementTree.TreeBuilder(insert_comments=True, insert_pis=True)
    return ElementTree.fromstring(read_file(path), ElementTree.XMLParser(target=builder))


def _image(file: Place, files: SetFiles) -> AnnotatedImage | None:
    """Find the image by the XML file's name first, since its `filename` may be out of date."""
    place = files.find_image(stem(file), file)
    try:
        root = _load(files.root.joinpath(*file))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        problem = f"{file[-1]} does not parse: {error}"
        return AnnotatedImage(place, file, problem=problem) if place else None
    if root.tag != "annotation":
        return None
    name = (root.findtext("filename") or stem(file)).strip()
    other = files.find_image(name, file)
    if place is None and other and (*file[:-1], f"{stem(other)}.xml") not in files.other_files:
        place = other
    folder = ["JPEGImages" if part == "Annotations" else part for part in file[:-1]]
    size = reader.declared_size(root.findtext("size/width"), root.findtext("size/height"))
    boxes = [_box(entry, each) for entry, each in enumerate(root.findall("object"))]
    place = place or (*folder, stem(file) + Path(name).suffix)
    return AnnotatedImage(place, file, None, boxes, size)


def _box(entry: int, element: ElementTree.Element) -> Box:
    label = (element.findtext("name") or "").strip() or None
    if not (values := numbers(element.findtext(f"bndbox/{name}") for name in _CORNERS)):
        return Box(entry, label, None, "does not parse: its bndbox is not four numbers")
    corners = (values[0], values[1], values[2], values[3])
    return Box(entry, label, corners, None if label else "has no class name")


def _listed_splits(files: SetFiles) -> dict[str, str]:
    """Each image's split by its name, from lists such as ImageSets/Main/val.txt.

    Of the lists that name an image, a held-out one counts first, then `train`, then `trainval`,
    and last one of any other name. Lists for one class, such as `cat_val.txt`, are skipped.
    """
    texts = files.listing.with_suffix(".txt")
    lists = [p for p in texts if "Main" in p] or [p for p in texts if is_plain_split(stem(p))]
    names = set(map(stem, lists))
    lists = [p for p in lists if "_" not in stem(p) or stem(p).rpartition("_")[2] not in names]
    if "train" not in map(split_kind, names):
        lists = [place for place in lists if split_kind(stem(place))]

    def rank(place: Place) -> tuple[bool, bool, int]:
        return bool(split_kind(stem(place))), is_held_out(stem(place)), -len(stem(place))

    return {
        name: as_text(stem(place))
        for place in sorted(lists, key=rank)
        for line in filter(None, map(str.strip, lines_of(files.root.joinpath(*place))))
        for path in (Path(line), Path(line.split()[0]))
        for name in (path.name, path.stem if path.suffix.lower() in EXTENSIONS else path.name)
    }


FORMAT = Format("voc", recognises, read, write, rewrite, holds=(Box,))
