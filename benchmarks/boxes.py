"""Wrong classes and empty boxes in real detection sets, beside cleanlab on the same crops.

python benchmarks/boxes.py [accuracy] [time]
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.metrics import average_precision_score

import peers
from cleanlab_lite import scan
from cleanlab_lite.formats.detection.crops import Boxes
from cleanlab_lite.formats.detection.placement import areas, overlaps
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.sources.files import read_file
from cleanlab_lite.progress import SILENT
from cleanlab_lite.scoring.prepare.data import load_extractor
from cleanlab_lite.settings import ModelConfig, Source
from sets import DATA, f1, print_table, scratch
from speed import timed_scan

SETS = ("aquarium_yolo", "blood_voc")


def plant(name: str, folder: Path, swapped: float = 0, empty: float = 0) -> dict[str, str]:
    """Write a set as YOLO, with planted faults. Gives the kind of each by its row's id."""
    boxes = Boxes(read_samples(Source(DATA / f"{name}.zip")), SILENT)
    layout, rng, planted = boxes.layout, np.random.default_rng(0), {}
    classes, every = layout.classes, np.array([each for each in boxes.shares if each])
    for number, image in enumerate(layout.images):
        if boxes.headers[number] is None:
            continue
        own = [
            (shares, classes.index(n))
            for shares, n in boxes.overlay(boxes.rows_of(number)[0]).outlines
            if shares
        ]
        path, lines = Path(image.split or "train", "images", image.place[-1]), []
        for shares, label in own:
            if rng.random() < swapped:
                label = (label + rng.integers(1, len(classes))) % len(classes)
                planted[f"{path}#{len(lines)}"] = "swapped"
            lines.append((label, np.array(shares)))
        real = np.reshape([shares for shares, _ in own], (-1, 4))
        for _ in range(rng.binomial(len(own), empty)):
            sizes = np.diff(rng.choice(every, 50).reshape(-1, 2, 2), axis=1)[:, 0]
            tries = np.c_[starts := rng.random((50, 2)) * (1 - sizes), starts + sizes]
            if (free := overlaps(tries, real).sum(axis=1) < 0.05 * areas(tries)).any():
                planted[f"{path}#{len(lines)}"] = "empty"
                label = classes.index(rng.choice([*filter(None, boxes.samples.labels)]))
                lines.append((label, tries[free.argmax()]))
        labels = folder / path.parent.with_name("labels") / f"{path.stem}.txt"
        for each in (folder / path, labels):
            each.parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(read_file(layout.root.joinpath(*image.place)))
        cells = ([n, *(c[:2] + c[2:]) / 2, *(c[2:] - c[:2])] for n, c in lines)
        labels.write_text("".join(" ".join(map(str, each)) + "\n" for each in cells))
    (folder / "data.yaml").write_text(f"names: {classes}")
    return planted


def scanned(name: str, with_peer: bool = False, **faults: float):
    with scratch() as home:
        planted = plant(name, home / "data", **faults)
        frame = scan(home / "data", home / "out").to_pandas()
        frame = frame.assign(planted=frame.id.map(planted))[frame.status == "ok"]
        if not with_peer:
            return frame
        boxes = Boxes(read_samples(Source(home / "data")), SILENT)
        features = load_extractor(ModelConfig(), SILENT).extract(boxes, frame.index.to_numpy(), 112)
    tries = peers.by_heads(features, frame.label.to_numpy(), 0, frame.image_id.to_numpy())
    return frame, max(f1(each.flagged, frame.planted.notna()) for each in tries["cleanlab"])


def accuracy() -> None:
    def row(name: str) -> list[object]:
        frame, peer = scanned(name, True, swapped=0.1)
        wrong, clean, extra = frame.planted.notna(), scanned(name), scanned(name, empty=0.05)
        empty = extra[extra.planted.notna()]
        shares = (
            clean.suspect,
            empty.suspect,
            empty.off_topic_prob > 0.5,
            extra.suspect[extra.planted.isna()],
        )
        ours = (
            average_precision_score(wrong, -frame.inlier_prob.fillna(1)),
            f1(frame.suspect, wrong),
        )
        return [name, *ours, peer, *(f"{each.mean():.1%}" for each in shares)]

    header = ("", "AP", "F1", "F1: cleanlab", "Flagged of a clean set", "Flagged of empty boxes")
    header += ("As empty", "Flagged beside them")
    print_table("10% of classes swapped, none, and 5% empty boxes added", header, map(row, SETS))
    with scratch() as out:
        print(
            "The boards' reliability:", scan(DATA / "boards_coco.zip", out).summary["reliability"]
        )


def time() -> None:
    """Against the same crops as a classification set."""
    with scratch() as detection, scratch() as crops:
        plant(SETS[0], detection / "data", swapped=0.1)
        boxes = Boxes(read_samples(Source(detection / "data")), SILENT)
        for row, pixels in boxes.pixels(boxes.box_rows(), 112):
            path = crops / "data" / boxes.samples.labels[row] / f"{row}.jpg"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path)
        lines = [
            (n, f"{timed_scan(home, 'cpu'):.0f}")
            for n, home in (("boxes", detection), ("crops", crops))
        ]
    print_table("A cold scan of the aquarium set", ("", "Seconds"), lines)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("accuracy", "time"):
        {"accuracy": accuracy, "time": time}[part]()
