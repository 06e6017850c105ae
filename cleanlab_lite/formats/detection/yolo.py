"""YOLO: a text file for each image, with a class number and a box or polygon on each line."""

import re
from collections import defaultdict
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from cleanlab_lite.annotations import Box
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection import reader
from cleanlab_lite.formats.detection.layout import AnnotatedImage, DetectionLayout
from cleanlab_lite.formats.detection.reader import SetFiles, lines_of, numbers, start_of, stem
from cleanlab_lite.formats.detection.writer import CleanedBoxes, Edits
from cleanlab_lite.formats.format import Format, ReadRequest
from cleanlab_lite.formats.split_names import split_in
from cleanlab_lite.images.sources.archives import Place, safe_place
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.samples import Samples
from cleanlab_lite.splits import is_held_out, split_kind

_YAML = (".yaml", ".yml")
_LINE = re.compile(rb"^\W*\d+(\s+-?[\d.e-]+){4}", re.MULTILINE)
_NAME_LISTS = ("classes.txt", "labels.txt", "_darknet.labels")
_MAX_TRIED = 200  # How many label files are opened to recognise a set. Chosen by judgement.
_MAX_CLASSES = 100_000  # Without a list of names, a higher number is unknown. Chosen by judgement.


def recognises(request: ReadRequest) -> bool:
    root = request.source.data
    if not reader.may_have_boxes(request):
        return False
    if not request.is_folder:
        return root.suffix.lower() in _YAML
    texts = set(request.files.with_suffix(".txt"))
    own = (file for place in request.files.images if (file := _label_file(place, texts)))
    if not any(_LINE.search(start_of(root.joinpath(*file))) for file in islice(own, _MAX_TRIED)):
        return False
    return bool(_config(SetFiles.of(request))) or not reader.has_class_folders(request)


def read(request: ReadRequest) -> Samples:
    files = SetFiles.of(request)
    root, texts = files.root, set(files.listing.with_suffix(".txt"))
    class_file = _config(files) if request.is_folder else (request.source.data.name,)
    config = _load_config(root.joinpath(*class_file)) if class_file else {}
    lists = (p for p in files.listing.others if p[-1] in _NAME_LISTS or p[-1].endswith(".names"))
    if class_file is None and (class_file := next(lists, None)):
        config = {"names": [*filter(None, map(str.strip, lines_of(root.joinpath(*class_file))))]}
    names, split_of = _names(config), _listed_splits(config, files)
    images = [AnnotatedImage(place, _label_file(place, texts)) for place in files.listing.images]
    folders = {image.file[:-1] for image in images if image.file}
    for file in sorted(texts - {image.file for image in images}):
        if file[:-1] in folders and _LINE.search(start_of(root.joinpath(*file))):
            missing = (*_swapped(file, "labels", "images")[:-1], stem(file))
            images.append(AnnotatedImage(missing, file))
    for image in images:
        place = image.place
        listed = (split_of.get(place[:end]) for end in range(len(place), 0, -1))
        declared, folder = next(filter(None, listed), None), split_in(place[:-1])
        agrees = declared is None or split_kind(folder or "") == split_kind(declared)
        image.split = folder if agrees else declared
        lines = enumerate(lines_of(root.joinpath(*image.file)) if image.file else ())
        keypoints = "kpt_shape" in config
        image.boxes = [_box(n, line, names, keypoints) for n, line in lines if line.strip()]
    if names is None:
        found = (int(box.label or 0) for image in images for box in image.boxes)
        names = {number: str(number) for number in range(max(found, default=-1) + 1)}
    layout = DetectionLayout(root, [*names.values()], images, [], class_file, relative=True)
    return reader.box_samples("YOLO", layout, files, request)


def write(cleaned: CleanedSet, target: Target) -> None:
    boxes, folder = CleanedBoxes(cleaned, target), target.folder
    written, classes = boxes.convert("{}/images"), boxes.classes
    config: dict[str, Any] = defaultdict(list)
    for each in written:
        lines = []
        for number, corners, _ in each.boxes:
            start, end = np.reshape(corners, (2, 2)) / each.size
            values = (*(start + end) / 2, *(end - start))
            lines.append(f"{number} {' '.join(f'{value:.6f}' for value in values)}\n")
        (folder / each.split / "labels").mkdir(exist_ok=True)
        (folder / each.split / "labels" / f"{each.path.stem}.txt").write_text("".join(lines))
    for split in sorted({each.split for each in written}):
        kind = split_kind(split) or ("test" if is_held_out(split) else "train")
        config[kind.replace("validation", "val")].append(f"{split}/images")
    config = {key: paths if len(paths) > 1 else paths[0] for key, paths in config.items()}
    text = yaml.safe_dump(config | {"nc": len(classes), "names": classes}, sort_keys=False)
    (folder / "data.yaml").write_text(text)


def rewrite(cleaned: CleanedSet, target: Target) -> None:
    boxes = CleanedBoxes(cleaned, target)
    boxes.rewrite(partial(_edit, numbers=_write_classes(boxes)))


def _edit(path: Path, edits: Edits, numbers: dict[str, int]) -> bytes:
    lines = (
        re.sub(r"\S+", str(numbers[label]), line, count=1) if (label := edits.get(entry)) else line
        for entry, line in enumerate(lines_of(path))
        if entry not in edits or edits[entry]
    )
    return "".join(lines).encode(errors="surrogateescape")


def _write_classes(boxes: CleanedBoxes) -> dict[str, int]:
    """Write YOLO's list of classes, with any new ones at its end, and give each class's number."""
    layout, file = boxes.layout, boxes.layout.class_file
    path = layout.root.joinpath(*file or ())
    is_yaml = file is not None and path.suffix.lower() in _YAML
    listed = _names(_load_config(path)) if is_yaml else dict(enumerate(layout.classes))
    numbers = {name: number for number, name in (listed or {}).items()}
    new = [name for name in boxes.classes if name not in numbers]
    numbers |= {name: n for n, name in enumerate(new, start=max(numbers.values()) + 1)}
    if not file:
        if new:
            raise InputError(
                f"The set has no list of classes for '{new[0]}'. Use another --format."
            )
        return numbers
    content = read_file(path)
    if new and is_yaml:
        config, names = yaml.safe_load(content), {n: name for name, n in numbers.items()}
        config["names"] = names if isinstance(config["names"], dict) else [*layout.classes, *new]
        config |= {"nc": len(config["names"])} if "nc" in config else {}
        content = yaml.safe_dump(config, sort_keys=False, allow_unicode=True).encode()
    elif new:
        content = b"\n".join([content.rstrip(), *(name.encode() for name in new), b""])
    boxes.write(file, content)
    return numbers


def _load_config(path: Path) -> dict[str, Any]:
    try:
        config = yaml.load(read_file(path), yaml.BaseLoader)  # As text, so `no` is not False.
        if not isinstance(config["names"], list | dict):
            raise TypeError("names is no list")
        return config
    except (KeyError, TypeError, RecursionError, yaml.YAMLError) as error:
        raise InputError(
            f"{path} is not a YOLO data.yaml ({error}). It needs `names`, the list of classes."
        ) from None


def _config(files: SetFiles) -> Place | None:
    """`data.yaml`, or else the outermost YAML file that has `names`."""
    found = files.listing.with_suffix(*_YAML)
    for place in sorted(found, key=lambda place: (stem(place) != "data", len(place))):
        if re.search(rb"^names\s*:", read_file(files.root.joinpath(*place)), re.MULTILINE):
            return place
    return None


def _names(config: dict[str, Any]) -> dict[int, str] | None:
    if (names := config.get("names")) is None:
        return None
    pairs = names.items() if isinstance(names, dict) else enumerate(names)
    return dict(sorted((int(n), str(name)) for n, name in pairs if str(n).isdecimal()))


def _listed_splits(config: dict[str, Any], files: SetFiles) -> dict[Place, str]:
    """The split of each folder that the config names, and of each image in its lists.

    An image in two lists is held out. An entry that only repeats `train`, as `val` does in a set
    that has no validation images, is skipped.
    """
    found: dict[Place, str] = {}
    texts = {place[-1]: place for place in files.listing.with_suffix(".txt")}
    for split in sorted(filter(split_kind, config), key=is_held_out):
        value = config[split]
        for name in map(str, value if isinstance(value, list) else [value]):
            place = safe_place(name.removeprefix("../"))
            if place in found:
                continue
            found[place] = split
            if place and (listed := texts.get(place[-1])):
                lines = lines_of(files.root.joinpath(*listed))
                found |= {files.find_image(line.strip(), ()) or (): split for line in lines}
    return found


def _swapped(place: Place, old: str, new: str) -> Place:
    last = max((at for at, name in enumerate(place[:-1]) if name.lower() == old), default=None)
    return place if last is None else (*place[:last], new, *place[last + 1 :])


def _label_file(image: Place, texts: set[Place]) -> Place | None:
    places = (_swapped(image, "images", name) for name in ("labels", "Labels"))
    tries = ((*place[:-1], f"{stem(place)}.txt") for place in (*places, image))
    return next((place for place in tries if place in texts), None)


def _box(entry: int, line: str, names: dict[int, str] | None, keypoints: bool) -> Box:
    """A box may be followed by a confidence, or by keypoints."""
    found = numbers(line.split()) or []
    values = found[1:5] if keypoints or len(found) == 6 else found[1:]
    if len(values) < 4 or len(values) % 2 or not found[0].is_integer():
        shown = line.strip()[:40].encode(errors="replace").decode()
        return Box(entry, None, None, f"line {entry + 1} does not parse: {shown}")
    if len(values) == 4:
        x, y, width, height = values
        corners = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    else:
        corners = (min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2]))
    number = found[0]
    unnamed = str(int(number)) if 0 <= number < _MAX_CLASSES else None
    label = names.get(int(number)) if names else unnamed
    return Box(entry, label, corners, None if label else f"has the unknown class number {number:g}")


FORMAT = Format("yolo", recognises, read, write, rewrite, holds=(Box,))
