"""Time and peak memory of a scan with --embeddings, on made-up features with 20% wrong labels.

python benchmarks/scale.py [ROWS:CLASSES | ROWS:TAGS:tags ...] [--width 384] [--no-peer]
"""

import argparse
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from sets import f1, print_table, scratch
from speed import ILFB

PEER = (sys.executable, Path(__file__).with_name("peer_features.py"))
_WRONG_SHARE = 0.2
_TAGS_PER_ROW = 3


def write_set(home: Path, count: int, classes: int, width: int, has_tags: bool) -> np.ndarray:
    """Each class or tag adds a vector of its own to Gaussian noise. Returns the wrong rows."""
    rng = np.random.default_rng(0)
    wrong, centres = rng.random(count) < _WRONG_SHARE, rng.standard_normal((classes, width), "f4")
    features = rng.standard_normal((count, width), np.float32) * np.sqrt(width / 24, dtype="f4")
    if has_tags:
        odds, lists = 1 / np.sqrt(np.arange(1, classes + 1)), []
        for row in range(count):
            # A wrong list has gained a tag, or lost one.
            drawn = rng.choice(classes, _TAGS_PER_ROW + 1, replace=False, p=odds / odds.sum())
            features[row] += 2 * centres[drawn[:_TAGS_PER_ROW]].sum(axis=0)
            size = _TAGS_PER_ROW + wrong[row] * rng.choice([-1, 1])
            lists.append([f"tag {each}" for each in drawn[:size]])
        frame = pd.DataFrame({"tags": lists})
    else:
        truth = rng.integers(classes, size=count)
        features += centres[truth]
        frame = pd.DataFrame({"label": (truth + wrong * rng.integers(1, classes, count)) % classes})
    np.save(home / "features.npy", features)
    frame.to_parquet(home / "rows.parquet")
    return wrong


def measured(home: Path, *words: object) -> list[str]:
    """A whole process's seconds, and its peak memory in GB."""
    started, env = time.perf_counter(), os.environ | {"ILFB_CACHE": str(home / "cache")}
    with subprocess.Popen([*map(str, words)], cwd=home, env=env) as process:
        usage = os.wait4(process.pid, 0)[2]
    return [f"{time.perf_counter() - started:.0f}", f"{usage.ru_maxrss * 1024 / 1e9:.1f}"]


def row(size: str, width: int, with_peer: bool) -> list[object]:
    count, classes, *tags = size.split(":")
    with scratch() as home:
        with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts at its parent's.
            made = apart.submit(write_set, home, int(count), int(classes), width, bool(tags))
            wrong = made.result()
        ours = measured(home, ILFB, "scan", "rows.parquet", "--embeddings", "features.npy", "-q")
        flagged = pd.read_parquet(home / "ilfb-scan/report.parquet", columns=["suspect"]).suspect
        theirs: list[object] = ["", "", ""]
        if with_peer and not tags:
            theirs = [*measured(home, *PEER, "rows.parquet", "features.npy", "flagged.npy")]
            theirs.append(f1(np.load(home / "flagged.npy"), wrong))
    labels = f"{int(classes):,} {'tags' if tags else 'classes'}"
    return [f"{int(count):,}", labels, *ours, f1(flagged.to_numpy(), wrong), *theirs]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["200000:50", "100000:100", "100000:1000"]
    usual += [f"20000:{count}:tags" for count in (10, 100, 1000)]
    parser.add_argument("sizes", nargs="*", default=usual)
    parser.add_argument("--width", type=int, default=384)
    parser.add_argument("--no-peer", action="store_true")
    arguments = parser.parse_args()
    header = ("Rows", "Labels", "Seconds", "Peak GB", "F1", "The peer's seconds", "GB", "F1")
    rows = (row(size, arguments.width, not arguments.no_peer) for size in arguments.sizes)
    print_table(f"Features of width {arguments.width}", header, rows)
