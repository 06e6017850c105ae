"""Whole processes, timed one after another: ilfb, and the script in peer_scan.py.

python benchmarks/speed.py [PART ...] [--rows N] [--device cpu]
"""

import argparse
import io
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from cleanlab_lite.images.decode import decode
from cleanlab_lite.images.stats import measure
from cleanlab_lite.progress import SILENT
from cleanlab_lite.scoring.prepare.data import load_extractor
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.vision.engines import choose_engine
from sets import column, f1, load, print_table, scratch

ILFB = Path(sys.executable).with_name("ilfb")
PEER = (sys.executable, Path(__file__).with_name("peer_scan.py"))


def timed(*words: object, cache: Path | None = None) -> float:
    env, started = os.environ | {"ILFB_CACHE": str(cache)}, time.perf_counter()
    subprocess.run([*map(str, words)], env=env, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def timed_scan(home: Path, device: str, *options: object, cache: str = "cache") -> float:
    words = (ILFB, "scan", home / "data", "-o", home / "out", "-q", "--device", device)
    return timed(*words, *options, cache=home / cache)


def write_folders(root: Path, name: str, labels: str, rows: slice) -> None:
    table = load(name)
    lines = list(enumerate(zip(table["image"].to_pylist(), column(table, labels), strict=True)))
    for row, (image, label) in lines[rows]:
        (root / label).mkdir(parents=True, exist_ok=True)
        (root / label / f"{row}.png").write_bytes(image["bytes"])


def scans(rows: int, device: str) -> None:
    table = load("cifar10n").slice(0, rows)
    wrong = column(table, "random1") != column(table, "truth")

    def score(names: list[str]) -> float:
        return f1(np.isin(np.arange(rows), [int(Path(name).stem) for name in names]), wrong)

    def runs(home: Path) -> Iterator[tuple[str, float, float, int]]:
        def ours(cache: str, *options: object) -> tuple[float, float, int]:
            seconds = timed_scan(home, device, *options, cache=cache)
            embedded = json.loads((home / "out/summary.json").read_text())["embedded"]
            return seconds, score(pd.read_csv(home / "out/suspects.csv").id.tolist()), embedded

        write_folders(home / "data", "cifar10n", "random1", slice(rows))
        yield "ilfb", *ours("cache")
        yield "ilfb, again", *ours("cache")
        seconds = timed(*PEER, home / "data", 224, device, home / "flagged.txt")
        yield "the peer", seconds, score((home / "flagged.txt").read_text().split()), rows
        for path in sorted(home.glob("data/*/*"))[::100]:  # The same picture in other bytes.
            Image.open(path).copy().save(path, compress_level=0)
        yield "ilfb, with 1% of the files new", *ours("cache")

    with scratch() as home:
        lines = ([name, f"{seconds:.1f}", *rest] for name, seconds, *rest in runs(home))
        header = ("", "Seconds", "F1", "Images embedded")
        print_table(f"{rows:,} images of cifar10n random1", header, lines)


def ranks(_: int, device: str) -> None:
    """Start-up is what a cold scan of 30 images takes."""

    def cpu_seconds(count: int, rows: int) -> float:
        with scratch() as home:
            write_folders(home / "data", "cifar10n", "random1", slice(rows))
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            torchrun = (ILFB.with_name("torchrun"), "--standalone", "--local-addr", "127.0.0.1")
            words = (ILFB, "scan", home / "data", "-o", home / "out", "-q", "--device", device)
            timed(*torchrun, "--nproc-per-node", count, "--no-python", *words, cache=home / "cache")
            return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    lines = ([n, f"{cpu_seconds(n, 2000) - cpu_seconds(n, 30):.0f}"] for n in (1, 2))
    print_table("2,000 images of cifar10n", ("Ranks", "CPU seconds, less start-up"), lines)


def large_photos(_: int, device: str) -> None:
    table, count = load("flowers"), 500
    grain = np.random.default_rng(0).integers(0, 9, (3000, 4000, 1), dtype=np.uint8).repeat(3, 2)

    def write(row: int) -> None:
        image = Image.open(io.BytesIO(table["image"][row]["bytes"].as_py())).resize((4000, 3000))
        path = home / "data" / table["truth"][row].as_py() / f"{row}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.minimum(image, 247) + grain).save(path, quality=90)

    with scratch() as home:
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(write, np.random.default_rng(0).permutation(len(table))[:count].tolist()))
        lines = [("ilfb", timed_scan(home, device))]
        lines += [("the peer", timed(*PEER, home / "data", 224, device, home / "f.txt"))]
    print_table(f"{count} JPEGs of 12 MP", ("", "Seconds"), ([n, f"{s:.1f}"] for n, s in lines))


def rates(_: int, device: str) -> None:
    files = [image["bytes"] for image in load("flowers")["image"][:400].to_pylist()]

    def model(precision: str) -> list[str]:
        extractor = load_extractor(ModelConfig(device=device, precision=precision), SILENT)
        engine = choose_engine(extractor.backbone, extractor.runtime)
        batches = engine.run(enumerate([decode(each).square(112) for each in files]), 112)
        next(batches)
        started, count = time.perf_counter(), sum(len(rows) for rows, _ in batches)
        return [engine.identity, f"{count / (time.perf_counter() - started):.0f}"]

    lines = [model("float32"), model("auto")]
    measure(decode(files[0]))
    started = time.process_time()
    for each in files:
        measure(decode(each))
    lines += [["decoding and statistics, one core", f"{400 / (time.process_time() - started):.0f}"]]
    print_table("The flowers at 112 px", ("", "Images a second"), lines)


def start_up(_: int, __: str) -> None:
    with scratch() as home:
        timed(ILFB, "demo", "-q", "-o", home / "out", cache=home / "cache")
        commands = {
            "--help": lambda run: ("--help",),
            "gate": lambda run: ("gate", home / "out", "--max-suspect-rate", 1),
            "export": lambda run: ("export", home / "out", home / str(run)),
        }
        lines = [
            [name, f"{min(timed(ILFB, *words(run), cache=home) for run in range(3)):.2f}"]
            for name, words in commands.items()
        ]
    print_table("Light commands, on the demo", ("", "Seconds"), lines)


PARTS = {part.__name__: part for part in (start_up, rates, large_photos, ranks, scans)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.rows, arguments.device)
