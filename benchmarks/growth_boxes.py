"""Detection sets of a given size, for growth.py."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from cleanlab_lite.formats.cleaned_set import CleanedSet, Target
from cleanlab_lite.formats.detection.crops import Boxes
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.formats.registry import choose_writer
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source

Build = Callable[[Path, int, int], None]
SIDE = 1000


def put(path: Path, text: str | None = None) -> None:
    """With no text, an image."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if text is None:
        Image.new("1", (SIDE, SIDE)).save(path)
    else:
        path.write_text(text)


def corners(count: int) -> list[list[int]]:
    starts = np.random.default_rng(count).integers(0, SIDE - 30, (count, 2))
    return np.c_[starts, starts + 30].tolist()


def coco(home: Path, folders: int, each: int) -> None:
    """Every folder has one image, and all have one name."""
    images = [{"id": n, "file_name": f"s{n}/frame.png"} for n in range(folders)]
    boxes = [
        {"id": n * each + k, "image_id": n, "category_id": k % 2, "bbox": [x, y, 30, 30]}
        for n in range(folders)
        for k, (x, y, _, _) in enumerate(corners(each))
    ]
    document = {"images": images, "annotations": boxes, "categories": [{"id": 0}, {"id": 1}]}
    put(home / "annotations/instances.json", json.dumps(document))
    for n in range(folders):
        put(home / f"images/s{n}/frame.png")


def yolo(home: Path, folders: int, each: int) -> None:
    put(home / "data.yaml", "train: train.txt\nnames: [a, b]")
    put(home / "train.txt", "".join(f"/mnt/set/images/s{n}/frame.png\n" for n in range(folders)))
    lines = [f"0 {(x + 15) / SIDE} {(y + 15) / SIDE} .03 .03\n" for x, y, _, _ in corners(each)]
    for n in range(folders):
        put(home / f"images/s{n}/frame.png")
        put(home / f"labels/s{n}/frame.txt", "".join(lines))


def voc(home: Path, folders: int, each: int) -> None:
    sides = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    boxes = (
        f"<object><name>a</name><bndbox>{sides.format(*b)}</bndbox></object>" for b in corners(each)
    )
    text = f"<annotation><filename>frame.png</filename>{''.join(boxes)}</annotation>"
    put(home / "ImageSets/Main/train.txt", "".join(f"s{n}/frame\n" for n in range(folders)))
    for n in range(folders):
        put(home / f"JPEGImages/s{n}/frame.png")
        put(home / f"Annotations/s{n}/frame.xml", text)


def table(home: Path, folders: int, each: int) -> None:
    rows = (
        f"images/s{n}/frame.png,a,{x},{y},30,30\n"
        for n in range(folders)
        for x, y, _, _ in corners(each)
    )
    put(home / "boxes.csv", "image,class,x,y,w,h\n" + "".join(rows))
    for n in range(folders):
        put(home / f"images/s{n}/frame.png")


def round_trip(build: Build, grows: str, home: Path, size: int) -> Callable[[], object]:
    """Read the set, place its boxes, and write it again with every tenth box dropped."""
    build(home / "data", *((size, 3) if grows == "folders" else (20, size)))

    def work() -> None:
        boxes = Boxes(read_samples(Source(home / "data", task="boxes")), SILENT)
        labels = boxes.samples.labels
        cleaned = CleanedSet(boxes, np.flatnonzero(np.arange(len(labels)) % 10), labels, SILENT)
        choose_writer("source", boxes.samples)[1](cleaned, Target(home / "out", home / "out", None))

    return work


CASES = {
    f"{build.__name__}, {grows}": (partial(round_trip, build, grows), size)
    for build in (coco, yolo, voc, table)
    for grows, size in (("folders", 300), ("boxes in an image", 200))
}
