"""Verdicts on the held-out splits, and faults of the whole set."""

import io
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from PIL import Image

from cleanlab_lite import scan
from making import (
    NO_NAMES,
    blobs,
    clothes,
    decide,
    encoded,
    photo,
    report_of,
    summary_of,
    wardrobe,
    with_embeddings,
    write_tree,
)

NAMES = ("bag", "sneaker", "trouser")


def faults(out="ilfb-scan"):
    return [(each["name"], each["classes"]) for each in summary_of(out)["set_issues"]]


def failed(ilfb, *words):
    checks = json.loads(ilfb("gate ilfb-scan --json", *words, code=3).out)["checks"]
    return {check["rule"]: check["cases"] for check in checks if not check["passed"]}


def opened(content):
    return Image.open(io.BytesIO(content))


def renamed(files, names):
    pairs = (name.partition("/")[::2] for name in files)
    return dict(zip((f"{names.get(a, a)}/{b}" for a, b in pairs), files.values(), strict=True))


def test_every_command_gives_one_count_of_leaks(ilfb, tmp_path):
    bags = clothes()["bag"]
    files = wardrobe(prefix="train/") | wardrobe(30, 40, prefix="test/", names=NAMES[:2])
    files |= {f"test/bag/leak-{n}.png": bags[n // 2] for n in range(4)}
    files |= {f"train/bag/copy-{n}.png": bags[0] for n in range(5)}
    outputs = [ilfb("scan", write_tree(tmp_path / "data", files), NO_NAMES).out]
    verdict = {"name": "test", "rows": 24, "distinct": 22, "leaked": 4}
    verdict |= {"missing_classes": ["trouser"], "shift": False}
    header = json.loads(pq.read_schema("ilfb-scan/report.parquet").metadata[b"ilfb"])
    assert summary_of("ilfb-scan")["held_out"] == header["held_out"] == [verdict]
    outputs += [ilfb("export ilfb-scan clean").out, ilfb("train data --report ilfb-scan").out]
    outputs += [Path("ilfb-scan", name).read_text() for name in ("summary.md", "report.html")]
    assert all("4 of 24 images are in training" in each for each in outputs)
    assert "It has no image of trouser" in outputs[0] and "Leaks" not in outputs[0]
    assert "leaks: 4 held-out images in training," in ilfb("gate ilfb-scan", code=3).out
    assert summary_of("ilfb-train")["leaked"] == 4


def scan_blobs(ilfb, tmp_path, change):
    features, labels = blobs([100] * 3, spread=1, width=48)
    tested = np.arange(300) % 3 == 0
    change(features, labels, tested)
    split = np.where(tested, "test", "train")
    ilfb("scan", *with_embeddings(tmp_path, features, labels, split=split))
    return report_of("ilfb-scan").query("split == 'test'")


def test_a_shift_is_reported_and_its_rows_are_not_called_wrong(ilfb, tmp_path):
    def drift(features, labels, tested):
        features[tested & (labels == 0)] += 0.7 * (features[100:200] - features[:100]).mean(axis=0)
        features[tested, :8] += 2

    test = scan_blobs(ilfb, tmp_path, drift)
    summary = summary_of("ilfb-scan")
    assert faults() == [("shift", ["0", "1", "2"])] and summary["held_out"][0]["shift"]
    assert summary["reliability"] == "weak" and not test.suspect.any()
    assert test.detail.str.contains("looks like 1, but the shift may explain").sum() > 10
    assert "Shift: The images of test differ" in ilfb("gate ilfb-scan --max-suspect-rate 5%").err
    assert [*failed(ilfb, "--max-suspect-rate 5% --max-issues shift=0")] == ["shift"]


def test_wrong_labels_in_a_test_split_are_no_shift(ilfb, tmp_path):
    def renumber(_, labels, tested):
        labels[tested] = (labels[tested] + 1) % 3

    assert scan_blobs(ilfb, tmp_path, renumber).suspect.mean() > 0.9 and faults() == []


PLANTS = {
    "size": lambda image: encoded(image.resize((56, 56))),
    "shape": lambda image: encoded(image.resize((24, 33))),
    "file format": lambda image: encoded(image, "BMP"),
    "greyness": lambda image: encoded(
        Image.merge("RGB", (image, image, image.point(lambda x: x // 2)))
    ),
}


def scan_planted(ilfb, tmp_path, plant, others=lambda content: content):
    """With features of its own, so that the backbone need not see the changed images."""
    files = {
        n: plant(opened(x).convert("L")) if "sneaker" in n else others(x)
        for n, x in wardrobe().items()
    }
    write_tree(tmp_path, files)
    labels = [name.split("/")[0] for name in files]
    ilfb("scan", *with_embeddings(tmp_path, blobs([30] * 3)[0], labels, image=[*files]))
    assert faults() == [("shortcut", ["sneaker"])]
    return summary_of("ilfb-scan")["set_issues"][0]["detail"]


@pytest.mark.parametrize("trait", PLANTS)
def test_a_planted_shortcut_is_found_at_30_images_a_class(ilfb, tmp_path, trait):
    assert trait in scan_planted(ilfb, tmp_path, PLANTS[trait])


def test_compression_is_a_shortcut(ilfb, tmp_path):
    coarse, fine = (lambda x: encoded(x, "JPEG", quality=60), lambda x: encoded(opened(x), "JPEG"))
    assert "by compression alone" in scan_planted(ilfb, tmp_path, coarse, fine)


@pytest.mark.parametrize("is_exposure", [True, False])
def test_brightness_is_a_shortcut_unless_the_subjects_differ_too(ilfb, tmp_path, is_exposure):
    rng, names = np.random.default_rng(0), [f"{n}.png" for n in range(60)]
    greys = rng.uniform(100, 220, (60, 6, 6))
    greys[:30] = greys[:30] / 2 if is_exposure else rng.uniform(60, 70, (30, 6, 6))
    images = (encoded(Image.fromarray(x.astype(np.uint8)).resize((48, 48))) for x in greys)
    write_tree(tmp_path, dict(zip(names, images, strict=True)))
    ilfb("scan", *with_embeddings(tmp_path, *blobs([30, 30]), image=names))
    assert faults() == ([("shortcut", ["0"])] if is_exposure else [])


def test_a_tag_can_have_a_shortcut(ilfb, tmp_path):
    files = {
        n: PLANTS["file format"](opened(x)) if "bag" in n else x for n, x in wardrobe().items()
    }
    tags = [str([name.split("/")[0], *["odd"] * (at % 2)]) for at, name in enumerate(files)]
    write_tree(tmp_path, files)
    ilfb("scan", *with_embeddings(tmp_path, blobs([30] * 3)[0], tags, image=[*files]))
    assert faults() == [("shortcut", ["bag"])]


def test_rows_that_a_shortcut_explains_are_not_relabelled(ilfb, tmp_path, page, serve):
    """Two files of the bags' kind are labelled sneaker. A plain error lies among the trousers."""
    files = wardrobe() | {f"sneaker/bag-{n}.png": clothes()["bag"][n] for n in (30, 31)}
    files = {n: PLANTS["file format"](opened(x)) if "bag-" in n else x for n, x in files.items()}
    files["trouser/sneaker-30.png"] = clothes()["sneaker"][30]
    ilfb("scan", write_tree(tmp_path / "data", files), NO_NAMES)
    report = report_of("ilfb-scan")
    assert faults() == [("shortcut", ["bag"])] and summary_of("ilfb-scan")["reliability"] == "weak"
    assert [*report.index[report.suspect]] == ["trouser/sneaker-30.png"]
    explained = report[report.detail.str.contains("the shortcut may explain", na=False)]
    assert [*explained.index] == ["sneaker/bag-30.png", "sneaker/bag-31.png"]
    assert (explained.suggested_prob < 0.5).all()
    for words in ("--report ilfb-scan", NO_NAMES):
        assert "Shortcut: bag can be told" in ilfb("train data", words).out
        assert [*pd.read_csv("ilfb-train/changes.csv").change] == ["dropped"]
    for address in ((tmp_path / "ilfb-scan/report.html").as_uri(), serve("ilfb-scan").address):
        page.goto(address)
        assert "BMP files" in page.locator(".set-issue .examples").inner_text()
        loaded = "[...document.querySelectorAll('.set-issue img')].filter((x) => x.naturalWidth)"
        page.wait_for_function(f"() => {loaded}.length === 12")


@pytest.mark.parametrize(
    "names",
    [{"bag": "sneaker", "sneaker": "bag"}, dict(zip(NAMES, NAMES[1:] + NAMES[:1], strict=True))],
)
def test_exchanged_folders_are_named_and_fail_the_gate(ilfb, tmp_path, names):
    ilfb("scan", write_tree(tmp_path / "data", renamed(wardrobe(), names)))
    assert faults() == [("misnamed_class", sorted(names))]
    detail = summary_of("ilfb-scan")["set_issues"][0]["detail"]
    assert all(f"{new} looks like {old}" in detail for old, new in names.items())
    assert summary_of("ilfb-scan")["reliability"] == "weak" and "misnamed_class" in failed(ilfb)
    ilfb("gate ilfb-scan --baseline baseline.json --update-baseline")

    report = report_of("ilfb-scan")
    wrong = {name: Path(name).name.split("-")[0] for name in report.index[report.label.isin(names)]}
    decide("ilfb-scan/decisions.csv", "ilfb-scan", wrong)
    ilfb("scan data")
    assert faults() == []
    Path("ilfb-scan/decisions.csv").write_text("id,decision\n")
    assert "misnamed_class" in failed(ilfb)


def test_a_swap_explains_only_the_images_that_have_their_true_name(ilfb, tmp_path):
    files = renamed(wardrobe(), {"bag": "sneaker", "sneaker": "bag"})
    files |= {"bag/bag-30.png": clothes()["bag"][30], "trouser/bag-31.png": clothes()["bag"][31]}
    ilfb("scan", write_tree(tmp_path / "data", files))
    report = report_of("ilfb-scan")
    assert [*report.index[report.suspect]] == ["trouser/bag-31.png"]
    assert "the misnamed class may explain" in report.detail["bag/bag-30.png"]


def test_a_class_that_is_mostly_of_another_is_named(ilfb, tmp_path):
    files = wardrobe() | {f"dress/{n}.png": clothes()["sneaker"][n] for n in range(30, 54)}
    ilfb("scan", write_tree(tmp_path / "data", files))
    [issue] = summary_of("ilfb-scan")["set_issues"]
    assert issue["classes"] == ["dress"] and "look like sneaker" in issue["detail"]


def test_a_clean_set_has_no_fault_whatever_its_classes_are_called(ilfb, scanned, tmp_path):
    assert faults(scanned / "out") == []
    for names in ("210", ("north", "east", "south")):
        files = renamed(wardrobe(), dict(zip(NAMES, names, strict=True)))
        assert scan(write_tree(tmp_path / names[0], files), "out").summary["set_issues"] == []


@pytest.fixture
def gated(ilfb, tmp_path):
    """A clean set with a baseline. Gives a function that scans it again."""
    write_tree(tmp_path / "data", wardrobe())
    ilfb("scan data", NO_NAMES)
    ilfb("gate ilfb-scan --baseline baseline.json --update-baseline")
    return lambda: ilfb("scan data", NO_NAMES)


def test_a_baseline_sees_swapped_folders_with_no_model(ilfb, gated):
    for old, new in (("bag", "other"), ("sneaker", "bag"), ("other", "sneaker")):
        Path("data", old).rename(Path("data", new))
    gated()
    cases = failed(ilfb, "--baseline baseline.json")["relabelled"]
    assert cases[0] == {"id": "bag", "reason": "30 of its 30 images have left this class"}
    assert cases[2] == {"id": "bag/sneaker-0.png", "reason": "was sneaker, and is bag"}


def test_a_corrected_label_is_listed_and_passes(ilfb, gated):
    write_tree(Path("data"), {"sneaker/bag-30.png": clothes()["bag"][30]})
    gated()
    ilfb("gate ilfb-scan --baseline baseline.json --update-baseline")
    shutil.move("data/sneaker/bag-30.png", "data/bag")
    write_tree(Path("data"), wardrobe(31, 40))
    gated()
    result = ilfb("gate ilfb-scan --baseline baseline.json")
    assert "bag/bag-30.png: was sneaker, and is bag" in result.out


def test_a_new_off_topic_image_fails(ilfb, gated):
    write_tree(Path("data"), wardrobe(30, 40) | {"bag/other.png": encoded(photo(0, (28, 28)))})
    gated()
    cases = failed(ilfb, "--baseline baseline.json")["outlier"]
    assert [case["id"] for case in cases] == ["bag/other.png"]


def test_a_new_fault_of_the_set_fails_until_it_is_accepted(ilfb, gated):
    for path in Path("data/bag").iterdir():
        path.write_bytes(PLANTS["file format"](opened(path.read_bytes())))
    gated()
    assert "misnamed_class: not checked" in ilfb("gate ilfb-scan").out
    assert [*failed(ilfb, "--baseline baseline.json")] == ["shortcut"]
    ilfb("gate ilfb-scan --baseline baseline.json --update-baseline")
    write_tree(Path("data"), wardrobe(30, 32, names=NAMES[1:]))
    gated()
    ilfb("gate ilfb-scan --baseline baseline.json")


def test_summary_md_is_one_screen_in_which_names_are_text(ilfb, tmp_path):
    features, labels = blobs([60] * 3)
    names = np.array(["@all", "[a](http://b)", "`<b>"])[
        np.where(np.arange(180) % 9, labels, (labels + 1) % 3)
    ]
    ilfb("scan", *with_embeddings(tmp_path, features, names))
    text = Path("ilfb-scan/summary.md").read_text()
    assert "Suspects: **20** (11.1%)" in text and len(text.splitlines()) < 30
    outside_code = re.sub(r"(`+) .*? \1(?!`)", "", text)
    assert "@all" in text and not set("@[<") & set(outside_code)


def test_a_summary_md_of_the_users_own_is_not_replaced(ilfb, scanned):
    write_tree(Path("notes"), {"summary.md": b"mine"})
    assert "summary.md" in ilfb("scan", scanned / "data", "-o notes", code=2).err
    assert Path("notes/summary.md").read_text() == "mine"
