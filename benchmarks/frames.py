"""How the time to compare frames of one still scene grows with their number.

python benchmarks/frames.py [NOISE ...]
"""

import io
import os
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image

from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.progress import SILENT
from cleanlab_lite.scoring.prepare.indexing import find_duplicates
from cleanlab_lite.settings import ModelConfig, Source
from cleanlab_lite.vision.runtime import choose_runtime
from sets import load, print_table, scratch

COUNTS = (100, 1000)
NOISES = (2, 16, 18, 22)
"""In grey levels. The frames all match at the first, and none do at the last."""


def write_frames(root: Path, count: int, noise: float) -> None:
    photo = Image.open(io.BytesIO(load("flowers")["image"][0].as_py()["bytes"]))
    scene, rng = np.asarray(photo.resize((112, 112))), np.random.default_rng(0)
    root.mkdir()
    for number in range(count):
        frame = scene + rng.normal(0, noise, (*scene.shape[:2], 1))
        Image.fromarray(frame.clip(0, 255).astype(np.uint8)).save(
            root / f"{number}.jpg", quality=90
        )


def compare_frames(count: int, noise: float) -> tuple[float, int]:
    """The CPU seconds to find the duplicates with a cold cache, and the number of groups.

    The features are random, since a backbone's neighbours among such frames are too.
    """
    with scratch() as folder, mock.patch.dict(os.environ, ILFB_CACHE=str(folder / "cache")):
        write_frames(folder / "data", count, noise)
        images = WholeImages(read_samples(Source(folder / "data"), labels=False), SILENT).decoded()
        features = np.random.default_rng(0).normal(size=(count, 384)).astype(np.float32)
        runtime, start = choose_runtime(ModelConfig(device="cpu")), time.process_time()
        _, leaders, _ = find_duplicates(images, np.arange(count), features, runtime, SILENT)
        return time.process_time() - start, len(set(leaders.tolist()))


def still_scene(noises: tuple[float, ...] = NOISES) -> None:
    def row(noise: float) -> list[object]:
        (few, few_groups), (many, groups) = (compare_frames(count, noise) for count in COUNTS)
        return [f"{noise:g}", few_groups, groups, f"{few:.1f}", f"{many:.1f}", f"{many / few:.1f}"]

    compare_frames(10, 0.5)  # What is set up once would make the smaller run seem slower.
    header = [f"{what}, {count:,}" for what in ("Groups", "CPU seconds") for count in COUNTS]
    print_table("Frames of one still scene", ("Noise", *header, "Ratio"), map(row, noises))


if __name__ == "__main__":
    still_scene(tuple(map(float, sys.argv[1:])) or NOISES)
