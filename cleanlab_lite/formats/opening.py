"""Turn what the user gave as DATA into a local path, and the files below it."""

import glob
import os
from pathlib import Path

from braceexpand import braceexpand

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.listing import Listing, list_files, list_places
from cleanlab_lite.images.sources import remote
from cleanlab_lite.images.sources.archives import is_archive, open_archive
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import address_of


def is_pattern(path: Path) -> bool:
    return not os.path.lexists(path) and any(mark in str(path) for mark in "*?[{")


def open_source(path: Path, out: Path | None, progress: Progress) -> tuple[Path, Listing | None]:
    """The local path and its listing, if it has one. A pattern gives its files' common folder."""
    address = address_of(path)
    if is_pattern(path):
        return _match(address or str(path), progress)
    if address:
        path = remote.download(address, progress)
    if not path.exists():
        raise InputError(f"{path} does not exist. Give the path of an image folder or a manifest.")
    if is_archive(path):
        return path, list_places(path, open_archive(path).members)
    if path.is_dir() and out and out.resolve() == path.resolve():
        raise InputError(f"{path} is both the data and the output. Choose another -o.")
    return path, list_files(path, out) if path.is_dir() else None


def _match(pattern: str, progress: Progress) -> tuple[Path, Listing]:
    try:
        patterns = list(braceexpand(pattern, escape=False))
    except ValueError:  # Its braces are unbalanced.
        patterns = [pattern]
    if address_of(pattern):
        paths = remote.download_matches(patterns, progress)
    else:
        found = (name for each in patterns for name in glob.glob(each, recursive=True))  # noqa: PTH207
        paths = [Path(name).absolute() for name in found if Path(name).is_file()]
    if not paths:
        raise InputError(f"{pattern} does not exist, and no file matches it. Check the path.")
    root = Path(os.path.commonpath([path.parent for path in paths]))
    files = list_places(root, {path.relative_to(root).parts for path in paths})
    if len(paths) < len(patterns):
        files.warnings.append(f"Only {len(paths)} of the {len(patterns)} files of {pattern} exist.")
    return root, files
