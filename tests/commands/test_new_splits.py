"""export --split."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from PIL import ImageOps
from pycocotools.coco import COCO

from cleanlab_lite import export, scan
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source
from making import (
    NO_NAMES,
    ROOT,
    blobs,
    contents,
    encoded,
    misplaced,
    report_of,
    scene,
    summary_of,
    wardrobe,
    with_embeddings,
    write_tree,
)
from making_archives import tar_contents, write_tar
from making_boxes import FORMATS, pictures, splits_of, trainer_finds


def splits_in(root):
    return {path.name: path.relative_to(root).parts[0] for path in Path(root).rglob("*.png")}


def sizes_of(data, **options):
    samples = read_samples(Source(Path(data), **options))
    return pd.Series((samples.whole or samples).splits).value_counts().to_dict()


def test_the_set_is_split_by_class_and_only_then_cleaned(ilfb, scanned):
    assert "New splits: " in ilfb("export", scanned / "out", "new --split 50,25,25").out
    report, split = report_of(scanned / "out"), splits_in("new")
    report["now"] = [split.get(Path(name).name, "dropped") for name in report.index]
    sizes = pd.crosstab(report.label, report.now.replace("dropped", "train"))
    assert sizes.to_dict("list") == {"test": [10] * 3, "train": [20] * 3, "val": [10] * 3}
    assert set(report.index[report.now == "dropped"]) < misplaced(report.index)
    assert set(report.now[report.suspect]) <= {"dropped", "val", "test"}


def test_the_splits_follow_the_images_and_not_their_names(ilfb, tmp_path):
    for name, files in (
        ("a", wardrobe()),
        ("b", {n.replace("/", f"/{-at}"): x for at, (n, x) in enumerate(wardrobe().items())}),
    ):
        export(
            scan(write_tree(tmp_path / name, files), f"{name}-scan", text_model="none"),
            f"{name}-new",
            split=(0.8, 0.2),
        )
    one, other = (set(contents(Path(f"{name}-new/val")).values()) for name in "ab")
    assert one == other and len(one) == 18


def test_copies_edits_and_frames_stay_together_so_that_no_leak_is_left(ilfb, tmp_path):
    files, wide = {}, scene(99, (560, 150))
    for n in range(12):
        files[f"train/{n}.png"], files[f"test/{n}-copy.png"] = [encoded(scene(n))] * 2
        files[f"train/{n}-mirror.png"] = encoded(ImageOps.mirror(scene(n)))
    files |= {
        f"train/pan-{n}.png": encoded(wide.crop((6 * n, 0, 6 * n + 200, 150))) for n in range(20)
    }
    files |= {f"train/{Path(n).name}": x for n, x in wardrobe(stop=10).items()}
    ilfb("filter", write_tree(tmp_path / "data", files))
    assert (
        report_of("ilfb-gan").filter(like="pan-", axis=0).similar_group.nunique(dropna=False) == 1
    )
    ilfb("export ilfb-gan new --split 50,50 --on-suspect keep --keep-issue duplicate")
    split = pd.Series(splits_in("new"))
    assert len(split) == len(files)
    for start in (*map(str, range(12)), "pan"):
        assert split[split.index.str.match(rf"{start}\b")].nunique() == 1
    ilfb("filter new -o again")
    assert summary_of("again")["issues"]["leak"] == 0


def test_groups_and_similar_rows_stay_together_in_a_manifest_with_no_images(ilfb, tmp_path):
    features, labels = blobs([90, 90], spread=1.5, width=64)
    frames = features[0] + np.random.default_rng(0).normal(0, 0.1, (20, 64)).cumsum(axis=0)
    features, labels = np.r_[features, frames], np.r_[labels, [0] * 20]
    patient = [f"p{n // 3}" if n < 180 else f"frame{n}" for n in range(200)]
    old = ["train", "test"] * 100
    words = with_embeddings(tmp_path, features, labels, patient=patient, subset=old)
    ilfb("scan", *words, "--group-column patient")
    ilfb("export ilfb-scan new.csv --split 60,20,20 --on-suspect keep")
    new = pd.read_csv("new.csv")
    assert len(new) == 200 and "subset" not in new
    assert (new.groupby("patient").split.nunique() == 1).all() and new.split[180:].nunique() == 1
    assert new.split.value_counts().to_dict() == pytest.approx(
        {"train": 120, "val": 40, "test": 40}, abs=4
    )


@pytest.mark.parametrize(
    "words",
    ["new.parquet", "new.csv", "new.zip", "new --format parquet", "new --format webdataset"],
)
def test_every_format_holds_the_new_splits(ilfb, scanned, words):
    ilfb("export", scanned / "out", words, "--split 60,20,20 --on-suspect keep")
    sizes = sizes_of(words.split()[0])
    assert (sizes.pop("train"), sizes.pop("test"), [*sizes.values()]) == (72, 24, [24])


def test_captions_and_licences_go_along(ilfb, tmp_path):
    files = wardrobe(stop=10, prefix="train/")
    files |= {name.replace(".png", ".txt"): name.encode() for name in files}
    ilfb(
        "scan",
        write_tree(tmp_path / "data", files | {"LICENSE": b"MIT", "train.lst": b""}),
        NO_NAMES,
    )
    assert "train.lst" in ilfb("export ilfb-scan new --split 80,20").err
    images = [*Path("new").glob("*/*/*.png")]
    assert len(images) == 30 and Path("new/LICENSE").exists()
    assert all(path.with_suffix(".txt").read_text().endswith(path.name) for path in images)


def test_shards_keep_their_members_and_get_the_new_split(ilfb, tmp_path):
    members = {}
    for n, (name, content) in enumerate(wardrobe(stop=10).items()):
        record = {"label": name.split("/")[0], "split": ("train", "test")[n % 2], "n": n}
        members |= {f"{n}.png": content, f"{n}.json": json.dumps(record).encode(), f"{n}.txt": b"x"}
    ilfb("scan", write_tar(tmp_path / "all.tar", members), NO_NAMES)
    ilfb("export ilfb-scan new --split 80,20")
    assert sizes_of("new") == {"train": 24, "val": 6}
    val = dict(tar_contents(Path("new/val-000000.tar")))
    assert len(val) == 18 and {json.loads(x)["split"] for n, x in val.items() if "json" in n} == {
        "val"
    }


@pytest.mark.parametrize("task", ["tags", "votes", "corpus"])
def test_every_task_can_be_split(ilfb, review_sets, task):
    _, out = review_sets(task)
    summary = export(out, "new.parquet", split="70/30")
    assert pd.read_parquet("new.parquet").split.value_counts().to_dict() == summary["splits"]
    assert [*summary["splits"]] == ["train", "val"]


@pytest.mark.parametrize("form", FORMATS)
def test_a_detection_set_keeps_its_boxes_and_all_that_they_hold(ilfb, tmp_path, form):
    made = pictures(8)
    made["val/8.png"] = made["train/0.png"]
    ilfb("scan", FORMATS[form](tmp_path / "data", made), NO_NAMES)
    ilfb("export ilfb-scan new --split 50,50 --keep-issue duplicate")
    split = {Path(name).name: own for name, own in splits_of(Path("new")).items()}
    assert sorted(sizes_of("new").values()) == [4, 5] and split["0.png"] == split["8.png"]
    assert (
        read_samples(Source(Path("new"))).class_sizes()
        == read_samples(Source(Path("data"))).class_sizes()
    )
    if form == "coco":
        val = COCO("new/val/_annotations.coco.json")
        assert {each["name"]: n for n, each in val.cats.items()}["bag"] == 9
        assert val.anns and all(each["segmentation"] for each in val.anns.values())
    elif form == "yolo":
        assert sum(map(len, trainer_finds(tmp_path / "new/data.yaml").values())) == 9
    else:
        assert ElementTree.parse("new/Annotations/1.xml").findtext("object/pose") == "Left"
    ilfb("export ilfb-scan other --split 50,50 --format", "yolo" if form == "coco" else "coco")
    assert sizes_of("other").keys() == {"train", "val"}


def test_a_class_that_cannot_be_in_every_split_is_named(ilfb, tmp_path):
    ilfb("scan", *with_embeddings(tmp_path, *blobs([40, 40, 1])))
    assert "The split 'val' has no image of 2" in ilfb("export ilfb-scan new.csv --split 80,20").err
    assert [*pd.read_csv("new.csv").query("label == 2").split] == ["train"]


@pytest.mark.parametrize("shares", ["80", "80,10", "0,50,50", "a,b", "25,25,25,25", "110,-10"])
def test_shares_that_make_no_sense_are_refused(ilfb, scanned, shares):
    assert "add up to 100" in ilfb("export", scanned / "out", "new --split", shares, code=2).err


def test_a_split_that_would_be_empty_is_refused(ilfb, tmp_path):
    words = with_embeddings(tmp_path, *blobs([20, 20], spread=2), site=["a", "b"] * 20)
    ilfb("scan", *words, "--group-column site")
    assert "2 groups" in ilfb("export ilfb-scan new.csv --split 80,10,10", code=2).err
    assert not Path("new.csv").exists()


def test_an_old_report_must_be_scanned_again(ilfb):
    old = ROOT / "tests/formats/v1"
    words = shutil.copytree(old / "scan", "scan"), "new --split 80,20 --data", old / "data.parquet"
    assert "Scan again" in ilfb("export", *words, code=2).err
