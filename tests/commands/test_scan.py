import csv
import json
import os
import pty
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

import cleanlab_lite
from making import (
    ILFB,
    SMALL,
    clothes,
    contents,
    encoded,
    misplaced,
    photo,
    report_of,
    summary_of,
    suspects_of,
    wardrobe,
    write_tree,
)


def test_demo_finds_the_planted_errors_with_the_real_weights(installed, tmp_path):
    summary = json.loads(installed("demo --json").out)
    assert (summary["samples"], summary["planted"]) == (400, 32)
    assert summary["found"] >= 30
    assert summary["false_alarms"] <= 10
    files = {"report.parquet", "summary.json", "summary.md", "suspects.csv", "report.html"}
    files.add("report-features.parquet")
    assert {path.name for path in (tmp_path / "ilfb-demo").iterdir()} == files


def test_report_flags_the_misplaced_images_and_suggests_their_class(scanned):
    report = report_of(scanned / "out")
    wrong = report.loc[sorted(misplaced(report.index))]
    assert set(report.index[report.suspect]) == set(wrong.index)
    assert list(wrong.suggested_label) == [name.split("/")[2].split("-")[0] for name in wrong.index]
    assert wrong.loss.min() > report.loss.drop(wrong.index).max()
    assert (report.selected == ~report.suspect).all()
    assert report.split.value_counts().to_dict() == {"train": 90, "test": 30}
    assert report.sha256.to_dict() == contents(scanned / "data")
    assert summary_of(scanned / "out")["noise_rate"] == pytest.approx(0.1, abs=0.02)
    with (scanned / "out/suspects.csv").open(encoding="utf-8-sig") as file:
        assert [line["id"] for line in csv.DictReader(file)] == list(
            wrong.inlier_prob.sort_values().index
        )


def test_second_scan_gives_the_same_report_and_embeds_nothing(ilfb, scanned, monkeypatch):
    monkeypatch.setattr("timm.create_model", None)
    result = ilfb("scan", scanned / "data", *SMALL)
    pd.testing.assert_frame_equal(report_of("ilfb-scan"), report_of(scanned / "out"))
    assert summary_of("ilfb-scan")["embedded"] == 0
    assert result.err.startswith("Read 120 rows") and "Round" not in result.err + result.out
    for words in (
        "Estimated noise rate",
        "Most confused",
        "train/sneaker/bag-0.png",
        "ilfb export",
    ):
        assert words in result.out
    assert "\x1b" not in result.out + result.err


def test_python_api_gives_the_commands_report(scanned, tmp_path):
    frame = cleanlab_lite.scan(str(scanned / "data"), tmp_path, image_size=112).to_pandas()
    pd.testing.assert_frame_equal(frame.set_index("id"), report_of(scanned / "out"))


def test_a_terminal_gets_a_bar_with_the_rate(tmp_path, scanned, cold_cache):
    screen, program = pty.openpty()
    command = [ILFB, "scan", scanned / "data", "--image-size", "112", "--text-model", "none"]
    env = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with subprocess.Popen(
        command, cwd=tmp_path, stdout=program, stderr=program, env=env
    ) as process:
        os.close(program)
        shown = b""
        while b"ilfb train" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 0
    assert "━" in shown.decode() and "images/s" in shown.decode()


@pytest.mark.parametrize("seed", range(3))
def test_names_and_row_order_do_not_change_the_result(ilfb, scanned, tmp_path, seed):
    before = report_of(scanned / "out")
    lines = random.Random(seed).sample(list(before.itertuples()), len(before))
    rows = [(f"{n}.png", line.label, line.split) for n, line in enumerate(lines)]
    for (name, *_), line in zip(rows, lines, strict=True):
        shutil.copy(scanned / "data" / line.Index, tmp_path / name)
    pd.DataFrame(rows, columns=["path", "label", "split"]).to_csv("m.csv", index=False)
    ilfb("scan m.csv", *SMALL)
    after = report_of("ilfb-scan")
    assert list(after.index) == [name for name, *_ in rows]
    assert list(after.inlier_prob) == [line.inlier_prob for line in lines]


def test_a_rescan_imports_neither_timm_nor_the_compiler(installed, scanned):
    env = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    lines = installed("scan", scanned / "data", *SMALL, env=env).err.splitlines()
    modules = {line.rpartition("|")[2].strip() for line in lines}
    assert modules & {"torch", "timm", "torch._dynamo"} == {"torch"}


def test_only_new_and_edited_images_are_embedded_again(ilfb, tmp_path, scanned):
    edited = tmp_path / "data/train/bag/edited.bmp"
    shutil.copytree(scanned / "data", "data")
    for seed in (901, 902):
        edited.write_bytes(encoded(photo(seed), "BMP"))
        os.utime(edited, (0, 0))
        ilfb("scan data", *SMALL)
        assert summary_of("ilfb-scan")["embedded"] == 1


def test_output_inside_the_data_is_not_read(ilfb, tmp_path):
    write_tree(tmp_path / "data", wardrobe(stop=10))
    for _ in range(2):
        ilfb("scan data -o data/out", *SMALL)
        assert (summary_of("data/out")["samples"], summary_of("data/out")["ignored"]) == (30, 0)


def test_a_folder_with_every_awkward_case_gives_each_file_its_status(ilfb, tmp_path):
    colour, grey = photo(1, (300, 200)), photo(2, (300, 200)).convert("L")
    exif, clear = Image.Exif(), colour.convert("RGBA")
    exif[0x0112] = 6
    clear.paste((0, 0, 0, 0), (0, 0, 2, 2))
    copies = {
        "bag/colour.png": encoded(colour),
        "bag/cmyk.jpg": encoded(colour.convert("CMYK"), "JPEG"),
        "bag/clear.png": encoded(clear),
        "bag/small.webp": encoded(colour.resize((90, 60)), "WEBP"),
        "sneaker/turned.JPG": encoded(colour.rotate(90, expand=True), "JPEG", exif=exif),
    }
    deep = {
        "bag/grey.jpg": encoded(grey),
        "bag/deep.tif": encoded(Image.fromarray(np.asarray(grey).astype("u2") * 257), "TIFF"),
    }
    broken = {
        "bag/cut.jpg": encoded(colour, "JPEG")[:1500],
        "bag/empty.png": b"",
        "bag/page.jpg": b"<html>404</html>",
        "bag/lfs.png": b"version https://git-lfs.github.com/spec/v1\n",
    }
    shoe = Image.open(write_tree(tmp_path, {"s.png": clothes()["t-shirt"][0]}) / "s.png")
    poor = {
        "bag/blank.png": encoded(Image.new("RGB", (28, 28), "grey")),
        "bag/dark.png": encoded(photo(3).point(lambda value: value // 8)),
        "bag/blurry.png": encoded(shoe.filter(ImageFilter.GaussianBlur(4))),
        "bag/tiny.png": encoded(photo(4, (4, 4))),
    }
    others = {
        "loose.png": clothes()["trouser"][50],
        "Bag/rare.png": clothes()["bag"][50],
        os.fsdecode(b"bag/\xff[red]\n.png"): clothes()["bag"][51],
        "bag/wide.png": encoded(photo(5, (20_000, 10))),
        "bag/.DS_Store": b"",
        "notes.txt": b"",
    }
    data = write_tree(tmp_path / "data", wardrobe() | copies | deep | broken | poor | others)
    (data / "bag/gone.png").symlink_to("nowhere")
    before = contents(data)

    result = ilfb("scan", data, *SMALL)
    report, summary = report_of("ilfb-scan"), summary_of("ilfb-scan")
    faults = dict.fromkeys(broken, "unreadable") | {
        "bag/gone.png": "missing",
        "loose.png": "unlabeled",
    }
    assert report.status[report.status != "ok"].to_dict() == faults
    assert report.loss.isna().equals(report.status != "ok")
    assert report.suggested_label["loose.png"] == "trouser"
    groups = report.reset_index().groupby("duplicate_group").id.agg(frozenset)
    assert set(groups) == {frozenset(copies), frozenset(deep)}
    assert "conflict" in report.issues["bag/cmyk.jpg"]
    assert "conflict" not in report.issues["bag/deep.tif"]
    for name in poor:
        assert name[4:-4] in report.issues[name]
    assert not report.suspect["Bag/rare.png"]
    assert "'Bag' and 'bag'" in result.err and "fewer than 5 images" in result.err
    counts = [summary[name] for name in ("scored", "unreadable", "missing", "unlabeled", "ignored")]
    assert counts == [104, 4, 1, 1, 2]
    assert summary["label_not_scored"] == 1
    shown = "103 scored, 1 not scored, 4 unreadable, 1 missing, 1 unlabeled. 2 other files ignored"
    assert shown in result.out
    first = min(name for name, status in faults.items() if status in ("unreadable", "missing"))
    assert f"Could not be read: {first}, " in result.out
    assert contents(data) == before


def test_copies_of_a_wrong_label_do_not_vouch_for_it(ilfb, tmp_path):
    picture = Image.open(write_tree(tmp_path, {"s.png": clothes()["sneaker"][40]}) / "s.png")
    copies = {f"train/bag/sneaker-{n}.png": encoded(picture.resize((n, n))) for n in range(28, 40)}
    files = wardrobe(wrong=3, prefix="train/")
    leak = {"test/bag/bag-9.png": clothes()["bag"][9]}
    ilfb("scan", write_tree(tmp_path / "data", files | copies | leak), *SMALL)
    assert suspects_of("ilfb-scan") == {*copies, *misplaced(files)}
    assert report_of("ilfb-scan").inlier_prob[list(copies)].nunique() == 1
    assert list(report_of("ilfb-scan").issues["train/bag/bag-9.png"]) == ["duplicate", "leak"]


@pytest.mark.parametrize(
    "options",
    [
        ("--backbone small-cnn --epochs 10 --rounds 2",),
        ("--backbone small-cnn --epochs 10 --rounds 1 --folds 2",),
        ("--backbone resnet18 --image-size 64 --rounds 2",),
        ("--backbone resnet18 --image-size 32 --tune full --epochs 1 --rounds 1 --folds 2",),
    ],
    ids=["from scratch", "in folds", "a timm head", "pretrained and tuned"],
)
def test_ilfb_keeps_the_share_of_each_class_that_is_right(ilfb, tmp_path, options):
    data = write_tree(tmp_path / "data", wardrobe(stop=50, wrong=5))
    ilfb("scan", data, "--keep 0.7 --text-model none", *options)
    report = report_of("ilfb-scan")
    assert report[report.selected].label.value_counts().tolist() == [35, 35, 35]
    assert len(misplaced(report.index[report.selected])) <= 2
    assert report.inlier_prob.between(0, 1).all()


def test_a_local_copy_of_the_weights_gives_the_same_report(ilfb, scanned, tmp_path):
    from huggingface_hub import hf_hub_download

    (tmp_path / "weights").mkdir()
    for name in ("config.json", "model.safetensors"):
        shutil.copy(hf_hub_download("facebook/dinov2-small", name), tmp_path / "weights")
    ilfb("scan", scanned / "data", "--backbone weights", *SMALL)
    assert report_of("ilfb-scan").loss.equals(report_of(scanned / "out").loss)


def test_only_the_files_that_ilfb_wrote_are_passed_over_or_replaced(ilfb, scanned, tmp_path):
    data = Path(shutil.copytree(scanned / "data", tmp_path / "data"))
    ilfb("scan data/train -o data/test", *SMALL)
    mine = {"generator.safetensors": b"mine", "samples-round-0.png": encoded(photo(1))}
    write_tree(data / "test", mine)
    ilfb("scan data/train -o data/test", *SMALL)
    assert all((data / "test" / name).read_bytes() == content for name, content in mine.items())
    said = ilfb("gan data/train -o data/test --scorer discriminator --keep 0.9", code=2).err
    assert "generator.safetensors would be replaced" in said
    ilfb("scan data", *SMALL)
    assert (summary_of("ilfb-scan")["samples"], summary_of("ilfb-scan")["ignored"]) == (121, 1)
