"""How well ilfb selects, checks captions, filters by words and gives first labels.

python benchmarks/curation.py select | scale | captions | about | labels
"""

import argparse
import io
import re
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from cleanlab_lite import export, filter_corpus, scan
from cleanlab_lite.arrays import l2_normalize
from cleanlab_lite.commands.result import Result
from sets import DATA, column, f1, load, print_table, save, scratch

WORDS = "the of and to in invoice total amount date payment report section figure table results"

DIGITS = dict(
    zip(
        "0123456789",
        re.findall(r"\w+", "zero one two three four five six seven eight nine"),
        strict=True,
    )
)


def as_table(files: list[bytes]) -> pa.Table:
    return pa.table({"image": [{"bytes": data, "path": None} for data in files]})


def as_jpeg(image: Image.Image) -> bytes:
    image.convert("RGB").save(buffer := io.BytesIO(), "JPEG", quality=90)
    return buffer.getvalue()


def document(seed: int) -> bytes:
    rng, page = np.random.default_rng(seed), Image.new("L", (340, 440), 245)
    size = int(rng.integers(8, 14))
    for top in range(20, 410, size + int(rng.integers(3, 8))):
        line = " ".join(rng.choice(WORDS.split(), rng.integers(3, 11)))
        ImageDraw.Draw(page).text((25, top), line, font=ImageFont.load_default(size))
    return as_jpeg(page)


def files_of(name: str, count: int, *classes: str) -> list[bytes]:
    if name == "documents":
        return [*map(document, range(count))]
    if name == "streets":
        with ZipFile(DATA / "streets.zip") as archive:
            names = (each for each in archive.namelist() if each.endswith(".jpg"))
            return [archive.read(each) for each in sorted(names)][:count]
    table = sample_of(name, 2000)
    table = table.filter(np.isin(column(table, "truth"), classes)) if classes else table
    return [each["bytes"] for each in table["image"][:count].to_pylist()]


def sample_of(name: str, count: int, seed: int = 0) -> pa.Table:
    table = load(name)
    table = table.take(np.random.default_rng(seed).permutation(len(table))[:count])
    return table if "truth" in table.column_names else table.append_column("truth", table["label"])


def chosen_by(result: Result, count: int, folder: Path) -> np.ndarray:
    export(result, folder / "chosen.parquet", select=count)
    ids = [each["path"] for each in pq.read_table(folder / "chosen.parquet")["image"].to_pylist()]
    return result.to_pandas().id.isin(ids).to_numpy()


def select() -> None:
    def coverage(name: str) -> list[object]:
        files, rng = files_of(name, 1500), np.random.default_rng(0)
        with scratch() as folder:
            result = filter_corpus(as_table(files), folder / "out")
            chosen, unit = chosen_by(result, 100, folder), l2_normalize(result.features())
        draws = [rng.choice(len(unit), 100, replace=False) for _ in range(50)]
        own, *others = (1 - (unit @ unit[rows].T).max(axis=1) for rows in (chosen, *draws))
        least: object = ""
        if name != "streets":
            truth = column(sample_of(name, 2000), "truth")[: len(files)]
            least = min(np.mean(truth[chosen] == c) / np.mean(truth == c) for c in set(truth))
        return [name, len(files), f"{1 - own.mean() / np.mean(others):.0%}", least]

    names = ("streets", "flowers", "pets", "labelme", "aerial", "cifar100n_25")
    header = ("Set", "Images", "Mean distance below a random choice's", "Least share of a class")
    print_table("100 chosen, with no labels", header, map(coverage, names))

    def spoilt(how: str) -> list[object]:
        images = [Image.open(io.BytesIO(data)) for data in files_of("streets", 285)[-101:]]
        is_spoilt = np.random.default_rng(0).random(len(images)) < 0.5
        edits = {
            "Blurred by 1 px": lambda x: x.filter(ImageFilter.GaussianBlur(1)),
            "Blurred by 3 px": lambda x: x.filter(ImageFilter.GaussianBlur(3)),
            "Half the size": lambda x: x.reduce(2),
        }
        files = [
            as_jpeg(edits[how](x) if bad else x) for x, bad in zip(images, is_spoilt, strict=True)
        ]
        with scratch() as folder:
            chosen = chosen_by(filter_corpus(as_table(files), folder / "out"), 20, folder)
        return [how, int(np.sum(chosen & is_spoilt))]

    ways = ("Blurred by 1 px", "Blurred by 3 px", "Half the size")
    print_table(
        "20 chosen of a video", ("Half of the frames are", "Of those, chosen"), map(spoilt, ways)
    )


def scale() -> None:
    rng, count = np.random.default_rng(0), 100_000
    centres = rng.normal(size=(500, 384)).astype(np.float32)
    features = centres[rng.integers(500, size=count)] + rng.standard_normal(
        (count, 384), np.float32
    )
    program = (
        "import sys, cleanlab_lite;"
        "cleanlab_lite.export(*sys.argv[1:3], select=sys.argv[3]);"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    with scratch() as folder:
        filter_corpus(pa.table({"id": np.arange(count)}), folder / "out", embeddings=features)

        def row(amount: str) -> list[object]:
            words = [
                sys.executable,
                "-c",
                program,
                folder / "out",
                folder / f"{amount}.csv",
                amount,
            ]
            start, peak = time.monotonic(), int(subprocess.check_output(words))
            return [amount, f"{time.monotonic() - start:.1f}", f"{peak / 1e6:.2f}"]

        rows = map(row, ("100", "1000", "25%", "90%"))
        print_table("The whole export, from 100,000 rows", ("--select", "Seconds", "GB"), rows)


def captions() -> None:
    def check(table: pa.Table, right: np.ndarray, given: np.ndarray) -> tuple[float, float, float]:
        with scratch() as folder:
            path = save(folder / "set.parquet", table, caption=given.tolist())
            report = filter_corpus(path, folder / "out").to_pandas()
        flagged, wrong = report.issues.map(lambda own: "caption" in own).to_numpy(), given != right
        false = flagged[~wrong].mean() if not wrong.all() else 0.0
        return f1(flagged, wrong), false, report.caption_prob.notna().mean()

    def moved(right: np.ndarray, share: float, seed: int) -> np.ndarray:
        rows = np.random.default_rng(seed).permutation(len(right))[: round(share * len(right))]
        given = right.copy()
        given[rows] = right[np.roll(rows, 1)]
        return given

    def rows() -> Iterator[list[object]]:
        table = load("captions")
        right = column(table, "truth")
        for name in ("truth", "noisy"):
            yield [f"COCO, `{name}`", *check(table, right, column(table, name))]
        styled = [
            np.char.mod("ohwx, %s, best quality", column(table, x)) for x in ("truth", "noisy")
        ]
        yield ["The same, with a trigger word and a phrase", *check(table, *styled)]
        for share in (0.1, 0.4, 1):
            runs = [check(table, right, moved(right, share, seed)) for seed in range(5)]
            yield [f"COCO, {share:.0%} moved, mean of 5", *np.mean(runs, axis=0)]
        for name in (
            "flowers",
            "pets",
            "labelme",
            "aerial",
            "cifar100n_25",
            "fashion",
            "mnist_test",
        ):
            table = sample_of(name, 400)
            right = np.array(
                [f"a photo of a {x.replace('_', ' ')}" for x in column(table, "truth")]
            )
            for share in (0, 0.1):
                yield [f"{name}, {share:.0%} moved", *check(table, right, moved(right, share, 0))]

    print_table("Captions", ("Set", "F1", "Right ones flagged", "Checked"), rows())


def about() -> None:
    def row(text: str, good: tuple[str, ...], junk: tuple[str, ...]) -> list[object]:
        cells: list[object] = [text, " ".join(junk)]
        for wanted, unwanted in ((300, 450), (300, 10), (300, 0)):
            parts = files_of(good[0], wanted, *good[1:]), files_of(junk[0], unwanted, *junk[1:])
            with scratch() as folder:
                result = filter_corpus(as_table([*parts[0], *parts[1]]), folder, about=text)
            kept, other = np.split(result.to_pandas().selected.to_numpy(), [len(parts[0])])
            rejected = f"{1 - other.mean():.1%}, " if unwanted else ""
            cells.append(f"{rejected}{kept.mean():.1%}")
        return cells

    flower = "a photo of a flower"
    cases = [(flower, ("flowers",), (junk,)) for junk in ("scenes", "pets", "documents")]
    cases += [
        ("a photo of a cat", ("pets", "cat"), ("pets", "dog")),
        ("a satellite image", ("aerial",), ("labelme",)),
        ("a photo of clothing", ("fashion",), ("mnist_test",)),
        ("a photo of a fruit", ("cifar100n_25", "apple", "orange", "pear"), ("cifar10_test",)),
        ("a photo of a mountain", ("labelme", "mountain"), ("labelme", "street", "highway")),
        (
            "a photo of a shoe",
            ("fashion", "sneaker", "sandal"),
            ("fashion", "bag", "dress", "coat"),
        ),
    ]
    header = ("--about", "Junk", "60% junk", "10 strays", "No junk")
    print_table("Junk rejected, and wanted images kept", header, (row(*case) for case in cases))


def labels() -> None:
    def cell(name: str, count: int, shots: int, has_names: bool, junk: int = 0) -> str:
        table = sample_of(name, 1500)
        spelled = [DIGITS.get(each, each) for each in column(table, "truth")]
        table, classes = (
            table.select(["image"]).append_column("truth", [spelled]),
            sorted({*spelled}),
        )
        table = table.slice(0, count + shots * len(classes))
        truth = np.array([*column(table, "truth"), *["junk"] * junk], object)
        given = np.where(pd.Series(truth).groupby(truth).cumcount() < shots, truth, None)
        given[truth == "junk"] = None
        files = [each["bytes"] for each in table["image"].to_pylist()] + files_of("pets", junk)
        with scratch() as folder:
            pd.DataFrame({"label": classes, "name": classes}).to_csv(folder / "names.csv")
            options = {"class_names": folder / "names.csv"} if has_names else {"text_model": "none"}
            data = as_table(files).append_column("label", pa.array(given, pa.string()))
            report = scan(data, folder / "out", **options).to_pandas()
        unlabeled = (report.status == "unlabeled").to_numpy()
        sure = unlabeled & (report.suggested_prob >= 0.8).to_numpy()
        right = f", {np.mean((report.suggested_label == truth)[sure]):.0%}" if sure.any() else ""
        return f"{sure[unlabeled & (truth != 'junk')].mean():.0%}{right}"

    names = ("flowers", "pets", "cifar10_test", "cifar100n_25", "labelme", "fashion", "aerial")
    ways = ((1500, 0, True), (100, 0, True), (100, 5, True), (100, 5, False), (1000, 5, False))
    rows = ([name, *(cell(name, *way) for way in ways)] for name in (*names, "mnist_test"))
    header = ("Set", "Names, all", "Names, 100", "Both, 100", "5 a class, 100", "5 a class, 1,000")
    print_table(
        "The share that gets a sure label, and the share of those that is right", header, rows
    )
    mixed = [cell("flowers", 400, *way, junk=200) for way in ((0, True), (5, True), (5, False))]
    print_table("400 flowers and 200 pets", ("Names", "Both", "5 a class"), [mixed])


if __name__ == "__main__":
    parts = {each.__name__: each for each in (select, scale, captions, about, labels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
