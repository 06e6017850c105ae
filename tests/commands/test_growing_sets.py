"""A rescan says what has changed since the last scan, and a rescore what its decisions changed."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

from cleanlab_lite import scan
from making import blobs, clothes, report_of, summary_of, wardrobe, with_embeddings, write_tree
from reviewing import card, open_tab

NONE = {"added": 0, "removed": 0, "moved": 0, "relabelled": 0}
SCAN = "scan data -o out --text-model none"


def new_in(out):
    report = report_of(out)
    return set(report.index[report.new])


def test_a_rescan_counts_the_changes_and_the_page_shows_what_is_new(ilfb, tmp_path, page, serve):
    data = write_tree(tmp_path / "data", wardrobe(wrong=3, prefix="train/"))
    assert "since the last scan" not in ilfb(SCAN).out
    assert (summary_of("out")["changes"], new_in("out")) == (None, set())
    added = {"train/bag/late.png": clothes()["trouser"][33], "test/bag/b.png": clothes()["bag"][31]}
    write_tree(data, added)
    (data / "train/bag/bag-20.png").unlink()
    for old, new in (("bag/bag-21", "train/bag/renamed"), ("bag/bag-22", "test/bag/bag-22")):
        (data / f"train/{old}.png").rename(data / f"{new}.png")
    (data / "train/sneaker/bag-0.png").rename(data / "train/bag/fixed.png")
    assert "2 added, 1 removed, 2 moved, 1 relabelled" in ilfb(SCAN).out
    wanted = {"added": 2, "removed": 1, "moved": 2, "relabelled": 1}
    header = json.loads(pq.read_schema("out/report.parquet").metadata[b"ilfb"])
    assert summary_of("out")["changes"] == header["changes"] == wanted
    assert new_in("out") == {*added, "train/bag/fixed.png"}

    for address in ((tmp_path / "out/report.html").as_uri(), serve("out").address):
        page.goto(address)
        page.click("#show-new")
        expect(page.locator(".card > .name")).to_have_text(["train/bag/late.png"])
        expect(page.locator("#todo")).to_contain_text("Review 1 new suspect")
        open_tab(page, "all")
        expect(page.locator(".card .badges")).to_have_text(["new"] * 3)
    page.keyboard.press("r")
    with page.expect_navigation(timeout=120_000):
        page.click("#rescore")
    expect(page.locator(".card .badges")).to_have_text(["new"] * 2)
    assert summary_of("out")["changes"] == wanted
    assert "since the last scan: no changes" in ilfb(SCAN).out
    assert (summary_of("out")["changes"], new_in("out")) == (NONE, set())


@pytest.mark.parametrize("has_ids", [True, False])
def test_rows_that_shift_or_get_other_features_have_not_moved(ilfb, tmp_path, has_ids):
    features, truth = blobs([30, 30])
    ids = np.array([f"r{n}" for n in range(60)])

    def rescan(rows, noise):
        columns = {"id": ids[rows]} if has_ids else {}
        ilfb("scan", *with_embeddings(tmp_path, features[rows] + noise, truth[rows], **columns))

    rescan(np.arange(2, 60), 0)
    truth[40] = 0
    rescan(np.arange(59), 0.01 * has_ids)
    assert summary_of("ilfb-scan")["changes"] == NONE | {"added": 2, "removed": 1, "relabelled": 1}
    assert np.flatnonzero(report_of("ilfb-scan").new).tolist() == [0, 1, 40]


def test_a_detection_set_counts_its_images_and_marks_its_boxes(review_sets, tmp_path):
    _, out = review_sets("boxes")
    data = Path(shutil.copytree(summary_of(out)["settings"]["data"], tmp_path / "data"), "train")
    lines = {n: (data / f"labels/{n}.txt").read_text().splitlines() for n in (1, 6, 7)}
    lines[1][2] = f"{(int(lines[1][2][0]) + 1) % 3}{lines[1][2][1:]}"
    for name, own in ((1, lines[1]), (6, lines[6][1:]), (7, [])):
        (data / f"labels/{name}.txt").write_text("\n".join(own))
    for kind, suffix in (("images", "png"), ("labels", "txt")):
        (data / f"{kind}/9.{suffix}").rename(data / f"{kind}/nine.{suffix}")
        (data / f"{kind}/10.{suffix}").unlink()
    changes = scan(data.parent, out).summary["changes"]
    assert changes == {"added": 0, "removed": 1, "moved": 1, "relabelled": 3}
    assert new_in(out) == {"train/images/1.png#2", "train/images/7.png"}


def test_a_rescore_says_what_changed_and_marks_the_new_suspects(ilfb, tmp_path, page, serve):
    """A group of 40 images is labelled as a class that it does not belong to."""
    features, truth = blobs([100, 100, 40], spread=1)
    ids = [*(f"plain {n}" for n in range(200)), *(f"odd {n}" for n in range(40))]
    ilfb("scan", *with_embeddings(tmp_path, features, truth % 2, id=ids), "-o out")
    before = report_of("out").suspect
    page.goto(serve("out").address)
    page.fill("#search", "odd")
    expect(page.locator(".card")).to_have_count(40)
    page.locator(".card .pick").first.click()
    page.locator(".card .pick").nth(29).click(modifiers=["Shift"])
    page.keyboard.press("l")
    page.select_option("#chosen", "1")
    page.keyboard.press("Enter")
    expect(page.locator("#tally")).to_have_text("30 decided")
    with page.expect_navigation(timeout=120_000):
        page.click("#rescore")
    after = pd.read_parquet("out/report.parquet").set_index("id")
    flagged = after.index[after.suspect & ~before & after.decision.isna()]
    assert len(flagged) >= 3
    expect(page.locator("#rescored")).to_contain_text(f"and {len(flagged)} are newly flagged")
    expect(page.locator("#search")).to_have_value("odd")
    page.click("#show-flagged")
    expect(page.locator(".card")).to_have_count(len(flagged))
    expect(card(page, flagged[0]).locator(".badges")).to_have_text("newly flagged")


def test_clusters_are_never_shown_as_if_they_held_only_what_is_new(review_sets, page, serve):
    rescan, out = review_sets("corpus")
    table = pq.read_table(out / "report.parquet")
    pq.write_table(table.slice(4), out / "report.parquet")  # As if four images had come since.
    assert rescan(out).summary["changes"]["added"] == 4
    page.goto(serve(out).address)
    page.click("#show-new")
    expect(page.locator("#only")).to_have_value("new")
    expect(page.locator("#views [value=all]")).to_have_text("All images 4")
    open_tab(page, "clusters")
    expect(page.locator("#views [value=all]")).to_have_text("All images 96")
