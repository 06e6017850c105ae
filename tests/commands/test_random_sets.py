"""Random folders, archives and shards with odd names. Each export holds what was meant."""

import json
import random
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from torchvision.datasets import ImageFolder

from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.stream import read_bytes
from cleanlab_lite.settings import Source
from making import contents, decide, report_of, write_tree
from making_archives import content_of, loaded_shards, tar_contents, write_tar, write_zip

CLASSES = [
    "a b",
    "雏菊",
    "007",
    "Cat",
    "cat",
    "x\ty",
    "two\nlines",
    'a,"b"',
    "=1+1",
    "a\\b",
    "v1.2",
]
UNFIT_FOR_FOLDERS = ["a/b", "a%2Fb", "..", "test", "__MACOSX", "images", "long" * 70]
STEMS = ["a", "A", "é é", "#2", "-", "[x]", "it's", "100%", "a\tb"]
SPLITS = [[None], ["train", "test"], ["Train", "val2017", "probe"]]
UNCHANGED = "--on-suspect keep --keep-issue outlier,near_duplicate,leak"


@dataclass(frozen=True)
class Row:
    label: str
    split: str | None


class RandomSet:
    """`rows` are by the images' bytes."""

    def __init__(self, seed, classes):
        self.rng = rng = random.Random(seed)
        self.classes, self.splits = classes, SPLITS[seed % len(SPLITS)]
        rows = [Row(name, split) for name in classes for split in self.splits]
        rows *= 6 // len(self.splits)
        self.rows = {content_of(n): row for n, row in enumerate(rng.sample(rows, len(rows)))}

    def scan(self, ilfb, data):
        assert read_again(data) == self.rows
        samples = read_samples(Source(data))
        self.ids = dict(zip(map(read_bytes, samples.locations()), samples.ids, strict=True))
        numbers = [self.classes.index(label) for label in samples.labels]
        features = np.eye(16)[numbers] + np.random.default_rng(0).normal(
            0, 0.05, (len(numbers), 16)
        )
        pd.DataFrame({"id": samples.ids, "embedding": list(features)}).to_parquet("e.parquet")
        ilfb("scan", data, "-o out --embeddings e.parquet")
        assert set(report_of("out").index) == set(samples.ids)

    def decide(self):
        """Drop a few and relabel a few. Returns the rows that should be left."""
        left, choices = dict(self.rows), {}
        for image in self.rng.sample(sorted(left), 8):
            row = left.pop(image)
            choice = self.rng.choice(
                ["drop", self.rng.choice(sorted({*self.classes} - {row.label}))]
            )
            left |= {} if choice == "drop" else {image: replace(row, label=choice)}
            choices[self.ids[image]] = choice
        decide("d.csv", "out", choices)
        return left


def read_again(data):
    samples = read_samples(Source(Path(data)))
    rows = map(Row, samples.labels, samples.splits)
    found = dict(zip(map(read_bytes, samples.locations()), rows, strict=True))
    assert len(found) == len(samples)
    return found


def by_torchvision(folder, splits):
    found = {}
    for split in splits:
        loaded = ImageFolder(Path(folder, split or ""), allow_empty=True)
        for path, number in loaded.samples:
            found[Path(path).read_bytes()] = Row(loaded.classes[number], split)
    return found


def check_conversions(ilfb, left):
    for form in ("folder", "webdataset"):
        ilfb(f"export out as-{form} --format {form}", UNCHANGED)
        assert read_again(f"as-{form}") == left
    loaded = loaded_shards(Path("as-webdataset").glob("*.tar"))
    records = {sample["png"]: json.loads(sample["json"]) for sample in loaded}
    assert {image: Row(r["label"], r.get("split")) for image, r in records.items()} == left
    names = sorted({row.label for row in left.values()})
    assert all(names[int(sample["cls"])] == left[sample["png"]].label for sample in loaded)


@pytest.mark.parametrize(("seed", "kind"), [*enumerate(["folder", "zip", "tar.gz"])])
def test_a_random_folder_exports_as_it_was_meant(ilfb, seed, kind):
    made = RandomSet(seed, random.Random(seed).sample(CLASSES, 4))
    rng, files = made.rng, {}
    for image, row in made.rows.items():
        folder = "/".join(filter(None, [row.split, row.label, rng.choice(["", "", "more"])]))
        stem = rng.choice([stem for stem in STEMS if f"{folder}/{stem}.txt" not in files])
        files[f"{folder}/{stem}{rng.choice(['.png', '.PNG'])}"] = image
        files[f"{folder}/{stem}.txt"] = b"about " + image
    source, data = write_tree(Path("data"), files), Path(f"data.{kind}")
    if kind != "folder":
        (write_zip if kind == "zip" else write_tar)(data, rng.sample([*files.items()], len(files)))
    made.scan(ilfb, source if kind == "folder" else data)
    ilfb("export out same", UNCHANGED)
    Path("same/changes.csv").unlink()
    assert contents(Path("same")) == contents(source)

    left = made.decide()
    ilfb("export out clean.zip --decisions d.csv", UNCHANGED)
    shutil.unpack_archive("clean.zip", "clean")
    assert by_torchvision("clean", made.splits) == read_again("clean.zip") == left
    captions = {path: path.read_bytes() for path in Path("clean").rglob("*.txt")}
    assert sorted(captions.values()) == sorted(b"about " + image for image in left)
    for path, text in captions.items():
        beside = (each for each in path.parent.iterdir() if each.stem == path.stem)
        assert {each.read_bytes() for each in beside} == {text, text.removeprefix(b"about ")}
    check_conversions(ilfb, left)
    loaded = by_torchvision("as-folder", made.splits)
    assert {image: Row(unquote(r.label), r.split) for image, r in loaded.items()} == left


@pytest.mark.parametrize("seed", range(3))
def test_random_shards_export_as_they_were_meant(ilfb, seed):
    odd = UNFIT_FOR_FOLDERS[2 * seed :][: 2 + seed // 2]
    made = RandomSet(seed, odd + random.Random(seed).sample(CLASSES, 2))
    rng, shards = made.rng, {}
    for image, row in made.rows.items():
        name = f"{row.split or 'part'}-{rng.randrange(2)}.{rng.choice(['tar', 'tar.gz'])}"
        own = shards.setdefault(Path("data", name), [("LICENSE", b"free")])
        key = rng.choice([k for k in ("0", "1", "é é/0") if not own[-1][0].startswith(f"{k}.")])
        fields = {"PNG": image, "depth.png": image + b"depth", "txt": image + b"words"}
        fields["json"] = {"label": row.label, "split": row.split}
        fields["cls"] = str(made.classes.index(row.label))
        own += [(f"{key}.{field}", fields[field]) for field in rng.sample(sorted(fields), 5)]
    for path, members in shards.items():
        write_tar(path, members)
    made.scan(ilfb, Path("data"))
    ilfb("export out same", UNCHANGED)
    assert all(tar_contents(Path("same", path.name)) == tar_contents(path) for path in shards)

    left = made.decide()
    ilfb("export out clean --decisions d.csv", UNCHANGED)
    loaded = loaded_shards(Path("clean", path.name) for path in shards)
    assert {sample["png"]: Row(**json.loads(sample["json"])) for sample in loaded} == left
    for sample in loaded:
        image = sample["png"]
        assert made.classes[int(sample["cls"])] == left[image].label
        assert (sample["depth.png"], sample["txt"]) == (image + b"depth", image + b"words")
    assert read_again("clean") == left
    check_conversions(ilfb, left)


def test_samples_with_one_key_stay_apart_when_the_one_between_them_is_dropped(ilfb):
    members = [m for n in range(12) for m in ((f"{n % 2}.png", n), (f"{n % 2}.cls", str(n // 6)))]
    np.save("e.npy", np.eye(2)[np.arange(12) // 6] + np.arange(12)[:, None] / 100)
    ilfb("scan", write_tar(Path("0.tar"), members), "-o out --embeddings e.npy")
    decide("d.csv", "out", {"1.png": "drop", "1.png#2": "drop"})
    ilfb("export out clean --decisions d.csv", UNCHANGED)
    loaded = [
        (sample["png"], int(sample["cls"])) for sample in loaded_shards([Path("clean/0.tar")])
    ]
    assert loaded == [(content_of(n), n // 6) for n in range(12) if n not in (1, 3)]


@pytest.mark.parametrize(
    ("has_cls", "decision", "wanted"), [(False, '["1", "2"]', [0, 1, 1]), (True, "2", [0, 0, 1])]
)
def test_a_new_label_goes_into_a_shards_list_of_flags(ilfb, has_cls, decision, wanted):
    flags, members = np.eye(3, dtype=int)[np.arange(18) % 3], []
    for n, own in enumerate(flags.tolist()):
        members += [(f"{n}.png", n), (f"{n}.json", {"label": own})]
        members += [(f"{n}.cls", str(n % 3))] if has_cls else []
    np.save("e.npy", flags + np.arange(18)[:, None] / 100)
    ilfb("scan", write_tar(Path("0.tar"), members), "-o out --embeddings e.npy")
    decide("d.csv", "out", {"0.png": decision})
    ilfb("export out clean --decisions d.csv", UNCHANGED)
    loaded = [json.loads(each["json"])["label"] for each in loaded_shards([Path("clean/0.tar")])]
    assert loaded == [wanted, *flags[1:].tolist()]


def test_tags_export_as_shards_and_folders_that_scan_again(ilfb):
    tags = [["a", "b c"], ["a"], ["b c", "d"], ["d"], []] * 6
    names, splits = [f"images/{n}.png" for n in range(30)], ["train", "probe"] * 15
    write_tree(Path(), {name: content_of(n) for n, name in enumerate(names)})
    pd.DataFrame({"image": names, "labels": tags, "split": splits}).to_parquet("m.parquet")
    np.save("e.npy", np.eye(5)[np.arange(30) % 5] + np.arange(30)[:, None] / 300)
    ilfb("scan m.parquet -o out --embeddings e.npy")
    for form in ("folder", "webdataset"):
        ilfb(f"export out {form} --format {form}", UNCHANGED)
        assert read_again(form) == read_again("m.parquet")

    shards = read_samples(Source(Path("webdataset")))
    np.save("e.npy", np.load("e.npy")[[int(name[:-4]) for name in shards.ids]])
    ilfb("scan webdataset -o again --embeddings e.npy")
    decide("d.csv", "again", {"000000000.png": '["a", "d"]'})
    ilfb("export again clean --decisions d.csv", UNCHANGED)
    assert read_again("clean") == read_again("m.parquet") | {
        content_of(0): Row('["a", "d"]', "train")
    }


def test_tiny_imagenets_list_follows_the_decisions(ilfb):
    files = {f"train/{'ab'[n % 2]}/images/{n}.png": content_of(n) for n in range(12)}
    files |= {f"val/images/{n}.png": content_of(n) for n in (12, 13, 14)}
    files["val/val_annotations.txt"] = b"12.png\ta\t0\t9\n13.png\tb\t1\t9\n14.png\ta\t2\t9\n"
    np.save("e.npy", np.eye(2)[[0] * 6 + [1] * 6 + [0, 1, 0]] + np.arange(15)[:, None] / 100)
    ilfb("scan", write_tree(Path("data"), files), "-o out --embeddings e.npy")
    decide("d.csv", "out", {"val/images/12.png": "drop", "val/images/14.png": "b"})
    ilfb("export out clean --decisions d.csv", UNCHANGED)
    assert contents(Path("clean/val")).keys() == {
        "images/13.png",
        "images/14.png",
        "val_annotations.txt",
    }
    assert Path("clean/val/val_annotations.txt").read_text() == "13.png\tb\t1\t9\n14.png\tb\t2\t9\n"
