"""Pascal VOC: an XML file for each picture, with an `object` for each box."""

from pathlib import Path
from xml.etree import ElementTree

from cleanlab_lite.data.archives import Place
from cleanlab_lite.data.boxes.annotations import (
    Box,
    DetectionLayout,
    Picture,
    declared_size,
    numbers,
)
from cleanlab_lite.data.decode import EXTENSIONS
from cleanlab_lite.data.files import read_file
from cleanlab_lite.data.readers.base import ReadRequest
from cleanlab_lite.data.readers.detection.files import (
    SetFiles,
    has_class_folders,
    start_of,
    stem,
    with_suffix,
)
from cleanlab_lite.data.readers.detection.yolo import lines_of
from cleanlab_lite.data.readers.split_names import is_plain_split, split_in
from cleanlab_lite.data.samples import as_text, is_held_out, split_kind

CORNERS = ("xmin", "ymin", "xmax", "ymax")

_MAX_TRIED = 50


def recognises(request: ReadRequest) -> bool:
    tried = with_suffix(request.files, ".xml")[:_MAX_TRIED] if request.files.images else []
    starts = (start_of(request.source.data.joinpath(*place)) for place in tried)
    return any(b"<annotation" in s and b"<bndbox" in s for s in starts) and not has_class_folders(
        request
    )


def read(request: ReadRequest, files: SetFiles) -> DetectionLayout:
    pictures = [p for file in with_suffix(files.listing, ".xml") if (p := _picture(file, files))]
    taken, folders = {p.place for p in pictures}, {p.place[:-1] for p in pictures}
    pictures += [
        Picture(p, None) for p in files.listing.images if p not in taken and p[:-1] in folders
    ]
    listed = _listed_splits(files)
    for picture in pictures:
        picture.split = listed.get(stem(picture.place)) or split_in(picture.place[:-1])
    classes = sorted({box.label for p in pictures for box in p.boxes if box.label})
    return DetectionLayout("voc", files.root, classes, sorted(pictures, key=lambda p: p.place), [])


def load(path: Path) -> ElementTree.Element:
    builder = ElementTree.TreeBuilder(insert_comments=True, insert_pis=True)
    return ElementTree.fromstring(read_file(path), ElementTree.XMLParser(target=builder))


def _picture(file: Place, files: SetFiles) -> Picture | None:
    """The file's own name counts for more than the name inside it, which renaming leaves stale."""
    place = files.picture(stem(file), file)
    try:
        root = load(files.root.joinpath(*file))
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        return (
            Picture(place, file, problem=f"{file[-1]} does not parse: {error}") if place else None
        )
    if root.tag != "annotation":
        return None
    name = (root.findtext("filename") or stem(file)).strip()
    other = files.picture(name, file)
    if place is None and other and (*file[:-1], f"{stem(other)}.xml") not in files.other_files:
        place = other
    folder = ["JPEGImages" if part == "Annotations" else part for part in file[:-1]]
    size = declared_size(root.findtext("size/width"), root.findtext("size/height"))
    boxes = [_box(entry, each) for entry, each in enumerate(root.findall("object"))]
    return Picture(place or (*folder, stem(file) + Path(name).suffix), file, None, boxes, size)


def _box(entry: int, element: ElementTree.Element) -> Box:
    label = (element.findtext("name") or "").strip() or None
    if not (values := numbers(element.findtext(f"bndbox/{name}") for name in CORNERS)):
        return Box(entry, label, None, "does not parse: its bndbox is not four numbers")
    corners = (values[0], values[1], values[2], values[3])
    return Box(entry, label, corners, None if label else "has no class name")


def _listed_splits(files: SetFiles) -> dict[str, str]:
    """By the pictures' names, from lists such as ImageSets/Main/val.txt.

    Of the lists that name a picture, a held-out one counts first, then `train`, then `trainval`,
    and last one of any other name. Lists for one class, such as `cat_val.txt`, are skipped.
    """
    texts = with_suffix(files.listing, ".txt")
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
