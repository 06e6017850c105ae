"""Read a Pascal VOC set: pair each XML file with its image."""

import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element

from cleanlab_lite.annotations import Box
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.layout import AnnotatedImage, DetectionLayout
from cleanlab_lite.formats.detection.reader import SetFiles
from cleanlab_lite.formats.detection.voc.annotation import DAMAGE, load, read_box
from cleanlab_lite.formats.detection.voc.lists import read_lists, with_splits
from cleanlab_lite.formats.detection.voc.writer import resplit, rewrite, write
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.images.sources.members import Place, safe_place
from cleanlab_lite.samples import Samples
from cleanlab_lite.text import as_text, plural


def recognises(request: ReadRequest) -> bool:
    if not (request.allows("boxes") and request.files.images):
        return False
    files, tried = SetFiles.of(request), reader.spread(request.files.with_suffix(".xml"))
    if not any(_has_objects(files.root.joinpath(*place)) for place in tried):
        return False
    found = (files.finder.nearest(stem(place), place) for place in tried)
    return not reader.in_class_folders((min(each) for each in found if len(each) == 1), request)


def read(request: ReadRequest) -> Samples:
    files = SetFiles.of(request)
    parsed = [each for f in files.listing.with_suffix(".xml") if (each := _parse(f, files.root))]
    images, warnings = _pair(parsed, files)
    _refuse_repeats(images, files.root)
    # Images with no XML file are backgrounds. A mask may lie beside its photo, as a.png by a.jpg.
    folders, stems = {i.place[:-1] for i in images}, {(i.place[:-1], stem(i.place)) for i in images}
    images += [
        AnnotatedImage(place, None)
        for place in files.listing.images
        if place[:-1] in folders and (place[:-1], stem(place)) not in stems
    ]
    images.sort(key=lambda image: image.place)
    lists = read_lists(files, images)
    images, of_lists = with_splits(images, lists)
    classes = sorted({box.label for image in images for box in image.boxes if box.label})
    layout = DetectionLayout(files.root, classes, images, lists=lists)
    return reader.files_as_samples("Pascal VOC", layout, files.listing, warnings + of_lists)


def _has_objects(path: Path) -> bool:
    """Zeros are dropped, for the sake of UTF-16."""
    is_voc = re.search(rb"<annotation\b", reader.start_of(path).replace(b"\0", b""))
    return bool(is_voc) and b"<object" in read_file(path).replace(b"\0", b"")


def _parse(file: Place, root: Path) -> tuple[AnnotatedImage, str] | None:
    """The image, at the place where it would be if it is missing, and the name that it is given."""
    folder = tuple("JPEGImages" if part == "Annotations" else part for part in file[:-1])
    try:
        xml = load(root.joinpath(*file))
    except InputError:
        raise
    except DAMAGE as error:
        problem = f"{as_text(file[-1])} does not parse: {error}"
        return AnnotatedImage((*folder, stem(file)), file, problem=problem), ""
    if xml.tag != "annotation":
        return None
    size = reader.declared_size(xml.findtext("size/width"), xml.findtext("size/height"))
    boxes = [read_box(entry, each) for entry, each in enumerate(xml.findall("object"))]
    name = _file_name(xml)
    return AnnotatedImage((*folder, stem(file) + Path(name).suffix), file, None, boxes, size), name


def _file_name(xml: Element) -> str:
    """`filename`, with any `folder` before it."""
    folder, name = ((xml.findtext(tag) or "").strip() for tag in ("folder", "filename"))
    return f"{folder}/{name}" if folder and len(safe_place(name)) == 1 else name


def _pair(
    parsed: list[tuple[AnnotatedImage, str]], files: SetFiles
) -> tuple[list[AnnotatedImage], list[str]]:
    """An image is the one that `filename` names, or else the photo named like the XML file.

    Renaming a set leaves its `filename`s out of date. That shows where some of them lead nowhere
    or to one image, and the names of the XML files then come first.
    """
    finder, near = files.finder, [image.file or () for image, _ in parsed]
    names = [_known_part(name, at, files) for (_, name), at in zip(parsed, near, strict=True)]
    named = finder.find_all([*zip(names, near, strict=True)])
    given = [place for place, name in zip(named, names, strict=True) if name]
    is_current = None not in given and len(set(given)) == len(given)
    wanted = [
        "" if place and (is_current or stem(place) == stem(file)) else stem(file)
        for place, file in zip(named, near, strict=True)
    ]
    images, outdated = [], []
    alike = finder.find_all([*zip(wanted, near, strict=True)])
    for (image, name), file, place, other in zip(parsed, near, named, alike, strict=True):
        # A folder's name may be that of a set of face masks. A real mask is no JPEG.
        photos = (".jpg", ".jpeg", Path(name).suffix.lower() or ".jpg")
        is_mask = other and finder.is_map(other) and not other[-1].lower().endswith(photos)
        if other and (other[:-1] == file[:-1] or not is_mask):
            if place:
                outdated.append(file)
            place = other
        image.place = place or image.place
        if place or not image.problem:
            images.append(image)
    if not outdated:
        return images, []
    return images, [
        f"In {plural(len(outdated), 'XML file')}, such as {place_text(outdated[0])}, filename "
        "names another image. It seems out of date, so the image named like the file is read."
    ]


def _known_part(name: str, near: Place, files: SetFiles) -> str:
    """`folder` is seldom kept up to date, so it only chooses among images that tie."""
    last = name.rpartition("/")[2]
    is_tied = len(files.finder.nearest(last, near)) > 1
    return name if is_tied and files.finder.nearest(name, near) else last


def _refuse_repeats(images: list[AnnotatedImage], root: Path) -> None:
    counts = Counter(image.place for image in images)
    if repeated := [place for place, count in counts.items() if count > 1]:
        own = (place_text(each.file or ()) for each in images if each.place == repeated[0])
        more = f", and so do {len(repeated) - 1:,} more" if repeated[1:] else ""
        raise InputError(
            f"{root.joinpath(*repeated[0])} has several XML files{more}: {listing(own, 3)}. Keep "
            "one for each image, with all of its boxes."
        )


FORMAT = Format("voc", recognises, read, write, rewrite, resplit, holds=(Box,))
