"""What the readers of detection sets share."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.annotations import Box
from cleanlab_lite.formats.detection.files import SetFiles
from cleanlab_lite.formats.detection.layout import DetectionLayout
from cleanlab_lite.formats.format import ReadRequest
from cleanlab_lite.formats.split_names import splits_in
from cleanlab_lite.samples import Samples
from cleanlab_lite.text import as_text, unique_ids


def may_have_boxes(request: ReadRequest) -> bool:
    return request.needs_labels and not request.source.names_columns


def box_samples(
    name: str, layout: DetectionLayout, files: SetFiles, request: ReadRequest
) -> Samples:
    """A row for each box of `layout`, which was read in the format that is called `name`."""
    images, root = layout.images, layout.root
    for image, split in zip(images, splits_in([p.place[:-1] for p in images]), strict=True):
        image.split = image.split or split
    used = {p.place for p in images} | {p.file for p in images} | {layout.class_file}
    every = files.listing.images + files.listing.tables + files.listing.others
    others = [place for place in every if place not in used]
    layout = replace(layout, others=others if request.is_folder or layout.class_file else [])
    paths = [root.joinpath(*image.place) for image in images]
    ids = unique_ids([as_text("/".join(image.place)) for image in images])
    none = [None] * len(paths)
    whole = Samples(
        ids, none, [p.split for p in images], [*none], paths.__iter__, locate=paths.__getitem__
    )
    warnings, unlisted = list(files.listing.warnings), set(files.listing.images) - used
    if unlisted and request.is_folder:
        warnings.append(f"{len(unlisted):,} images are not in the annotations, and are ignored.")
    boxes = [*map(layout.box, range(len(layout.rows)))]
    return Samples(
        ids=[ids[n] if k is None else f"{ids[n]}#{k}" for n, k in layout.rows],
        annotations=boxes,
        splits=[images[n].split for n, _ in layout.rows],
        groups=[None] * len(boxes),
        locations=lambda: (paths[n] for n, _ in layout.rows),
        locate=lambda row: paths[layout.rows[row][0]],
        ignored=Counter(Path(place[-1]).suffix.lower() for place in layout.others),
        warnings=warnings,
        layout=layout,
        description=f"a {name} detection set, with {sum(map(bool, boxes)):,} boxes in "
        f"{len(images):,} images",
        annotation_type=Box,
        whole=whole,
    )
