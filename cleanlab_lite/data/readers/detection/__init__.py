"""Read a detection set in COCO, YOLO or Pascal VOC format. It has a row for each box."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.data.boxes.annotations import DetectionLayout
from cleanlab_lite.data.readers.base import ReadRequest
from cleanlab_lite.data.readers.detection import coco, voc, yolo
from cleanlab_lite.data.readers.detection.files import SetFiles
from cleanlab_lite.data.readers.split_names import splits_in
from cleanlab_lite.data.samples import Samples, as_text, unique_ids

_FORMATS = {"COCO": coco, "YOLO": yolo, "Pascal VOC": voc}


def recognises(request: ReadRequest) -> bool:
    if not request.needs_labels or request.source.names_columns:
        return False
    return any(each.recognises(request) for each in _FORMATS.values())


def read(request: ReadRequest) -> Samples:
    name, reader = next(each for each in _FORMATS.items() if each[1].recognises(request))
    files = SetFiles.of(request)
    layout: DetectionLayout = reader.read(request, files)
    pictures, root = layout.pictures, layout.root
    for picture, split in zip(pictures, splits_in([p.place[:-1] for p in pictures]), strict=True):
        picture.split = picture.split or split
    used = {p.place for p in pictures} | {p.file for p in pictures} | {layout.class_file}
    every = files.listing.images + files.listing.tables + files.listing.others
    others = [place for place in every if place not in used]
    layout = replace(layout, others=others if request.is_folder or name == "YOLO" else [])
    paths = [root.joinpath(*picture.place) for picture in pictures]
    ids = unique_ids([as_text("/".join(picture.place)) for picture in pictures])
    none: list[str | None] = [None] * len(paths)
    whole = Samples(
        ids, none, [p.split for p in pictures], none, paths.__iter__, locate=paths.__getitem__
    )
    unlisted = len(set(files.listing.images) - used) * request.is_folder
    boxes = [*map(layout.box, range(len(layout.rows)))]
    return Samples(
        ids=[ids[n] if k is None else f"{ids[n]}#{k}" for n, k in layout.rows],
        labels=[box.label if box else None for box in boxes],
        splits=[pictures[n].split for n, _ in layout.rows],
        groups=[None] * len(boxes),
        locations=lambda: (paths[n] for n, _ in layout.rows),
        locate=lambda row: paths[layout.rows[row][0]],
        ignored=Counter(Path(place[-1]).suffix.lower() for place in layout.others),
        warnings=files.listing.warnings
        + [f"{unlisted:,} images are not in the annotations, and are ignored."] * bool(unlisted),
        layout=layout,
        description=f"a {name} detection set, with {sum(map(bool, boxes)):,} boxes in "
        f"{len(pictures):,} images",
        pictures=whole,
    )
