"""Faults of a whole set, new splits, and images of no class: docs/trust.md.

python benchmarks/faults.py [clean planted scans frames unknown]

`clean` scores each set once, and then runs the tests alone on other splits, rows and names.
"""

import io
import sys
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance

from cleanlab_lite import export, filter_corpus, scan, train
from cleanlab_lite.commands.full_scan import prepare_scan
from cleanlab_lite.commands.predict import run_predict
from cleanlab_lite.formats.class_names import class_words
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.progress import SILENT
from cleanlab_lite.run import Run
from cleanlab_lite.scoring.set_issues.evidence import Evidence
from cleanlab_lite.scoring.set_issues.misnamed import find_misnamed
from cleanlab_lite.scoring.set_issues.shifts import find_shifts
from cleanlab_lite.scoring.set_issues.shortcuts import find_shortcuts
from cleanlab_lite.settings import ModelConfig, SelectionConfig, Source
from sets import DATA, column, load, path_of, print_table, save, scratch

PHOTOS = ("flowers", "pets", "labelme", "cifar10_test", "cifar100n_25", "cifar100", "aerial")
TRIALS, PAIRS, SMALL = 20, 45, 30
PLANTS: dict[str, Callable[[Image.Image], tuple[Image.Image, str, int]]] = {
    "size": lambda x: (x.resize((x.width * 3 // 5, x.height * 3 // 5)), "JPEG", 90),
    "shape": lambda x: (x.crop((0, 0, x.height * 3 // 5, x.height)), "JPEG", 90),
    "file format": lambda x: (x, "PNG", 90),
    "compression": lambda x: (x, "JPEG", 50),
    "greyness": lambda x: (x.convert("L"), "JPEG", 90),
    "brightness": lambda x: (ImageEnhance.Brightness(x).enhance(0.5), "JPEG", 90),
}


def labels_of(name: str) -> str:
    return "label" if name in ("pets", "roman") else "truth"


def evidence_of(name: str) -> Evidence:
    source = Source(path_of(name), label_column=labels_of(name))
    with scratch() as folder:
        run = Run(source, folder, ModelConfig(text_model="none"), SelectionConfig())
        scorer = prepare_scan(read_samples(source), run)
        data = replace(
            scorer.data, model=replace(scorer.data.model, text_model=ModelConfig.text_model)
        )
        return Evidence.of(data, scorer.score({}), {})


def with_split(evidence: Evidence, rng: np.random.Generator) -> Evidence:
    index = evidence.data.index
    splits = rng.choice(["train", "test"], len(index.samples), p=[0.8, 0.2]).tolist()
    index = replace(index, samples=replace(index.samples, splits=splits))
    return replace(evidence, data=replace(evidence.data, index=index))


def with_few(evidence: Evidence, rng: np.random.Generator) -> Evidence:
    """All but some random rows of each class count as dropped."""
    shuffled = pd.Series(evidence.labels).sample(frac=1, random_state=rng)
    return replace(
        evidence, rejected=(shuffled.groupby(shuffled).cumcount() >= SMALL).sort_index().to_numpy()
    )


def clean() -> None:
    def row(name: str) -> list[object]:
        whole, rng = evidence_of(name), np.random.default_rng(0)
        small = [with_few(whole, rng) for _ in range(TRIALS)]
        shifts = (
            sum(any(find_shifts(with_split(each, rng)).values()) for each in sets)
            for sets in ([whole] * TRIALS, small)
        )
        alarms = (
            sum(any(find(each)) for each in sets)
            for find in (find_shortcuts, find_misnamed)
            for sets in ([whole], small)
        )
        counts, names, embedder = (
            [*shifts, *alarms],
            sorted({*whole.labels}),
            whole.data.text_embedder,
        )
        words, pairs = class_words(names, {}), [*combinations(range(len(names)), 2)]
        named = []
        for one, other in rng.permutation(pairs)[:PAIRS]:
            embedder.class_names = {names[one]: words[other], names[other]: words[one]}
            found = [sorted(issue.classes) for issue, _ in find_misnamed(whole)]
            named.append(found == [[names[one], names[other]]])
        return [name, *counts, f"{sum(named)} of {len(named)}"]

    kinds = (
        f"{kind}, {size}" for kind in ("Shift", "Shortcut", "Misnamed") for size in ("all", SMALL)
    )
    rows = map(row, (*PHOTOS, "fashion", "roman"))
    print_table("False alarms, and swaps that are named", ("Set", *kinds, "Swaps named"), rows)


def planted() -> None:
    def is_found(name: str, trait: str, number: int) -> bool:
        table, labels = load(name), column(load(name), labels_of(name))
        names = np.unique(labels)
        odd = names[number % len(names)]
        with scratch() as folder:
            for row in np.concatenate([np.flatnonzero(labels == x)[:SMALL] for x in names]):
                image = Image.open(io.BytesIO(table["image"][row].as_py()["bytes"])).convert("RGB")
                image, kind, quality = (
                    PLANTS[trait](image) if labels[row] == odd else (image, "JPEG", 90)
                )
                (home := folder / "data" / labels[row]).mkdir(parents=True, exist_ok=True)
                image.save(home / f"{row}.{kind.lower()}", kind, quality=quality)
            found = scan(folder / "data", folder / "out", text_model="none").summary["set_issues"]
        return any(trait in x["detail"] and (odd in x["classes"] or len(names) == 2) for x in found)

    rows = (
        [name, *("yes" if is_found(name, trait, n) else "no" for n, trait in enumerate(PLANTS))]
        for name in ("flowers", "pets", "labelme", "aerial")
    )
    print_table(
        f"Shortcuts planted in one class, at {SMALL} images a class", ("Set", *PLANTS), rows
    )


def scans() -> None:
    def row(name: str) -> list[object]:
        options = {"label_column": labels_of(name[:-8])} if name.endswith(".parquet") else {}
        with scratch() as folder:
            before = scan(DATA / name, folder / "out", **options).summary
            export(folder / "out", folder / "new", split="80,10,10")
            after = scan(folder / "new", folder / "again").summary
        found = (
            (
                sum(x["leaked"] for x in each["held_out"]),
                ", ".join(x["name"] for x in each["set_issues"]),
            )
            for each in (before, after)
        )
        shares = ", ".join(f"{x['rows']:,}" for x in after["held_out"])
        return [name, *next(found), shares, *next(found), after["issues"]["leak"]]

    names = ("mri.zip", "roman.parquet", "scenes.parquet", "aquarium_yolo.zip", "blood_voc.zip")
    header = ("Set", "Leaked", "Faults", "New test and val", "Leaked", "Faults", "Rows with leak")
    print_table("Before and after --split 80,10,10", header, map(row, (*names, "boards_coco.zip")))


def frames() -> None:
    with scratch() as folder, zipfile.ZipFile(DATA / "streets.zip") as archive:
        names = sorted(x for x in archive.namelist() if "images/" in x and not x.endswith("/"))
        numbers = np.random.default_rng(0).permutation(len(names))
        new = {name: f"{n}{Path(name).suffix}" for name, n in zip(names, numbers, strict=True)}
        (folder / "data").mkdir()
        for name in names:
            (folder / "data" / new[name]).write_bytes(archive.read(name))
        video, rows = [new[name] for name in names if "/val/" in name], []
        filter_corpus(folder / "data", folder / "out")
        for shares in ("80,10,10", "50,50", "34,33,33"):
            dest = folder / shares
            sizes = export(folder / "out", dest, split=shares, on_suspect="keep")["splits"]
            split = {path.name: path.parent.name for path in dest.glob("*/*")}
            cuts = sum(split.get(a) != split.get(b) for a, b in pairwise(video))
            rows.append(
                [shares, ", ".join(map(str, sizes.values())), f"{cuts} of {len(video) - 1}"]
            )
    print_table("The street frames", ("--split", "Frames", "Parted from the next"), rows)


def unknown() -> None:
    def rows(folder: Path) -> Iterator[list[object]]:
        for name, count in (("flowers", 1000), ("flowers", 150), ("pets", 1000), ("labelme", 600)):
            table = load(name).take(np.random.default_rng(0).permutation(len(load(name))))
            known = save(
                folder / "known.parquet", table[:count], label=table[labels_of(name)][:count]
            )
            model = train(known, folder / f"{name}{count}", text_model="none").out
            other = "pets" if name == "flowers" else "flowers"
            shares = []
            for images in (table[-400:], load(other)[:400]):
                source = Source(save(folder / "new.parquet", images))
                summary = run_predict(model, source, folder / "out.csv", ModelConfig(), SILENT)
                shares.append(f"{summary['unknown'] / summary['predicted']:.1%}")
            yield [f"{count:,} of {name}", shares[0], f"{shares[1]} of {other}"]

    with scratch() as folder:
        print_table("Called unknown", ("Trained on", "Its unseen images", "Others"), rows(folder))


if __name__ == "__main__":
    for part in (clean, planted, scans, frames, unknown):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
