"""Make the demo set from Debian's dataset-fashion-mnist package.

apt-get install dataset-fashion-mnist && python sample_data/make_samples.py
"""

import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from ilfb_samples import MANIFEST, PLANTED

SOURCE = Path("/usr/share/datasets/fashion-mnist")
# Classes that a person tells apart at a glance, by their numbers in Fashion-MNIST.
CLASSES = {0: "t-shirt", 1: "trouser", 7: "sneaker", 8: "bag", 9: "boot"}
IMAGES_A_CLASS = 80
WRONG_LABELS = 32


def read_idx(name: str, header_bytes: int) -> np.ndarray:
    content = gzip.decompress((SOURCE / name).read_bytes())
    return np.frombuffer(content, np.uint8, offset=header_bytes)


def as_png(pixels: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", optimize=True)
    return buffer.getvalue()


def main() -> None:
    pixels = read_idx("t10k-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    numbers = read_idx("t10k-labels-idx1-ubyte.gz", 8)
    rows = np.sort(np.concatenate([np.flatnonzero(numbers == n)[:IMAGES_A_CLASS] for n in CLASSES]))
    ids = [f"{row:04d}.png" for row in rows]
    truth = [CLASSES[numbers[row]] for row in rows]
    labels, chance = list(truth), np.random.default_rng(0)
    wrong = sorted(chance.choice(len(rows), WRONG_LABELS, replace=False))
    for at in wrong:
        labels[at] = str(chance.choice([name for name in CLASSES.values() if name != truth[at]]))
    images = [{"bytes": as_png(pixels[row]), "path": ids[at]} for at, row in enumerate(rows)]
    pq.write_table(pa.table({"image": images, "label": labels}), MANIFEST)
    with PLANTED.open("w", encoding="utf-8", newline="") as file:
        lines = [("id", "label", "truth"), *((ids[at], labels[at], truth[at]) for at in wrong)]
        csv.writer(file, lineterminator="\n").writerows(lines)


if __name__ == "__main__":
    main()
