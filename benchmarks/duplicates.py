"""Copies that were planted in a set, found by ilfb, by imagededup and by CleanVision.

python benchmarks/duplicates.py [planted] [unplanted] [camera]
"""

import contextlib
import io
import logging
import os
import sys
import time
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from cleanvision import Imagelab
from imagededup.methods import PHash
from PIL import Image

from cleanlab_lite.commands.scan import run_scan
from cleanlab_lite.images.folds import connected_groups
from cleanlab_lite.progress import Advance, Progress
from cleanlab_lite.run import Run
from cleanlab_lite.settings import ModelConfig, SelectionConfig, Source
from edits import EDITS, ENCODINGS, encoded
from sets import column, load, path_of, print_table, scratch

EDITED, REENCODED = 200, 50


class Stopwatch(Progress):
    """Adds up the time that a scan spends on copies."""

    seconds = 0.0

    @contextlib.contextmanager
    def task(self, title: str, total: int | None = None, unit: str = "") -> Iterator[Advance]:
        start = time.monotonic()
        yield lambda count: None
        self.seconds += (time.monotonic() - start) * title.endswith("duplicates")


def timed_scan(source: Source, out: Path) -> tuple[pd.DataFrame, float, float]:
    """The default scan's report, its seconds, and the seconds of those that went on copies."""
    result = run_scan(Run(source, out, ModelConfig(), SelectionConfig(), watch := Stopwatch()))
    return result.to_pandas().set_index("id"), result.summary["seconds"], watch.seconds


def plant(name: str, root: Path, count: int, edited: int) -> dict[str, tuple[str, str]]:
    """Write `count` rows of a set with copies among them. Gives each copy's original and kind."""
    table, rng, planted = load(name)[:count], np.random.default_rng(1), {}
    names = [f"{label}/{row}.jpg" for row, label in enumerate(column(table, "truth"))]
    for each, image in zip(names, table["image"].to_pylist(), strict=True):
        (root / each).parent.mkdir(parents=True, exist_ok=True)
        (root / each).write_bytes(image["bytes"])
    for number, original in enumerate(
        rng.choice(names, edited + REENCODED, replace=False).tolist()
    ):
        image, edit = Image.open(root / original).convert("RGB"), EDITS[number % len(EDITS)]
        copy = f"{Path(original).parent}/copy-{number}.jpg"
        if number < edited:
            content, kind = encoded(edit(image, rng)), edit.__name__
        else:
            content, kind = encoded(image, *ENCODINGS[number % len(ENCODINGS)]), "re-encoded"
        (root / copy).write_bytes(content)
        planted[copy] = original, kind
    return planted


def grouped(sets: list[list[str]]) -> dict[str, int]:
    """A number for each name, shared by the names that `sets` connect."""
    number = {name: at for at, name in enumerate({name for names in sets for name in names})}
    pairs = [(number[names[0]], number[name]) for names in sets for name in names]
    groups = connected_groups(len(number), np.array(pairs, dtype=int).reshape(-1, 2).T)
    return dict(zip(number, groups.tolist(), strict=True))


def by_cleanvision(root: Path) -> dict[str, int]:
    kinds = {"exact_duplicates": {}, "near_duplicates": {}}
    with contextlib.redirect_stdout(quiet := io.StringIO()), contextlib.redirect_stderr(quiet):
        lab = Imagelab(data_path=str(root))
        lab.find_issues(kinds, n_jobs=1, verbose=False)
    sets = (paths for kind in kinds for paths in lab.info[kind]["sets"])
    return grouped([[str(Path(path).relative_to(root)) for path in paths] for paths in sets])


def by_imagededup(root: Path) -> dict[str, int]:
    """Its perceptual hash, at the default distance."""
    logging.disable(logging.INFO)
    warnings.filterwarnings("ignore", module="imagededup")
    hasher = PHash(verbose=False)
    pixels = ((p, np.asarray(Image.open(p).convert("RGB"))) for p in root.glob("*/*"))
    hashes = {str(p.relative_to(root)): hasher.encode_image(image_array=a) for p, a in pixels}
    found = hasher.find_duplicates(encoding_map=hashes, num_dist_workers=0)
    return grouped([[name, *others] for name, others in found.items() if others])


def planted() -> None:
    def rows() -> Iterator[list[object]]:
        for name, count, edited in (
            ("flowers", 1500, EDITED),
            ("aerial", 1500, EDITED),
            ("cifar10n", 2000, 0),
        ):
            with scratch() as folder:
                copies = plant(name, root := folder / "data", count, edited)
                ours = timed_scan(Source(root), folder / "out")[0].duplicate_group.dropna()
                tools = {"ilfb": ours.to_dict(), "imagededup": by_imagededup(root)}
                tools["CleanVision"] = by_cleanvision(root)
            sizes = Counter(kind for _, kind in copies.values())
            for tool, group in tools.items():
                found = Counter(
                    kind for c, (o, kind) in copies.items() if group.get(c, -1) == group.get(o, -2)
                )
                others = len(group) - len(set(group.values())) - found.total()
                recall = (found.total() - found["re-encoded"]) / edited if edited else ""
                each = [f"{found[e.__name__]}/{sizes[e.__name__]}" if edited else "" for e in EDITS]
                yield [name, tool, recall, *each, f"{found['re-encoded']}/{REENCODED}", others]

    kinds = [edit.__name__ for edit in EDITS]
    header = ("Set", "Tool", "Recall on edits", *kinds, "re-encoded", "Other rows joined")
    print_table("Planted copies that are grouped with their original", header, rows())


def unplanted() -> None:
    def row(name: str) -> list[object]:
        with scratch() as folder, mock.patch.dict(os.environ, ILFB_CACHE=str(folder / "cache")):
            source = Source(path_of(name), label_column="truth")
            report, seconds, on_copies = timed_scan(source, folder / "out")
        count = Counter(issue for issues in report.issues for issue in issues)
        share = f"{on_copies / (seconds - on_copies):.1%}"
        return [
            name,
            len(report),
            count["duplicate"],
            count["near_duplicate"],
            round(seconds),
            share,
        ]

    header = ("Set", "Images", "duplicate", "near_duplicate", "Seconds", "Added by copies")
    print_table("Cold scans, with nothing planted", header, map(row, ("flowers", "cifar10_test")))


def camera() -> None:
    """Frames of one background, each with a small subject of its own."""
    background = Image.open(io.BytesIO(load("flowers")["image"][0].as_py()["bytes"])).resize(
        (224, 224)
    )
    table, rng = load("cifar10n"), np.random.default_rng(0)

    def row(count: int) -> list[object]:
        with scratch() as folder:
            for number, each in enumerate(table[:count].to_pylist()):
                frame, subject = background.copy(), Image.open(io.BytesIO(each["image"]["bytes"]))
                frame.paste(subject, tuple(rng.integers(0, 192, 2)))
                (folder / "data" / each["truth"]).mkdir(parents=True, exist_ok=True)
                frame.save(folder / "data" / each["truth"] / f"{number}.jpg", quality=85)
            report, seconds, on_copies = timed_scan(Source(folder / "data"), folder / "out")
        joined = [int(report[name].notna().sum()) for name in ("copy_group", "duplicate_group")]
        return [count, *joined, round(seconds), round(on_copies)]

    header = ("Frames", "Copies", "Copies or edited copies", "Seconds", "Of those, on copies")
    print_table("Frames of one camera", header, map(row, (1000, 5000)))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("planted", "unplanted", "camera"):
        {"planted": planted, "unplanted": unplanted, "camera": camera}[part]()
