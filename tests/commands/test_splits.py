"""No held-out image, nor a duplicate of one, is trained on or cleaned by a model."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageOps

import cleanlab_lite
from cleanlab_lite.vision.training.dcgan import GanLearner
from making import (
    SMALL,
    clothes,
    contents,
    decide,
    encoded,
    misplaced,
    report_of,
    scene,
    summary_of,
    suspects_of,
    wardrobe,
    write_tree,
)
from making_boxes import pictures, yolo

TRAIN, TEST = wardrobe(wrong=3), wardrobe(30, 40, wrong=1)
FROM_SCRATCH = {"backbone": "small-cnn", "epochs": 1, "rounds": 0, "threshold": 0}


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def manifest(root, **columns):
    """TRAIN and then TEST, in one folder."""
    write_tree(root, TRAIN | TEST)
    labels = [name.split("/")[0] for name in TRAIN | TEST]
    frame = pd.DataFrame({"image": [*TRAIN, *TEST], "label": labels, **columns})
    frame.to_csv(root / "m.csv", index=False)
    return frame


def trained_on(data, out, **options):
    options = options if "backbone" in options else options | {"image_size": 112}
    return set(cleanlab_lite.train(data, out, **options).to_pandas().query("weight > 0").id)


@pytest.mark.parametrize(
    ("column", "train", "test"),
    [("Usage", "Training", "PublicTest"), ("is_valid", False, True)],
)
def test_a_split_column_of_any_name_is_kept_apart_and_written_back(
    ilfb, tmp_path, column, train, test
):
    frame = manifest(tmp_path / "data", **{column: [train] * 90 + [test] * 30})
    ilfb("scan data/m.csv", *SMALL)
    assert suspects_of("ilfb-scan") == misplaced(TRAIN | TEST)
    ilfb("export ilfb-scan same --format source")
    kept = frame[~frame.image.isin(misplaced(TRAIN))].reset_index(drop=True)
    assert pd.read_csv("same/m.csv").equals(kept)
    ilfb("export ilfb-scan clean.csv")
    assert pd.read_csv("clean.csv")[column].equals(kept[column])
    ilfb("export ilfb-scan folders")
    assert sorted(len(contents(each)) for each in Path("folders").glob("*/")) == [30, 81]


def test_only_known_training_splits_are_trained_on(ilfb, tmp_path):
    splits = ["train", "trainval", "train_extra"] * 30 + ["holdout", "probe", None] * 10
    manifest(tmp_path, split=splits)
    assert trained_on("m.csv", "model") == set(TRAIN)
    assert "not named as training data: probe, unassigned" in summary_of("model")["warnings"][0]

    manifest(tmp_path, split=[0, 1, 2] * 40)
    assert (
        "no training split with labels. Its splits are: 0, 1, 2" in ilfb("train m.csv", code=2).err
    )
    assert len(trained_on("m.csv", "pooled", split_column="none")) == 120


def test_duplicates_of_the_eval_images_are_left_out(ilfb, tmp_path):
    views = {f"view/{n}.png": encoded(scene(n)) for n in range(10, 20)}
    exam = {
        "bag/same.png": clothes()["bag"][7],
        "view/saved.jpg": encoded(scene(10), "JPEG", quality=80),
        "view/small.png": encoded(scene(11).reduce(2)),
        "view/mirrored.png": encoded(ImageOps.mirror(scene(12))),
    }
    write_tree(tmp_path, under("data", wardrobe() | views) | under("exam", exam))
    result = ilfb("train data --eval exam --on-suspect keep", *SMALL)
    summary = summary_of("ilfb-train")
    assert summary["classes"] == {"bag": 29, "sneaker": 30, "trouser": 30, "view": 7}
    assert (summary["leaked"], summary["evaluated"], summary["warnings"]) == (4, 4, [])
    assert "4 of 4 images are in training" in result.out
    assert (
        "is left to train on"
        in ilfb("train exam --eval exam --on-suspect keep", *SMALL, "-o x", code=2).err
    )


def test_nothing_is_compared_on_leaks(tmp_path):
    """Only a model that has seen the test images can know their class."""
    views = {f"view/{n}.png": encoded(scene(n)) for n in range(10, 16)}
    data = write_tree(tmp_path / "data", under("train", wardrobe() | views) | under("test", views))
    summary = cleanlab_lite.train(data, tmp_path / "out", compare=True, image_size=112).summary
    assert (summary["leaked"], summary["accuracy"], summary["accuracy_unleaked"]) == (6, 0, None)
    assert "gain" not in summary and "Nothing was compared" in str(summary["warnings"])


def test_the_baseline_is_not_trained_on_a_held_out_group(tmp_path):
    files = wardrobe() | {f"view/{n}.png": encoded(scene(n)) for n in range(10, 22)}
    frame = pd.DataFrame({"image": [*files], "label": [name.split("/")[0] for name in files]})
    frame["site"] = frame.image.where(frame.label != "view", "one")
    frame["split"] = ["train"] * 96 + ["test"] * 6
    frame.to_csv(write_tree(tmp_path, files) / "m.csv", index=False)
    options = {"group_column": "site", "compare": True, "on_suspect": "keep"}
    summary = cleanlab_lite.train(tmp_path / "m.csv", tmp_path / "out", **options).summary
    assert (summary["accuracy_unleaked"], summary["baseline_accuracy"]) == (0, 0)


@pytest.mark.parametrize(
    "options",
    [*({"on_suspect": each} for each in ("relabel", "drop", "weight", "keep")), FROM_SCRATCH],
)
def test_a_duplicate_of_a_test_image_is_never_trained_on(tmp_path, options):
    """One test image has no label, and one has a wrong label in training."""
    leaks = {"test/loose.png": clothes()["bag"][8], "test/bag/seen.png": clothes()["bag"][0]}
    data = write_tree(tmp_path / "data", under("train", TRAIN) | under("test", TEST) | leaks)
    used = trained_on(data, tmp_path / "out", **options)
    assert len(used) > 70 and all(name.startswith("train/") for name in used)
    assert not used & {"train/bag/bag-8.png", "train/sneaker/bag-0.png"}
    assert summary_of(tmp_path / "out")["leaked"] == 2


def test_no_box_of_a_held_out_image_is_trained_on(tmp_path):
    made = pictures(6) | pictures(1, "holdout", 6)
    resaved = encoded(Image.open(io.BytesIO(made["train/0.png"][0])), "JPEG", quality=90)
    data = yolo(tmp_path / "data", made | {"train/90.png": made["holdout/6.png"]})
    exam = yolo(tmp_path / "exam", {"val/0.png": (resaved, made["train/0.png"][1])})
    used = trained_on(data, tmp_path / "out", eval=exam, on_suspect="keep")
    assert used == {f"train/images/{n}.png#{k}" for n in range(1, 6) for k in range(5)}


def test_filter_rejects_no_held_out_image_and_keeps_the_splits_apart(ilfb, tmp_path, monkeypatch):
    bags = [*wardrobe(stop=40, names=["bag"]).values()]
    files = {f"{'train' if n < 30 else 'test'}/{n}.png": bag for n, bag in enumerate(bags)}
    write_tree(tmp_path / "data", files | {"train/leak.png": bags[35]})
    fitted, step = [], GanLearner.step
    monkeypatch.setattr(
        GanLearner, "step", lambda gan, to: fitted.append(to.weights.sum()) or step(gan, to)
    )
    ilfb("filter data --scorer discriminator --keep 0.2 --steps 1 --rounds 1 -o out")
    assert fitted[0] == 30
    assert any(name.startswith("test/") for name in suspects_of("out"))
    for form in ("source", "folder"):
        ilfb("export out", form, "--format", form)
        assert len(contents(Path(form, "test"))) == 10
        assert not Path(form, "train/leak.png").exists()


def test_a_test_folder_is_scanned_but_not_cleaned_or_trained_on(ilfb, scanned, tmp_path):
    write_tree(tmp_path / "data/test", TRAIN)
    ilfb("scan data/test", *SMALL)
    assert suspects_of("ilfb-scan") == misplaced(TRAIN)
    assert "Every row is held out" in ilfb("export ilfb-scan clean --on-suspect relabel").err
    assert "give this one as --eval" in ilfb("train data/test", code=2).err
    Path("data/test").rename("moved")
    ilfb("export ilfb-scan folders --format folder --data moved")
    for name in ("clean", "folders"):
        assert contents(Path(name)).keys() - {"changes.csv"} == TRAIN.keys()


def test_a_relabelled_test_image_stays_in_a_split_that_lies_among_the_classes(ilfb, tmp_path):
    write_tree(tmp_path / "data", TRAIN | under("test", TEST))
    ilfb("scan data", *SMALL)
    decide("d.csv", "ilfb-scan", {"test/sneaker/bag-30.png": "bag"})
    ilfb("export ilfb-scan clean --decisions d.csv")
    assert misplaced(contents(Path("clean/test"))) == misplaced(TEST) - {"sneaker/bag-30.png"}
    assert len(contents(Path("clean/test"))) == 30


def test_a_group_in_training_and_in_test_is_a_leak(ilfb, tmp_path):
    patients = np.arange(120) // 2
    patients[[10, 11, 45]] = patients[-1]
    frame = manifest(tmp_path, split=["train"] * 90 + ["test"] * 30, patient=patients)
    leaked = set(frame.image[[10, 11, 45]])
    ilfb("scan m.csv --group-column patient", *SMALL)
    report = report_of("ilfb-scan")
    assert {name for name, issues in report.issues.items() if "leak" in issues} == leaked
    assert "3 training images of a held-out group" in ilfb("gate ilfb-scan", code=3).out
    ilfb("export ilfb-scan clean.csv --on-suspect keep")
    assert set(pd.read_csv("clean.csv").image) == set(frame.image) - leaked
    assert trained_on("m.csv", "model", report="ilfb-scan") == set(TRAIN) - leaked

    decide("d.csv", "ilfb-scan", {frame.image[10]: "drop", frame.image[11]: "keep"})
    assert (
        "2 training images of a held-out group"
        in ilfb("gate ilfb-scan --decisions d.csv", code=3).out
    )

    frame[:90].to_csv("a.csv")
    frame[90:].drop(columns="split").to_csv("b.csv")
    assert trained_on("a.csv", "apart", eval="b.csv", group_column="patient") == set(TRAIN) - leaked
