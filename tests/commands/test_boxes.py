"""Detection sets, from the scan to the export."""

import io
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import supervision as sv
from PIL import Image
from playwright.sync_api import expect
from pycocotools.coco import COCO

from cleanlab_lite import scan
from cleanlab_lite.images import ingest, reading
from making import contents, decide, report_of, summary_of
from making_boxes import CLASSES, FORMATS, SLOTS, pictures, voc, yolo

WRONG = {f"{n}.png#{n % 5}" for n in range(0, 30, 4)}
EMPTY = {f"{n}.png#5" for n in range(1, 30, 5)}


def faulty():
    made = pictures(30) | pictures(4, "val", 30)
    for number in range(30):
        boxes = made[f"train/{number}.png"][1]
        if f"{number}.png#{number % 5}" in WRONG:
            boxes[number % 5] = (
                (boxes[number % 5][0] + 1 + number % 3 % 2) % 3,
                *boxes[number % 5][1:],
            )
        if f"{number}.png#5" in EMPTY:
            boxes.append((number % 3, *min(set(SLOTS) - {box[1:3] for box in boxes}), 40, 40))
    made["train/2.png"][1].append((0, 900, 10, 30, 30))
    return made | {
        "train/90.png": made["val/30.png"],
        "train/91.png": (pictures(1, start=35)["train/35.png"][0], []),
    }


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("boxes")
    for form, write in FORMATS.items():
        scan(write(home / form, faulty()), home / f"{form}-out")
    return home


def short(names):
    return {name.split("/")[-1] for name in names}


def having(report, issue):
    return short(report.index[[issue in each for each in report.issues]])


def loaded(form, root):
    """The training split as supervision reads it: each picture's classes and corners."""
    if form == "coco":
        file = next(root.glob("**/*train*/*.json"), root / "annotations/instances_train2017.json")
        found = sv.DetectionDataset.from_coco(str(next(root.glob("train*"))), str(file))
        assert len(COCO(file).anns) == sum(map(len, found.annotations.values()))
    elif form == "yolo":
        parts = ("train/images", "train/labels", "data.yaml")
        found = sv.DetectionDataset.from_yolo(*(str(root / each) for each in parts))
    else:
        found = sv.DetectionDataset.from_pascal_voc(
            str(root / "JPEGImages"), str(root / "Annotations")
        )
    return {
        Path(path).name: ([found.classes[n] for n in own.class_id], own.xyxy)
        for path, own in found.annotations.items()
    }


@pytest.mark.parametrize("form", FORMATS)
def test_wrong_empty_and_broken_boxes_and_leaks_are_found(home, form):
    report = report_of(home / f"{form}-out")
    assert having(report, "label") <= WRONG and len(having(report, "label")) >= 5
    assert having(report, "outlier") <= EMPTY and len(having(report, "outlier")) >= 5
    assert having(report, "broken_box") == {"2.png#5"}
    assert having(report, "leak") == {f"{n}.png#{k}" for n in (30, 90) for k in range(5)}
    report.index = [name.split("/")[-1] for name in report.index]
    assert report.suggested_label["4.png#4"] == CLASSES[8 % 3]
    assert report.box["2.png#5"] == pytest.approx([900, 10, 930, 40])
    assert report.image_id["2.png#5"].endswith("/2.png")
    assert (report.status["91.png"], report.box["91.png"]) == ("unlabeled", None)


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("form", FORMATS)
def test_export_drops_only_what_is_broken_leaked_or_decided(ilfb, home, form, target):
    out = shutil.copytree(home / f"{form}-out", "out")
    full = {name.split("/")[-1]: name for name in report_of(out).index}
    choices = {full["4.png#4"]: "sneaker", full["1.png#5"]: "drop", full["3.png#1"]: "hat"}
    decide("decisions.csv", out, choices, new_class="yes")
    said = ilfb("export", out, "clean --decisions decisions.csv --format", target).err
    assert "suspect boxes are kept" in said
    found, wanted = loaded(target, Path("clean")), faulty()
    assert "90.png" not in found and found["91.png"][0] == []
    for number in range(30):
        boxes = wanted[f"train/{number}.png"][1][: 5 if number in (1, 2) else None]
        names = [CLASSES[box[0]] for box in boxes]
        if number in (3, 4):
            names[{3: 1, 4: 4}[number]] = {3: "hat", 4: "sneaker"}[number]
        corners = np.array([(x, y, x + w, y + h) for _, x, y, w, h in boxes])
        assert found[f"{number}.png"][0] == names
        assert found[f"{number}.png"][1] == pytest.approx(corners, abs=1.01)


def test_the_sources_format_keeps_all_else(ilfb, home):
    for form in FORMATS:
        ilfb("export", home / f"{form}-out", form, "--on-suspect relabel --drop outlier")
    empty, name = (
        summary_of(home / "coco-out")["issues"]["outlier"],
        "annotations/instances_train2017.json",
    )
    old, new = (json.loads((root / "coco" / name).read_bytes()) for root in (home, Path()))
    before = {each["id"]: each for each in old["annotations"]}
    changes = Counter(
        key for each in new["annotations"] for key in each if each[key] != before[each["id"]][key]
    )
    assert [*changes] == ["category_id"] and new["categories"] == old["categories"]
    assert len(old["annotations"]) - len(new["annotations"]) == empty + 1 + 5
    old, new = ((root / "yolo/train/labels/12.txt").read_bytes() for root in (home, Path()))
    assert sum(a != b for a, b in zip(old, new, strict=True)) == 1
    assert (
        "<!-- kept -->" in (text := Path("voc/Annotations/12.xml").read_text()) and "Left" in text
    )
    assert "90" not in Path("voc/ImageSets/Main/train.txt").read_text().split()


@pytest.mark.parametrize("form", FORMATS)
def test_with_nothing_to_clean_the_export_is_the_source(ilfb, tmp_path, form):
    data = FORMATS[form](tmp_path / "data", pictures(8))
    ilfb("scan", data)
    ilfb("export ilfb-scan clean")
    Path("clean/changes.csv").unlink()
    assert contents(Path("clean")) == contents(data)


def test_missing_pictures_wrong_sizes_and_damaged_files_do_not_stop_a_scan(ilfb, tmp_path):
    data = voc(tmp_path / "data", pictures(8))
    (data / "JPEGImages/0.png").unlink()
    (data / "Annotations/1.xml").write_text("<annotation><object>")
    (data / "Annotations/2.xml").write_text(
        (data / "Annotations/2.xml").read_text().replace(">256<", ">640<")
    )
    ilfb("scan", data)
    report = report_of("ilfb-scan")
    assert having(report, "broken_box") == {"1.png", *(f"0.png#{k}" for k in range(5))}
    assert "declared as 640 x 192" in report.detail["JPEGImages/2.png#0"]
    assert "6 rows with a broken annotation" in ilfb("gate ilfb-scan", code=3).out
    ilfb("export ilfb-scan clean")
    assert sorted(loaded("voc", Path("clean"))) == [f"{n}.png" for n in range(2, 8)]


def test_each_picture_is_decoded_once_for_all_its_boxes(ilfb, tmp_path, cold_cache, monkeypatch):
    calls, decode = [], ingest.decode
    for module in (ingest, reading):
        monkeypatch.setattr(module, "decode", lambda *both: calls.append(1) or decode(*both))
    ilfb("scan", yolo(tmp_path / "data", pictures(4)))
    assert len(calls) == 4


def test_the_gate_counts_pictures_and_follows_decisions(ilfb, home):
    out, limits = shutil.copytree(home / "yolo-out", "out"), "--max-suspect-rate 1"
    assert "1 held-out image in training" in ilfb("gate", out, limits, code=3).out
    settled = [f"train/images/90.png#{k}" for k in range(5)] + ["train/images/2.png#5"]
    decide("decisions.csv", out, dict.fromkeys(settled, "drop"))
    ilfb("gate", out, limits, "--decisions decisions.csv")
    ilfb("gate", out, "--baseline b.json --update-baseline")
    assert "source, coco, yolo, voc" in ilfb("export", out, "clean.parquet", code=2).err


def test_train_fits_a_classifier_of_crops_and_says_so(ilfb, home):
    said = ilfb("train", home / "coco", "--report", home / "coco-out").err
    summary = summary_of("ilfb-train")
    assert (
        "trains no detector" in said
        and 1 <= summary["relabelled"] <= 8
        and summary["accuracy"] >= 0.9
    )


def test_the_page_shows_a_box_in_its_picture(page, serve, home, tmp_path):
    out = Path(shutil.copytree(home / "yolo-out", tmp_path / "out"))
    page.goto((out / "report.html").as_uri())
    count = summary_of(out)["issues"]["label"]
    expect(page.locator(".card img.picture")).to_have_count(count)
    page.goto(address := serve(out).address)
    expect(page.locator(".card")).to_have_count(count)
    shown = np.asarray(
        Image.open(io.BytesIO(page.request.get(address.replace("?", "picture/0?")).body()))
    )
    assert (shown == (255, 138, 30)).all(axis=2).sum() > 500
    page.click("text=Leaks 2")
    page.locator(".card", has_text="90.png").get_by_text("Drop image").click()
    expect(page.locator("#tally")).to_have_text("5 decided")


def test_a_set_with_few_boxes_a_class_is_not_called_reliable(ilfb, tmp_path):
    ilfb("scan", yolo(tmp_path / "data", pictures(2)))
    assert summary_of("ilfb-scan")["reliability"] == "none"


def test_a_decision_on_a_crowd_outweighs_the_trust_in_it(ilfb, tmp_path):
    file = FORMATS["coco"](tmp_path / "set", pictures(8)) / "annotations/instances_train2017.json"
    document = json.loads(file.read_text())
    document["annotations"][0]["iscrowd"] = 1
    file.write_text(json.dumps(document))
    ilfb("scan set")
    crowd = report_of("ilfb-scan").loc["train2017/0.png#0"]
    assert np.isnan(crowd.inlier_prob) and crowd.detail == "not scored: a crowd"
    decide("ilfb-scan/decisions.csv", "ilfb-scan", {crowd.name: "bag"})
    ilfb("scan set")
    crowd = report_of("ilfb-scan").loc[crowd.name]
    assert (crowd.inlier_prob, crowd.suspect, crowd.suggested_label) == (0, True, "bag")


def test_a_decision_stays_on_its_box_when_a_line_is_put_before_it(ilfb, tmp_path):
    file = yolo(tmp_path / "set", pictures(8)) / "train/labels/0.txt"
    ilfb("scan set")
    Path("mine.csv").write_text("id,decision\ntrain/images/0.png#1,drop\n")
    lines = file.read_text().splitlines()
    file.write_text("\n".join(inserted := ["0 0.5 0.5 0.9 0.9", *lines]))
    for command in ("gate ilfb-scan", "export ilfb-scan clean --decisions mine.csv"):
        assert "1 new or edited (train/images/0.png#0)" in ilfb(command, code=2).err
    ilfb("scan set --decisions mine.csv")
    ilfb("export ilfb-scan clean --decisions mine.csv")
    inserted.remove(lines[1])
    assert Path("clean/train/labels/0.txt").read_text().splitlines() == inserted


def test_one_class_has_no_wrong_label_but_empty_and_broken_boxes_and_leaks(ilfb, tmp_path):
    made = {n: (data, [(0, *box[1:]) for box in own]) for n, (data, own) in faulty().items()}
    ilfb("scan", yolo(tmp_path / "data", made))
    report = report_of("ilfb-scan")
    assert not having(report, "label") and summary_of("ilfb-scan")["reliability"] == "good"
    assert having(report, "outlier") <= EMPTY and len(having(report, "outlier")) >= 5
    assert having(report, "broken_box") == {"2.png#5"} and len(having(report, "leak")) == 10
    ilfb("export ilfb-scan clean")
    ilfb("scan clean -o again")
    ilfb("gate again")
    assert "only one class" in ilfb("train clean", code=2).err


@pytest.mark.parametrize(
    ("classes", "crowd", "reliability"), [(1, 0, "weak"), (1, 1, "none"), (3, 1, "none")]
)
def test_a_scan_that_scores_no_box_is_never_good(ilfb, tmp_path, classes, crowd, reliability):
    made = pictures(3 if classes == 1 else 8)
    made = {
        n: (data, [(box[0] % classes, *box[1:]) for box in own]) for n, (data, own) in made.items()
    }
    file = FORMATS["coco"](tmp_path / "set", made) / "annotations/instances_train2017.json"
    file.write_text(file.read_text().replace('"iscrowd": 0', f'"iscrowd": {crowd}'))
    ilfb("scan set")
    assert summary_of("ilfb-scan")["reliability"] == reliability
    assert report_of("ilfb-scan").inlier_prob.isna().all()
    ilfb("gate ilfb-scan", code=3 * crowd)


def test_boxes_that_are_mostly_misread_stop_the_scan(ilfb, tmp_path):
    data = yolo(tmp_path / "data", pictures(2))
    for file in data.glob("train/labels/*"):
        file.write_text("0 120 80 30 30\n1 50 50 20 20")
    assert "4 of 4 boxes are broken" in ilfb("scan data", code=2).err
