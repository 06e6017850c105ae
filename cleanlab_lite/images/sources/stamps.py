"""A file's size and times, which show that it has changed without reading it."""

from pathlib import Path
from zlib import crc32

from cleanlab_lite.samples import Samples


def file_stamp(path: Path) -> str | None:
    """The size, modification time and change time of a file, or of the archive that holds it.

    No program can set the change time, so an edit that restores the modification time shows too.
    """
    try:
        found = path.stat()
    except NotADirectoryError:
        return file_stamp(path.parent)
    except (OSError, ValueError):
        return None
    return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def row_stamps(samples: Samples) -> list[str | None]:
    """For each row, a text that changes whenever its hash may have. None if it has no file."""
    if samples.whole and samples.layout:
        files = row_stamps(samples.whole)
        return [files[n] and f"{files[n]} {checksum}" for n, checksum in samples.layout.stamps()]
    if samples.tables and isinstance(samples.location(0), bytes):
        tables = crc32(ascii([*map(file_stamp, samples.tables)]).encode())
        return [str(tables)] * len(samples)
    return [file_stamp(each) if isinstance(each, Path) else None for each in samples.locations()]
