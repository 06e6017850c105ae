"""Time and peak memory of a scan with --embeddings, on made-up features with 20% wrong labels.

python benchmarks/scale.py [SAMPLES:CLASSES ...] [--width 128]
"""

import argparse
import os
import subprocess
import time

import numpy as np
import pandas as pd

from sets import f1, print_table, scratch
from speed import ILFB


def row(size: str, width: int) -> list[object]:
    count, classes = map(int, size.split(":"))
    rng = np.random.default_rng(0)
    truth, wrong = rng.integers(classes, size=count), rng.random(count) < 0.2
    labels = (truth + wrong * rng.integers(1, classes, count)) % classes
    with scratch() as home:
        features = rng.standard_normal((count, width), np.float32) * np.sqrt(width / 24, dtype="f4")
        features += rng.standard_normal((classes, width), np.float32)[truth]
        np.save(home / "features.npy", features)
        del features
        pd.DataFrame({"label": labels}).to_parquet(home / "rows.parquet")
        words = [ILFB, "scan", "rows.parquet", "--embeddings", "features.npy", "-q"]
        started = time.perf_counter()
        with subprocess.Popen(
            words, cwd=home, env=os.environ | {"ILFB_CACHE": str(home)}
        ) as process:
            usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - started
        flagged = pd.read_parquet(home / "ilfb-scan/report.parquet", columns=["suspect"]).suspect
    memory = f"{usage.ru_maxrss / 2**20:.1f}"
    return [f"{count:,}", f"{classes:,}", f"{seconds:.0f}", memory, f1(flagged.to_numpy(), wrong)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    usual = ["100000:100", "100000:1000", "200000:5000", "1280000:1000"]
    parser.add_argument("sizes", nargs="*", default=usual)
    parser.add_argument("--width", type=int, default=128)
    arguments = parser.parse_args()
    header = ("Samples", "Classes", "Seconds", "Peak GiB", "F1")
    rows = (row(size, arguments.width) for size in arguments.sizes)
    print_table(f"Features of width {arguments.width}", header, rows)
