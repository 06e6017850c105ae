"""Read COCO panoptic: a JSON file that gives the class of each segment of each mask."""

from collections.abc import Iterator
from pathlib import Path

from cleanlab_lite.annotations import Segmentation
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.coco.document import (
    Record,
    as_record,
    category_names,
    files_of,
    has_file,
    id_of,
    load,
)
from cleanlab_lite.formats.detection.finder import Finder, stem
from cleanlab_lite.formats.detection.reader import SetFiles
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.listing import Listing
from cleanlab_lite.formats.masks.layout import MaskedImage, MaskLayout
from cleanlab_lite.formats.masks.reader import mask_samples
from cleanlab_lite.formats.masks.writer import resplit_panoptic, rewrite
from cleanlab_lite.formats.split_names import split_in, splits_in
from cleanlab_lite.formats.texts import place_text, require_characters
from cleanlab_lite.images.sources.members import Place, safe_place
from cleanlab_lite.samples import Samples


def recognises(request: ReadRequest) -> bool:
    return request.allows("masks") and has_file(request, "panoptic")


def read(request: ReadRequest) -> Samples:
    files, paths = SetFiles.of(request), files_of(request, "panoptic")
    places = [files.place_of(path) for path in paths]
    found = [
        each
        for path, place, split in zip(paths, places, splits_in(places), strict=True)
        for each in _images(path, place, split, files.listing.images)
    ]
    images = [image for image, _ in found]
    used = {*places, *(place for each in images for place in (each.place, each.mask))}
    copied = files.listing if request.is_folder else Listing()
    layout = MaskLayout(files.root, images, [p for p in copied.visible if p not in used])
    warnings = reader.unlisted_warning(sorted(set(copied.images) - used))
    return mask_samples("a COCO panoptic set", layout, [x for _, x in found], copied, warnings)


def _images(
    path: Path, file: Place, split: str | None, places: list[Place]
) -> Iterator[tuple[MaskedImage, Segmentation]]:
    """The masks lie in a folder that is named like the file, or else are the PNGs of their name."""
    document = load(path)
    classes, records = category_names(document), [*map(as_record, document["images"])]
    annotations = {id_of(x, "image_id"): x for x in map(as_record, document["annotations"])}
    if len(annotations) < len(document["annotations"]):
        raise InputError(f"{path} has several annotations for one image. Give each image one.")
    own = [annotations.get(id_of(record, "id"), {}) for record in records]
    names, mask_names = ([str(x.get("file_name") or "") for x in each] for each in (records, own))
    require_characters((*classes.values(), *names, *mask_names), path)
    finder = Finder(places)
    in_folder = [place for place in places if stem(file) in place[:-1]]
    maps = in_folder or [*filter(finder.is_map, places)] or places
    pngs = Finder([place for place in maps if place[-1].lower().endswith(".png")])
    masks = pngs.find_all([(name, file) for name in mask_names])
    photos = Finder(sorted({*places} - {*masks})).find_all([(name, file) for name in names])
    for record, annotation, name, photo, mask in zip(
        records, own, names, photos, masks, strict=True
    ):
        place = photo or (*file[:-1], *safe_place(name or f"image {record.get('id')}"))
        entry, segments = (file, id_of(record, "id")), _segments(annotation, classes)
        image = MaskedImage(place, mask, split or split_in(place[:-1]), entry=entry)
        yield image, Segmentation(place_text(mask) if mask else None, segments)


def _segments(annotation: Record, classes: dict[str, str]) -> tuple[tuple[int, str], ...]:
    """A segment of an unknown class is left out, and so shows as an unknown value of its mask."""
    listed = annotation.get("segments_info")
    segments = map(as_record, listed if isinstance(listed, list) else ())
    known = ((id_of(each, "id"), classes.get(id_of(each, "category_id"))) for each in segments)
    return tuple(sorted((int(id_), name) for id_, name in known if name and id_.isdecimal()))


FORMAT = Format(
    "panoptic", recognises, read, rewrite=rewrite, resplit=resplit_panoptic, holds=(Segmentation,)
)
