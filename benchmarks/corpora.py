"""How well `ilfb gan` cleans a mix of two sets. Purity is the share of good images among the kept.

python benchmarks/corpora.py scrapes
python benchmarks/corpora.py features
python benchmarks/corpora.py discriminator
"""

import argparse
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyarrow as pa
from PIL import Image

from cleanlab_lite import filter_corpus
from cleanlab_lite.arrays import Mask
from cleanlab_lite.selection.loop import FitOutput, Targets
from cleanlab_lite.selection.rules import LowestLoss
from cleanlab_lite.tasks.corpus import scoring as gan
from sets import IMAGES, column, features_of, load, print_table, save, scratch

SETS = {"MNIST": "mnist", "Fashion": "fashion", "flowers": "flowers", "CIFAR": "cifar10_test"}
SETS |= {"aerial": "aerial", "scenes": "scenes"}
LIKES = 20
SEEDS = 3
PAPER = {
    0.9: "91.9, 96.1, 99.2, 100, 100",
    0.8: "76.8, 92.0, 96.1, 99.7, 100",
    0.7: "77.8, 79.1, 85.7, 91.5, 97.0",
}


def mix(folder: Path, good: str, junk: str, share: float, seed: int, size: int) -> pa.Table:
    """Write corpus.parquet and likes.parquet. `truth` is null for junk."""
    rng = np.random.default_rng(seed)
    wanted, other = (load(SETS[name]).slice(0, size + 1000) for name in (good, junk))
    wanted, other = (table.take(rng.permutation(len(table))) for table in (wanted, other))
    size = min(size, int((len(wanted) - LIKES) / share))
    count = int(size * share)
    save(folder / "likes.parquet", wanted.slice(len(wanted) - LIKES))
    parts = [wanted.slice(0, count).select(["image", "truth"])]
    parts.append(other.slice(0, size - count).select(["image"]))
    table = pa.concat_tables(parts, promote_options="default")
    save(folder / "corpus.parquet", table)
    return table


def by_features(good: str, junk: str, share: float, how: str) -> list[object]:
    """The worst of each figure over the seeds."""
    figures, warned = [], 0
    for seed in range(SEEDS):
        with scratch() as folder:
            truth = column(mix(folder, good, junk, share, seed, 2000), "truth")
            options: dict[str, Any] = {
                "--keep": {"keep": round(share - 0.05, 2)},
                "--like": {"like": folder / "likes.parquet"},
            }.get(how, {})
            result = filter_corpus(folder / "corpus.parquet", folder / "out", seed=seed, **options)
        kept, is_good = result.to_pandas().selected.to_numpy(), truth.astype(bool)
        by_class = min(kept[truth == name].mean() for name in set(truth[is_good]))
        figures.append((is_good[kept].mean(), kept[is_good].mean(), by_class))
        warned += any("ambiguous" in warning for warning in result.summary["warnings"])
    names = good if share == 1 else f"{good} + {junk}"
    return [names, f"{share:.0%}", *np.min(figures, axis=0), f"{warned} of {SEEDS}"]


def features() -> None:
    loose, shares = [("MNIST", "Fashion"), ("flowers", "CIFAR")], (0.9, 0.8, 0.7, 0.6)
    tight = [("Fashion", "MNIST"), ("CIFAR", "MNIST")]
    cases = {
        "--keep": [(*pair, share) for pair in loose for share in shares],
        "no options": [(name, name, 1) for name in ("MNIST", "Fashion", "flowers", "CIFAR")]
        + [(*pair, share) for pair in loose for share in shares]
        + [(*pair, share) for pair in tight for share in (0.9, 0.7)],
        "--like": [(*pair, share) for pair in tight + loose for share in (0.9, 0.7, 0.4)],
    }
    header = ("Corpus", "Good", "Purity", "Good kept", "Least kept class", "Warned")
    for how, mixes in cases.items():
        print_table(f"With {how}", header, (by_features(*case, how) for case in mixes))


def scrapes() -> None:
    """Five draws of each size. Their features are computed once, and given as embeddings."""

    @cache
    def vectors(name: str) -> np.ndarray:
        with scratch() as folder:
            rows = load("mnist_test" if name == "MNIST" else SETS[name])[
                : 400 if name == "scenes" else 2000
            ]
            return features_of(save(folder / "set.parquet", rows), 112)

    def draw(good: str, junk: str, share: float, size: int, seed: int) -> list[float]:
        rng, count = np.random.default_rng(seed), round(share * size)
        parts = [rng.permutation(vectors(n))[:k] for n, k in ((good, size - count), (junk, count))]
        with scratch() as folder:
            rows = pa.table({"row": np.arange(size)})
            result = filter_corpus(rows, folder, embeddings=np.concatenate(parts))
        frame = result.to_pandas().assign(junk=np.arange(size) >= size - count)
        pure = frame.groupby("cluster").junk.agg(["mean", "sum"]).query("mean >= 0.95")["sum"]
        warned = any("ambiguous" in warning for warning in result.summary["warnings"])
        rejected, kept = frame.suspect[frame.junk].mean(), frame.selected[~frame.junk].mean()
        return [rejected, kept, warned, pure.nlargest(3).sum() / max(count, 1)]

    def row(good: str, junk: str, share: float) -> list[object]:
        runs = np.array(
            [[draw(good, junk, share, n, s) for s in range(5)] for n in (150, 500, 1400)]
        )
        cells = [
            " / ".join(f"{each.mean():.2f} ({each.min():.2f})" for each in runs[:, :, at])
            for at in (0, 1)
        ]
        names = [f"{junk} among {good}", f"{share:.0%}", cells[0]] if share else [good, "0%", ""]
        shown = f"{runs[:, :, 3].mean():.2f}" if share else ""
        return [*names, cells[1], f"{runs[:, :, 2].sum():.0f} of 15", shown]

    pairs = [
        ("flowers", "CIFAR"),
        ("flowers", "scenes"),
        ("aerial", "flowers"),
        ("Fashion", "MNIST"),
    ]
    cases = [(*pair, share) for pair in pairs for share in (0.05, 0.1, 0.25)]
    cases += [(name, name, 0.0) for name in ("flowers", "aerial", "CIFAR", "Fashion")]
    header = ("Corpus", "Junk", "Junk rejected", "Good kept", "Warned", "Junk in 3 pure clusters")
    print_table("At 150 / 500 / 1,400 images: mean (worst)", header, (row(*c) for c in cases))


def by_discriminator(share: float, seed: int) -> list[object]:
    picks: list[Mask] = []
    update, prepare = LowestLoss.update, gan.make_gan

    def record(rule: LowestLoss, output: FitOutput) -> Targets:
        targets = update(rule, output)
        picks.append(targets.weights > 0)
        return targets

    with (
        scratch() as folder,
        mock.patch.object(LowestLoss, "update", record),
        mock.patch.object(gan, "make_gan", wraps=prepare) as spy,
    ):
        is_good = column(mix(folder, "MNIST", "Fashion", share, seed, 5000), "truth").astype(bool)
        options = {"scorer": "discriminator", "keep": round(share - 0.05, 2), "seed": seed}
        result = filter_corpus(folder / "corpus.parquet", folder / "out", **options)
        if share == 0.8 and seed == 0:
            draw_grids([folder / "out" / f"samples-round-{number}.png" for number in (0, 5)])
    is_good = is_good[spy.call_args.args[0].index.readable.rows]
    *rounds, last = (f"{100 * is_good[pick].mean():.1f}" for pick in picks)
    minutes = f"{result.summary['seconds'] / 60:.1f}"
    return [f"{share:.0%}", seed, ", ".join(rounds), last, PAPER[share], minutes]


def draw_grids(paths: list[Path]) -> None:
    first, last = map(Image.open, paths)
    both = Image.new("L", (2 * first.width + 16, first.height), "white")
    both.paste(first)
    both.paste(last, (first.width + 16, 0))
    both.save(IMAGES / "gan-samples.png", optimize=True)


def discriminator(seeds: list[int]) -> None:
    def rows() -> Iterator[list[object]]:
        return (by_discriminator(share, seed) for seed in seeds for share in (0.7, 0.8, 0.9))

    header = ("Good", "Seed", "Purity in rounds 1 to 5", "In the report", "The paper", "Minutes")
    print_table("MNIST + Fashion, by the discriminator", header, rows())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scorer", choices=["scrapes", "features", "discriminator"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0], help="For the discriminator.")
    arguments = parser.parse_args()
    parts = {"scrapes": scrapes, "features": features}
    parts.get(arguments.scorer, lambda: discriminator(arguments.seeds))()
