"""Pack a finished export into a zip."""

import os
from pathlib import Path
from zipfile import ZipFile

from cleanlab_lite.errors import InputError
from cleanlab_lite.images.sources.members import member_place
from cleanlab_lite.text import as_text


def pack(folder: Path, path: Path) -> None:
    """Each file is deleted once it is packed, so the disk never holds the set twice.

    Nothing is compressed, since images hardly shrink.
    """
    with ZipFile(path, "w", strict_timestamps=False) as archive:
        for above, folders, files in os.walk(folder):
            folders.sort()
            for file in (Path(above, name) for name in sorted(files)):
                archive.write(file, _name(file.relative_to(folder)))
                file.unlink()
            if not (folders or files):
                archive.write(above, _name(Path(above).relative_to(folder)))


def _name(path: Path) -> str:
    name = path.as_posix()
    if as_text(name) != name or member_place(name) != path.parts:
        raise InputError(
            f"A zip cannot hold the name {as_text(name)}. Export to a folder, or give --format "
            "folder, which writes safe names."
        )
    return name
