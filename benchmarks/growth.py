"""How the time to read and to export grows with ten times the shards, folders or annotations.

python benchmarks/growth.py [CASE ...]

A case builds a set of a given size in a folder, and returns the work to time. Times are CPU times.
"""

import argparse
import io
import json
import tarfile
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.formats.registry import choose_writer
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.images.stream import RandomAccess
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source
from growth_boxes import CASES as BOX_CASES
from sets import print_table, scratch

Work = Callable[[], object]
Case = Callable[[Path, int], Work]
Build = Callable[[Path, int], None]

REPEATS = 3


@cache
def picture(seed: int) -> bytes:
    pixels, file = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8), io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def shards(suffix: str, home: Path, count: int) -> None:
    for shard in range(count):
        mode = "w:gz" if suffix.endswith("gz") else "w"
        with tarfile.open(home / f"{shard:06}{suffix}", mode) as archive:  # type: ignore[call-overload]
            for n in range(10):
                for field, content in (("png", picture(10 * shard + n)), ("cls", b"%d" % n)):
                    info = tarfile.TarInfo(f"{n}.{field}")
                    info.size = len(content)
                    archive.addfile(info, io.BytesIO(content))


def folders(name: Callable[[int], str], home: Path, count: int) -> None:
    """`count` folders with two images each."""
    for n in range(2 * count):
        (home / name(n // 2)).mkdir(parents=True, exist_ok=True)
        (home / name(n // 2) / f"{n}.png").write_bytes(picture(n))


def table(header: str, lines_of: Callable[[int], list[str]], home: Path, count: int) -> None:
    """A manifest of `count` images, each with its `lines_of`."""
    lines = [f"{n}.png,{line}" for n in range(count) for line in lines_of(n)]
    (home / "labels.csv").write_text("\n".join([f"image,{header}", *lines]))
    for n in range(count):
        (home / f"{n}.png").write_bytes(picture(n))


def table_shards(suffix: str, home: Path, count: int) -> None:
    """Hugging Face's parquet files, or what its `save_to_disk` writes."""
    names = [f"data-{shard:05}-of-{count:05}{suffix}" for shard in range(count)]
    for shard, name in enumerate(names):
        images = [{"bytes": picture(10 * shard + n), "path": f"{n}.png"} for n in range(10)]
        rows = pa.table({"image": images, "label": range(10)})
        open_writer = pa.ipc.new_stream if suffix == ".arrow" else pq.ParquetWriter
        with open_writer(home / name, rows.schema) as writer:
            writer.write_table(rows)
    (home / "state.json").write_text(json.dumps({"_data_files": [{"filename": n} for n in names]}))


def reading(build: Build, home: Path, size: int) -> Work:
    """List the set, hash it, and read each image again out of order, as duplicates are compared."""
    build(home, size)

    def work() -> None:
        samples = WholeImages(read_samples(Source(home)), SILENT).samples
        access = RandomAccess(samples, range(len(samples)))
        for row in np.random.default_rng(0).permutation(len(samples)):
            access.read(row)

    return work


def exporting(build: Build, home: Path, size: int) -> Work:
    """Write the set in its own format, with every tenth image dropped and every seventh moved."""
    (home / "data").mkdir()
    build(home / "data", size)
    images = WholeImages(read_samples(Source(home / "data")), SILENT)
    given = images.samples.labels
    labels = [given[row - 3] if row % 7 == 0 else label for row, label in enumerate(given)]
    cleaned = CleanedSet(images, np.flatnonzero(np.arange(len(given)) % 10), labels, SILENT)
    write = choose_writer("source", images.samples)[1]
    return partial(write, cleaned, Target(home / "clean", home / "clean", None))


LAYOUTS: dict[str, tuple[Build, int]] = {
    "shards": (partial(shards, ".tar"), 100),
    "compressed shards": (partial(shards, ".tar.gz"), 100),
    "class folders": (partial(folders, lambda n: f"class {n}"), 500),
    "split folders": (partial(folders, lambda n: f"{('train', 'val')[n % 2]}{n}/{n % 3}"), 500),
    "nested folders": (partial(folders, lambda n: "/".join(f"{n:04}"[::-1])), 500),
    "table of classes": (partial(table, "label", lambda n: [f"{n % 9}"]), 300),
    "table of tags": (partial(table, "tag", lambda n: [f"a{n % 9}", f"b{n % 7}"]), 300),
    "table of captions": (
        partial(table, "label,text", lambda n: [f"{n % 9},{t}" for t in "ab"]),
        300,
    ),
    "table of flags": (partial(table, "a,b,c", lambda n: [f"{n % 2},{n % 3 - 1},1"]), 300),
    "parquet shards": (partial(table_shards, ".parquet"), 20),
    "save_to_disk shards": (partial(table_shards, ".arrow"), 20),
}
CASES: dict[str, tuple[Case, int]] = {
    f"{verb} {name}": (partial(step, build), size)
    for name, (build, size) in LAYOUTS.items()
    for verb, step in (("read", reading), ("export", exporting))
}
"""Each case with its smaller size."""
CASES |= BOX_CASES


def seconds(case: Case, size: int) -> float:
    with scratch() as home:
        work, started = case(home, size), time.process_time()
        work()
        return time.process_time() - started


def row(name: str) -> list[object]:
    case, size = CASES[name]
    times = [(seconds(case, size), seconds(case, 10 * size)) for _ in range(REPEATS)]
    small, large = np.median(times, axis=0)
    return [name, f"{size:,}", f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    header = ("Case", "Size", "Seconds", "At ten times the size", "Ratio")
    print_table("Growth", header, map(row, parser.parse_args().cases))
