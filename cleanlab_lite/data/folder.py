"""Image folders: list the files, then read splits and classes from their places."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from cleanlab_lite.data.decode import EXTENSIONS
from cleanlab_lite.data.manifest import PARQUET_SUFFIXES, TEXT_READERS
from cleanlab_lite.data.samples import (
    HELD_OUT_SPLITS,
    SPLITS,
    TRAINING_SPLITS,
    Samples,
    as_text,
    unique_ids,
)
from cleanlab_lite.errors import InputError
from cleanlab_lite.storage import is_output

Place = tuple[str, ...]
"""A path below the data folder, as its parts."""

_SYSTEM_FOLDERS = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "lost+found"}


@dataclass
class Listing:
    """Every file under a folder is in exactly one of the first three fields."""

    images: list[Place] = field(default_factory=list)
    tables: list[Place] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)


def list_files(root: Path, out: Path | None) -> Listing:
    """Follow links, end loops, and pass over `out` and all other output of ilfb."""
    listing = Listing()
    skipped = out.resolve() if out else None
    pending: list[tuple[Place, tuple[Path, ...]]] = [((), (root.resolve(),))]
    while pending:
        place, ancestors = pending.pop()
        for entry in _entries(root.joinpath(*place)):
            name, suffix = entry.name, Path(entry.name).suffix.lower()
            hidden = name.startswith(".") or name.lower() in _SYSTEM_FOLDERS
            if not os.path.isdir(entry):  # noqa: PTH112 (DirEntry.is_dir raises on a link loop)
                if skipped and name == skipped.name and Path(entry).resolve() == skipped:
                    continue
                if hidden:
                    listing.ignored["hidden"] += 1
                elif suffix in EXTENSIONS:
                    listing.images.append((*place, name))
                elif suffix in TEXT_READERS or suffix in PARQUET_SUFFIXES:
                    listing.tables.append((*place, name))
                else:
                    listing.ignored[as_text(suffix) or "no extension"] += 1
                    if entry.is_symlink() and not Path(entry).exists():
                        listing.warnings.append(f"The link {as_text(entry.path)} leads nowhere.")
                continue
            real = Path(entry).resolve()
            if is_output(real) or any(above.is_relative_to(real) for above in ancestors):
                continue
            if real == skipped:
                if any(path.suffix.lower() in EXTENSIONS for path in real.rglob("*")):
                    raise InputError(f"{out} holds images of the data. Choose another -o.")
                continue
            if hidden:
                listing.ignored["hidden"] += sum(len(files) for _, _, files in os.walk(entry))
            else:
                pending.append(((*place, name), (*ancestors, real)))
    listing.images.sort(key=lambda place: as_text("/".join(place)))
    listing.tables.sort()
    return listing


def read_folder(root: Path, listing: Listing) -> Samples:
    """The label is the first folder, below any wrapper folders and the split."""
    places = listing.images
    wrappers = _count_wrappers(places)
    inner = [place[wrappers:] for place in places]
    has_splits = _has_splits(inner)
    warnings = list(listing.warnings)
    if wrappers:
        wrapper = as_text(root.joinpath(*places[0][:wrappers]))
        warnings.append(f"All images lie under {wrapper}, so it is read as the data folder.")
    nested = {place[:2] for place in inner if len(place) > 2 and "train" in place[0].lower()}
    if len(nested) > 1 and not has_splits:
        warnings.append(
            f"{as_text(min(nested)[0])} is read as a class. If it is a split, name the folders "
            "train, val and test, or give that folder alone."
        )

    def folders(depth: int) -> list[str | None]:
        return [as_text(place[depth]) if len(place) > depth + 1 else None for place in inner]

    return Samples(
        ids=unique_ids([as_text("/".join(place)) for place in places]),
        labels=folders(1 if has_splits else 0),
        splits=folders(0) if has_splits else [None] * len(places),
        groups=[None] * len(places),
        locations=lambda: (root.joinpath(*place) for place in places),
        ignored=listing.ignored + Counter(Path(t[-1]).suffix.lower() for t in listing.tables),
        warnings=warnings,
    )


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError as error:
        raise InputError(
            f"Cannot list {as_text(folder)}: {error.strerror}. Give this user read access to it."
        ) from error


def _count_wrappers(places: list[Place]) -> int:
    """Count the leading folders that hold all the images and several folders, as unzip leaves."""
    shared = len(os.path.commonprefix([place[:-1] for place in places]))  # noqa: RUF071
    names = [name.lower() for name in places[0][:shared]]
    if names and names[-1] in SPLITS:
        shared -= 1
    branches = {place[shared] for place in places if len(place) > shared + 1}
    return shared if len(branches) > 1 or shared < len(names) else 0


def _has_splits(places: list[Place]) -> bool:
    """`train` is a split beside `test` or by itself, and a class beside `bus` and `car`."""
    tops = {place[0].lower() for place in places if len(place) > 1}
    nested = {place[0].lower() for place in places if len(place) > 2}
    return bool(tops) and (
        tops <= SPLITS or bool(nested & TRAINING_SPLITS and tops & HELD_OUT_SPLITS)
    )
