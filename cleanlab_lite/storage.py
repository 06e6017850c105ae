"""Where files go, and the one way to write them: whole or not at all."""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from cleanlab_lite.errors import InputError

SUMMARY = "summary.json"
REPORT = "report.parquet"
WEIGHTS = "model.safetensors"


def cache_folder() -> Path:
    return Path(os.environ.get("ILFB_CACHE") or platformdirs.user_cache_dir("ilfb"))


def is_output(folder: Path) -> bool:
    """Tell whether ilfb wrote this folder."""
    has = [os.access(folder / name, os.F_OK) for name in (SUMMARY, REPORT, WEIGHTS)]
    return has[0] and any(has[1:])


def ensure_writable(folder: Path, way_out: str = "Choose another place with -o.") -> None:
    """Make `folder` and prove that it takes a file, so that no long run fails at its end."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(bytes(4096))
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. {way_out}") from error


def ensure_cache(folder: Path) -> None:
    ensure_writable(folder, "Set ILFB_CACHE to a folder that can be written.")


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder to write in. If all goes well, move what it holds into `folder`.

    The summary moves last, so a new summary means that the files beside it are new too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=".ilfb-", dir=folder))
    try:
        yield stage
        for path in sorted(stage.iterdir(), key=lambda path: path.name == SUMMARY):
            path.replace(folder / path.name)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a name to write to, which becomes `path` if all goes well."""
    with staged(path.parent) as stage:
        yield stage / path.name


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def write_json(path: Path, value: Any) -> None:
    path.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def check_format(path: Path, found: object, newest: int) -> None:
    """Refuse a stored file unless this release knows its format version."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path} has no ilfb format version. It is damaged, or not from ilfb.")
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this ilfb reads up to {newest}. "
            "Upgrade ilfb to open it."
        )
