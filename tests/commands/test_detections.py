"""Missing and loose boxes, from a detector's predictions to the export."""

import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect
from pycocotools.coco import COCO

from cleanlab_lite import export, scan, train
from cleanlab_lite.selection.planted import FaultModel
from cleanlab_lite.tasks.boxes.comparison import missing_prob
from cleanlab_lite.tasks.boxes.model import too_small
from making import encoded, report_of, summary_of, write_tree
from making_boxes import CLASSES, FORMATS, SIZE, as_results, as_yolo, boxes_of, detected, pictures
from reviewing import card, open_tab, saved

TRUE = pictures(20) | pictures(4, "val", 30)
REMOVED = {"train/1.png": [2], "train/6.png": [0], "train/7.png": range(5), "val/31.png": [4]}
SHIFTED = {"train/2.png": 1, "train/9.png": 3, "val/32.png": 0}
OPTIONS = {"text_model": "none"}


def faulty():
    made = {}
    for name, (content, boxes) in TRUE.items():
        own = [
            (n, x + 14 * (k == SHIFTED.get(name)), y, w, h)
            for k, (n, x, y, w, h) in enumerate(boxes)
        ]
        made[name] = content, [box for k, box in enumerate(own) if k not in REMOVED.get(name, ())]
    return made


def table(root, made, nested=False):
    rows = [
        {"filename": name, "split": name.split("/")[0], "width": SIZE[0]}
        | {
            "objects": {
                "bbox": [box[1:] for box in boxes],
                "category": [CLASSES[x[0]] for x in boxes],
            }
        }
        for name, (_, boxes) in made.items()
    ]
    write_tree(root, {name: content for name, (content, _) in made.items()})
    if nested:
        pd.DataFrame(rows).to_parquet(root / "boxes.parquet")
        return root
    lines = [
        (
            name,
            name.split("/")[0],
            *([CLASSES[box[0]], *box[1:3], *np.add(box[1:3], box[3:])] if box else [""] * 5),
        )
        for name, (_, boxes) in made.items()
        for box in boxes or [None]
    ]
    header = ["filename", "split", "class", "xmin", "ymin", "xmax", "ymax"]
    pd.DataFrame(lines, columns=header).to_csv(root / "boxes.csv", index=False)
    return root


WRITERS = FORMATS | {"csv": table, "parquet": lambda root, made: table(root, made, nested=True)}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Each format has another kind of predictions. The image that has no box has no file either."""
    home, found = tmp_path_factory.mktemp("detections"), detected(TRUE)
    predictions = dict.fromkeys(WRITERS, as_yolo(home / "runs", found))
    predictions["coco"] = as_results(home / "a.json", found, lambda n, _: 7 * n, lambda n: 10 - n)
    predictions["csv"] = as_results(home / "b.json", found, class_id=lambda n: n + 1)
    for form, write in WRITERS.items():
        data = write(home / form, faulty())
        for path in (*data.rglob("7.txt"), *data.rglob("7.xml")):
            path.unlink()
        scan(data, home / f"{form}-out", predictions=predictions[form], **OPTIONS)
    return home


@pytest.fixture
def own(home, tmp_path, monkeypatch):
    """A copy of the YOLO set as `data`, scanned into `out` with the predictions `runs`."""
    monkeypatch.chdir(tmp_path)
    shutil.copytree(home / "runs", "runs")
    scan(shutil.copytree(home / "yolo", "data"), "out", predictions="runs", **OPTIONS)


def with_issue(out, name):
    report = report_of(out)
    return report[report.issues.map(lambda own: name in own)]


def accept_all(out, path):
    lines = [
        (name, "relabel", x) for name, x in with_issue(out, "missing_box").suggested_label.items()
    ]
    lines += [(name, "adjust", "") for name in with_issue(out, "loose_box").index]
    pd.DataFrame(lines, columns=["id", "decision", "label"]).to_csv(path, index=False)
    return path


def assert_is_true(dest):
    """The set at `dest` has the true boxes, and no others."""
    boxes, found = boxes_of(Path(dest)), {}
    for row, label in enumerate(boxes.samples.labels):
        name = Path(boxes.whole.samples.ids[boxes.image_numbers[row]]).name
        found.setdefault(name, []).append((CLASSES.index(label), *boxes.placed[row].corners))
    assert len(found) == len(TRUE)
    for name, (_, true) in TRUE.items():
        wanted = np.array([(100 * n, x, y, x + w, y + h) for n, x, y, w, h in true])
        own = np.array(found[Path(name).name]) * (100, 1, 1, 1, 1)
        assert len(own) == 5 and np.abs(wanted[:, None] - own).max(axis=2).min(axis=1).max() < 4


@pytest.mark.parametrize("form", WRITERS)
def test_missing_and_loose_boxes_are_found(home, form):
    missing, loose = (with_issue(home / f"{form}-out", x) for x in ("missing_box", "loose_box"))
    wanted = [(Path(x).name, CLASSES[TRUE[x][1][k][0]]) for x, own in REMOVED.items() for k in own]
    found = zip(missing.image_id, missing.suggested_label, strict=True)
    assert sorted((Path(name).name, label) for name, label in found) == sorted(wanted)
    assert missing.label.isna().all() and missing.index.str.contains(r"\.png#p\d$").all()
    assert {Path(x).name for x in loose.index} == {
        f"{Path(x).name}#{k}" for x, k in SHIFTED.items()
    }
    assert np.abs(np.stack(loose.box - loose.suggested_box) - (14, 0, 14, 0)).max() < 4
    summary = summary_of(home / f"{form}-out")
    assert summary["reliability"] == "good" and "detector" in summary["views"]
    assert summary["suspects"] == len(missing) + len(loose)


@pytest.mark.parametrize(
    ("form", "options"),
    [
        *((form, "") for form in WRITERS),
        *((form, "--split 70,30") for form in FORMATS),
        ("yolo", "--format coco"),
    ],
)
def test_accepted_boxes_are_written_in_the_sources_format(home, ilfb, form, options):
    out = shutil.copytree(home / f"{form}-out", Path("out"))
    ilfb("export out cleaned --decisions", accept_all(out, Path("d.csv")), options)
    assert_is_true("cleaned")
    assert pd.read_csv("cleaned/changes.csv").change.value_counts().to_dict() == {
        "added": 8,
        "adjusted": 3,
    }
    files = [x for x in Path("cleaned").rglob("*.json") if "captions" not in x.name]
    sets = [*map(COCO, files)]
    assert sum(len(each.anns) for each in sets) == (120 if "coco" in form + options else 0)
    for each in sets if form == "coco" else ():
        assert all(each.annToMask(x).any() and x["area"] > 0 for x in each.anns.values())


@pytest.mark.parametrize("form", FORMATS)
def test_nothing_is_added_or_moved_without_a_decision(home, ilfb, form):
    assert "8 proposed boxes are not added" in ilfb("export", home / f"{form}-out", "cleaned").err
    assert boxes_of(Path("cleaned")).hashes == boxes_of(home / form).hashes


def test_accepted_boxes_outlast_other_predictions_none_and_a_move(own, ilfb):
    accept_all("out", "out/decisions.csv")
    assert scan("data", "out", predictions="runs", **OPTIONS).summary["suspects"] == 0
    assert (
        "Nothing has changed" in ilfb("scan data -o out --predictions runs --text-model none").err
    )
    moved = {
        name: [(n, x + 6, *rest) for n, x, *rest in own] for name, own in detected(TRUE).items()
    }
    for predictions in (as_results(Path("new.json"), moved), None):
        assert scan("data", "out", predictions=predictions, **OPTIONS).summary["decided"] == 11
    for name in ("images/1.png", "labels/1.txt"):
        Path("data/train", name).rename(
            Path("data/train", name.replace("1", "zz/1").replace("zz/", "z"))
        )
    ilfb("gate out")
    export("out", "cleaned")
    for name in ("images/1.png", "labels/1.txt"):
        Path("cleaned/train", name.replace("1", "z1")).rename(Path("cleaned/train", name))
    assert_is_true("cleaned")
    assert train("data", "model", report="out").summary["trained_on"] == 100


def test_a_box_that_the_data_has_gained_is_not_added_again(own):
    export("out", "cleaned", decisions=accept_all("out", "d.csv"))
    shutil.copytree("cleaned", "data", dirs_exist_ok=True)
    scan("data", "out", **OPTIONS)
    export("out", "again")
    assert_is_true("again")


@pytest.mark.parametrize("is_served", [True, False])
def test_one_key_accepts_a_proposed_or_a_tightened_box(own, page, serve, is_served):
    page.goto(serve("out").address if is_served else Path("out/report.html").absolute().as_uri())
    own_rows = sum(len(boxes) or 1 for _, boxes in faulty().values())
    expect(page.locator("#plan")).to_contain_text(f"Write {own_rows} of")
    for tab, keys, decided in (("missing_box", "r" * 8, 8), ("loose_box", "rtt", 11)):
        open_tab(page, tab)
        page.locator(".card").first.scroll_into_view_if_needed()
        for key in keys:
            page.keyboard.press(key)
        expect(page.locator("#tally")).to_have_text(f"{decided} decided")
    card(page, "train/images/2.png#1").locator(".zoom").click()
    expect(page.locator("#stage .suggested")).to_be_visible()
    page.keyboard.press("Escape")
    if not is_served:
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as("out/decisions.csv")
    assert saved(Path("out"))["train/images/2.png#1"] == "adjust"
    written = export("out", "cleaned")["written"]
    assert written == own_rows + 8
    expect(page.locator("#plan")).to_contain_text(f"Write {written} of")
    expect(page.locator("#plan")).to_contain_text("8 with a new label")
    assert_is_true("cleaned")


def test_a_proposed_box_takes_relabel_or_drop_and_only_a_loose_one_adjust(own, ilfb):
    def exported(name, decision, code=0):
        Path("d.csv").write_text(f"id,decision\ntrain/images/{name},{decision}\n")
        return ilfb("export out", f"{decision}-{code}", "--decisions d.csv", code=code)

    assert "Write relabel to add the box" in exported("1.png#p0", "confirm", 2).err
    assert "1  added" in exported("1.png#p0", "relabel").out
    assert "suggests no other place" in exported("3.png#0", "adjust").err


def test_a_detector_that_knows_the_labels_by_heart_is_weak(home, ilfb):
    summary = scan(
        home / "yolo", "out", predictions=as_yolo(Path("p"), detected(faulty())), **OPTIONS
    ).summary
    assert summary["reliability"] == "weak" and "by heart" in summary["warnings"][0]
    ilfb("gate out", code=3)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, "There is no"),
        ({"p": b"[]"}, "holds no predictions"),
        ({"p": b"{"}, "not valid JSON"),
        (
            {"p": b'[{"image_id": 1, "category_id": 0, "bbox": [1, 2, 3, 4]}]'},
            "a score from 0 to 1",
        ),
        ({"p/1.txt": b"0 .5 .5 .1 .1"}, "save_conf=True"),
        ({"p/1.txt": b"0 50 50 10 10 .9"}, "is in pixels"),
        ({"p/other.txt": b"0 .5 .5 .1 .1 .9"}, "about none of these images"),
        ({"p/1.txt": b"0 .5 .5 .9 .9 .9"}, "boxes have a prediction"),
    ],
)
def test_predictions_that_cannot_be_used_are_refused(home, ilfb, tmp_path, files, cause):
    write_tree(tmp_path, files)
    assert cause in ilfb("scan", home / "yolo", "--predictions p", code=2).err


def test_tiny_boxes_are_not_called_wrong_and_advice_can_be_followed(tmp_path):
    made = pictures(14)
    for number, (_, boxes) in enumerate(made.values()):
        n, x, y, w, h = boxes[0]
        boxes.append(((n + 1) % 3, x + w // 3, y + h // 3, 12, 12))
        boxes[1:4] = [((number + k // 2) % 3, *box[1:]) for k, box in enumerate(boxes[1:4])]
    result = scan(FORMATS["yolo"](tmp_path / "data", made), tmp_path / "out", **OPTIONS)
    tiny = result.to_pandas().query("id.str.endswith('#5')")
    assert not tiny.suspect.any() and tiny.detail.str.contains("too small to recognise").all()
    advice = " ".join(result.summary["warnings"])
    assert "--predictions" in advice and "--tune" not in advice


def test_small_boxes_are_scored_where_the_scan_recognises_them(tmp_path):
    made = pictures(46)
    for name, (content, boxes) in [*made.items()][:22]:
        image = Image.open(io.BytesIO(content))
        for k, (n, x, y, w, h) in enumerate(boxes):
            item = image.crop((x, y, x + w, y + h)).resize((17, 17))
            image.paste("grey", (x, y, x + w, y + h))
            image.paste(item, (x + 8, y + 8))
            boxes[k] = ((n + (name == "train/3.png" and k == 0)) % 3, x + 8, y + 8, 17, 17)
        made[name] = encoded(image), boxes
    result = scan(FORMATS["yolo"](tmp_path / "data", made), tmp_path / "out", **OPTIONS)
    report = result.to_pandas()
    assert report.inlier_prob.notna().all()
    assert report.id[report.suspect].tolist() == ["train/images/3.png#0"]


@pytest.mark.parametrize(
    ("small", "suspects", "is_scored"),
    [(500, 50, True), (500, 80, False), (5, 0, False), (5, 5, False)],
)
def test_small_boxes_must_be_shown_to_fare_like_the_rest(small, suspects, is_scored):
    sides = np.r_[np.full(small, 12), np.full(1000, 80)]
    suspect = np.r_[np.arange(small) < suspects, np.arange(1000) < 100]
    assert too_small(sides, suspect).tolist() == [not is_scored] * small + [False] * 1000


@pytest.mark.parametrize("rate", [0, 0.05, 0.3])
def test_planted_faults_give_the_share_of_faults_and_calibrated_probabilities(rate):
    rng = np.random.default_rng(0)
    is_faulty = rng.random(3000) < rate
    own = rng.normal(size=(3000, 2)) + np.outer(is_faulty, (3, 1))
    model = FaultModel.fit(own, rng.normal(size=(600, 2)) + np.array([3, 1]))
    assert model.rate == pytest.approx(rate, abs=0.02)
    assert np.mean((model.probabilities(own) - is_faulty) ** 2) < 0.045


@pytest.mark.parametrize("lost", [0.05, 0.3])
def test_a_prediction_is_missing_as_often_as_its_probability_says(lost):
    rng = np.random.default_rng(0)
    sureness = rng.normal(0, 4, 5000)
    is_object = rng.logistic(size=5000) < sureness
    labelled = is_object & (rng.random(5000) > lost)
    prob = missing_prob(sureness[:, None], labelled)[~labelled]
    assert prob.mean() == pytest.approx(is_object[~labelled].mean(), abs=0.04)
    assert prob[prob > 0.5].mean() == pytest.approx(
        is_object[~labelled][prob > 0.5].mean(), abs=0.1
    )
