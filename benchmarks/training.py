"""What cleaning gains in test accuracy: with a head, and from scratch as in the ILFB paper.

python benchmarks/training.py [PART ...]
"""

import argparse
import io
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pyarrow as pa
import torch
from PIL import Image
from sklearn.metrics import average_precision_score

import peers
from cleanlab_lite import scan, train
from cleanlab_lite.arrays import l2_normalize
from cleanlab_lite.images.memmap import center_and_normalize
from cleanlab_lite.scoring.class_scorer import ClassScorer
from cleanlab_lite.selection.rules import EpochWeights
from cleanlab_lite.selection.scores import SampleScores
from cleanlab_lite.vision.training import trainer
from sets import IMAGES, column, corrupt, features_of, load, path_of, print_table, save, scratch

MNIST_ROWS = 3000
SCRATCH: dict[str, Any] = {"backbone": "small-cnn"}
PAPER = {
    ("pair", 0.6): "70.3, 90.0, 94.3",
    ("pair", 0.7): "86.0, 92.1, 94.5",
    ("pair", 0.8): "92.6, 94.3, 94.6",
    ("pair", 0.9): "93.9, 94.4, 94.9",
    ("random", 0.3): "82.7, 87.9",
    ("random", 0.5): "90.6, 91.8",
}


def accuracy(
    table: pa.Table, labels: np.ndarray, test: Path, rows: Any = ..., **options: Any
) -> str:
    """Train on `rows`, and test on the column `truth` of `test`."""
    with scratch() as folder:
        rows = np.arange(len(table))[rows]
        data = save(folder / "set.parquet", table.take(rows), label=labels[rows])
        result = train(data, folder / "model", eval=test, eval_label_column="truth", **options)
    return f"{100 * result.summary['accuracy']:.2f}"


def head() -> None:
    table, test = load("cifar10n"), path_of("cifar10_test")
    features = features_of(path_of("cifar10n"), 112)

    def row(name: str) -> Iterator[str]:
        labels = column(table, name)

        def on(rows: Any) -> str:
            return accuracy(table, labels, test, rows, on_suspect="keep")

        yield from (name, on(...))
        yield max(on(~f.flagged) for f in peers.by_heads(features, labels, 0)["cleanlab"][:2])
        with scratch() as folder:
            report = scan(save(folder / "set.parquet", table, label=labels), folder / "out").out
            for way in ("drop", "weight", "relabel"):
                yield accuracy(table, labels, test, report=report, on_suspect=way)
        yield on(labels == column(table, "truth"))

    header = (
        "Labels",
        "As given",
        "cleanlab's flags dropped",
        "drop",
        "weight",
        "relabel",
        "Oracle",
    )
    print_table(
        "A head on cifar10n", header, ([*row(n)] for n in ("truth", "aggre", "worst", "pair40"))
    )


def long_tail(name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Training rows in up to 13 classes of 100 down to 1, and as many test rows for each class."""
    rng, truth = np.random.default_rng(seed), column(load(name), "truth")
    classes = rng.permutation(np.unique(truth))[:13]
    members = [rng.permutation(np.flatnonzero(truth == each)) for each in classes]
    tested = min(min(map(len, members)) // 3, 50)
    sizes = np.geomspace(100, 1, len(classes)).round().astype(int)
    training = [own[tested : tested + size] for own, size in zip(members, sizes, strict=True)]
    return np.concatenate(training), np.concatenate([own[:tested] for own in members])


def nearest_centre(features: np.ndarray, labels: np.ndarray, tested: np.ndarray) -> np.ndarray:
    """The class whose mean has the highest cosine with each of the features `tested`."""
    names = np.unique(labels)
    centres = np.stack([l2_normalize(features[labels == each]).mean(axis=0) for each in names])
    return names[(tested @ l2_normalize(centres).T).argmax(axis=1)]


def rare_classes() -> None:
    def measure(name: str, seed: int) -> list[float]:
        table, (rows, tested) = load(name), long_tail(name, seed)
        truth, features = column(table, "truth"), features_of(path_of(name), 112)
        centres = (
            100 * np.mean(nearest_centre(each[rows], truth[rows], each[tested]) == truth[tested])
            for each in (features, center_and_normalize(features, rows))
        )
        with scratch() as folder:
            test = save(folder / "test.parquet", table.take(tested), truth=truth[tested])
            ways = ({"on_suspect": "keep"}, {})
            return [*centres, *(float(accuracy(table, truth, test, rows, **way)) for way in ways)]

    def row(name: str) -> list[str]:
        means = np.mean([measure(name, seed) for seed in range(3)], axis=0)
        return [name, *(f"{each:.1f}" for each in means)]

    names = ("cifar100", "cifar100n_25", "cifar10n", "flowers", "labelme", "fashion", "aerial")
    header = ("Set", "Nearest centre", "The same, centred", "train, as given", "train")
    print_table("Classes of 100 down to 1 image", header, map(row, names))


def noisy_mnist(kind: str, good: float) -> tuple[pa.Table, np.ndarray, np.ndarray]:
    table = load("mnist").slice(0, MNIST_ROWS)
    labels = corrupt(column(table, "truth"), 1 - good, kind)
    return table, labels, labels == column(table, "truth")


def four_ways(
    table: pa.Table,
    labels: np.ndarray,
    right: np.ndarray,
    test: Path,
    rounds: int | None = None,
    **options: Any,
) -> list[str]:
    """As given, ILFB at the true share less 0.05, RLVI, and the oracle with as many updates."""
    plain = options | {"on_suspect": "keep"}
    longer = {"epochs": round(options["epochs"] / right.mean())} if "epochs" in options else {}
    return [
        accuracy(table, labels, test, **plain),
        accuracy(table, labels, test, keep=round(right.mean() - 0.05, 2), rounds=rounds, **options),
        accuracy(table, labels, test, rounds=rounds, **options),
        accuracy(table, labels, test, right, **plain | longer),
    ]


def mnist() -> None:
    rows = (
        [
            kind,
            f"{good:.0%}",
            *four_ways(*noisy_mnist(kind, good), path_of("mnist_test"), **SCRATCH),
            paper,
        ]
        for (kind, good), paper in PAPER.items()
    )
    header = (
        "Errors",
        "Good",
        "As given",
        "ILFB",
        "RLVI",
        "Oracle",
        "The paper: as given, ILFB, oracle",
    )
    print_table("small-cnn on MNIST", header, rows)


def variants() -> None:
    def rows() -> Iterator[list[str]]:
        (table, labels, _), test = noisy_mnist("pair", 0.6), path_of("mnist_test")
        yield ["10 rounds", accuracy(table, labels, test, keep=0.55, rounds=10, **SCRATCH)]
        with scratch() as folder:
            data = save(folder / "set.parquet", table, label=labels)
            report = scan(data, folder / "out", keep=0.55, folds=2, **SCRATCH).out
            dropped = accuracy(table, labels, test, report=report, on_suspect="drop", **SCRATCH)
        yield ["5 rounds of held-out losses, in 2 folds", dropped]

    print_table("ILFB at 60% good", ("Variant", "Accuracy"), rows())


def whole_scans() -> None:
    def row(title: str, table: pa.Table, labels: np.ndarray, **options: Any) -> list[object]:
        started, wrong = time.monotonic(), labels != column(table, "truth")
        with scratch() as folder:
            data = save(folder / "set.parquet", table, label=labels)
            frame = scan(data, folder / "out", tune="full", **options).to_pandas()
        ranking = average_precision_score(wrong, -frame.inlier_prob)
        return [
            title,
            1 - wrong[frame.selected].mean(),
            ranking,
            f"{time.monotonic() - started:.0f}",
        ]

    def rows() -> Iterator[list[object]]:
        digits, flowers = noisy_mnist("pair", 0.7)[:2], load("flowers")
        yield row("MNIST, small-cnn", *digits, keep=0.65, folds=1, **SCRATCH)
        yield row(
            "flowers, resnet18",
            flowers,
            column(flowers, "sym10"),
            backbone="resnet18",
            image_size=64,
        )

    print_table(
        "scan --tune full", ("Set", "Selected rows that are right", "AP", "Seconds"), rows()
    )


def truncation() -> None:
    """The slides' method alone: no selection first, and no augmentation, so that it memorises."""
    table, labels, _ = noisy_mnist("random", 0.55)
    test = load("mnist_test").slice(0, 2000)
    opened = (Image.open(io.BytesIO(image["bytes"])) for image in test["image"].to_pylist())
    pixels = np.stack([image.convert("RGB") for image in opened])
    inputs = torch.from_numpy(pixels / np.float32(127.5) - 1).permute(0, 3, 1, 2)
    train_epoch, curves = trainer.Trainer.train_epoch, {}

    def all_inliers(scorer: Any, *_: object) -> SampleScores:
        return SampleScores.all_inliers(len(scorer.data.index.readable))

    for name in ("plain training", "RLVI", "RLVI with truncation"):
        curves[name] = []

        def and_test(self: trainer.Trainer, *arguments: Any, name: str = name) -> None:
            train_epoch(self, *arguments)
            with torch.no_grad():
                logits = self.model.eval()(inputs.to(next(self.model.parameters()).device)).cpu()
            curves[name].append(
                100 * np.mean(logits.argmax(1).numpy() == column(test, "truth").astype(int))
            )

        with ExitStack() as stack, scratch() as folder:
            stack.enter_context(mock.patch.object(trainer, "augment", lambda images: images))
            stack.enter_context(mock.patch.object(trainer.Trainer, "train_epoch", and_test))
            stack.enter_context(mock.patch.object(ClassScorer, "score", all_inliers))
            if name == "RLVI":
                stack.enter_context(
                    mock.patch.object(EpochWeights, "_accuracy_fell", return_value=False)
                )
            data, way = (
                save(folder / "set.parquet", table, label=labels),
                "drop" if "RLVI" in name else "keep",
            )
            train(data, folder / "model", epochs=40, on_suspect=way, **SCRATCH)

    figure, panel = plt.subplots(figsize=(6, 3.6), layout="constrained")
    for name, curve in curves.items():
        panel.plot(range(1, len(curve) + 1), curve, label=name)
    panel.set(xlabel="Epoch", ylabel="Test accuracy (%)", title="MNIST, 45% random labels")
    panel.legend(frameon=False)
    figure.savefig(IMAGES / "truncation.png", dpi=100)
    rows = ([name, f"{max(curve):.1f}", f"{curve[-1]:.1f}"] for name, curve in curves.items())
    print_table("Test accuracy at 45% random noise", ("", "Best epoch", "Last epoch"), rows)


PARTS = {
    part.__name__: part for part in (head, rare_classes, mnist, variants, whole_scans, truncation)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    for part in parser.parse_args().parts:
        PARTS[part]()
