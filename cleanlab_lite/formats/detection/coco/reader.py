"""Read the COCO files of a set, and find their images."""

import re
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from cleanlab_lite.annotations import Box
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.coco.document import (
    Record,
    as_record,
    bad_ids,
    category_names,
    files_of,
    has_file,
    id_of,
    load,
)
from cleanlab_lite.formats.detection.coco.writer import resplit, rewrite, write
from cleanlab_lite.formats.detection.layout import AnnotatedImage, DetectionLayout
from cleanlab_lite.formats.detection.reader import SetFiles, numbers
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.listing import Listing
from cleanlab_lite.formats.split_names import split_in, splits_in
from cleanlab_lite.formats.texts import place_text, require_characters
from cleanlab_lite.images.sources.members import Place, safe_place
from cleanlab_lite.images.stream import sha256
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import split_kind

_OTHER_TASKS = re.compile("keypoints|stuff|panoptic|densepose", re.IGNORECASE)


def recognises(request: ReadRequest) -> bool:
    return request.allows("boxes") and has_file(request, "boxes")


def read(request: ReadRequest) -> Samples:
    files = SetFiles.of(request)
    by_file, classes, warnings = dict[Place, list[AnnotatedImage]](), dict[str, None](), []
    names, ids = list[tuple[str, AnnotatedImage]](), dict[str, str]()
    for path in files_of(request, "boxes", "empty"):
        document, place = load(path), files.place_of(path)
        by_file[place] = _images(document, path, place, names)
        classes |= dict.fromkeys(category_names(document).values())
        ids |= category_names(document)
        if repeats := len(bad_ids(document["annotations"])):
            warnings.append(
                f"In {path.name}, {repeats:,} annotations repeat an id or have none, so "
                "pycocotools gives the wrong ones for their images. An export numbers them anew."
            )
    found = files.finder.find_all([(name, image.file or ()) for name, image in names])
    for (_, image), at in zip(names, found, strict=True):
        image.place = at or image.place
    by_file = _without_repeated_files(by_file)
    for own, split in zip(by_file.values(), splits_in([*by_file]), strict=True):
        for image in own:
            image.split = split or split_in(image.place[:-1])
    _refuse_repeats(by_file, files.root)
    images = [image for own in by_file.values() for image in own]
    copied = files.listing if request.is_folder else Listing()
    layout = DetectionLayout(files.root, [*classes], images, class_ids=ids)
    return reader.files_as_samples("COCO", layout, copied, warnings)


def _images(
    document: Record, path: Path, file: Place, names: list[tuple[str, AnnotatedImage]]
) -> list[AnnotatedImage]:
    """The file's images. Each is added to `names` too, since its place is still to be found."""
    classes, records = category_names(document), [*map(as_record, document["images"])]
    own, annotations = [*map(_file_name, records)], [*map(as_record, document["annotations"])]
    ids = (str(each.get(key)) for each in annotations for key in ("image_id", "category_id"))
    require_characters((*classes.values(), *own, *ids), path)
    images, by_id = [], dict[str, AnnotatedImage]()
    for entry, (name, record) in enumerate(zip(own, records, strict=True)):
        size = reader.declared_size(record.get("width"), record.get("height"))
        place, key = (*file[:-1], *safe_place(name)), id_of(record, "id")
        image = AnnotatedImage(place, file, declared_size=size, entry=entry, key=key)
        images.append(image)
        names.append((name, image))
        if (other := by_id.setdefault(key, image)) is not image:
            raise InputError(
                f"In {path}, the entries for {own[other.entry or 0]} and {name} have one id, "
                f"{record.get('id')!a}, so their boxes cannot be told apart. Give each image one "
                "entry, with an id of its own."
            )
    for entry, annotation in enumerate(annotations):
        if (wanted := id_of(annotation, "image_id")) not in by_id:
            by_id[wanted] = AnnotatedImage((*file, *safe_place(f"image {wanted}")), file)
            images.append(by_id[wanted])
        by_id[wanted].boxes.append(_box(entry, annotation, classes))
    return images


def _file_name(image: Record) -> str:
    """LVIS gives only a web address, which ends like the image's path."""
    address = str(image.get("coco_url") or image.get("url") or "")
    name = image.get("file_name") or unquote(urlsplit(address.replace("[", "")).path)
    return str(name or f"image {image.get('id')}")


def _without_repeated_files(
    by_file: dict[Place, list[AnnotatedImage]],
) -> dict[Place, list[AnnotatedImage]]:
    """Leave out files of keypoints, stuff or panoptic segments, which repeat others' images."""
    main = {file: own for file, own in by_file.items() if not _OTHER_TASKS.search(file[-1])}
    places = {image.place for own in main.values() for image in own}
    return {
        file: own
        for file, own in by_file.items()
        if file in main or places.isdisjoint(image.place for image in own)
    }


def _refuse_repeats(by_file: dict[Place, list[AnnotatedImage]], root: Path) -> None:
    """An image may have one entry in each split, which is a leak, unless a file repeats another."""
    entries = defaultdict[Place, list[tuple[Place, str | None]]](list)
    shared = Counter[tuple[Place, Place]]()
    for file, own in by_file.items():
        counts = Counter(image.place for image in own)
        if twice := [place_text(place) for place, n in counts.items() if n > 1]:
            raise InputError(
                f"{root.joinpath(*file)} has several entries for {listing(twice, 3)}. Give each "
                "image one entry, with all of its boxes."
            )
        for image in own:
            kind = split_kind(image.split or "")
            for other, other_kind in entries[image.place]:
                shared[other, file] += 1
                is_whole = shared[other, file] == min(len(own), len(by_file[other]))
                if is_whole or kind == other_kind or None in (kind, other_kind):
                    raise InputError(
                        f"{root.joinpath(*other)} and {root.joinpath(*file)} both list "
                        f"{place_text(image.place)}. Give the one file to scan as DATA."
                    )
            entries[image.place].append((file, kind))


def _box(entry: int, annotation: Record, names: dict[str, str]) -> Box:
    label, bbox = names.get(id_of(annotation, "category_id")), annotation.get("bbox")
    unknown = None if label else f"has the unknown class number {annotation.get('category_id')}"
    mask = annotation.get("segmentation")
    parts = map(numbers, mask if isinstance(mask, list) else ())
    polygons = [each for each in parts if each and len(each) >= 6 and len(each) % 2 == 0]
    values = (numbers(bbox) or []) if isinstance(bbox, list) else []
    rotation = annotation.get("rotation") or as_record(annotation.get("attributes")).get("rotation")
    extras = [None if polygons else mask, annotation.get("keypoints"), rotation, values[4:]]
    is_crowd = id_of(annotation, "iscrowd") in ("1", "True")
    digest = sha256(ascii(extras).encode())[:16] if any(extras) else ""
    box = Box(entry, label, None, unknown, is_crowd, reader.outline_of(polygons), digest)
    if polygons and not (len(values) == 4 and min(values[2:]) > 0):
        return replace(box, corners=reader.around([v for each in polygons for v in each]))
    if len(values) == 4 and (any(values) or not digest):
        x, y, width, height = values
        return replace(box, corners=(x, y, x + width, y + height))
    if len(values) == 5 or isinstance(mask, dict) or annotation.get("keypoints"):
        return box
    return replace(box, problem="does not parse: its bbox is not four numbers")


FORMAT = Format("coco", recognises, read, write, rewrite, resplit, holds=(Box,))
