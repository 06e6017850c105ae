"""Keep an export out of the data, going by where the set's files really are."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.images import Images
from cleanlab_lite.settings import Source
from cleanlab_lite.storage import absolute_path, real_path


def data_folders(images: Images, source: Source, out: Path) -> set[Path]:
    """The set's own folders, each folder that has an image, and the folders that gather those.

    A folder that also holds the manifest or the scan `out` is where the user works, so it does not
    count for only gathering images.
    """
    samples, whole = images.samples, images.whole
    data, out = absolute_path(source.data), absolute_path(out)
    own = _own_folders(getattr(samples.layout, "root", None), data, out)
    files = zip(whole.samples.locations(), whole.hashes, strict=True)
    holding = {where.parent for where, is_there in files if is_there and isinstance(where, Path)}
    if not holding:
        return own
    spelled, tables = set(map(absolute_path, holding)), [*map(absolute_path, samples.tables)]
    starts = own | {table.parent for table in tables}
    working = {place for path in (data, out, *tables) for place in (path, *path.parents)}
    if source.image_root:
        starts.add(absolute_path(source.image_root))
        if data.is_relative_to(out):  # The paths of data from memory start at the working folder.
            working.add(absolute_path(source.image_root))
    gathering = set(starts)
    with suppress(ValueError):  # They are on several drives.
        gathering.add(Path(os.path.commonpath([*spelled])))
    for folder in spelled:
        above = [*folder.parents]
        gathering.update(above[: next((n for n, p in enumerate(above) if p in starts), 0)])
    return own | holding | (gathering - working)


def _own_folders(root: Path | None, data: Path, out: Path) -> set[Path]:
    """A layout's root, and the folder of the file that describes it, such as a data.yaml.

    If that file names folders far apart, the root is only what lies above them all, and the scan.
    """
    if root is None:
        return set()
    root = absolute_path(root)
    home = data.parent if data.is_file() and not root.is_relative_to(data) else data
    is_above_all = data.exists() and root in home.parents and root in out.parents
    return {home} if is_above_all else {home, root}


def is_beside(dest: Path, data: Path) -> bool:
    return data.is_file() and _identity(dest.parent) == _identity(data.parent)


def refuse_inside(dest: Path, folders: Iterable[Path]) -> None:
    """`dest` is followed both as it is spelled and through its links."""
    around = {
        _identity(p) for way in (absolute_path(dest), real_path(dest)) for p in (way, *way.parents)
    } - {None}
    inside = [folder for folder in folders if _identity(folder) in around]
    if inside:
        raise InputError(
            f"{dest} is the data or lies inside it, in {min(inside)}, and ilfb never changes the "
            "data. Choose a DEST outside that folder."
        )


def _identity(folder: Path) -> object:
    """The same for all paths to one folder, also where letter case makes no difference."""
    try:
        found = folder.stat()
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if found.st_ino else real_path(folder)
