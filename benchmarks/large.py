"""A set in a bucket, and a scan on a Ray cluster, each beside a plain scan of the same folder.

python benchmarks/large.py [bucket] [cluster] [memory]

The S3 server and the cluster's two nodes are on loopback, and share the scan's cores.
"""

import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple
from urllib.request import urlopen

import pandas as pd
import psutil
from PIL import Image

from sets import column, load, print_table, scratch
from speed import ILFB

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import servers

DELAY = 0.03
SIZES = (1000, 10_000)


class Measured(NamedTuple):
    seconds: float
    disk: int
    """The peak of the cache, the report and unnamed files together, without the models."""
    memory: int
    flags: set[tuple[str, str]]


def write_photos(folder: Path) -> int:
    """The flowers, enlarged to 200 kB or a little more. Returns the bytes of them all."""
    table, total = load("flowers"), 0
    for row, (image, label) in enumerate(zip(table["image"], column(table, "sym10"), strict=True)):
        photo = Image.open(io.BytesIO(image["bytes"].as_py())).convert("RGB")
        scale, buffer = 1.0, io.BytesIO()
        while buffer.tell() < 200_000:
            scale *= max((200_000 / (buffer.tell() or 20_000)) ** 0.5, 1.1)
            size = round(photo.width * scale), round(photo.height * scale)
            photo.resize(size).save(buffer := io.BytesIO(), "JPEG", quality=95)
        (folder / label).mkdir(parents=True, exist_ok=True)
        total += (folder / label / f"{row}.jpg").write_bytes(buffer.getvalue())
    return total


def write_shards(photos: Path, home: Path) -> None:
    paths = sorted(photos.glob("*/*"), key=lambda path: int(path.stem))
    for kind in ("tar", "parquet"):
        (home / kind).mkdir()
    for number in range(6):
        own = [(path, path.read_bytes()) for path in paths[250 * number : 250 * (number + 1)]]
        with tarfile.open(home / f"tar/train-{number}.tar", "w") as shard:
            for path, content in own:
                for suffix, data in (("jpg", content), ("cls", path.parent.name.encode())):
                    (info := tarfile.TarInfo(f"{path.stem}.{suffix}")).size = len(data)
                    shard.addfile(info, io.BytesIO(data))
        rows = [{"image": {"bytes": x, "path": p.name}, "label": p.parent.name} for p, x in own]
        pd.DataFrame(rows).to_parquet(home / f"parquet/train-{number}.parquet", row_group_size=100)


@contextmanager
def serving(root: Path) -> Iterator[Callable[[], int]]:
    """Yields a function that gives the bytes that were sent since its last call."""
    port, script = servers.free_port(), Path(__file__).with_name("s3_server.py")
    os.environ.update(servers.S3_SETTINGS, AWS_ENDPOINT_URL=f"http://127.0.0.1:{port}")
    with subprocess.Popen([sys.executable, script, root, str(port), str(DELAY)]) as server:
        try:
            time.sleep(2)
            yield lambda: int(urlopen(f"http://127.0.0.1:{port}/sent").read())
        finally:
            server.kill()


def disk_use(folders: list[Path], process: psutil.Process) -> int:
    files = [x for folder in folders for x in folder.rglob("*") if "ilfb-engines" not in x.parts]
    files += (
        x for x in Path(f"/proc/{process.pid}/fd").iterdir() if "(deleted)" in str(x.readlink())
    )
    return sum(path.stat().st_blocks * 512 for path in files)


def scan(
    home: Path, name: str, *words: object, during: Callable[[], Any] = lambda: None
) -> Measured:
    """Runs that share a `name` share a cache. All have the converted networks."""
    cache, out, models = home / f"cache-{name}", home / f"out-{name}", home / "models"
    if models.exists() and not cache.exists():
        shutil.copytree(models, cache / "ilfb-engines")
    command, started, disk, memory = (
        [ILFB, "scan", *map(str, words), "-o", out, "-q"],
        time.perf_counter(),
        0,
        0,
    )
    process = psutil.Popen(command, env=os.environ | {"ILFB_CACHE": str(cache)})
    while True:
        with suppress(psutil.TimeoutExpired):
            assert process.wait(0.5) == 0
            break
        with suppress(OSError, psutil.Error, TypeError):
            disk = max(disk, disk_use([cache, out], process))
            memory = (
                int(
                    re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]
                )
                << 10
            )
            during()
    seconds, found = (
        time.perf_counter() - started,
        pd.read_parquet(out / "report.parquet").query("suspect"),
    )
    if name == "models":
        shutil.copytree(cache / "ilfb-engines", models)
    return Measured(seconds, disk, memory, set(zip(found.sha256, found.label, strict=True)))


def few(home: Path) -> Path:
    """A set so small that its scan is nearly all start-up."""
    for path in sorted((home / "sets/photos").glob("*/*"))[::25]:
        (home / "few" / path.parent.name).mkdir(parents=True, exist_ok=True)
        shutil.copy(path, home / "few" / path.parent.name)
    return home / "few"


def bucket(home: Path, total: int, plain: Measured) -> None:
    def row(title: str, name: str) -> list[object]:
        own, first = scan(home, name, f"s3://sets/{name}"), sent()
        again = scan(home, name, f"s3://sets/{name}")
        shares = f"{own.disk / total:.1%}", f"{first / total:.2f}"
        figures = (
            round(own.seconds),
            own.seconds / plain.seconds,
            *shares,
            f"{own.memory / 1e9:.1f}",
        )
        return [title, *figures, len(own.flags ^ plain.flags), sent(), f"{again.seconds:.1f}"]

    write_shards(home / "sets/photos", home / "sets")
    header = (
        "",
        "Seconds",
        "Ratio",
        "Disk",
        "Fetched",
        "Peak GB",
        "Flags that differ",
        "Rescan: bytes",
        "Rescan: seconds",
    )
    kinds = {"Objects": "photos", "Tar shards": "tar", "Parquet shards": "parquet"}
    with serving(home) as sent:
        print_table("From S3", header, (row(*each) for each in kinds.items()))


def cluster(home: Path, total: int, plain: Measured) -> None:
    def row(title: str, data: object, kill: Callable[[], Any] | None = None) -> list[object]:
        def during() -> None:
            has_begun = len([*home.glob(f"cache-{title}/features/*/*.shard")]) > 6
            if left and has_begun and servers.busy_workers(nodes.nodes[1]):
                left.pop()()

        left = [kill] if kill else []
        own = scan(home, title, data, "--ray", nodes.address, during=during)
        assert not left
        ratios = own.seconds / plain.seconds, (own.seconds - start_up) / plain.seconds
        return [title, round(own.seconds), *ratios, len(own.flags ^ plain.flags)]

    os.environ.update(servers.RAY_SETTINGS)
    cores = os.cpu_count() or 2
    with serving(home), servers.ray_cluster((cores // 2, cores // 2)) as nodes:
        ray, photos = ("--ray", nodes.address), home / "sets/photos"
        scan(home, "weights", few(home), *ray)
        start_up = scan(home, "ray", few(home), *ray).seconds - scan(home, "few", few(home)).seconds
        print(f"Start-up: {start_up:.0f} s")
        runs = [
            ("A folder", photos),
            ("S3", "s3://sets/photos"),
            ("A worker is killed", photos, lambda: servers.busy_workers(nodes.nodes[1])[0].kill()),
            ("A node is killed", photos, lambda: servers.kill_tree(nodes.nodes[1])),
        ]
        header = ("", "Seconds", "Ratio", "After start-up", "Flags that differ")
        print_table("On Ray", header, (row(*each) for each in runs))


def memory(home: Path) -> None:
    """Small images keep it short. On Ray the driver holds no image, so their size plays no part."""
    table = load("cifar10n")
    images, labels = table["image"].to_pylist(), column(table, "aggre")
    for size in SIZES:
        for row in range(size):
            (folder := home / f"sets/{size}" / labels[row]).mkdir(parents=True, exist_ok=True)
            (folder / f"{row}.png").write_bytes(images[row]["bytes"])
    os.environ.update(servers.RAY_SETTINGS)
    with serving(home), servers.ray_cluster() as nodes:
        options = ("--ray", nodes.address, "--text-model", "none")
        runs = {x: scan(home, str(x), f"s3://sets/{x}", *options) for x in SIZES}
    rows = [
        [x, round(own.seconds), own.memory / 1e9, own.memory // x, own.disk // x]
        for x, own in runs.items()
    ]
    print_table("The driver", ("Rows", "Seconds", "Peak GB", "Bytes a row", "On disk"), rows)
    gained = runs[SIZES[1]].memory - runs[SIZES[0]].memory
    print(f"Each further row: {gained / (SIZES[1] - SIZES[0]) / 1000:.1f} kB")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["bucket", "cluster", "memory"]
    with scratch() as home:
        if timed := [part for part in (bucket, cluster) if part.__name__ in parts]:
            total = write_photos(home / "sets/photos")
            scan(home, "models", few(home))
            plain = scan(home, "plain", home / "sets/photos")
            sizes = f"{total / 1e6:.0f} MB, with a peak of {plain.memory / 1e9:.1f} GB of memory"
            print(f"The folder: {plain.seconds:.0f} s and {len(plain.flags)} flags for {sizes}")
        for part in timed:
            part(home, total, plain)
        if "memory" in parts:
            memory(home)
