"""Wrong regions and broken masks, beside cleanlab on the same probabilities.

python benchmarks/masks.py [accuracy] [broken] [cost]
"""

import io
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import local
from unittest.mock import patch

import numpy as np
import pandas as pd
from cleanlab.segmentation.rank import get_label_quality_scores
from PIL import Image
from sklearn.metrics import average_precision_score

import mask_sets
from cleanlab_lite import scan
from cleanlab_lite.formats.detection.placement import areas, overlaps
from cleanlab_lite.tasks.masks.model import MaskHeads
from cleanlab_lite.tasks.masks.regions import Prediction
from scale import measured
from sets import f1, print_table, scratch
from speed import ILFB

SEEDS = range(3)


def scan_beside_cleanlab(data: Path, out: Path) -> tuple[pd.DataFrame, dict]:
    """The report, with cleanlab's score for what the last fit saw in the column `cleanlab`."""
    confusion, compare, scores, here = Prediction.confusion, MaskHeads._compare, {}, local()

    def scoring(seen: Prediction, mask: np.ndarray):
        probs = np.exp(seen.log_probs[:, mask >= 0])  # Unlabelled cells are left out.
        labels, probs = mask[mask >= 0][None, None], (probs / probs.sum(axis=0))[None, :, None]
        scores[here.row] = get_label_quality_scores(labels, probs, verbose=False)[0][0]
        return confusion(seen, mask)

    def comparing(heads: MaskHeads, weights: np.ndarray, item: tuple):
        here.row = heads.data.rows[item[0]]
        return compare(heads, weights, item)

    with (
        patch.object(Prediction, "confusion", scoring),
        patch.object(MaskHeads, "_compare", comparing),
    ):
        result = scan(data, out)
    return result.to_pandas().assign(cleanlab=pd.Series(scores)), result.summary


def is_located(box: np.ndarray, region: np.ndarray) -> bool:
    """Whether the report's box and the region's have an intersection over union of a half."""
    down, across = np.nonzero(region)
    true = np.array([[across.min(), down.min(), across.max() + 1, down.max() + 1]])
    common = overlaps(box[None], true)[0, 0]
    return bool(2 * common >= areas(box) + areas(true)[0] - common)


def figures(name: str, share: float, seed: int) -> tuple[list[float], str]:
    pairs, planted = mask_sets.plant(name, share, seed)
    with scratch() as home:
        frame, summary = scan_beside_cleanlab(
            mask_sets.write(name, pairs, home / "data"), home / "out"
        )
    wrong, is_broken = frame.id.isin(planted), frame.issues.map(lambda own: "broken_mask" in own)
    found = frame[wrong & frame.suspect]
    located = [is_located(row.box, planted[row.id][0]) for row in found.itertuples()]
    ours, theirs = (
        average_precision_score(wrong, -frame[each].fillna(1)) if planted else np.nan
        for each in ("inlier_prob", "cleanlab")
    )
    rest = np.mean(located) if located else np.nan, frame.suspect[~wrong].mean(), is_broken.mean()
    return [ours, theirs, f1(frame.suspect, wrong) if planted else np.nan, *rest], summary[
        "reliability"
    ]


def accuracy() -> None:
    def rows() -> Iterator[list[object]]:
        for name in mask_sets.SETS:
            for share in (0.2, 0.05, 0):
                runs = [figures(name, share, seed) for seed in (SEEDS if share else [0])]
                means = pd.DataFrame([each for each, _ in runs]).mean().tolist()
                yield [name, f"{share:.0%}", *means, "/".join(sorted({x for _, x in runs}))]

    header = (
        "",
        "Changed",
        "AP",
        "AP: cleanlab",
        "F1",
        "Located",
        "Others flagged",
        "Called broken",
    )
    print_table("One region changed in some masks", (*header, "Reliability"), rows())


def broken() -> None:
    """Two masks of each fault. Another image's mask is a random one, so it may fit quite well."""

    def jpeg(mask: np.ndarray) -> np.ndarray:
        Image.fromarray(mask).save(buffer := io.BytesIO(), "JPEG", quality=90)
        return np.array(Image.open(buffer))

    def smooth(mask: np.ndarray) -> np.ndarray:
        half = Image.fromarray(mask).resize((mask.shape[1] // 2, mask.shape[0] // 2), 0)
        return np.array(half.resize(mask.shape[::-1], Image.Resampling.BILINEAR))

    def row(name: str) -> list[object]:
        pairs, rng, planted = mask_sets.plant(name, 0)[0], np.random.default_rng(0), {}
        others = [mask for *_, mask in pairs]
        faults = {
            "JPEG": jpeg,
            "resized": smooth,
            "empty": np.zeros_like,
            "unknown": lambda mask: np.where(mask == mask.max(), 99, mask).astype(np.uint8),
            "another's": lambda mask: np.array(
                Image.fromarray(others[rng.integers(len(others))]).resize(mask.shape[::-1], 0)
            ),
        }
        for at, kind in zip(rng.permutation(len(pairs)), [*faults] * 4, strict=False):
            pairs[at] = *pairs[at][:2], faults[kind](pairs[at][2])
            planted[f"images/{pairs[at][0]}"] = kind
        with scratch() as home:
            frame = scan(mask_sets.write(name, pairs, home / "data"), home / "out").to_pandas()
        is_broken, kinds = frame.issues.map(lambda own: "broken_mask" in own), frame.id.map(planted)
        flagged = (is_broken | frame.suspect)[kinds == "another's"].sum()
        return [
            name,
            *(is_broken[kinds == x].sum() for x in faults),
            flagged,
            is_broken[kinds.isna()].sum(),
        ]

    header = ("", "JPEG", "Resized", "Empty", "Unknown value", "Another's", "or suspect", "Others")
    print_table("Called broken, of four masks with each fault", header, map(row, mask_sets.SETS))


def write_streets(data: Path, factor: int, copies: int) -> None:
    """With `factor` times the pixels a side, and with further copies that are rolled sideways."""

    def varied() -> Iterator[mask_sets.Pair]:
        for path, content, mask in mask_sets.plant("streets", 0.2)[0]:
            for copy in range(copies):
                both = (np.array(Image.open(io.BytesIO(content))), mask)
                image, own = (
                    np.roll(x, 120 * copy, axis=1).repeat(factor, 0).repeat(factor, 1) for x in both
                )
                Image.fromarray(image).save(buffer := io.BytesIO(), "JPEG", quality=92)
                yield path.replace(".", f"-{copy}."), buffer.getvalue(), own

    mask_sets.write("streets", varied(), data)


def cost() -> None:
    def row(title: str, command: str, data: str, factor: int = 1, copies: int = 1) -> list[object]:
        with scratch() as home:
            with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts at its parent's.
                apart.submit(write_streets, home / "data", factor, copies).result()
            return [title, *measured(home, ILFB, command, data, "-q")]

    runs = [
        ("filter on images/", "filter", "data/images"),
        ("scan", "scan", "data"),
        ("scan, at 16 times the pixels", "scan", "data", 4),
        ("scan, of 4 times the images", "scan", "data", 1, 4),
    ]
    header = ("", "Seconds", "Peak GB")
    print_table("The streets, with an empty cache", header, (row(*each) for each in runs))


if __name__ == "__main__":
    for part in sys.argv[1:] or ("accuracy", "broken", "cost"):
        {"accuracy": accuracy, "broken": broken, "cost": cost}[part]()
