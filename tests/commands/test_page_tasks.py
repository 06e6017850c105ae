"""What the review page shows and records for votes, tags, boxes and a corpus."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from cleanlab_lite import export
from making import annotated, decide, report_of, summary_of
from making_boxes import SIZE
from reviewing import card, open_tab, saved


def changes_of(dest):
    return pd.read_csv(Path(dest, "changes.csv")).set_index("id")


def test_each_vote_is_shown_and_a_tie_is_settled_by_a_click(page, serve, review_sets):
    _, out = review_sets("votes")
    cast = [("ann", "cat"), ("bo", "dog"), ("cy", "fox")]
    assert [*report_of(out).votes["7.png"]] == [{"annotator": a, "label": b} for a, b in cast]
    page.goto(serve(out).address)
    expect(card(page, "5.png").locator(".votes > *")).to_have_text(["dog 2 bo, cy", "cat 1 ann"])
    expect(page.locator("#views [value=unlabeled]")).to_have_count(0)
    open_tab(page, "tie")
    votes = card(page, "7.png").locator(".votes > *")
    expect(votes).to_have_text(["Tied votes", "cat 1 ann", "dog 1 bo", "fox 1 cy"])
    votes.get_by_text("fox 1").click()
    expect(page.locator("#views [value=tie]")).to_have_text("Tied votes 4")
    assert saved(out) == {"7.png": "fox"}


@pytest.mark.parametrize("task", ["votes", "classes"])
def test_the_export_dialog_shows_the_plan_of_what_is_ticked(page, serve, review_sets, task):
    page.goto(serve(review_sets(task)[1]).address)
    for ticked in (False, True):
        page.click("#export")
        page.fill("#dest", dest := f"ticked-{ticked}")
        page.set_checked("#relabel", ticked)
        expect(plan := page.locator("#export-plan")).to_contain_text(dest)
        (expect(plan).to_contain_text if ticked else expect(plan).not_to_contain_text)("relabelled")
        promised = plan.locator("b").inner_text()
        assert not Path(dest).exists()
        page.click("#write")
        expect(page.locator("#message")).to_contain_text(f"Wrote {promised}")
        assert promised == f"{len([*Path(dest).rglob('*.png')])} images"
        assert ("relabelled" in set(changes_of(dest).change)) == ticked
    page.click("#export")
    Path("x-changes.csv").touch()
    for dest, cause in (("ticked-True", "already holds data"), ("x.parquet", "already exists")):
        page.fill("#dest", dest)
        expect(page.locator("#export-plan")).to_contain_text(cause)
        expect(page.locator("#write")).to_be_disabled()


def test_an_error_shows_above_a_dialog(page, serve, out):
    page.goto((server := serve(out)).address)
    page.locator(".zoom").first.click()
    expect(page.locator("#viewer")).to_be_visible()
    server.stop()
    page.keyboard.press("d")
    expect(page.locator("#message")).to_contain_text("nothing was saved")
    box = page.locator("#message").bounding_box()
    middle = [box["x"] + box["width"] / 2, box["y"] + box["height"] / 2]
    assert page.evaluate("([x, y]) => document.elementFromPoint(x, y).id", middle) == "message"


@pytest.mark.parametrize("button", ["Keep", "Relabel"])
def test_edited_tags_outlast_keep_and_relabel(page, serve, review_sets, button):
    page.goto(serve(out := review_sets("tags")[1]).address)
    card(page, "5.png").locator(".tags").get_by_text("fox").click()
    card(page, "5.png").get_by_text(button, exact=True).click()
    expect(card(page, "5.png")).not_to_contain_class("current")
    assert saved(out) == {"5.png": '["dog", "fox"]'}


@pytest.mark.parametrize("choice", ["drop", ["Drop"], ["cat", "drop"]])
def test_label_studios_drop_drops_an_image_with_tags(page, serve, review_sets, choice):
    _, out = review_sets("tags")
    Path("tasks.json").write_text(json.dumps([annotated(report_of(out), "2.png", choice)]))
    page.goto(serve(out).address)
    page.set_input_files("#file", "tasks.json")
    expect(page.locator("#tally")).to_have_text("1 decided")
    assert saved(out) == {"2.png": "drop"}


@pytest.mark.parametrize("is_served", [True, False])
def test_all_boxes_of_an_image_are_drawn_and_can_be_decided(page, serve, review_sets, is_served):
    _, out = review_sets("boxes")
    page.goto(serve(out).address if is_served else (out / "report.html").as_uri())
    open_tab(page, "broken_box")
    card(page, "train/images/2.png#5").locator(".zoom").click()
    expect(boxes := page.locator("#stage .box:visible")).to_have_count(6)
    expect(page.locator(".box[data-state=broken]")).to_have_text("5 trouser (broken)")
    image = page.locator(".full").bounding_box()
    x0, y0, x1, y1 = report_of(out).box["train/images/2.png#1"]
    middle = np.divide([x0 + x1, y0 + y1], SIZE) / 2 * (image["width"], image["height"])
    page.mouse.click(*(middle + np.array([image["x"], image["y"]])))
    expect(page.locator("#about > .name")).to_have_text("train/images/2.png#1")
    page.keyboard.press("d")
    expect(boxes.filter(has_text="drop")).to_have_text("1 trouser drop")
    expect(page.locator("#tally")).to_have_text("1 decided")
    page.keyboard.press("u")
    expect(boxes.filter(has_text="drop")).to_have_count(0)
    page.keyboard.press("Escape")
    page.fill("#search", "/6.png#")
    if is_served:  # After an undo, the viewer is on the box that was decided on.
        expect(page.locator(".card")).to_have_count(5)
        name = page.locator(".card > .name").first.inner_text()
        for key in ("Enter", "e", "k", "u", "d"):
            page.keyboard.press(key)
        expect(page.locator(".card").first).to_have_attribute("data-decision", "drop")
        assert saved(out) == {name: "drop"}


@pytest.mark.parametrize("form", ["source", "coco"])
def test_if_the_first_of_a_box_drawn_twice_is_dropped_one_stays(review_sets, form):
    _, out = review_sets("boxes")
    first, second = "train/images/3.png#0", "train/images/3.png#5"
    for dest, dropped in (("one", [first]), ("both", [first, second]), ("none", [])):
        decide(out / "decisions.csv", out, dict.fromkeys(dropped, "drop"))
        warnings = export(out, dest, format=form)["warnings"]
        assert {first, second} & {*changes_of(dest).index} == {*(dropped or [second])}
        assert not any("left out" in each for each in warnings)
    if form == "source":
        lines = [Path(each, "train/labels/3.txt").read_text() for each in ("one", "both", "none")]
        assert [len(each.splitlines()) for each in lines] == [5, 4, 5]


def test_keep_all_reverses_drop_all_and_outlasts_a_rescore(page, serve, review_sets):
    _, out = review_sets("corpus")
    report = report_of(out)
    members = report[report.cluster == report.groupby("cluster").suspect.mean().idxmax()]
    page.goto(serve(out).address)
    cluster = page.locator(".card").first
    share = members.suspect.mean() * min(len(members), 12)
    expect(cluster.locator("img")).to_have_count(min(len(members), 12))
    assert 0 < cluster.locator("img.rejected").count() == pytest.approx(share, abs=1)
    cluster.get_by_text("Drop all").click()
    expect(cluster.locator(".meter")).to_have_text(f"0 of {len(members)} kept")
    cluster.get_by_text("Keep all").click()
    expect(cluster.locator(".meter")).not_to_have_text(f"0 of {len(members)} kept")
    with page.expect_navigation(timeout=120_000):
        page.click("#rescore")
    assert report_of(out).selected[members.index].all()
    export(out, "clean", keep_issue=["duplicate", "leak"])
    assert members.index.intersection(changes_of("clean").index).empty


@pytest.mark.parametrize("is_served", [True, False])
def test_a_rejected_image_stands_beside_its_nearest_neighbours(page, serve, review_sets, is_served):
    _, out = review_sets("corpus")
    report, home = report_of(out), Path(summary_of(out)["settings"]["data"]).parents[1]
    vectors = np.stack(pd.read_parquet(home / "f.parquet").embedding)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = np.argsort(-vectors @ vectors[2], kind="stable")[1]
    assert report.neighbours["2.png"][0] == report.sha256[f"{nearest}.png"]
    page.goto(serve(out).address if is_served else (out / "report.html").as_uri())
    open_tab(page, "outlier")
    expect(card(page, "2.png").locator(".neighbours img")).to_have_count(6)
    expect(card(page, "2.png").locator(".badges")).to_have_text("rejected")
