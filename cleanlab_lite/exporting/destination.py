"""Where an export is written. It appears whole, and replaces nothing."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from cleanlab_lite.errors import InputError
from cleanlab_lite.exporting.data_folders import refuse_inside
from cleanlab_lite.exporting.packing import pack
from cleanlab_lite.formats.cleaned_set import Target
from cleanlab_lite.formats.registry import FORMATS
from cleanlab_lite.images.sources.archives import TAR_SUFFIXES
from cleanlab_lite.settings import ExportConfig, address_of
from cleanlab_lite.storage import STAGE_PREFIX, ensure_writable, real_path

LABEL_STUDIO = "label-studio"
BY_SUFFIX = {each.suffix: each.name for each in FORMATS if each.suffix} | {".json": LABEL_STUDIO}


@dataclass(frozen=True)
class Destination:
    """`path` is `one_file`, with any companions beside it, or else a folder or its zip."""

    path: Path
    one_file: bool
    lists_changes: bool = True

    @property
    def changes_name(self) -> str:
        return f"{self.path.stem}-changes.csv" if self.one_file else "changes.csv"

    @property
    def is_zip(self) -> bool:
        return self.path.suffix.lower() == ".zip"

    @property
    def home(self) -> Path:
        """The folder that will hold the files. For a zip, the one that unzipping it makes."""
        if self.is_zip:
            return self.path.with_suffix("")
        return self.path.parent if self.one_file else self.path

    def check(self, data: Path) -> None:
        """Fail before any long work if the export could not be written here. Makes no folder."""
        path = self.path
        refuse_inside(path, [data] if data.is_dir() else [])
        is_folder = path.is_dir() and not (self.one_file or self.is_zip)
        empty = is_folder and all(each.name.startswith(STAGE_PREFIX) for each in path.iterdir())
        if (path.exists() or path.is_symlink()) and not empty:
            raise InputError(f"{path} already holds data. Choose a new name, or an empty folder.")
        if self.one_file and self.lists_changes and os.path.lexists(self.home / self.changes_name):
            raise InputError(
                f"{self.home / self.changes_name} already exists. Choose a new name for the export."
            )
        nearest = next(filter(os.path.lexists, (path, *path.absolute().parents)))
        ensure_writable(nearest, "Choose another DEST.")

    @contextmanager
    def staged(self) -> Iterator[Target]:
        """Yield a hidden folder whose content moves to the destination when all is written.

        Its name depends on the destination alone, so a rerun clears what a killed export left.
        """
        path = self.path
        above = path if path.is_dir() and not (self.one_file or self.is_zip) else path.parent
        name = hashlib.sha256(os.fsencode(real_path(path).name)).hexdigest()[:12]
        work = above / f"{STAGE_PREFIX}{name}"
        work.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(work / "lock").acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another export is writing {path}. Wait for it to end.") from None
        try:
            with lock:
                stage = work / "new"
                strays = set(path.glob(f"{STAGE_PREFIX}*")) - {work}
                for left in (stage, *strays):
                    shutil.rmtree(left, ignore_errors=True)
                stage.mkdir()
                yield Target(stage, self.home, path.name if self.one_file else None, self.is_zip)
                if self.is_zip:
                    pack(stage, work / "new.zip")
                    moves = {work / "new.zip": path}
                elif self.one_file or above == path:
                    moves = {new: above / new.name for new in stage.iterdir()}
                else:
                    moves = {stage: path}
                if taken := [target for target in moves.values() if os.path.lexists(target)]:
                    raise InputError(
                        f"{taken[0]} already exists. Choose a new name for the export."
                    )
                for new, target in sorted(moves.items(), key=lambda move: move[1] == path):
                    new.rename(target)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def wanted_format(config: ExportConfig) -> str | None:
    """None leaves the choice to the set."""
    return config.format or BY_SUFFIX.get(config.dest.suffix.lower())


def destination(config: ExportConfig, data: Path) -> Destination:
    """DEST is one file if it has the format's suffix, and a folder or its zip otherwise."""
    suffix = config.dest.suffix.lower()
    if address_of(config.dest) or config.dest.name.lower().endswith(TAR_SUFFIXES):
        raise InputError(
            f"Export cannot write {config.dest}. Give a local folder or a .zip, then pack or "
            "upload that."
        )
    is_like_data = suffix not in ("", ".zip") and suffix == data.suffix.lower()
    if config.format == "source" and is_like_data and not data.is_dir():
        return Destination(config.dest, one_file=True)
    if config.format and BY_SUFFIX.get(suffix) not in (None, config.format):
        raise InputError(
            f"{config.dest} is not a name for --format {config.format}. Change one of them."
        )
    return Destination(config.dest, suffix in BY_SUFFIX, wanted_format(config) != LABEL_STUDIO)
