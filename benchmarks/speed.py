"""Whole processes, timed one after another: ilfb, and the script in peer_scan.py.

python benchmarks/speed.py [PART ...] [--rows N] [--device cpu]
"""

import argparse
import io
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from PIL import Image

from cleanlab_lite.data.images import Images
from cleanlab_lite.data.readers import read_samples
from cleanlab_lite.pipeline.prepare import load_extractor
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import ModelConfig, Source
from cleanlab_lite.vision.inference import run_network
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
        yield "ilfb --image-size 112", *ours("cache-112", "--image-size", 112)
        for image_size in (112, 224):
            seconds = timed(*PEER, home / "data", image_size, device, home / "flagged.txt")
            quality = score((home / "flagged.txt").read_text().split())
            yield f"the peer at {image_size} px", seconds, quality, rows
        for path in sorted(home.glob("data/*/*"))[::100]:  # The same picture in other bytes.
            Image.open(path).copy().save(path, compress_level=0)
        yield "ilfb, with 1% of the files new", *ours("cache")

    with scratch() as home:
        lines = ([name, f"{seconds:.1f}", *rest] for name, seconds, *rest in runs(home))
        header = ("", "Seconds", "F1", "Images embedded")
        print_table(f"{rows:,} images of cifar10n random1", header, lines)


def rescan(_: int, device: str) -> None:
    """On a small set, where starting Python and torch weighs most."""
    with scratch() as home:
        write_folders(home / "data", "cifar10n", "random1", slice(4000))
        lines = ([run, f"{timed_scan(home, device):.1f}"] for run in ("cold", "again"))
        print_table("4,000 images of cifar10n random1", ("", "Seconds"), lines)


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
        lines = [("ilfb --image-size 112", timed_scan(home, device, "--image-size", 112))]
        lines += [("the peer at 112 px", timed(*PEER, home / "data", 112, device, home / "f.txt"))]
    print_table(f"{count} JPEGs of 12 MP", ("", "Seconds"), ([n, f"{s:.1f}"] for n, s in lines))


def rates(_: int, device: str) -> None:
    extractor = load_extractor(ModelConfig(device=device), SILENT)
    backbone = extractor.backbone

    def bare(image_size: int, count: int) -> float:
        pixels = np.random.default_rng(0).integers(0, 256, (image_size, image_size, 3), np.uint8)
        started, stream = time.perf_counter(), enumerate([pixels] * count)
        list(run_network(lambda: backbone.build(image_size), backbone, stream, extractor.runtime))
        return count / (time.perf_counter() - started)

    def flowers() -> float:
        with scratch() as home:
            os.environ["ILFB_CACHE"] = str(home / "cache")
            write_folders(home / "data", "flowers", "truth", slice(None))
            images = Images(read_samples(Source(home / "data")), SILENT)
            started = time.perf_counter()
            count = len(extractor.extract(images, images.readable_rows(), 112))
            return count / (time.perf_counter() - started)

    bare(112, 64)
    # In turns, since a machine's speed drifts. Each rate includes building the network.
    turns = [(flowers(), bare(112, 1500), bare(224, 320)) for _ in range(2)]
    names = ("embedding the flowers, 112 px", "the model alone, 112 px", "the model alone, 224 px")
    lines = zip(names, np.mean(turns, axis=0), strict=True)
    title = f"Rates in {extractor.runtime.dtype}, on {torch.get_num_threads()} threads"
    print_table(title, ("", "Images a second"), ([name, f"{rate:.1f}"] for name, rate in lines))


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


PARTS = {part.__name__: part for part in (start_up, rates, large_photos, rescan, scans)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    for part in arguments.parts:
        PARTS[part](arguments.rows, arguments.device)
