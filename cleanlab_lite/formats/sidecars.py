"""Write an export's files: each image with its sidecar files, and the rest of the source."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from cleanlab_lite.errors import listing
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.sources.files import file_names, find_member, open_file
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.text import as_text

_CARD_SIZES = ("splits", "download_size", "dataset_size")
_NOTES = ("readme", "licen", "copying", "notice", "citation")
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson", ".parquet", "annotations.txt")


def find_sidecars(images: Iterable[Path], exclude: set[Path]) -> dict[Path, list[Path]]:
    """For each image `a.jpg`, the files beside it with a name such as `a.txt` or `a.jpg.json`.

    A file goes with the longest name that fits, so `a.1.txt` is `a.1.jpg`'s and not `a.jpg`'s.
    """
    named: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
    distinct = set(images)
    for image in distinct:
        for name in {image.stem, image.name}:
            named[image.parent][name].append(image)
    sidecars = defaultdict(list)
    for folder, owners in named.items():
        for path in map(folder.joinpath, file_names(folder)):
            if path.suffix.lower() in EXTENSIONS or path in exclude or path in distinct:
                continue
            name = path.name.rpartition(".")[0]
            while name and name not in owners:
                name = name.rpartition(".")[0]
            for image in owners.get(name, ()):
                sidecars[image].append(path)
    return sidecars


def write_file(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def write_image(data: bytes, source: Path, sidecars: list[Path], target: Path) -> None:
    """Write the image from `source` as `target`, and its sidecar files under its new name."""
    write_file(target, data)
    for path in sidecars:
        _copy(path, target.with_name(target.stem + path.name[len(source.stem) :]))


def copy_others(places: Iterable[Place], root: Path, folder: Path, changed: bool) -> list[str]:
    """Copy the files at `places` from below `root` to below `folder`. Returns warnings."""
    tables = []
    for place in places:
        path, target = root.joinpath(*place), folder.joinpath(*place)
        is_outdated = changed and place == ("dataset_infos.json",)
        if is_outdated or not (path.is_file() or find_member(path)):
            continue
        _copy(path, target)
        if changed and place == ("README.md",):
            _forget_sizes(target)
        if changed and path.name.lower().endswith(_TABLES):
            tables.append(as_text(Path(*place)))
    stale = f"Copied as they are, so they may still name what was changed: {listing(tables, 3)}."
    return [stale] if tables else []


def copy_top_files(places: Iterable[Place], root: Path, folder: Path) -> list[str]:
    """For new splits: copy the likes of a README or a licence, and name the files that stay behind.

    Those lie in the old splits' folders, or may list the old splits.
    """
    notes, others = list[Place](), list[Place]()
    for place in places:
        is_note = len(place) == 1 and place[0].lower().startswith(_NOTES)
        (notes if is_note else others).append(place)
    names = listing((as_text(Path(*place)) for place in others), 3)
    left = f"Not copied, since they have no place in the new splits: {names}."
    return copy_others(notes, root, folder, changed=True) + ([left] if others else [])


def _copy(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with open_file(source) as old, target.open("wb") as new:
        shutil.copyfileobj(old, new)


def _forget_sizes(card: Path) -> None:
    """Take the row counts out of a Hugging Face card. `load_dataset` would refuse other counts."""
    if b"dataset_info" not in card.read_bytes():
        return
    from huggingface_hub import metadata_load, metadata_save
    from yaml import YAMLError

    try:
        metadata = metadata_load(card) or {}
    except (ValueError, YAMLError):
        return
    infos = metadata.get("dataset_info")
    for info in infos if isinstance(infos, list) else [infos]:
        if isinstance(info, dict) and not info.keys().isdisjoint(_CARD_SIZES):
            for key in _CARD_SIZES:
                info.pop(key, None)
            metadata_save(card, metadata)
