"""Keep an export out of the data, going by where the set's files really are."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.images import Images
from cleanlab_lite.settings import Source
from cleanlab_lite.storage import real_path


def data_folders(images: Images, source: Source, out: Path) -> set[Path]:
    """The layout's root, each folder that has an image, and the folders that gather those.

    A folder that also holds the manifest or the scan `out` is where the user works, so it does not
    count for only gathering images.
    """
    samples, whole = images.samples, images.whole
    root = getattr(samples.layout, "root", None)
    files = zip(whole.samples.locations(), whole.hashes, strict=True)
    parents = {where.parent for where, is_there in files if is_there and isinstance(where, Path)}
    holding = set(map(_absolute, parents))
    starts = {_absolute(path) for path in (root, source.image_root) if path}
    starts |= {_absolute(table.parent) for table in samples.tables}
    gathering = set(starts)
    with suppress(ValueError):  # There are no files, or they are on several drives.
        gathering.add(Path(os.path.commonpath([*holding])))
    for folder in holding:
        above = [*folder.parents]
        gathering.update(above[: next((n for n, p in enumerate(above) if p in starts), 0)])
    work = [*map(_absolute, (source.data, out, *samples.tables))]
    places = {place for path in work for place in (path, *path.parents)}
    if source.image_root and work[0].is_relative_to(work[1]):
        places.add(_absolute(source.image_root))  # Data from memory starts at the working folder.
    found = parents | (gathering - places if holding else set())
    return found | {root} if root else found


def refuse_inside(dest: Path, folders: Iterable[Path]) -> None:
    """`dest` is followed both as it is spelled and through its links."""
    around = {
        _identity(p) for way in (_absolute(dest), real_path(dest)) for p in (way, *way.parents)
    }
    inside = [folder for folder in folders if _identity(folder) in around - {None}]
    if inside:
        raise InputError(
            f"{dest} is the data or lies inside it, in {min(inside)}, and ilfb never changes the "
            "data. Choose a DEST outside that folder."
        )


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve would follow links)


def _identity(folder: Path) -> object:
    """The same for all paths to one folder, also where letter case makes no difference."""
    try:
        found = folder.stat()
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if found.st_ino else real_path(folder)
