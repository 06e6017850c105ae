"""The papers' CIFAR set-ups, for a GPU. TRAIN and TEST are the full sets, as parquet.

python benchmarks/cifar.py {wrn16,wrn28,resnet18} TRAIN TEST --label-column NAME
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from timm.models import BasicBlock, ResNet, generate_default_cfgs, register_model
from torch import Tensor, nn

from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.stream import read_bytes
from cleanlab_lite.settings import Source
from sets import corrupt, print_table, save, scratch
from training import four_ways

PAIRS = [("pair", good) for good in (0.6, 0.7, 0.8, 0.9)]
SET_UPS: dict[str, tuple[dict[str, Any], list[tuple[str, float]]]] = {
    "wrn16": ({"backbone": "cifar_wrn_16_10", "batch_size": 256}, PAIRS),
    "wrn28": ({"backbone": "cifar_wrn_28_10", "batch_size": 64}, PAIRS),
    "resnet18": ({"backbone": "cifar_resnet18", "batch_size": 128}, [("random", 0.55)]),
}
default_cfgs = generate_default_cfgs(
    {options["backbone"]: {"input_size": (3, 32, 32)} for options, _ in SET_UPS.values()}
)


class WideBlock(nn.Module):
    def __init__(self, before: int, after: int, stride: int, dropout: float) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.BatchNorm2d(before), nn.ReLU())
        self.rest = nn.Sequential(
            nn.Conv2d(before, after, 3, stride, 1, bias=False),
            nn.BatchNorm2d(after),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Conv2d(after, after, 3, 1, 1, bias=False),
        )
        self.widen = nn.Conv2d(before, after, 1, stride, bias=False) if before != after else None

    def forward(self, maps: Tensor) -> Tensor:
        active = self.first(maps)
        return self.rest(active) + (self.widen(active) if self.widen else maps)


def wide_resnet(depth: int, classes: int, dropout: float) -> nn.Module:
    layers: list[nn.Module] = [nn.Conv2d(3, 16, 3, 1, 1, bias=False)]
    for before, width, stride in ((16, 160, 1), (160, 320, 2), (320, 640, 2)):
        layers.append(WideBlock(before, width, stride, dropout))
        layers += [WideBlock(width, width, 1, dropout) for _ in range((depth - 4) // 6 - 1)]
    pool = (nn.BatchNorm2d(640), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    return nn.Sequential(*layers, *pool, nn.Linear(640, classes))


@register_model
def cifar_wrn_16_10(num_classes: int, **_: object) -> nn.Module:
    return wide_resnet(16, num_classes, 0)


@register_model
def cifar_wrn_28_10(num_classes: int, **_: object) -> nn.Module:
    return wide_resnet(28, num_classes, 0.3)


@register_model
def cifar_resnet18(num_classes: int, **_: object) -> nn.Module:
    model = ResNet(BasicBlock, (2, 2, 2, 2), num_classes)
    model.conv1, model.maxpool = nn.Conv2d(3, 64, 3, 1, 1, bias=False), nn.Identity()
    return model


def read(path: Path, label_column: str, smoke: bool) -> tuple[pa.Table, np.ndarray]:
    samples = read_samples(Source(path, label_column=label_column))
    table, truth = (
        pa.table({"image": [*map(read_bytes, samples.locations())]}),
        np.array(samples.labels),
    )
    if smoke:
        rows = np.concatenate([np.flatnonzero(truth == name)[:6] for name in np.unique(truth)[:2]])
        return table.take(rows), truth[rows]
    return table, truth


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set_up", choices=SET_UPS)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--label-column", default="label")
    parser.add_argument("--smoke", action="store_true", help="A few steps on 12 images.")
    arguments = parser.parse_args()
    options, cells = SET_UPS[arguments.set_up]
    options = options | {"epochs": 80}
    if arguments.smoke:
        # So short a training doubts every label, and would drop them all.
        options |= {"epochs": 1, "rounds": 1, "batch_size": 6, "on_suspect": "weight"}
        cells = cells[:1]
    table, truth = read(arguments.train, arguments.label_column, arguments.smoke)
    test_table, test_truth = read(arguments.test, arguments.label_column, arguments.smoke)
    with scratch() as folder:
        test = save(folder / "test.parquet", test_table, truth=test_truth)

        def row(kind: str, good: float) -> list[str]:
            labels = corrupt(truth, 1 - good, kind)
            return [
                kind,
                f"{good:.0%}",
                *four_ways(table, labels, labels == truth, test, **options),
            ]

        header = ("Errors", "Good", "As given", "ILFB", "RLVI", "Oracle")
        print_table(options["backbone"], header, (row(*cell) for cell in cells))


if __name__ == "__main__":
    main()
