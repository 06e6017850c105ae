"""What the benchmarks share: the labelled sets, sets made from them, and printed tables.

The sets are parquet files with an `image` column and one column of labels for each labelling.
ILFB_SHARED names the folder whose data/ holds them. docs/benchmarks.md lists them.
"""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cleanlab_lite.arrays import Floats, Mask
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.progress import SILENT
from cleanlab_lite.scoring.prepare.data import load_extractor
from cleanlab_lite.settings import ModelConfig, Source

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("ILFB_SHARED", ROOT.parent / "shared")) / "data"
IMAGES = ROOT / "docs" / "images"


@dataclass(frozen=True)
class Found:
    """What a tool says of each label. A higher `trust` means that it is more likely right."""

    flagged: Mask
    trust: Floats
    suggested: np.ndarray
    noise_rate: float


def path_of(name: str) -> Path:
    path = DATA / f"{name}.parquet"
    if not path.is_file():
        sys.exit(f"There is no {path}. See docs/benchmarks.md for the data that this needs.")
    return path


@cache
def load(name: str) -> pa.Table:
    return pq.read_table(path_of(name))


def column(table: pa.Table, name: str) -> np.ndarray:
    return np.array(table[name].to_pylist())


def save(path: Path, table: pa.Table, **columns: Any) -> Path:
    """Write the images of `table` with the given columns."""
    pq.write_table(pa.table({"image": table["image"], **columns}), path)
    return path


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder)


def features_of(path: Path, image_size: int) -> Floats:
    """The default backbone's features, for the peers. ilfb's cache may have them."""
    images = WholeImages(read_samples(Source(path), labels=False), SILENT)
    return load_extractor(ModelConfig(), SILENT).extract(images, images.readable_rows(), image_size)


def corrupt(labels: np.ndarray, share: float, kind: str, seed: int = 0) -> np.ndarray:
    """Move a share of each class's labels: `pair` to the next class, `random` to any other."""
    rng = np.random.default_rng(seed)
    names, numbers = np.unique(labels, return_inverse=True)
    moved = np.zeros(len(labels), dtype=bool)
    for number in range(len(names)):
        own = np.flatnonzero(numbers == number)
        moved[rng.choice(own, round(share * len(own)), replace=False)] = True
    steps = 1 if kind == "pair" else rng.integers(1, len(names), len(labels))
    return names[(numbers + moved * steps) % len(names)]


def f1(flagged: Mask, wrong: Mask) -> float:
    return float(2 * (flagged & wrong).sum() / max(flagged.sum() + wrong.sum(), 1))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Markdown, a row at a time, so that a long run shows its results as they come."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n{'|---' * len(header)}|", flush=True)
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
