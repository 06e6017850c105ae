"""Output file names, and atomic writes."""

import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import IO, Any

import platformdirs
from filelock import FileLock, Timeout

from cleanlab_lite.errors import InputError

SUMMARY = "summary.json"
MARKDOWN = "summary.md"
CHANGES = "changes.csv"
REPORT = "report.parquet"
FEATURES = "report-features.parquet"
PAGE = "report.html"
SUSPECTS = "suspects.csv"
DECISIONS = "decisions.csv"
AUDIT = "audit.csv"
AUDIT_DESIGN = "audit.json"
GENERATOR = "generator.safetensors"
GRID = "samples-round-{}.png"
WEIGHTS = "model.safetensors"
CONFIG = "config.json"
CENTRES = "centres.safetensors"

REPORT_FILES = (REPORT, PAGE, SUSPECTS, MARKDOWN, FEATURES)
GAN_FILES = (GENERATOR, GRID.format("*"))
MODEL_FILES = (WEIGHTS, CONFIG, CENTRES, CHANGES)

DOWNLOADS = "ilfb-downloads"
"""The cache's folder for what is kept of objects in a bucket."""

STAGE_PREFIX = ".ilfb-stage-"


def cache_folder() -> Path:
    return Path(os.environ.get("ILFB_CACHE") or platformdirs.user_cache_dir("ilfb"))


def real_path(path: str | os.PathLike[str]) -> Path:
    """As `Path.resolve`, which raises a RuntimeError at a looping link before Python 3.13."""
    return Path(os.path.realpath(path))


def absolute_path(path: Path) -> Path:
    """With no `..`, and with links left as they are."""
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve would follow links)


def way_to(path: PurePath, start: PurePath) -> str:
    """The path from one absolute place to another, with `/`. Across drives, it is `path`."""
    if path.anchor.lower() != start.anchor.lower():
        return path.as_posix()
    shared = next(folder for folder in (start, *start.parents) if path.is_relative_to(folder))
    ups = [".."] * (len(start.parts) - len(shared.parts))
    return "/".join((*ups, *path.relative_to(shared).parts)) or "."


def own_files(folder: Path) -> set[str]:
    """The names in `folder` that ilfb wrote, going by its summary. Empty if it has none."""
    # A first run that was killed as it moved its files into place has its summary in a stage.
    paths = [folder / SUMMARY]
    if not os.path.lexists(folder / SUMMARY):
        paths += folder.glob(f"{STAGE_PREFIX}*/{SUMMARY}")
    summary = next(filter(None, map(_read_summary, paths)), None)
    if summary is None:
        return set()
    names = {SUMMARY, *(path.name for path in folder.glob(".ilfb-*"))}
    # Beside a summary with no `held_out`, files of these names are the user's.
    theirs = set() if "held_out" in summary else {MARKDOWN, CENTRES, CHANGES}
    if summary["command"] == "train":
        return names | {*MODEL_FILES} - theirs
    with suppress(KeyError, TypeError):
        if summary["settings"]["scorer"] == "discriminator":
            names |= {GENERATOR, *map(GRID.format, range(len(summary["rounds"])))}
    audits = {path.name for path in folder.glob("audit*.csv")}
    return names | audits | {*REPORT_FILES, DECISIONS, AUDIT_DESIGN} - theirs


def _read_summary(path: Path) -> dict[str, Any] | None:
    with suppress(OSError, TypeError, ValueError), path.open("rb") as file:
        start = file.read(100)  # ilfb writes these two keys first.
        if b'"format_version"' in start and b'"command"' in start:
            return {"command": None} | dict(json.loads(start + file.read()))
    return None


def stored_summary(folder: Path) -> dict[str, Any]:
    """Empty if ilfb has written none in `folder`."""
    return _read_summary(folder / SUMMARY) or {}


def scanned_data(folder: Path) -> str | None:
    """The data from which the outputs in `folder` were made, if it has any."""
    with suppress(KeyError, TypeError):
        return str(stored_summary(folder)["settings"]["data"])
    return None


def claim_output(out: Path, names: Sequence[str] = REPORT_FILES) -> None:
    """Check that `out` is writable, and that writing `names` replaces only ilfb's own files."""
    other, kind = (REPORT, "a report") if WEIGHTS in names else (WEIGHTS, "a model")
    if os.access(out / other, os.F_OK):
        raise InputError(f"{out} holds {kind}. Choose another folder with -o.")
    ensure_writable(out)
    ours = own_files(out)
    if taken := [p for name in (*names, SUMMARY) for p in out.glob(name) if p.name not in ours]:
        raise InputError(
            f"{taken[0]} would be replaced, and {out} has no {SUMMARY} to show that ilfb wrote "
            "it. Choose another folder with -o."
        )


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for the lock file `path`, and hold it against other threads and processes."""
    with ExitStack() as stack:
        with suppress(NotImplementedError):  # A shared disk may have no locks.
            stack.enter_context(FileLock(path))
        yield


@contextmanager
def exclusive(out: Path) -> Iterator[None]:
    """Refuse other runs that would write to `out`. A folder that a run leaves empty is removed."""
    made = [each for each in (out, *out.parents) if not os.path.lexists(each)]
    ensure_writable(out)
    with ExitStack() as stack:
        try:
            _lock_folder(out, stack)
        except (BlockingIOError, Timeout):
            raise InputError(
                f"Another run of ilfb is writing to {out}. Wait for it, or choose another folder "
                "with -o."
            ) from None
        except OSError:
            pass  # A shared disk may have no locks.
        try:
            yield
        finally:
            with suppress(OSError):
                for folder in made:
                    folder.rmdir()


def _lock_folder(folder: Path, stack: ExitStack) -> None:
    """Where the system can, lock the folder itself, so that a killed run leaves no file behind."""
    if sys.platform == "win32":
        stack.enter_context(FileLock(folder / ".ilfb-running", timeout=0))
    else:
        import fcntl

        descriptor = os.open(folder, os.O_RDONLY)
        stack.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)


def ensure_writable(folder: Path, advice: str = "Choose another place with -o.") -> None:
    """Make `folder` and write a test file in it, to fail before a long run and not after."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(bytes(4096))
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. {advice}") from error


def ensure_cache(folder: Path) -> None:
    ensure_writable(folder, "Set ILFB_CACHE to a folder that can be written.")


def scratch_file(buffering: int = -1) -> IO[bytes]:
    """An unnamed temporary file in the cache folder."""
    ensure_cache(cache_folder())
    return tempfile.TemporaryFile(buffering=buffering, dir=cache_folder())


@contextmanager
def needing_room(need: str, advice: str = "") -> Iterator[None]:
    """Explain a failed write to the cache folder."""
    try:
        yield
    except OSError as error:
        if error.errno is None:  # Not the system's, but a library's.
            raise
        raise InputError(
            f"{need} in {cache_folder()}: {error.strerror}. "
            f"Set ILFB_CACHE to a larger disk{advice}."
        ) from error


@contextmanager
def file_to_map(need: str, advice: str = "") -> Iterator[IO[bytes]]:
    """Yield a `scratch_file`, to be memory-mapped.

    Fill it before mapping it: on a full disk a write raises an error, but a map would crash.
    """
    with needing_room(need, advice), scratch_file() as file:
        yield file


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a hidden folder to write in. If all goes well, move what it holds into `folder`.

    The summary moves last, so a new summary means that the files beside it are new too.
    """
    folder.mkdir(parents=True, exist_ok=True)
    stage = Path(tempfile.mkdtemp(prefix=STAGE_PREFIX, dir=folder))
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


@contextmanager
def stored_json(path: Path, newest: int, advice: str) -> Iterator[dict[str, Any]]:
    """Yield a stored file's content. An error in taking it apart means that it is damaged."""
    try:
        stored = dict(json.loads(path.read_bytes()))
        check_format(path, stored.get("format_version"), newest)
        yield stored
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise InputError(f"{path} is damaged, or is not ilfb's ({error}). {advice}") from error


def check_format(path: Path, found: object, newest: int) -> None:
    """Refuse a stored file unless this release knows its format version."""
    if not isinstance(found, int) or found < 1:
        raise InputError(f"{path} has no ilfb format version. It is damaged, or not from ilfb.")
    if found > newest:
        raise InputError(
            f"{path} has format version {found}, and this ilfb reads up to {newest}. "
            "Upgrade ilfb to open it."
        )
