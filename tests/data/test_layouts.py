"""Layouts as Kaggle, Roboflow, Caffe and the Hugging Face hub have them."""

import json
from pathlib import Path

import pandas as pd
import pytest
from PIL import PngImagePlugin

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.images.decode import decode, pillow_settings
from cleanlab_lite.images.images import WholeImages
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import Source
from cleanlab_lite.splits import held_out
from making import decide, encoded, photo, report_of, write_tree

ONE_HOT = "filename, cat, dog\n1.png, 1, 0\n2.png, 0, 1\n"
CAPTIONS = "".join(
    json.dumps({"file_name": n, "text": n}) + "\n" for n in ("cat/1.png", "dog/2.png")
)
PLAIN = [(None, "cat"), (None, "dog")]

# The images, the other files, what is given as DATA, and each row's split and label.
LAYOUTS = {
    "no header": (["i/1.png", "i/2.png"], {"l.csv": "i/1.png,cat\ni/2.png,dog\n"}, "", PLAIN),
    "ids": (
        ["train/0a.png", "train/1b.png"],
        {"l.csv": "id,breed\n0a,cat\n1b,dog\n"},
        "l.csv",
        PLAIN,
    ),
    "Kaggle's folder": (
        ["train_images/1.png", "train_images/2.png", "test_images/3.png"],
        {
            "train.csv": "image_id,label\n1.png,cat\n2.png,dog\n",
            "test.csv": "image_id\n3.png\n",
            "sample_submission.csv": "image_id,label\n3.png,cat\n",
        },
        "",
        [("test", None), ("train", "cat"), ("train", "dog")],
    ),
    "Caffe": (["a b/1.png", "2.png"], {"all.txt": "a b/1.png cat\n2.png dog\n"}, "all.txt", PLAIN),
    "a JSON array": (
        ["1.png", "2.png"],
        {"l.json": '[{"image": "1.png", "label": "cat"}, {"image": "2.png", "label": "dog"}]'},
        "l.json",
        PLAIN,
    ),
    "another machine": (
        ["pets/1.png", "pets/2.png"],
        {"l.csv": "path,y\nC:\\Users\\pets\\1.png,cat\n/mnt/old/pets/2.png,dog\n"},
        "l.csv",
        PLAIN,
    ),
    "one-hot": (
        ["train/1.png", "train/2.png", "valid/1.png", "valid/2.png"],
        {"train/_classes.csv": ONE_HOT, "valid/_classes.csv": ONE_HOT},
        "",
        [("train", "cat"), ("train", "dog"), ("valid", "cat"), ("valid", "dog")],
    ),
    "Tiny ImageNet": (
        [
            "test/images/4.png",
            "train/cat/images/1.png",
            "train/dog/images/2.png",
            "val/images/3.png",
        ],
        {"val/val_annotations.txt": "3.png\tdog\t0\t0\t63\t63\n"},
        "",
        [("test", None), ("train", "cat"), ("train", "dog"), ("val", "dog")],
    ),
    "captions": (["cat/1.png", "dog/2.png"], {"metadata.jsonl": CAPTIONS}, "", PLAIN),
}


def build(root, name):
    images, texts, data, _ = LAYOUTS[name]
    write_tree(write_tree(root, images), {path: text.encode() for path, text in texts.items()})
    return root / data


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_row_has_its_image_split_and_label(tmp_path, name):
    samples = read_samples(Source(build(tmp_path, name)))
    assert list(zip(samples.splits, samples.labels, strict=True)) == LAYOUTS[name][3]
    assert len(WholeImages(samples, SILENT).readable_rows()) == len(samples)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_relabelled_export_reads_back_with_the_new_label(ilfb, tmp_path, name):
    data, rows = build(tmp_path / "data", name), LAYOUTS[name][3]
    ids = read_samples(Source(data)).ids
    pd.DataFrame({"id": ids, "embedding": [[1.0, n] for n in range(len(ids))]}).to_parquet(
        "e.parquet"
    )
    said = ilfb("scan", data, "--embeddings e.parquet --folds 1 --keep 1 --rounds 0").err
    assert f"Read {len(rows)} rows as" in said and "Classes: " in said
    cat, dog = (report_of("ilfb-scan").query(f"label == '{n}'").index[0] for n in ("cat", "dog"))
    decide("d.csv", "ilfb-scan", {cat: "dog", dog: "cat"})
    ilfb("export ilfb-scan new --format source --decisions d.csv")
    samples = read_samples(Source(Path("new", LAYOUTS[name][2])))
    labels = dict(zip(WholeImages(samples, SILENT).hashes, samples.labels, strict=True))
    assert [labels[report_of("ilfb-scan").sha256[each]] for each in (cat, dog)] == ["dog", "cat"]
    assert len(samples) == len(rows)


def shards(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame({"image": [b"x"], "label": [name]}).to_parquet(root / name)
    return root


def test_split_names_follow_the_hubs_rules(tmp_path):
    names = ["contest.parquet", "evaluation.parquet", "fashion_test.parquet", "test_0.parquet"]
    samples = read_samples(Source(shards(tmp_path, names)))
    assert list(held_out(samples.splits)) == [False, True, True, True]


def test_of_several_configs_only_the_default_is_read(tmp_path):
    shards(tmp_path, [f"{config}/train-00000-of-00001.parquet" for config in ("crop", "full")])
    with pytest.raises(InputError, match="several configs, and none is the default: crop, full"):
        read_samples(Source(tmp_path))
    configs = [
        {"config_name": "crop", "data_files": "crop/*"},
        {
            "config_name": "full",
            "default": True,
            "data_files": [{"split": "train", "path": "full/train-*"}],
        },
    ]
    (tmp_path / "README.md").write_text(f"---\nconfigs: {json.dumps(configs)}\n---\n")
    assert read_samples(Source(tmp_path)).labels == ["full/train-00000-of-00001.parquet"]
    (tmp_path / "README.md").write_text(f"---\nname: a --- b\nconfigs: {json.dumps(configs)}\n---")
    assert read_samples(Source(tmp_path)).labels == ["full/train-00000-of-00001.parquet"]


def test_a_png_with_megabytes_of_metadata_is_read():
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    with pillow_settings():
        assert decode(encoded(photo(0), pnginfo=notes)).size == (96, 64)
