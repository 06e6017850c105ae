"""Read folders of images and masks, and what all sets of masks share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cleanlab_lite.annotations import Segmentation
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.detection.finder import stem
from cleanlab_lite.formats.detection.layout import AnnotatedImage, ImageList
from cleanlab_lite.formats.detection.reader import SetFiles, samples_at, unlisted_warning
from cleanlab_lite.formats.detection.voc.lists import read_lists, with_splits
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.listing import Listing
from cleanlab_lite.formats.masks.class_list import CLASS_LIST, find_class_list
from cleanlab_lite.formats.masks.layout import MaskedImage, MaskLayout
from cleanlab_lite.formats.masks.pairing import Sides, find_sides, pair_masks, require_one_mask
from cleanlab_lite.formats.masks.writer import resplit, rewrite
from cleanlab_lite.formats.split_names import splits_in
from cleanlab_lite.formats.table.files.csv_file import LABEL_KEYS, column_key
from cleanlab_lite.formats.table.files.table_file import TableFile
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.samples import Samples
from cleanlab_lite.storage import CHANGES
from cleanlab_lite.text import as_text, plural, unique_ids

_MAX_TABLES = 6  # That are opened to recognise a set.


def recognises(request: ReadRequest) -> bool:
    """If a table gives the images classes too, those are read, unless --task says not."""
    is_asked = request.source.task == "masks"
    return has_masks(request) and (is_asked or not _has_table_of_classes(request))


def has_masks(request: ReadRequest) -> bool:
    return request.allows("masks") and bool(_sides(request))


def _sides(request: ReadRequest) -> Sides | None:
    root, is_asked = request.source.data, request.source.task == "masks"
    return request.once(find_sides, root, tuple(request.files.images), is_asked)


def _has_table_of_classes(request: ReadRequest) -> bool:
    for place in [p for p in request.files.tables if CHANGES not in p[-1]][:_MAX_TABLES]:
        with suppress(InputError, OSError):
            head = TableFile(request.source.data.joinpath(*place)).head()
            columns = {column_key(n): [*map(str, head[n].to_pylist())] for n in head.column_names}
            paths = {n for n, own in columns.items() if any(map(_names_image, own))}
            is_of_images = paths or not CLASS_LIST.fullmatch(place[-1])
            if is_of_images and LABEL_KEYS.intersection(columns) - paths:
                return True
    return False


def _names_image(cell: str) -> bool:
    return cell.lower().endswith(tuple(EXTENSIONS))


def read(request: ReadRequest) -> Samples:
    root, files = request.source.data, request.files
    sides = _sides(request)
    assert sides
    masks_of = pair_masks(sides)
    used = {mask for own in masks_of.values() for mask in own}
    strays = [mask for mask in sides.masks if mask not in used]
    if 2 * len(strays) > len(sides.masks) and 2 * len(masks_of) < len(sides.photos):
        raise InputError(
            f"{root} seems to hold masks, but {len(strays):,} of them have no image of their name, "
            f"such as {place_text(strays[0])}. Give each image one mask, and name the two alike. "
            "If the folders are classes, give --task classes."
        )
    for photo, own in masks_of.items():
        require_one_mask(photo, own)
    images, lists, warnings = _with_splits(SetFiles(root, files), sides.photos, masks_of)
    if strays:
        warnings.append(
            f"Ignored, and left out of an export: {plural(len(strays), 'mask')} with no image, "
            f"such as {place_text(strays[0])}."
        )
    stems = {stem(place) for place in files.images}
    classes = find_class_list(root, files.tables + files.others, stems)
    known = {*sides.masks, *(each.place for each in images), *(each.place for each in lists)}
    layout = MaskLayout(root, images, [p for p in files.visible if p not in known], classes, lists)
    # A folder that has no mask at all, such as a competition's test split, is not annotated.
    annotated = {each.place[:-1] for each in images if each.mask}
    listed = fingerprint(classes and classes.entries)
    annotations = [
        Segmentation(place_text(each.mask) if each.mask else None, class_list=listed)
        if each.place[:-1] in annotated
        else None
        for each in images
    ]
    if bare := [each for each, own in zip(images, annotations, strict=True) if not own]:
        warnings.append(
            f"Read as unlabeled, since no image of their folder has a mask: "
            f"{plural(len(bare), 'image')}, such as {place_text(bare[0].place)}."
        )
    named = f", and classes from {classes.file}" if classes else ""
    return mask_samples(f"images with masks{named}", layout, annotations, files, warnings)


def _with_splits(
    files: SetFiles, photos: list[Place], masks_of: dict[Place, list[Place]]
) -> tuple[list[MaskedImage], list[ImageList], list[str]]:
    """Where lists give the splits, an image that is in none and has no mask is not of the set."""
    plain = [AnnotatedImage(place, None) for place in photos]
    lists = read_lists(files, plain)
    own = [each for each in lists if "Segmentation" in each.place] or lists
    plain, warnings = with_splits(plain, own)
    if listed := {place for each in own for _, place in each.lines if place}:
        unlisted = [place for place in photos if place not in listed and place not in masks_of]
        plain = [each for each in plain if each.place in listed or each.place in masks_of]
        warnings += unlisted_warning(unlisted)
    images = []
    for each, split in zip(plain, splits_in([each.place[:-1] for each in plain]), strict=True):
        masks = masks_of.get(each.place, [])
        images.append(
            MaskedImage(each.place, next(iter(masks), None), each.split or split, masks[1:])
        )
    return images, lists, warnings


def mask_samples(
    description: str,
    layout: MaskLayout,
    annotations: Sequence[Segmentation | None],
    files: Listing,
    warnings: Iterable[str],
) -> Samples:
    ids = unique_ids([place_text(each.place) for each in layout.images])

    def located(places: list[Place | None]) -> Samples:
        paths = [layout.root.joinpath(*place) if place else None for place in places]
        return samples_at(paths, ids, [each.split for each in layout.images])

    return replace(
        located([each.place for each in layout.images]),
        annotations=annotations,
        annotation_type=Segmentation,
        masks=located([each.mask for each in layout.images]),
        layout=layout,
        description=description,
        warnings=[*files.warnings, *warnings],
        ignored=Counter(
            as_text(Path(place[-1]).suffix.lower())
            for place in layout.others
            if not (layout.classes and place[-1] == layout.classes.file)
        ),
    )


FORMAT = Format("masks", recognises, read, rewrite=rewrite, resplit=resplit, holds=(Segmentation,))
