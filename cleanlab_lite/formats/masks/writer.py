"""Write a set of masks, with each image and its masks together."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Item, Names, Target, safe_name
from cleanlab_lite.formats.detection.coco.document import Record, as_record, id_of, load
from cleanlab_lite.formats.detection.crops import region_key
from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.writer import Staying, cleaned_list, place_image
from cleanlab_lite.formats.masks.layout import MaskedImage, MaskLayout
from cleanlab_lite.formats.sidecars import copy_others, copy_top_files, write_file
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.images.stream import each_image, sha256


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    """Every file keeps its place. Lists and panoptic files lose the images that are gone."""
    layout, folder = _layout(cleaned, target), target.folder
    staying, entries = Staying(), set()
    for image, item, mask in _pairs(cleaned, layout):
        write_file(folder.joinpath(*image.place), item.data)
        if image.mask:
            write_file(folder.joinpath(*image.mask), mask)
        copy_others(image.companions, layout.root, folder, changed=False)
        staying.setdefault(image.place, []).append(image.split)
        entries.add(image.entry)
    written = set(cleaned.rows.tolist())
    gone = {each.place for row, each in enumerate(layout.images) if row not in written}
    for listed in layout.lists:
        write_file(folder.joinpath(*listed.place), cleaned_list(listed, gone, staying))
    for file, document in _documents(layout).items():
        for name, key in (("images", "id"), ("annotations", "image_id")):
            own = document[name]
            document[name] = [x for x in own if (file, id_of(as_record(x), key)) in entries]
        write_file(folder.joinpath(*file), json.dumps(document).encode())
    # A file that is named after an image, such as its boxes or its depth map, goes with it.
    lost = {*map(stem, gone)} - {*map(stem, staying)}
    others = [place for place in layout.others if stem(place) not in lost]
    cleaned.warnings.extend(copy_others(others, layout.root, folder, changed=bool(gone)))


def resplit(cleaned: CleanedSet, target: Target) -> None:
    """As images/SPLIT and masks/SPLIT, with one name for an image and its mask."""
    layout, folder = _layout(cleaned, target), target.folder
    left = [
        place
        for image, *_ in _placed(cleaned, layout, folder, "masks/{}")
        for place in image.companions
    ]
    others = list(layout.others)
    if layout.classes:
        lists = sorted((place for place in others if place[-1] == layout.classes.file), key=len)
        write_file(folder / layout.classes.file, read_file(layout.root.joinpath(*lists[0])))
        others = [place for place in others if place not in lists]
    cleaned.warnings.extend(copy_top_files(others + left, layout.root, folder))


def resplit_panoptic(cleaned: CleanedSet, target: Target) -> None:
    """As COCO has it, with a file and a folder of masks for each split. Images get new ids."""
    layout, folder = _layout(cleaned, target), target.folder
    sources, documents = _documents(layout), dict[str, Record]()
    first = next(iter(sources.values()))
    if any(each["categories"] != first["categories"] for each in sources.values()):
        raise InputError("The set's files differ in their categories. Leave out --split.")
    records = {
        (name, file, id_of(each, key)): each
        for file, document in sources.items()
        for name, key in (("images", "id"), ("annotations", "image_id"))
        for each in map(as_record, document[name])
    }
    placed = _placed(cleaned, layout, folder, "annotations/panoptic_{}")
    for number, (image, split, path) in enumerate(placed, start=1):
        assert image.entry
        document = documents.setdefault(split, first | {"images": [], "annotations": []})
        record, annotation = (records.get((x, *image.entry)) for x in ("images", "annotations"))
        document["images"].append((record or {}) | {"id": number, "file_name": path.name})
        if annotation:
            new = {"image_id": number, "file_name": f"{path.stem}.png"}
            document["annotations"].append(annotation | new)
    for split, document in documents.items():
        write_file(folder / "annotations" / f"panoptic_{split}.json", json.dumps(document).encode())
    cleaned.warnings.extend(copy_top_files(layout.others, layout.root, folder))


def _placed(
    cleaned: CleanedSet, layout: MaskLayout, folder: Path, masks: str
) -> Iterator[tuple[MaskedImage, str, Path]]:
    """Write each pair to its new split, which {} stands for in the folder of the `masks`."""
    names = Names()
    for image, item, mask in _pairs(cleaned, layout):
        split = safe_name(item.split or "train")
        path = place_image(item, folder / "images" / split, names)
        if image.mask:
            suffix = Path(image.mask[-1]).suffix
            write_file(folder / masks.format(split) / (path.stem + suffix), mask)
        yield image, split, path


def _pairs(cleaned: CleanedSet, layout: MaskLayout) -> Iterator[tuple[MaskedImage, Item, bytes]]:
    assert cleaned.samples.masks
    masks = each_image(cleaned.samples.masks, cleaned.rows, bytes)
    for item in replace(cleaned, images=cleaned.images.whole).items():
        image, found = layout.images[item.row], next(masks)[1]
        mask = found if isinstance(found, bytes) else b""
        key = region_key(sha256(item.data), image.mask and sha256(mask))
        if key != cleaned.images.hashes[item.row]:
            name = cleaned.samples.ids[item.row]
            raise InputError(f"The mask of {name} changed during the export. Run it again.")
        yield image, item, mask


def _documents(layout: MaskLayout) -> dict[Place, Record]:
    files = dict.fromkeys(each.entry[0] for each in layout.images if each.entry)
    return {file: load(layout.root.joinpath(*file)) for file in files}


def _layout(cleaned: CleanedSet, target: Target) -> MaskLayout:
    target.require_folder("A set of masks")
    assert isinstance(cleaned.samples.layout, MaskLayout)
    return cleaned.samples.layout
