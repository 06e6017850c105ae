"""Lay a detector's output on a set: find each prediction's image and class."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cleanlab_lite.arrays import Floats, Ints, Mask
from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.detection.crops import Boxes
from cleanlab_lite.formats.detection.detections import Detections, read_detections
from cleanlab_lite.formats.detection.finder import Finder, stem
from cleanlab_lite.formats.detection.placement import areas, ious
from cleanlab_lite.formats.detection.yolo.layout import YoloLayout
from cleanlab_lite.progress import Progress
from cleanlab_lite.text import normalize_name, plural

Names = NDArray[np.str_]

SAME_OBJECT = 0.5
"""The intersection over union from which a prediction and a box are of one object, as in VOC."""

_MIN_SCORE, _MAX_PER_IMAGE = 0.05, 300  # Evaluations save far more, which are nearly all wrong.
_MIN_FOUND = 0.1  # A judgement: a detector that finds fewer of the boxes has been misread.
_MIN_VOTES = 10  # Boxes that must contradict a numbering. A judgement.
_UNUSED_COCO_IDS = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)


@dataclass(frozen=True)
class Scene:
    """One image's boxes, which are the sample `rows`, and its predictions, the surest first.

    All corners are pixels. A `fixed` box is a crowd or has a shape of its own, and is never moved.
    """

    number: int
    size: tuple[int, int]
    rows: Ints
    boxes: Floats
    labels: Names
    fixed: Mask
    corners: Floats
    names: Names
    scores: Floats


def read_scenes(path: Path, boxes: Boxes, progress: Progress) -> tuple[list[Scene], list[str]]:
    """A scene for each image of the splits that were predicted on, and warnings."""
    layout, own = boxes.layout, [*filter(None, boxes.layout.boxes)]
    found = read_detections(path, has_keypoints=any(each.extras for each in own))
    keys, warnings = _find_images(path, found, boxes)
    splits = {layout.images[number].split for number in keys}
    numbers = [n for n, image in enumerate(layout.images) if image.split in splits]
    scenes = [_scene(boxes, n, found, keys.get(n)) for n in numbers if _can_check(boxes, n)]
    names = _find_classes(path, found, scenes, boxes, progress)
    if unknown := sorted({x for scene in scenes for x in scene.names.tolist()} - names.keys()):
        shown = listing(found.class_names.get(each, each) for each in unknown)
        warnings.append(f"The set lacks these predicted classes, which are ignored: {shown}.")
    if bare := len(layout.images) - len(numbers):
        warnings.append(
            f"{path.name} has no predictions for the split of {plural(bare, 'image')}, so those "
            "are not checked for missing or loose boxes."
        )
    elif 2 * len(keys) < len(numbers):
        warnings.append(
            f"{path.name} has predictions for only {len(keys):,} of {len(numbers):,} images, so "
            "the rest are not checked for missing or loose boxes."
        )
    return [_renamed(scene, names) for scene in scenes if scene.number in keys], warnings


def _can_check(boxes: Boxes, number: int) -> bool:
    """Not if the image is turned or of another size than its boxes were drawn on."""
    image, header = boxes.layout.images[number], boxes.headers[number]
    declared = image.declared_size if image.declared_size and min(image.declared_size) else None
    is_whole = not (image.problem or any(each.corners is None for each in image.boxes))
    return bool(header and is_whole and declared in (None, header.upright_size))


def _scene(boxes: Boxes, number: int, found: Detections, key: str | None) -> Scene:
    header, layout = boxes.headers[number], boxes.layout
    assert header
    size = header.upright_size
    own = [(r, x) for r in boxes.rows_of(number) if (x := layout.boxes[r]) and boxes.shares[r]]
    predicted = sorted(found.of_image.get(key or "", []), key=lambda each: (-each.score, each))
    predicted = [each for each in predicted[:_MAX_PER_IMAGE] if each.score >= _MIN_SCORE]
    corners = np.reshape([each.corners for each in predicted], (-1, 4))
    corners = (corners * (size * 2 if found.is_yolo else 1)).clip(0, size * 2).round(2)
    has_area = areas(corners) > 0
    return Scene(
        number,
        size,
        np.array([row for row, _ in own], int),
        np.reshape([boxes.shares[row] for row, _ in own], (-1, 4)) * (size * 2),
        np.array([box.label or "" for _, box in own], str),
        np.array([x.is_crowd or bool(x.outline and layout.relative) for _, x in own], bool),
        corners[has_area],
        np.array([each.class_id for each in predicted], str)[has_area],
        np.array([each.score for each in predicted])[has_area],
    )


def _renamed(scene: Scene, names: Mapping[str, str]) -> Scene:
    known = np.isin(scene.names, [*names])
    renamed = np.array([names[each] for each in scene.names[known].tolist()], str)
    own = scene.number, scene.size, scene.rows, scene.boxes, scene.labels, scene.fixed
    return Scene(*own, scene.corners[known], renamed, scene.scores[known])


def _find_images(path: Path, found: Detections, boxes: Boxes) -> tuple[dict[int, str], list[str]]:
    """Each image's key in the output. That is its name, its COCO id, or the number in its name."""
    images, numbers = boxes.layout.images, defaultdict[object, list[int]](list)
    for number, image in enumerate(images):
        for each in {image.place, image.key, ("number", stem(image.place).lstrip("0") or "0")}:
            numbers[each].append(number)
    finder, keys, strays = Finder([each.place for each in images]), dict[int, str](), []
    for key in found.of_image:
        name = key if found.is_yolo else found.file_names.get(key)
        own = [] if name else numbers.get(key, [])
        if not own:
            near = tuple((name or key).split("/"))
            own = [n for place in finder.nearest(name or key, near) for n in numbers[place]]
        own = own or numbers.get(("number", key), [])
        if len({images[number].place for number in own}) > 1:
            rivals = listing(sorted({boxes.whole.samples.ids[number] for number in own}), 3)
            raise InputError(
                f"In {path}, the image {key} could be any of {rivals}. Scan one split at a time, "
                "or give each prediction its image's path, as file_name or as a folder."
            )
        keys |= dict.fromkeys(own, key)
        strays += [] if own else [key]
    if not keys:
        raise InputError(
            f"{path} is about none of these images: it names {listing(strays, 3)}. Each image_id "
            "or .txt file must be an image's COCO id, or its name without the extension."
        )
    warning = (
        f"{path.name} has {plural(len(strays), 'image')} that the set lacks: {listing(strays, 3)}."
    )
    return keys, [warning] if strays else []


def _find_classes(
    path: Path, found: Detections, scenes: list[Scene], boxes: Boxes, progress: Progress
) -> dict[str, str]:
    """The set's class for each predicted id, by the numbering that fits the boxes best.

    If the boxes contradict that too, an id stands for the class that most of its boxes have.
    """
    pairs, count = Counter[tuple[str, str]](), 0
    for scene in (each for each in scenes if len(each.rows) and len(each.scores)):
        near = ious(scene.boxes, scene.corners) >= SAME_OBJECT
        surest = near.argmax(axis=1)[near.any(axis=1)]
        pairs.update(
            zip(scene.names[surest].tolist(), scene.labels[near.any(axis=1)].tolist(), strict=True)
        )
        count += len(scene.rows)
    if pairs.total() < _MIN_FOUND * count:
        unit = (
            "centre and size, as shares" if found.is_yolo else "x, y, width and height, in pixels"
        )
        raise InputError(
            f"Only {pairs.total():,} of {count:,} boxes have a prediction of {path} near them. "
            f"Check that it is about these images, and that each box is {unit} of the file."
        )

    def agreeing(names: Mapping[str, str]) -> int:
        return sum(n for (class_id, label), n in pairs.items() if names.get(class_id) == label)

    best, sure = max(_numberings(found, boxes), key=agreeing), Counter[str]()
    for scene in scenes:
        sure.update(scene.names[scene.scores > 0.5].tolist())
    usual = {key: (label, n) for (key, label), n in reversed(pairs.most_common())}
    shown = {key: label for key, (label, n) in usual.items() if 2 * n > sure[key]}
    clashes = (
        x for x, label in shown.items() if usual[x][1] >= _MIN_VOTES and best.get(x) != label
    )
    if 2 * agreeing(best) >= pairs.total() and (found.class_names or not any(clashes)):
        return best
    progress.note(f"The classes of {path.name} are matched to the set's by their boxes")
    return shown


def _numberings(found: Detections, boxes: Boxes) -> Iterator[dict[str, str]]:
    """By names, by the set's own numbers, from 0 or 1, and as COCO numbers its 80 classes."""
    layout = boxes.layout
    classes = {normalize_name(name): name for name in layout.classes}
    ids = {each.class_id for own in found.of_image.values() for each in own}
    named = {key: normalize_name(found.class_names.get(key, key)) for key in sorted(ids)}
    yield {key: classes[name] for key, name in named.items() if name in classes}
    yield dict(layout.class_ids)
    numbered = layout.names if isinstance(layout, YoloLayout) else dict(enumerate(layout.classes))
    for start in (0, 1):
        yield {str(number + start): name for number, name in numbered.items()}
    coco = [each for each in range(1, 91) if each not in _UNUSED_COCO_IDS]
    if len(layout.classes) == len(coco):
        yield dict(zip(map(str, coco), layout.classes, strict=True))
