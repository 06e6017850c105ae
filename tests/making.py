"""Make the images and data sets that the tests run on."""

import hashlib
import io
import json
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tifffile
from PIL import Image, ImageDraw

import ilfb_samples

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("ILFB_SHARED", ROOT.parent / "shared"))
ILFB = Path(sys.executable).with_name("ilfb")
SMALL = ("--image-size", 112)
"""The real backbone, at its usual size."""
NO_NAMES = "--text-model none"
"""For a test of something else, on images that CLIP has not seen in another test. It is slow."""


def words_of(*parts):
    """A command line. Text is split at spaces, as a shell would, and a path is one word."""
    return [
        word for part in parts for word in (part.split() if isinstance(part, str) else [str(part)])
    ]


def shared(name):
    if not (SHARED / name).exists():
        pytest.skip(f"needs {name}, in the folder that ILFB_SHARED names")
    return SHARED / name


def photo(seed, size=(96, 64)):
    """A smooth colour pattern that is like no other seed's."""
    coarse = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def scene(seed, size=(200, 150)):
    """A `photo` with shapes on it, which has the detail that proves an edited copy."""
    rng, image = np.random.default_rng(seed), photo(seed, size)
    for _ in range(40):
        corner, colour = rng.random(2) * size, tuple(rng.integers(30, 200, 3))
        box = (*corner, *(corner + rng.uniform(0.03, 0.2, 2) * size))
        getattr(ImageDraw.Draw(image), rng.choice(["ellipse", "rectangle"]))(box, fill=colour)
    return image


def encoded(image, kind="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def tiff(values, **options):
    tifffile.imwrite(buffer := io.BytesIO(), values, **options)
    return buffer.getvalue()


def static(count):
    """Files of grey pixel noise."""
    pixels = np.random.default_rng(0).integers(0, 256, (count, 28, 28), np.uint8)
    return {f"{n}.png": encoded(Image.fromarray(each)) for n, each in enumerate(pixels)}


def write_tree(root, files):
    """`files` maps paths to bytes. A list of paths gets a different picture for each."""
    if not isinstance(files, dict):
        files = {name: encoded(photo(seed)) for seed, name in enumerate(files)}
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)
    return root


def contents(root):
    """Every file below `root` with the hash of its bytes."""
    files = (path for path in root.rglob("*") if path.is_file())
    return {str(p.relative_to(root)): hashlib.sha256(p.read_bytes()).hexdigest() for p in files}


@cache
def clothes():
    """The demo's images as PNG bytes, by their true class."""
    truth = pd.read_csv(ilfb_samples.PLANTED).set_index("id").truth
    found = {}
    for row in pq.read_table(ilfb_samples.MANIFEST).to_pylist():
        name = truth.get(row["image"]["path"], row["label"])
        found.setdefault(name, []).append(row["image"]["bytes"])
    return found


def wardrobe(start=0, stop=30, wrong=0, prefix="", names=("bag", "sneaker", "trouser")):
    """Files for class folders. The first `wrong` of each class lie in the next class's folder."""
    files = {}
    for place, name in enumerate(names):
        for number in range(start, stop):
            folder = names[(place + 1) % len(names)] if number - start < wrong else name
            files[f"{prefix}{folder}/{name}-{number}.png"] = clothes()[name][number]
    return files


def arrows(count=40, wrong=3):
    """Class folders of drawings that differ only in where they point, which DINOv2 hardly sees."""
    rng, files, names = np.random.default_rng(0), {}, ("right", "up", "left", "down")
    for place, name in enumerate(names):
        for number in range(count):
            image = Image.new("L", (64, 64), "white")
            points = np.array([(14, 12), (50, 32), (14, 52)]) + rng.integers(-9, 10, (3, 2))
            ImageDraw.Draw(image).line([*map(tuple, points)], width=int(rng.integers(1, 6)))
            folder = names[(place + 1 + number) % 4] if number < wrong else name
            files[f"{folder}/{name}-{number}.png"] = encoded(image.rotate(90 * place))
    return files


def misplaced(names):
    return {name for name in names if not Path(name).name.startswith(Path(name).parent.name)}


def blobs(sizes, seed=0, spread=0.5, width=24):
    """Features around one centre for each class, and the classes' numbers."""
    rng = np.random.default_rng(seed)
    truth = np.repeat(np.arange(len(sizes)), sizes)
    centres = rng.normal(size=(len(sizes), width))
    return centres[truth] + spread * rng.normal(size=(len(truth), width)), truth


def with_embeddings(folder, features, labels, **columns):
    """Write a manifest with no images, and give the arguments that scan it."""
    pq.write_table(pa.table({"label": [*map(str, labels)], **columns}), folder / "rows.parquet")
    np.save(folder / "rows.npy", features)
    return folder / "rows.parquet", "--embeddings", folder / "rows.npy"


def report_of(out):
    return pd.read_parquet(Path(out) / "report.parquet").set_index("id")


def summary_of(out):
    return json.loads((Path(out) / "summary.json").read_text())


def suspects_of(out):
    report = report_of(out)
    return set(report.index[report.suspect])


def decide(path, out, choices, **more):
    """Write decisions on the report in `out`. A choice is an action, or the new label."""
    report, lines = report_of(out), []
    for name, choice in choices.items():
        action, label = (
            (choice, "") if choice in ("confirm", "keep", "drop") else ("relabel", choice)
        )
        lines.append((name, report.sha256[name], action, label, report.label[name]))
    frame = pd.DataFrame(lines, columns=["id", "sha256", "decision", "label", "given_label"])
    frame.assign(**more).to_csv(path, index=False)


def fill_in(path, choices):
    """Type decisions into suspects.csv or audit.csv. A choice is as for `decide`, or empty."""
    frame = pd.read_csv(path, dtype=str, keep_default_na=False).set_index("id")
    column = "new_label" if "new_label" in frame else "label"
    for name, choice in choices.items():
        is_action = choice in ("", "confirm", "keep", "drop")
        frame.loc[name, ["decision", column]] = (choice, "") if is_action else ("relabel", choice)
    frame.to_csv(path)


def annotated(report, name, *choices):
    """A task as Label Studio exports it, with an annotation for each of `choices`."""
    data = {"sample_id": name, "sha256": report.sha256[name], "label": report.label[name]}
    values = ({"choices": each if isinstance(each, list) else [each]} for each in choices)
    annotations = [
        {"result": [{"value": value}], "updated_at": f"2026-01-0{day}"}
        for day, value in enumerate(values, start=1)
    ]
    return {"data": data, "annotations": annotations}


def f1(flagged, wrong):
    return 2 * np.sum(flagged & wrong) / (np.sum(flagged) + np.sum(wrong))


def flags(frame):
    return dict(zip(frame.sha256, frame.inlier_prob.round(6), strict=True))


def files_in(folder):
    return {name: (folder / name).read_bytes() for name in contents(folder)}
