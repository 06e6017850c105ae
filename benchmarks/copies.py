"""Copies and outliers that were planted among the flowers, found by ilfb and by CleanVision.

python benchmarks/copies.py
"""

import contextlib
import io
from pathlib import Path

import numpy as np
import pandas as pd
from cleanvision import Imagelab
from PIL import Image

from cleanlab_lite import scan
from sets import column, load, path_of, print_table, scratch

PLANTED = 50
# The scale, format and quality of a copy.
RECIPES = [
    (0.5, "JPEG", 90),
    (1, "JPEG", 30),
    (0.3, "PNG", 0),
    (1.5, "WEBP", 60),
    (0.7, "JPEG", 50),
]


def write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def write_flowers(root: Path) -> list[str]:
    table = load("flowers")
    names = [f"train/{label}/{row}.jpg" for row, label in enumerate(column(table, "truth"))]
    for name, image in zip(names, table["image"].to_pylist(), strict=True):
        write(root / name, image["bytes"])
    return names


def plant_copies(root: Path, names: list[str]) -> dict[str, tuple[str, str]]:
    """Each copy's name, with its original and the issue that it should get."""
    planted, classes = {}, sorted(path.name for path in (root / "train").iterdir())
    for number, name in enumerate(np.random.default_rng(0).choice(names, PLANTED, replace=False)):
        scale, kind, quality = RECIPES[number % len(RECIPES)]
        image, buffer = Image.open(root / name), io.BytesIO()
        image.resize([round(side * scale) for side in image.size]).save(
            buffer, kind, quality=quality
        )
        issue, label = ("duplicate", "conflict", "leak")[number % 3], name.split("/")[1]
        label = classes[classes.index(label) - 1] if issue == "conflict" else label
        copy = f"{'test' if issue == 'leak' else 'train'}/{label}/copy-{number}.{kind.lower()}"
        write(root / copy, buffer.getvalue())
        planted[copy] = (str(name), issue)
    return planted


def by_cleanvision(root: Path) -> pd.Series:
    kinds = {"exact_duplicates": {}, "near_duplicates": {}}
    with contextlib.redirect_stdout(io.StringIO()):
        lab = Imagelab(data_path=str(root))
        lab.find_issues(kinds, n_jobs=1, verbose=False)
    sets = [paths for kind in kinds for paths in lab.info[kind]["sets"]]
    return pd.Series({str(Path(p).relative_to(root)): n for n, ps in enumerate(sets) for p in ps})


def copies() -> None:
    with scratch() as folder:
        names = write_flowers(folder / "data")
        planted = plant_copies(folder / "data", names)
        report = scan(folder / "data", folder / "out", image_size=112).to_pandas().set_index("id")
        groups = {
            "ilfb": report.duplicate_group.dropna(),
            "CleanVision": by_cleanvision(folder / "data"),
        }
    others, rows = set(names) - {original for original, _ in planted.values()}, []
    for tool, group in groups.items():
        found = [c for c, (o, _) in planted.items() if group.get(c, -1) == group.get(o, -2)]
        right = sum(planted[c][1] in report.issues[c] for c in found) if tool == "ilfb" else "n/a"
        rows.append([tool, len(found), right, f"{len(others & {*group.index})} of {len(others):,}"])
    header = ("", "Grouped with the original", "With the right issue", "Other rows grouped")
    print_table(f"{PLANTED} planted copies", header, rows)


def false_groups() -> None:
    def row(name: str) -> list[str]:
        with scratch() as folder:
            # Copies come from the pixels, so the cheapest backbone will do.
            options = {"backbone": "small-cnn", "epochs": 1, "keep": 1, "rounds": 0}
            summary = scan(path_of(name), folder, label_column="truth", **options).summary
        count = summary["issues"]["duplicate"]
        return [name, f"{count} ({count / summary['samples']:.2%})"]

    print_table("With nothing planted", ("Set", "Rows grouped"), map(row, ("cifar10n", "mnist")))


def outliers() -> None:
    with scratch() as folder:
        names = write_flowers(folder / "data")
        strangers = load("cifar10_test")["image"][100 : 100 + len(names) // 50].to_pylist()
        planted = [f"{Path(names[50 * n]).parent}/cifar-{n}.png" for n in range(len(strangers))]
        for name, image in zip(planted, strangers, strict=True):
            write(folder / "data" / name, image["bytes"])
        issues = scan(folder / "data", folder / "out").to_pandas().set_index("id").issues.map(set)
    outlier, either = (
        issues.map(kinds.intersection).map(bool) for kinds in ({"outlier"}, {"outlier", "label"})
    )
    rows = [
        [title, len(own), outlier[own].sum(), either[own].sum()]
        for title, own in (("CIFAR", planted), ("flowers", names))
    ]
    print_table("2% CIFAR among the flowers", ("", "Images", "outlier", "outlier or label"), rows)


if __name__ == "__main__":
    copies()
    false_groups()
    outliers()
