"""Where an export and its changes.csv are written. It appears whole, and replaces nothing."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from cleanlab_lite.cleaning.plan import CleaningPlan
from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.registry import FORMATS
from cleanlab_lite.formats.table.files.csv_file import write_csv
from cleanlab_lite.images.sources.archives import TAR_SUFFIXES
from cleanlab_lite.settings import ExportConfig, address_of
from cleanlab_lite.storage import STAGE_PREFIX, ensure_writable

LABEL_STUDIO = "label-studio"
BY_SUFFIX = {each.suffix: each.name for each in FORMATS if each.suffix} | {".json": LABEL_STUDIO}
_HEADER = ("id", "sha256", "change", "label", "new_label", "reason")


@dataclass(frozen=True)
class Destination:
    """`path` is `one_file`, with any companions beside it, or else a folder."""

    path: Path
    one_file: bool

    @property
    def home(self) -> Path:
        """The folder that will hold the files."""
        return self.path.parent if self.one_file else self.path

    def check(self, data: Path) -> None:
        """Fail before any long work if the export could not be written here."""
        path = self.path
        if data.is_dir() and path.resolve().is_relative_to(data.resolve()):
            raise InputError(
                f"{path} is the data or lies inside it, and ilfb never changes the data. Choose "
                "another DEST."
            )
        is_folder = path.is_dir() and not self.one_file
        empty = is_folder and all(each.name.startswith(STAGE_PREFIX) for each in path.iterdir())
        if (path.exists() or path.is_symlink()) and not empty:
            raise InputError(f"{path} already holds data. Choose a new name, or an empty folder.")
        ensure_writable(path if empty else path.parent, "Choose another DEST.")

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """Yield a hidden folder whose content becomes that of `home` when all is written.

        Its name depends on the destination alone, so a rerun clears what a killed export left.
        """
        path, exists = self.path, self.home.exists()
        name = hashlib.sha256(os.fsencode(path.resolve().name)).hexdigest()[:12]
        work = (self.home if exists else path.parent) / f"{STAGE_PREFIX}{name}"
        work.mkdir(exist_ok=True)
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
                yield stage
                moves = {new: self.home / new.name for new in stage.iterdir()}
                moves = moves if exists else {stage: path}
                if taken := [target for target in moves.values() if os.path.lexists(target)]:
                    raise InputError(
                        f"{taken[0]} already exists. Choose a new name for the export."
                    )
                for new, target in sorted(moves.items(), key=lambda move: move[1] == path):
                    new.rename(target)
        finally:
            shutil.rmtree(work, ignore_errors=True)


def destination(config: ExportConfig, data: Path) -> Destination:
    """DEST is one file if it has the format's suffix, and a folder otherwise."""
    suffix = config.dest.suffix.lower()
    if address_of(config.dest) or config.dest.name.lower().endswith((".zip", *TAR_SUFFIXES)):
        raise InputError(
            f"Export cannot write {config.dest}. Give a local folder, then pack or upload that."
        )
    if config.format == "source" and not data.is_dir() and suffix and suffix == data.suffix.lower():
        return Destination(config.dest, one_file=True)
    if config.format and BY_SUFFIX.get(suffix) not in (None, config.format):
        raise InputError(
            f"{config.dest} is not a name for --format {config.format}. Change one of them."
        )
    return Destination(config.dest, one_file=suffix in BY_SUFFIX)


def write_changes(plan: CleaningPlan, dest: Destination, stage: Path) -> Path:
    """Returns the file's final path. A file of the source that has the same name is left alone."""
    report = plan.report
    name = f"{dest.path.stem}-changes.csv" if dest.one_file else "changes.csv"
    while (stage / name).exists() and not _lists_changes(stage / name):
        name = f"ilfb-{name}"
    ids, hashes, redact = report.shared.texts("id"), report.texts("sha256"), report.redactor.text
    lines = (
        (ids[c.row], hashes[c.row], c.action, plan.given[c.row], c.new_label, redact(c.reason))
        for c in plan.changes()
    )
    write_csv(stage / name, _HEADER, lines, encoding="utf-8-sig")
    return dest.home / name


def _lists_changes(path: Path) -> bool:
    """Whether an earlier export wrote the file."""
    return path.is_file() and path.read_bytes().startswith(",".join(_HEADER).encode("utf-8-sig"))
