"""Find the files that DATA names, and sort them into images, tables and the rest."""

import glob
import os
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path

from braceexpand import braceexpand

from cleanlab_lite.errors import InputError, listing
from cleanlab_lite.formats.table.files.arrow_file import ARROW_SUFFIX
from cleanlab_lite.formats.table.files.table_file import TABLE_SUFFIXES
from cleanlab_lite.formats.texts import place_text
from cleanlab_lite.images.decode import EXTENSIONS
from cleanlab_lite.images.known_files import are_images, is_image
from cleanlab_lite.images.sources import buckets, remote
from cleanlab_lite.images.sources.archives import Archive, containing, is_archive, skipped_warnings
from cleanlab_lite.images.sources.members import Place
from cleanlab_lite.progress import Progress
from cleanlab_lite.settings import address_of
from cleanlab_lite.storage import SUMMARY, own_files, real_path
from cleanlab_lite.text import as_text, plural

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

    def add(self, place: Place, has_pixels: bool) -> None:
        """`has_pixels` says that a file with no extension is an image."""
        suffix = _suffix(place)
        if any(map(_is_hidden, place)):
            self.ignored["hidden"] += 1
        elif suffix in EXTENSIONS or has_pixels:
            self.images.append(place)
        elif suffix in TABLE_SUFFIXES:
            self.tables.append(place)
        else:
            self.ignored[as_text(suffix) or "no extension"] += 1
            self.others.append(place)

    @property
    def visible(self) -> list[Place]:
        return self.images + self.tables + self.others

    def with_suffix(self, *suffixes: str) -> list[Place]:
        """Those of `others` that end in one of `suffixes`, in any letter case."""
        return [place for place in self.others if place[-1].lower().endswith(suffixes)]

    def sorted(self) -> "Listing":
        self.images.sort(key=place_text)
        self.tables.sort()
        self.others.sort()
        return self


def is_pattern(path: Path) -> bool:
    has_marks = any(mark in str(path) for mark in "*?[{")
    return has_marks and not os.path.lexists(path) and not any(map(is_archive, path.parents))


def open_source(path: Path, out: Path | None, progress: Progress) -> tuple[Path, Listing | None]:
    """The path and its listing, if it has one. A pattern gives its files' common folder."""
    address = address_of(path)
    if is_pattern(path) and not (address and _is_literal(address)):
        return _match(address or str(path), progress)
    if address:
        path = buckets.list_below(address, progress)
        if path.suffix.lower() == ARROW_SUFFIX:  # Its class names lie beside it.
            buckets.list_folders_of([address], progress)
    if path.is_dir() or buckets.is_folder(path):
        if out and real_path(out) == real_path(path):
            raise InputError(f"{path} is both the data and the output. Choose another -o.")
        return path, list_files(path, out)
    archive, place = containing(path) or (None, ())
    if archive and not place:
        return path, _list_archive(path, archive)
    if not (place in archive.members if archive else path.exists() or buckets.find(path)):
        cause = "is a link that leads nowhere" if path.is_symlink() else "does not exist"
        raise InputError(f"{path} {cause}. Give the path of an image folder or a manifest.")
    return path, None


def _is_literal(address: str) -> bool:
    """Whether its brackets are only part of a name."""
    remote.reconnect()
    return not any(mark in address for mark in "*?{") and bool(remote.below(address))


def _list_archive(path: Path, archive: Archive) -> Listing:
    files = list_places(path, archive.members)
    files.ignored += Counter({"link": len(archive.skipped)})
    files.warnings += skipped_warnings(archive.skipped)
    if names := archive.replaced:
        files.warnings.append(
            f"{plural(len(names), 'file')} in {as_text(path)} cannot be read or exported, since a "
            f"later file has the same name: {listing(map(as_text, names), 3)}. To keep them, pack "
            "the set again with distinct names."
        )
    return files


def _match(pattern: str, progress: Progress) -> tuple[Path, Listing]:
    try:
        patterns = list(braceexpand(pattern, escape=False))
    except ValueError:  # Its braces are unbalanced.
        patterns = [pattern]
    if address_of(pattern):
        paths = buckets.list_matches(patterns, progress)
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


def list_places(root: Path, places: Collection[Place]) -> Listing:
    files = Listing()
    bare = [place for place in places if not _suffix(place) and not any(map(_is_hidden, place))]
    images = set(compress(bare, are_images([root.joinpath(*place) for place in bare])))
    for place in places:
        files.add(place, place in images)
    return files.sorted()


def _list_objects(root: Path) -> Listing:
    places = list[Place]()
    for folder, objects in buckets.objects_below(root):
        ours = own_files(objects[SUMMARY].copy().parent) if SUMMARY in objects else set()
        places += ((*folder, name) for name in objects if name not in ours)
    return list_places(root, places)


def list_files(root: Path, out: Path | None) -> Listing:
    """List `root`, following links but not loops, and passing over the files that ilfb wrote."""
    if address_of(root):
        return _list_objects(root)
    files = Listing()
    skipped = real_path(out) if out else None
    pending: list[tuple[Place, tuple[Path, ...]]] = [((), (real_path(root),))]
    while pending:
        place, ancestors = pending.pop()
        folder = root.joinpath(*place)
        ours = own_files(folder)
        for entry in _entries(folder):
            name = entry.name
            if name in ours:
                continue
            if not os.path.isdir(entry):  # noqa: PTH112 (DirEntry.is_dir raises on a link loop)
                if skipped and name == skipped.name and real_path(entry) == skipped:
                    continue
                is_bare = not (_suffix((name,)) or _is_hidden(name))
                files.add((*place, name), is_bare and is_image(Path(entry)))
                is_other = files.others and files.others[-1] == (*place, name)
                if is_other and entry.is_symlink() and not Path(entry).exists():
                    files.warnings.append(f"The link {as_text(entry.path)} leads nowhere.")
                continue
            is_link = entry.is_symlink() or os.name == "nt"  # Windows has junctions too.
            real = real_path(entry) if is_link else ancestors[-1] / name
            if real in ancestors or (is_link and any(a.is_relative_to(real) for a in ancestors)):
                continue
            if real == skipped:
                foreign = set(real.rglob("*")) - {real / own for own in own_files(real)}
                if any(path.suffix.lower() in EXTENSIONS for path in foreign):
                    raise InputError(f"{out} holds images of the data. Choose another -o.")
                continue
            if _is_hidden(name):
                files.ignored["hidden"] += sum(len(names) for _, _, names in os.walk(entry))
            else:
                pending.append(((*place, name), (*ancestors, real)))
    return files.sorted()


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name.lower() in _SYSTEM_FOLDERS


def _suffix(place: Place) -> str:
    return os.path.splitext(place[-1])[1].lower()  # noqa: PTH122 (Path is slower)


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError as error:
        raise InputError(
            f"Cannot list {as_text(folder)}: {error.strerror}. Give this user read access to it."
        ) from error
