"""Sets of masks, from the scan to the export."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from cleanlab_lite import export, scan
from making import contents, encoded, fill_in, report_of, summary_of, write_tree
from making_masks import NAMES, SIZE, folders, pair, panoptic, png
from reviewing import ask, card, open_tab, saved

SMALL = {"image_size": 196}
WRONG = {"train/1": (1, 2), "train/2": (2, 0), "val/41": (2, 1)}
"""By image: the true class of a region, and the class that its mask gives it."""
BROKEN = {
    "train/3": "is missing",
    "train/4": "is 80 x 60, but the image is 160 x 120",
    "train/5": "unknown values: 7",
    "train/6": "smeared",
    "train/7": "smeared",
    "train/8": "empty: every pixel is ground",
    "train/9": "another image's",
    "train/10": "cannot be read",
    "val/42": "empty: every pixel is unlabelled",
}


def named(names):
    return {f"images/{name}.jpg" for name in names}


def faulty():
    files = folders(40, 0, "images/train/{}.jpg", "masks/train/{}.png")
    files |= folders(4, 40, "images/val/{}.jpg", "masks/val/{}.png")
    masks = {name: pair(int(name.split("/")[1]))[1] for name in (*WRONG, *BROKEN)}
    half = {name: Image.fromarray(mask[::2, ::2]) for name, mask in masks.items()}
    new = {
        name: png(np.where(masks[name] == true, given, masks[name]).astype(np.uint8))
        for name, (true, given) in WRONG.items()
    } | {
        "train/4": encoded(half["train/4"]),
        "train/5": png(np.uint8([0, 1, 7])[masks["train/5"]]),
        "train/6": encoded(Image.fromarray(masks["train/6"] * 100), "JPEG"),
        "train/7": encoded(half["train/7"].resize(SIZE, Image.Resampling.BILINEAR)),
        "train/8": png(0 * masks["train/8"]),
        "train/9": png(np.roll(masks["train/9"], (60, 40), (0, 1))),
        "train/10": b"not an image",
        "val/42": png(0 * masks["val/42"] + 255),
    }
    files |= {f"masks/{name}.png": content for name, content in new.items()}
    del files["masks/train/3.png"]
    # 90 repeats the suspect 1 with a right mask, and 91 leaks.
    for name, (number, split) in {"90": (1, "train"), "91": (40, "val")}.items():
        files[f"images/train/{name}.jpg"] = files[f"images/{split}/{number}.jpg"]
        files[f"masks/train/{name}.png"] = png(pair(number)[1])
    return files | {"classes.txt": "\n".join(NAMES).encode()}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("masks")
    scan(write_tree(home / "data", faulty()), home / "out", **SMALL)
    return home


@pytest.fixture
def own(home, tmp_path, monkeypatch):
    """A copy of the set and its scan, as `data` and `out`."""
    monkeypatch.chdir(shutil.copytree(home, tmp_path, dirs_exist_ok=True))
    scan("data", "out", **SMALL)


def with_issue(report, name):
    return set(report.index[report.issues.map(lambda own: name in own)])


def test_a_wrong_region_is_found_named_and_located(home):
    report, summary = report_of(home / "out"), summary_of(home / "out")
    assert (summary["task"], summary["reliability"]) == ("masks", "good")
    assert sorted(summary["classes"]) == sorted(NAMES)
    assert with_issue(report, "label") == named(WRONG)
    for name, (true, given) in WRONG.items():
        row, (down, across) = (
            report.loc[f"images/{name}.jpg"],
            np.nonzero(pair(int(name.split("/")[1]))[1] == true),
        )
        assert (row["mask"], row.label, row.suggested_label) == (
            f"masks/{name}.png",
            NAMES[given],
            NAMES[true],
        )
        assert np.abs(row.box - (across.min(), down.min(), across.max(), down.max())).max() < 14
        assert row.suspect and row.inlier_prob < 0.5


def test_each_broken_mask_is_found_with_its_cause(home):
    report = report_of(home / "out")
    assert with_issue(report, "broken_mask") == named(BROKEN)
    for name, cause in BROKEN.items():
        assert cause in report.detail[f"images/{name}.jpg"]
    assert with_issue(report, "leak") == named(["train/91", "val/40"])
    assert with_issue(report, "duplicate") >= named(["train/1", "train/90"])


@pytest.mark.parametrize(
    "options", ["", "--on-suspect relabel", "--on-suspect drop", "--drop label"]
)
def test_export_drops_broken_pairs_in_every_split_and_suspects_on_request(home, ilfb, options):
    ilfb("export", home / "out", "cleaned", options)
    gone = [*BROKEN, "train/91", "train/1", *(["train/2"] if "drop" in options else [])]
    wanted = {
        name: content
        for name, content in faulty().items()
        if name.partition("/")[2].rpartition(".")[0] not in gone
    }
    written = {
        p.relative_to("cleaned").as_posix(): p.read_bytes() for p in Path("cleaned").rglob("*.*")
    }
    assert written.pop("changes.csv") and written == wanted


def test_new_splits_keep_each_mask_with_its_image(home, ilfb):
    ilfb("export", home / "out", "split.zip --split 60,20,20")
    report = scan("split.zip", "again", **SMALL).to_pandas()
    assert set(report.split) == {"train", "val", "test"} and set(report.labels[0]) == set(NAMES)
    assert not {"broken_mask", "leak"} & {name for own in report.issues for name in own}
    assert "cannot hold this set's masks" in ilfb("export", home / "out", "a.csv", code=2).err


def test_the_gate_fails_on_broken_masks_and_on_a_mask_that_goes_wrong(own, ilfb):
    assert "9 images with a broken mask" in ilfb("gate out", code=3).out
    ilfb("gate out --baseline b.json --update-baseline")
    Path("data/masks/train/20.png").write_bytes(png(np.uint8([0, 2, 2])[pair(20)[1]]))
    for command in ("gate out --baseline b.json", "export out cleaned"):
        assert "has changed since the scan" in ilfb(command, code=2).err
    assert scan("data", "out", **SMALL).summary["changes"]["relabelled"] == 1
    assert "images/train/20.jpg" in ilfb("gate out --baseline b.json", code=3).out


def test_decisions_last_until_the_mask_changes(own, ilfb):
    fill_in(
        Path("out/suspects.csv"), {"images/train/2.jpg": "drop", "images/val/41.jpg": "confirm"}
    )
    assert scan("data", "out", **SMALL).summary["decided"] == 2
    assert "Nothing has changed" in ilfb("scan data -o out --image-size 196").err
    Path("data/masks/train/2.png").write_bytes(png(pair(2)[1]))
    scan("data", "out", **SMALL)
    export("out", "cleaned")
    assert Path("cleaned/masks/train/2.png").exists() and report_of("out").decision.count() == 1
    Path("d.csv").write_text("id,decision,label\nimages/train/12.jpg,relabel,checks\n")
    assert "does not edit masks" in ilfb("export out b --decisions d.csv", code=2).err


@pytest.mark.parametrize("is_served", [True, False])
def test_the_page_shows_both_halves_and_counts_as_export_does(own, page, serve, is_served):
    page.goto(serve("out").address if is_served else Path("out/report.html").absolute().as_uri())
    suspect = card(page, "images/train/2.jpg")
    expect(suspect.locator(".legend b")).to_have_text(["ground", "stripes"])
    expect(suspect.locator(".actions button")).to_have_text(["Keep", "Drop", "Clear"])
    ratio = "image => image.decode().then(() => image.naturalWidth / image.naturalHeight)"
    assert suspect.locator("img").evaluate(ratio) == pytest.approx(8 / 3, rel=0.03)
    suspect.get_by_text("Drop").click()
    open_tab(page, "broken_mask")
    for name in ("train/5", "val/42"):
        card(page, f"images/{name}.jpg").get_by_text("Keep", exact=True).click()
    expect(page.locator("#tally")).to_have_text("3 decided")
    if not is_served:
        with page.expect_download() as download:
            page.click("#save")
        download.value.save_as("out/decisions.csv")
    written = export("out", "cleaned")["written"]
    assert written == 46 - len(BROKEN) - 2 - 1 + 2
    expect(page.locator("#plan")).to_contain_text(f"Write {written} of 46 images")
    assert saved(Path("out"))["images/train/5.jpg"] == "keep"


def test_the_outline_is_on_the_region_and_an_audit_does_not_see_it(home, serve):
    server, row = serve(home / "out"), [*report_of(home / "out").index].index("images/train/2.jpg")
    x0, y0, x1, y1 = report_of(home / "out").box["images/train/2.jpg"]

    def left_half(query):
        image = Image.open(io.BytesIO(ask(server.address, f"/picture/{row}?{query}")[1]))
        return np.array(image.crop((0, 0, image.height * 4 // 3, image.height)).resize(SIZE), int)

    down, across = np.nonzero(np.abs(left_half("full") - left_half("full&blind")).max(axis=2) > 40)
    assert (
        np.abs(
            np.subtract((across.min(), down.min(), across.max(), down.max()), (x0, y0, x1, y1))
        ).max()
        < 4
    )


def test_a_panoptic_set_is_scanned_and_written_again(tmp_path, ilfb):
    data = panoptic(tmp_path / "data", {"train": range(30), "val": range(40, 43)})
    document = json.loads((path := data / "annotations/panoptic_train2017.json").read_bytes())
    document["annotations"][1]["segments_info"][1]["category_id"] = 12
    del document["annotations"][2]["segments_info"][1]
    path.write_text(json.dumps(document))
    report = scan(data, "out", **SMALL).to_pandas().set_index("id")
    assert with_issue(report, "label") == {"train2017/1.jpg"}
    assert with_issue(report, "broken_mask") == {"train2017/2.jpg"}
    for dest, options in (("same", ""), ("split", "--split 70,30")):
        ilfb("export out", dest, options)
        again = scan(dest, f"{dest}-out", **SMALL).to_pandas().set_index("id")
        assert len(again) == 32 and not with_issue(again, "broken_mask")
    assert contents(Path("same/val2017")).keys() == contents(data / "val2017").keys()


@pytest.mark.parametrize(
    ("change", "reliability", "cause"),
    [
        (lambda mask, n: np.where(mask, 2 * n + mask, 0), "none", "fewer than two classes"),
        (lambda mask, n: np.where(mask == 2, 2 + n, mask), "weak", "too rare or too small"),
        (lambda mask, n: pair(n + 100)[1], "weak", "faults that were planted"),
    ],
)
def test_a_set_that_cannot_be_checked_never_passes(tmp_path, ilfb, change, reliability, cause):
    masks = {f"masks/{n}.png": png(change(pair(n)[1], n).astype(np.uint8)) for n in range(24)}
    summary = scan(write_tree(tmp_path / "data", folders(24) | masks), "out", **SMALL).summary
    assert summary["reliability"] == reliability and cause in summary["warnings"][0]
    ilfb("gate out", code=3)


def test_empty_masks_that_a_set_has_on_purpose_are_not_broken(tmp_path):
    files = folders(24)
    for n in range(24, 32):
        ground = pair(n)[0].resize((6, 6)).resize(SIZE, Image.Resampling.BICUBIC)
        files |= {f"images/{n}.jpg": encoded(ground, "JPEG"), f"masks/{n}.png": png(0 * pair(n)[1])}
    report = scan(write_tree(tmp_path / "data", files), tmp_path / "out", **SMALL).to_pandas()
    assert not report.suspect.any() and not with_issue(report, "broken_mask")


def test_another_backbone_and_a_fixed_share(home, tmp_path):
    options = {"backbone": "resnet18", "image_size": 224, "keep": 0.9}
    report = scan(home / "data", tmp_path / "out", **options).to_pandas().set_index("id")
    assert named(["train/1", "train/2"]) <= set(report.index[report.suspect])


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ("train DATA", "trains no model of masks"),
        ("scan DATA --tune full", "Leave out --tune full"),
        ("scan DATA --predictions p.json", "not for a set of masks"),
    ],
)
def test_what_masks_cannot_do_is_refused(home, ilfb, words, advice):
    assert advice in ilfb(words.replace("DATA", str(home / "data")), code=2).err


def test_label_studios_answers_become_decisions(own):
    export("out", "tasks.json")
    [task, *_] = json.loads(Path("tasks.json").read_bytes())
    Path("done.json").write_text(json.dumps([task | {"annotations": task["predictions"]}]))
    export("out", "cleaned", decisions="done.json")
    changes = pd.read_csv("cleaned/changes.csv").set_index("id")
    assert changes.reason[task["data"]["id"]] == "decision"
