"""List the files below a data folder, sorted into images, tables and the rest."""

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from cleanlab_lite.data.decode import EXTENSIONS
from cleanlab_lite.data.layout import Place
from cleanlab_lite.data.readers.table_file import TABLE_SUFFIXES
from cleanlab_lite.data.samples import as_text
from cleanlab_lite.errors import InputError
from cleanlab_lite.storage import own_files

_SYSTEM_FOLDERS = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "lost+found"}


@dataclass
class Listing:
    """Every file under a folder is in exactly one of the first three fields."""

    images: list[Place] = field(default_factory=list)
    tables: list[Place] = field(default_factory=list)
    ignored: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)
    others: list[Place] = field(default_factory=list)
    """The `ignored` files that are not hidden."""


def list_files(root: Path, out: Path | None) -> Listing:
    """List `root`, following links but not loops, and passing over the files that ilfb wrote."""
    listing = Listing()
    skipped = out.resolve() if out else None
    pending: list[tuple[Place, tuple[Path, ...]]] = [((), (root.resolve(),))]
    while pending:
        place, ancestors = pending.pop()
        ours = own_files(folder := root.joinpath(*place))
        for entry in _entries(folder):
            name, suffix = entry.name, Path(entry.name).suffix.lower()
            if name in ours:
                continue
            hidden = name.startswith(".") or name.lower() in _SYSTEM_FOLDERS
            if not os.path.isdir(entry):  # noqa: PTH112 (DirEntry.is_dir raises on a link loop)
                if skipped and name == skipped.name and Path(entry).resolve() == skipped:
                    continue
                if hidden:
                    listing.ignored["hidden"] += 1
                elif suffix in EXTENSIONS:
                    listing.images.append((*place, name))
                elif suffix in TABLE_SUFFIXES:
                    listing.tables.append((*place, name))
                else:
                    listing.ignored[as_text(suffix) or "no extension"] += 1
                    listing.others.append((*place, name))
                    if entry.is_symlink() and not Path(entry).exists():
                        listing.warnings.append(f"The link {as_text(entry.path)} leads nowhere.")
                continue
            real = Path(entry).resolve()
            if any(above.is_relative_to(real) for above in ancestors):
                continue
            if real == skipped:
                foreign = set(real.rglob("*")) - {real / own for own in own_files(real)}
                if any(path.suffix.lower() in EXTENSIONS for path in foreign):
                    raise InputError(f"{out} holds images of the data. Choose another -o.")
                continue
            if hidden:
                listing.ignored["hidden"] += sum(len(files) for _, _, files in os.walk(entry))
            else:
                pending.append(((*place, name), (*ancestors, real)))
    listing.images.sort(key=lambda place: as_text("/".join(place)))
    listing.tables.sort()
    return listing


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as entries:
            return list(entries)
    except OSError as error:
        raise InputError(
            f"Cannot list {as_text(folder)}: {error.strerror}. Give this user read access to it."
        ) from error
