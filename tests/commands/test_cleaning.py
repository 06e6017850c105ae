"""What export and train drop, keep and relabel."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image, ImageOps

import cleanlab_lite
from making import (
    SMALL,
    clothes,
    contents,
    encoded,
    report_of,
    scene,
    suspects_of,
    wardrobe,
    write_tree,
)

EXTRA = {
    "train/view/a.png": encoded(scene(1)),
    "train/view/a-small.png": encoded(scene(1).reduce(2)),
    "train/view/b.png": encoded(scene(2)),
    "train/view/b-mirrored.png": encoded(ImageOps.mirror(scene(2))),
    "test/view/c.png": encoded(scene(3)),
    "train/view/c-cropped.png": encoded(scene(3).crop((20, 15, 180, 135))),
    "train/view/c-turned.png": encoded(scene(3).rotate(90, expand=True)),
    "train/view/d.png": encoded(scene(4)),
    "train/bag/d-flipped.png": encoded(ImageOps.flip(scene(4))),
    "train/trouser/conflict.png": clothes()["bag"][5],
    "train/bag/blank.png": encoded(Image.new("L", (28, 28), 9)),
} | {f"train/view/{n}.png": encoded(scene(n)) for n in range(10, 30)}
DEFAULT = {"a-small", "c-cropped", "c-turned", "conflict"}


@pytest.fixture(scope="module")
def messy(tmp_path_factory):
    home = tmp_path_factory.mktemp("messy")
    data = write_tree(home / "data", wardrobe(prefix="train/") | EXTRA)
    cleanlab_lite.scan(data, home / "out", image_size=112)
    return home


def dropped(ilfb, *words):
    result = ilfb("export", *words, "clean")
    changes = pd.read_csv("clean/changes.csv")
    return {Path(name).stem for name in changes.id[changes.change == "dropped"]}, result.err


def test_edited_copies_share_a_group_and_leak_but_never_conflict(ilfb, messy):
    report = report_of(messy / "out").rename(index=lambda name: Path(name).stem)
    groups = report.reset_index().groupby("duplicate_group").id.agg(" ".join)
    expected = {
        "a-small a",
        "b-mirrored b",
        "c c-cropped c-turned",
        "d-flipped d",
        "bag-5 conflict",
    }
    assert set(groups) == expected
    assert list(report.issues["a"]) == ["duplicate"]
    assert list(report.issues["d"]) == ["near_duplicate"]
    assert list(report.issues["c-cropped"]) == ["near_duplicate", "leak"]
    assert "1 held-out image in training" in ilfb("gate", messy / "out", code=3).out


def test_a_rescan_compares_no_pair_again(ilfb, messy, monkeypatch):
    for name in ("compare", "align"):
        monkeypatch.setattr(f"cleanlab_lite.images.duplicates.matcher.{name}", None)
    ilfb("scan", messy / "data", *SMALL)
    assert report_of("ilfb-scan").equals(report_of(messy / "out"))


@pytest.mark.parametrize(
    ("options", "gone"),
    [
        ("", DEFAULT),
        ("--keep-issue duplicate", DEFAULT - {"a-small"}),
        ("--keep-issue leak --keep-issue Conflict", {"a-small"}),
        ("--drop blank", DEFAULT | {"blank"}),
        ("--drop conflict", DEFAULT | {"bag-5"}),
    ],
)
def test_overrides_change_what_is_dropped(ilfb, messy, options, gone):
    found, said = dropped(ilfb, messy / "out", "--on-suspect keep", options)
    assert found == gone
    assert ("Leaks remain: 1 image" in said) == ("leak" in options)


def test_dropping_edited_copies_leaves_one_of_each(ilfb, messy):
    gone = dropped(ilfb, messy / "out", "--on-suspect keep --drop near-duplicate")[0] - DEFAULT
    assert len(gone & {"b", "b-mirrored"}) == 1 and gone - {"b", "b-mirrored"} == {"d-flipped"}


def test_the_plan_is_announced_by_reason_and_by_class(ilfb, scanned):
    said = ilfb("export", scanned / "out", "clean --on-suspect relabel").err
    assert "Planned, by reason: 9 relabelled (suspect)" in said
    assert "Planned for class bag, which has 40: 3 relabelled, 3 gained" in said


@pytest.mark.parametrize(
    "options", [{"on_suspect": "relabel"}, {"on_suspect": "drop", "keep_issue": "leak"}]
)
def test_train_uses_the_rows_that_export_writes(ilfb, messy, options):
    flags = [f"--{name.replace('_', '-')} {value}" for name, value in options.items()]
    ilfb("export", messy / "out", "clean.parquet", *flags)
    written = pd.read_parquet("clean.parquet").query("split == 'train'")
    names = ["bag", "sneaker", "trouser", "view"]
    result = cleanlab_lite.train(messy / "data", report=messy / "out", image_size=112, **options)
    used = result.to_pandas().query("weight > 0")
    assert dict(zip(used.id, used.trained_as, strict=True)) == {
        row.image["path"]: names[row.label] for row in written.itertuples()
    }


def test_a_class_is_emptied_only_on_request(ilfb, scanned):
    out = Path(shutil.copytree(scanned / "out", "out"))
    said = ilfb("export out all --threshold 1").err
    assert "would empty these classes, so their images are kept as they are: bag" in said
    assert {path.name for path in Path("all/train").iterdir()} == {"bag", "sneaker", "trouser"}

    lines = [f"{name},drop" for name in contents(scanned / "data") if name.startswith("train/bag/")]
    Path("d.csv").write_text("\n".join(["id,decision", *lines]))
    summary = json.loads(ilfb("export", out, "asked --decisions d.csv --json").out)
    assert summary["classes"]["bag"] == {"before": 40, "dropped": 30, "relabelled": 0, "gained": 0}
    assert "lose over a third of their images: bag (30 of 40)" in summary["warnings"][0]
    assert "left with no image: bag in train" in summary["warnings"][1]


def test_many_copies_of_a_picture_change_no_other_flag(ilfb, tmp_path):
    files = wardrobe(wrong=3)
    ilfb("scan", write_tree(tmp_path / "data", files), *SMALL, "-o before")
    copies = {f"bag/copy-{n}.png": clothes()["bag"][9] for n in range(100)}
    ilfb("scan", write_tree(tmp_path / "data", copies), *SMALL)
    assert len(suspects_of("before")) == 9
    assert suspects_of("ilfb-scan") == suspects_of("before")
    assert len(dropped(ilfb, "ilfb-scan")[0]) == 109
