"""Multi-label sets, from the scan to the model."""

import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from PIL import Image
from playwright.sync_api import expect

from cleanlab_lite import scan
from making import SMALL, clothes, decide, encoded, f1, report_of, summary_of, write_tree

TAGS = ["bag", "sneaker", "trouser"]
TRUTH = [[tag for at, tag in enumerate(TAGS) if (n % 8) >> at & 1] for n in range(128)]
GIVEN = [sorted({*each} ^ {TAGS[n % 3]}) if n % 17 == 3 else each for n, each in enumerate(TRUTH)]
WRONG = {f"{n}.png" for n in range(3, 128, 17)}
SPELLINGS = {
    "spaces": {"tags": [*map(" ".join, GIVEN)]},
    "python": {"labels": [*map(str, GIVEN)]},
    "one-hot": {tag: [int(tag in each) for each in GIVEN] for tag in TAGS},
}


def picture(number):
    """Each tag's item has a corner of its own, and the last corner has something else."""
    image = Image.new("L", (56, 56))
    for at, name in enumerate([*TAGS, "t-shirt"]):
        if name in TRUTH[number] or at == 3:
            item = clothes()[name][(number * (at + 2) // 3) % 70]
            image.paste(Image.open(io.BytesIO(item)), (at % 2 * 28, at // 2 * 28))
    return encoded(image)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = write_tree(tmp_path_factory.mktemp("tags"), {f"{n}.png": picture(n) for n in range(128)})
    names = {"image": [f"{n}.png" for n in range(128)]}
    pd.DataFrame(names | {"labels": GIVEN}).to_parquet(home / "set.parquet")
    for name, columns in SPELLINGS.items():
        pd.DataFrame(names | columns).to_csv(home / f"{name}.csv", index=False)
    scan(home / "set.parquet", home / "out")
    return home


def test_each_tags_rates_are_recovered(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.random((4000, 4)) < 0.3
    features = truth @ rng.normal(size=(4, 24)) + rng.normal(size=(4000, 24)) * 0.7 + 2
    missed, added = np.array([0.02, 0.1, 0.3, 0.1]), np.array([0.05, 0.01, 0.02, 0.1])
    given = truth ^ (rng.random(truth.shape) < np.where(truth, missed, added))
    lists = [[f"t{at}" for at in np.flatnonzero(row)] for row in given]
    result = scan(pa.table({"labels": lists}), tmp_path, embeddings=features)
    assert [tag["missed"] for tag in result.summary["tags"]] == pytest.approx(missed, abs=0.03)
    assert [tag["added"] for tag in result.summary["tags"]] == pytest.approx(added, abs=0.015)
    assert f1(result.to_pandas().suspect.to_numpy(), (given != truth).any(axis=1)) > 0.95
    void = scan(pa.table({"labels": lists}), tmp_path, embeddings=rng.permutation(features))
    assert (void.summary["reliability"], void.summary["suspects"]) == ("none", 0)


def test_a_rare_tag_that_is_added_does_not_vouch_for_itself(tmp_path):
    """There are enough pairs of a row and a tag here for the absent ones to be sampled."""
    rng = np.random.default_rng(0)
    truth = np.eye(100, dtype=bool)[rng.integers(100, size=2500)]
    features = truth @ rng.normal(size=(100, 32)) + rng.normal(size=(2500, 32)) * 1.2
    given = truth ^ (rng.random(truth.shape) < np.where(truth, 0.1, 0.001))
    lists = [[f"t{at}" for at in np.flatnonzero(row)] for row in given]
    result = scan(pa.table({"labels": lists}), tmp_path, embeddings=features)
    suspect, rates = result.to_pandas().suspect.to_numpy(), pd.DataFrame(result.summary["tags"])
    assert suspect[(given & ~truth).any(axis=1)].mean() > 0.9
    assert f1(suspect, (given != truth).any(axis=1)) > 0.9
    assert rates[["missed", "added"]].mean().tolist() == pytest.approx([0.1, 0.001], rel=0.25)


def test_wrong_lists_are_found_with_the_tag_that_is_wrong(home):
    report = report_of(home / "out")
    assert len(set(report.index[report.suspect]) & WRONG) >= 6 and report.suspect.sum() <= 13
    assert [*map(list, report.labels)] == GIVEN
    assert (
        np.mean([list(a) == b for a, b in zip(report.suggested_labels, TRUTH, strict=True)]) > 0.9
    )
    assert report.detail["20.png"] == "the tag trouser may be missing"


@pytest.mark.parametrize(
    ("name", "cells"),
    [("spaces", "bag trouser"), ("python", "\"['bag', 'trouser']\""), ("one-hot", "1,0,1")],
)
def test_export_writes_the_sources_own_spelling(ilfb, home, name, cells):
    ilfb("scan", home / f"{name}.csv")
    decide("decisions.csv", "ilfb-scan", {"0.png": "Trouser; bag", "1.png": "[]"})
    ilfb("export ilfb-scan clean --decisions decisions.csv --on-suspect keep")
    old, new = (Path(root, f"{name}.csv").read_text().splitlines() for root in (home, "clean"))
    assert new[1] == f"0.png,{cells}" and new[3:] == old[3:]
    assert new[2].partition(",")[2] == old[1].partition(",")[2]


@pytest.mark.parametrize("dest", ["a.parquet", "a.csv", "a --format folder", "a --format source"])
def test_every_export_reads_back_with_the_same_lists(ilfb, home, dest):
    ilfb("export", home / "out", dest, "--on-suspect keep")
    ilfb("scan", "a/set.parquet" if "source" in dest else dest.split()[0])
    assert [*map(list, report_of("ilfb-scan").labels)] == GIVEN


def test_decisions_carry_lists_into_a_rescan_and_the_gate(ilfb, home):
    decide("decisions.csv", home / "out", {"0.png": "bag, snaeker"})
    assert (
        "'snaeker'" in ilfb("scan", home / "set.parquet", "--decisions decisions.csv", code=2).err
    )
    decide("decisions.csv", home / "out", {"0.png": '["bag", "hat"]'}, new_class="yes")
    ilfb("scan", home / "set.parquet", "--decisions decisions.csv")
    assert list(report_of("ilfb-scan").suggested_labels["0.png"]) == ["bag", "hat"]
    ilfb("gate ilfb-scan --baseline b.json --update-baseline")
    assert json.loads(Path("b.json").read_text())["classes"] == TAGS


def test_train_fits_sigmoids_and_predict_gives_lists(ilfb, home):
    exam = pd.read_csv(home / "spaces.csv")[:8]
    exam.assign(image=[home / name for name in exam.image]).to_csv("exam.csv", index=False)
    ilfb("train", home / "set.parquet", "--eval exam.csv", *SMALL)
    assert [*summary_of("ilfb-train")["classes"]] == TAGS
    ilfb("predict ilfb-train", home / "set.parquet", "-o found.parquet")
    found = pd.read_parquet("found.parquet").predicted_labels
    assert np.mean([list(a) == b for a, b in zip(found, TRUTH, strict=True)]) > 0.9


def test_the_page_toggles_tags(page, serve, home, tmp_path):
    out = Path(shutil.copytree(home / "out", tmp_path / "out"))
    page.goto(serve(out).address)
    page.fill("#search", "20.png")
    expect(page.locator(".card > .name")).to_have_text(["20.png", "120.png"])
    card = page.locator(".card").first
    for tag in ("bag", "sneaker"):
        card.locator(".tags").get_by_text(tag).click()
        expect(card.locator(".tags").get_by_text(tag)).to_have_attribute("aria-pressed", "true")
    assert json.loads(pd.read_csv(out / "decisions.csv").label[0]) == ["bag", "sneaker"]
