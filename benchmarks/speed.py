"""Whole processes, timed one after another: ilfb, and the script in peer_scan.py.

python benchmarks/speed.py [PART ...] [--rows N] [--device cpu]
"""

import argparse
import io
import os
import resource
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from cleanlab_lite.images.decode import decode, square
from cleanlab_lite.images.stats import measure
from cleanlab_lite.progress import SILENT
from cleanlab_lite.scoring.prepare.data import load_extractor
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.threads import in_threads
from cleanlab_lite.vision.dinov2 import IMAGE_SIZE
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


def beside_the_peer(home: Path, device: str) -> tuple[float, float]:
    """The seconds of the peer, and of a scan with an empty cache, which leaves `home/out`."""
    peer = timed(*PEER, home / "data", IMAGE_SIZE, device, home / "flagged.txt")
    return peer, timed_scan(home, device)


def warm_up(device: str) -> None:
    """Download the weights and compile the modules, so that neither program is timed on that."""
    with scratch() as home:
        write_folders(home / "data", "cifar10n", "random1", slice(200))
        beside_the_peer(home, device)


def rescan_and_gate(home: Path, device: str) -> list[float]:
    """The least of five times for each, in turns."""
    gate = (ILFB, "gate", home / "out", "--max-suspect-rate", 1, "-q")
    times = [(timed_scan(home, device), timed(*gate, cache=home / "cache")) for _ in range(5)]
    return np.min(times, axis=0).tolist()


def scans(rows: int, device: str) -> None:
    table = load("cifar10n").slice(0, rows)
    wrong = column(table, "random1") != column(table, "truth")

    def score(names: list[str]) -> float:
        return f1(np.isin(np.arange(rows), [int(Path(name).stem) for name in names]), wrong)

    def ours() -> float:
        return score(pd.read_csv(home / "out/suspects.csv").id.tolist())

    with scratch() as home:
        write_folders(home / "data", "cifar10n", "random1", slice(rows))
        peer, cold = beside_the_peer(home, device)
        lines = [("the peer", peer, score((home / "flagged.txt").read_text().split()))]
        lines += [("ilfb", cold, ours())]
        rescan, gate = rescan_and_gate(home, device)
        lines += [("ilfb, with nothing new", rescan, ours()), ("ilfb gate", gate, "")]
        for path in sorted(home.glob("data/*/*"))[::100]:  # The same picture in other bytes.
            Image.open(path).copy().save(path, compress_level=0)
        lines += [("ilfb, with 1% of the files new", timed_scan(home, device), ours())]
        plain = timed_scan(home, device, "--text-model", "none", cache="other")
        lines += [("ilfb, with --text-model none", plain, ours())]
    cells = ([name, f"{seconds:.1f}", f"{peer / seconds:.1f}", x] for name, seconds, x in lines)
    print_table(f"{rows:,} images of cifar10n random1", ("", "Seconds", "Lead", "F1"), cells)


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
    table = load("flowers")
    grain = np.random.default_rng(0).integers(0, 9, (3000, 4000, 1), dtype=np.uint8).repeat(3, 2)

    def write(home: Path, row: int) -> None:
        image = Image.open(io.BytesIO(table["image"][row]["bytes"].as_py())).resize((4000, 3000))
        path = home / "data" / table["truth"][row].as_py() / f"{row}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.minimum(image, 247) + grain).save(path, quality=90)

    def line(count: int) -> list[object]:
        with scratch() as home:
            rows = np.random.default_rng(0).permutation(len(table))[:count].tolist()
            list(in_threads(partial(write, home), rows))
            peer, cold = beside_the_peer(home, device)
            quick = rescan_and_gate(home, device)
            plain = timed_scan(home, device, "--text-model", "none", cache="other")
        return [count, *(f"{x:.1f}" for x in (peer, cold, peer / cold, plain, *quick))]

    header = ("Photos", "The peer", "ilfb", "Lead", "--text-model none", "Rescan", "Gate")
    print_table("JPEGs of 12 MP, in seconds", header, map(line, (150, 500)))


def rates(_: int, device: str) -> None:
    files = [image["bytes"] for image in load("flowers")["image"][:400].to_pylist()]

    def model(precision: str) -> list[str]:
        extractor = load_extractor(ModelConfig(device=device, precision=precision), SILENT)
        engine = choose_engine(extractor.backbone, extractor.runtime)
        batches = engine.run(
            enumerate([square(decode(each).reduced(), 112) for each in files]), 112
        )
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
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    warm_up(arguments.device)
    for part in arguments.parts:
        PARTS[part](arguments.rows, arguments.device)
