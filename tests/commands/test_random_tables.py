"""A random table is scanned and exported, and its format's own tools load what was meant."""

import csv
import json
import random
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cleanlab_lite.annotations import Tags
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source
from making import decide, encoded, photo, write_tree

NAMES = [
    "a\tb",
    "two\nlines",
    'say "x"',
    "a, b",
    "x;y|z",
    "雏菊",
    "None",
    "007",
    "it's",
    "#1",
    "e ",
]
IMAGES = [encoded(photo(seed, (16, 16))) for seed in range(24)]
KEEP = "--on-suspect keep --keep-issue outlier,duplicate,conflict,leak"


def random_set(rng, has_tags):
    """Each image's bytes, with its file name, its sorted classes and its split."""
    classes, meant = rng.sample(NAMES[: -1 if has_tags else None], 4), {}
    for number, data in enumerate(IMAGES):
        own = {classes[number % 4], *rng.sample(classes, rng.randint(0, 2) if has_tags else 0)}
        split = "train" if number < 12 else rng.choice(["train", "validation", "test"])
        meant[data] = (f"{rng.choice(NAMES)}-{number}.png", sorted(own), split)
    return classes, dict(rng.sample(sorted(meant.items()), len(meant)))


def write(form, kind, classes, meant):
    """Returns what is to be scanned."""
    rows = [
        {"file_name": name, "label": label, "split": split, "data": data}
        for data, (name, own, split) in meant.items()
        for label in ([own] if kind == "lists" else own)
    ]
    frame = pd.DataFrame(rows)
    if form in ("parquet", "save_to_disk"):
        label = datasets.ClassLabel(names=classes)
        features = {
            "image": datasets.Image(),
            "label": datasets.List(label) if kind == "lists" else label,
        }
        frame["image"] = [{"bytes": row["data"], "path": row["file_name"]} for row in rows]
        sets = {
            split: datasets.Dataset.from_dict(
                own[["image", "label"]].to_dict("list"), datasets.Features(features)
            )
            for split, own in frame.groupby("split")
        }
        if form == "save_to_disk":
            datasets.DatasetDict(sets).save_to_disk("data")
        for split, own in sets.items() if form == "parquet" else ():
            own.to_parquet(f"data/{split}-00000-of-00001.parquet")
        return "data"
    write_tree(Path("data"), {name: data for data, (name, *_) in meant.items()})
    frame, name = (
        frame.drop(columns="data"),
        "metadata.jsonl" if form == "imagefolder" else f"m.{form}",
    )
    if form == "csv":
        frame["label"] = frame.label.map(lambda own: json.dumps(own) if kind == "lists" else own)
        with Path("data", name).open("w", newline="") as file:
            file.write("file_name,label,split\r\n")
            frame.to_csv(file, index=False, header=False, quoting=csv.QUOTE_ALL)
    else:
        frame.to_json(f"data/{name}", orient="records", lines=True)
    return "data" if form == "imagefolder" else f"data/{name}"


def load(form, path, has_lists):
    """By pandas or datasets: each image's bytes, with its sorted classes and its split."""
    rows, path = [], Path(path)
    if form in ("csv", "jsonl"):
        if form == "csv":
            frame = pd.read_csv(path, dtype=str, keep_default_na=False)
            frame["label"] = frame.label.map(json.loads) if has_lists else frame.label
        else:
            frame = pd.read_json(path, lines=True, dtype=False)
        rows = [((path.parent / n).read_bytes(), *rest) for n, *rest in frame.to_numpy().tolist()]
    else:
        if form == "save_to_disk":
            sets = datasets.load_from_disk(path)
        elif form == "imagefolder":
            files = [str(each.resolve()) for each in path.iterdir() if each.name != "changes.csv"]
            sets = datasets.load_dataset(form, data_files={"train": files}, cache_dir="hf")
        else:
            files = {each.name.split("-")[0]: each for each in path.glob("*.parquet")}
            sets = {name: datasets.Dataset(pq.read_table(each)) for name, each in files.items()}
        for split, own in sets.items():
            label = getattr(own.features["label"], "feature", own.features["label"])
            named = getattr(label, "int2str", lambda each: each)
            for row in own.cast_column("image", datasets.Image(decode=False)):
                data = row["image"]["bytes"] or Path(row["image"]["path"]).read_bytes()
                rows.append((data, named(row["label"]), row.get("split", split)))
    found = {}
    for data, label, split in rows:
        found.setdefault(data, ([], split))[0].extend(label if has_lists else [label])
    return {data: (sorted(own), split) for data, (own, split) in found.items()}


def scanned_again(path):
    samples = read_samples(Source(Path(path)))
    images = (
        each if isinstance(each, bytes) else each.read_bytes() for each in samples.locations()
    )
    names = (sorted(samples.annotation_type.names_in(label)) for label in samples.labels)
    return dict(zip(images, zip(names, samples.splits, strict=True), strict=True)), samples.ids


@pytest.mark.parametrize("seed", range(1))
@pytest.mark.parametrize("kind", ["classes", "lists", "a row for each tag"])
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "imagefolder", "save_to_disk"])
def test_every_export_of_a_table_holds_what_was_meant(ilfb, form, kind, seed):
    rng, has_tags = random.Random(f"{form} {kind} {seed}"), kind != "classes"
    classes, written = random_set(rng, has_tags)
    data, meant = write(form, kind, classes, written), {k: v[1:] for k, v in written.items()}
    found, ids = scanned_again(data)
    assert found == meant
    features = np.random.default_rng(seed).normal(size=(len(ids), 4)).tolist()
    pq.write_table(pa.table({"id": ids, "embedding": features}), "features.parquet")
    ilfb("scan", data, "-o out --embeddings features.parquet")
    ilfb("export out same --format source", KEEP)
    assert load(form, data.replace("data", "same"), kind == "lists") == meant

    choices = {}
    for image, name in rng.sample(sorted(zip(found, ids, strict=True)), 8):
        own, split = meant.pop(image)
        new = sorted(rng.sample(classes, rng.randint(1, 3) if has_tags else 1))
        if rng.random() < 0.4 and split == "train":
            choices[name] = "drop"
        else:
            meant[image] = (new, split)
            choices[name] = "keep" if new == own else Tags.label_of(new) if has_tags else new[0]
    decide("mine.csv", "out", choices)
    ilfb("export out clean --format source --decisions mine.csv", KEEP)
    assert load(form, data.replace("data", "clean"), kind == "lists") == meant
    ilfb("export out clean.csv", KEEP)
    ilfb("export out shards --format parquet", KEEP)
    assert load("csv", "clean.csv", has_tags) == load("parquet", "shards/data", has_tags) == meant
    for path in (data.replace("data", "clean"), "clean.csv", "shards"):
        assert scanned_again(path)[0] == meant
