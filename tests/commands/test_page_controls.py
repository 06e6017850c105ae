"""Selecting, keys, clicks, undoing and loading, in the served and in the offline page."""

import re
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from cleanlab_lite.decisions.editor import Editor
from making import blobs, decide, fill_in, report_of, with_embeddings
from reviewing import ask, card, open_tab, saved


@pytest.fixture(params=["served", "offline"])
def visit(request, serve, page):
    """Opens a scan's page. Gives a function that reads what has been decided there."""

    def start(out):
        out = Path(out).absolute()
        is_served = request.param == "served"
        page.goto(serve(out).address if is_served else (out / "report.html").as_uri())
        page.wait_for_selector(".card")

        def decisions(count):
            expect(page.locator("#tally")).to_have_text(f"{count} decided")
            if not is_served:
                with page.expect_download() as download:
                    page.locator("#save").dispatch_event("click")
                download.value.save_as(out / "decisions.csv")
            return saved(out)

        return decisions

    return start


def shown(page):
    return page.locator(".card .zoom").evaluate_all("all => all.map(({ title }) => title)")


def test_sixty_suspects_with_three_exceptions_take_five_actions(visit, page, ilfb, tmp_path):
    features, truth = blobs([300, 300, 300])
    labels = np.array(["cat", "dog", "fox"])[np.where(np.arange(900) < 60, 1, truth)]
    ilfb("scan", *with_embeddings(tmp_path, features, labels))
    decisions = visit("ilfb-scan")
    page.get_by_role("button", name="dog → cat (60)").click()
    expect(page.locator(".grid .card")).to_have_count(60)
    for name in ("7", "30", "59"):
        card(page, name).click()
    expect(page.locator("#settle")).to_have_text("Relabel 57 as cat, and keep 3 as dog")
    page.keyboard.press("Enter")
    assert decisions(60) == {str(n): "confirm" if n in (7, 30, 59) else "cat" for n in range(60)}
    expect(page.locator("#views [value=label]")).to_have_text("Suspect labels 0")
    expect(page.locator("#plan")).to_contain_text("900 of 900 images, 57 with a new label")
    page.keyboard.press("u")
    assert decisions(0) == {}


def test_many_are_selected_by_click_shift_and_keys(visit, page, out):
    decisions = visit(out)
    names, cards = shown(page), page.locator(".card")
    cards.nth(1).locator(".pick").click()
    cards.nth(3).locator(".zoom").click(modifiers=["Shift"])
    cards.nth(2).locator(".zoom").click()
    page.locator("#bulk").get_by_text("Drop").click()
    assert decisions(2) == dict.fromkeys([names[1], names[3]], "drop")
    for key in ("Shift+ArrowRight", "Shift+ArrowRight", "Shift+ArrowLeft", "ArrowRight", "x", "k"):
        page.keyboard.press(key)
    assert [decisions(5)[name] for name in names[4:7]] == ["confirm"] * 3
    for key in "ar":
        page.keyboard.press(key)
    truth = {name: re.search(r"(\w+)-", name)[1] for name in names}
    assert [decisions(9)[names[at]] for at in (0, 1, 8)] == [
        truth[names[0]],
        "drop",
        truth[names[8]],
    ]
    page.reload()
    page.click("#undo")
    assert decisions(5).keys() == {names[at] for at in (1, 3, 4, 5, 6)}


def test_a_double_click_decides_once(visit, page, out):
    decisions = visit(out)
    names = shown(page)
    page.locator(".card [value=drop]").first.dblclick(delay=60)
    assert decisions(1) == {names[0]: "drop"}
    page.locator(".card .zoom").nth(3).click()
    page.locator("#viewer [value=drop]").dblclick(delay=60)
    expect(page.locator("#viewer .name").first).to_have_text(names[4])
    assert decisions(2) == {names[0]: "drop", names[3]: "drop"}


def test_keys_act_on_what_has_the_focus(visit, page, out):
    decisions = visit(out)
    page.focus("#class")
    page.keyboard.type("sneakerd", delay=30)
    expect(page.locator(".card")).to_have_count(3)
    names = shown(page)
    page.locator(".card [value=clear]").first.evaluate("node => node.previousSibling.focus()")
    page.keyboard.press("Tab")
    page.keyboard.press("d")
    assert decisions(1) == {names[1]: "drop"}


def test_keys_work_on_any_layout(visit, page, out):
    decisions = visit(out)
    names = shown(page)
    # Russian has no Latin letters, and Dvorak has K where QWERTY has V, and a full stop at its E.
    for key, code in (("\u0432", "KeyD"), (".", "KeyE"), ("k", "KeyV")):
        page.locator("body").dispatch_event("keydown", {"key": key, "code": code})
    assert decisions(2) == {names[0]: "drop", names[1]: "confirm"}
    expect(page.locator("#viewer")).to_be_hidden()


def test_undo_spares_what_another_tab_has_decided_since(visit, page, out):
    decisions = visit(out)
    names, other = shown(page), page.context.new_page()
    other.goto(page.url)
    other.wait_for_selector(".card")
    page.bring_to_front()
    for key in "ad":
        page.keyboard.press(key)
    assert len(decisions(9)) == 9
    other.bring_to_front()
    for name, action in zip(names, ("keep", "drop"), strict=False):
        card(other, name).locator(f"[value={action}]").click()
    expect(other.locator(".card").nth(2)).to_contain_class("current")
    page.bring_to_front()
    page.keyboard.press("u")
    expect(page.locator("#message")).to_contain_text("2 decisions made since")
    assert decisions(2) == {names[0]: "confirm", names[1]: "drop"}


def test_a_file_that_disagrees_lists_the_clashes_and_is_undone_at_once(visit, page, out, tmp_path):
    decisions = visit(out)
    names = shown(page)
    for key in "kd":
        page.keyboard.press(key)
    mine = decisions(2)
    decide(tmp_path / "theirs.csv", out, theirs := dict.fromkeys(names[:3], "drop"))
    for answer, wanted in (("", mine), ("file", theirs), ("mine", theirs | mine)):
        page.set_input_files("#file", tmp_path / "theirs.csv")
        expect(page.locator("#clash-list td")).to_have_text([names[0], "confirm", "drop"])
        page.click(f"#clashes [value='{answer}']")
        assert decisions(len(wanted)) == wanted
        if answer:
            page.click("#undo")
            assert decisions(2) == mine


def test_search_looks_everywhere_and_a_reload_keeps_the_place(visit, page, out):
    visit(out)
    page.fill("#search", "test/bag/BAG-31")
    expect(page.locator(".card > .name")).to_have_text(["test/bag/bag-31.png"])
    page.fill("#search", "")
    expect(page.locator(".card")).to_have_count(9)
    open_tab(page, "doubtful")
    page.select_option("#class", "trouser")
    expect(page.locator("#note")).to_contain_text("found")
    names = shown(page)
    page.reload()
    expect(page.locator("#views [value=doubtful]")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#class")).to_have_value("trouser")
    assert shown(page) == names and {name.split("/")[1] for name in names} == {"trouser"}


def test_each_tab_records_what_it_asks_and_keeps_the_other_answer(visit, page, review_sets):
    decisions = visit(out := review_sets("classes")[1])
    open_tab(page, "all")
    page.fill("#search", "90.png")
    card(page, "90.png").get_by_text("Other").click()
    page.select_option("#chosen", "fox")
    page.keyboard.press("Enter")
    open_tab(page, "leak")
    card(page, "61.png").get_by_text("Keep").click()
    expect(card(page, "61.png").locator(".fate")).to_have_text("Stays, and still leaks")
    open_tab(page, "duplicate")
    card(page, "90.png").get_by_text("Keep").click()
    open_tab(page, "label")
    card(page, "5.png").get_by_text("Keep").click()
    assert decisions(3) == {"90.png": "fox", "61.png": "keep", "5.png": "confirm"}
    assert pd.read_csv(out / "decisions.csv").label_only.isna().all()


def test_a_class_with_an_outer_space_is_a_class_of_its_own(visit, page, ilfb, tmp_path):
    features, truth = blobs([40, 40, 40])
    wrong = np.where(np.isin(np.arange(120), [3, 4, 50]), 1 - truth, truth)
    ilfb("scan", *with_embeddings(tmp_path, features, np.array(["cat", "cat ", "dog"])[wrong]))
    assert report_of("ilfb-scan").label["3"] == "cat "
    decisions = visit("ilfb-scan")
    for name, action in (("3", "keep"), ("4", "relabel"), ("50", "relabel")):
        card(page, name).locator(f"[value={action}]").click()
    assert decisions(3) == {"3": "confirm", "4": "cat", "50": "cat "}
    assert "stale" not in ilfb("export ilfb-scan clean.parquet").err
    labels = pd.read_parquet("clean.parquet").label
    assert (len(labels), labels[3], labels[4], labels[50]) == (120, "cat ", "cat", "cat ")


def test_the_width_is_used(visit, page, out):
    page.set_viewport_size({"width": 1280, "height": 800})
    visit(out)
    tops = [each.bounding_box()["y"] for each in page.locator(".card").all()]
    assert tops.count(tops[0]) == 4


def test_one_key_too_many_does_not_overwrite_the_last_decision(visit, page, out):
    decisions = visit(out)
    for key in "d" * 9 + "k":
        page.keyboard.press(key)
    expect(page.locator("#message")).to_contain_text("That was the last one")
    assert set(decisions(9).values()) == {"drop"}


def test_a_pairs_exceptions_outlast_a_search_and_keep_their_own_decisions(visit, page, out):
    decisions = visit(out)
    page.get_by_role("button", name="sneaker → bag (3)").click()
    expect(page.locator(".grid .card")).to_have_count(3)
    names = shown(page)
    page.keyboard.press("d")
    for name in names[:2]:
        card(page, name).click()
    page.keyboard.press("f")
    page.keyboard.type("test/bag/bag-33")
    page.keyboard.press("Enter")
    expect(page.locator(".card")).to_have_count(1)
    page.fill("#search", "")
    page.get_by_text("Relabel 1 as bag, and keep 1 as sneaker").click()
    assert decisions(3) == dict(zip(names, ("drop", "confirm", "bag"), strict=True))
    page.go_back()
    expect(page.locator("#pair")).to_be_empty()


def test_what_is_typed_ahead_of_a_slow_server_goes_to_the_chooser(serve, page, out, monkeypatch):
    real = Editor.put
    monkeypatch.setattr(Editor, "put", lambda *arguments: time.sleep(0.5) or real(*arguments))
    page.goto(serve(out).address)
    page.wait_for_selector(".card")
    names = shown(page)
    for key in (*"klsneaker", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#tally")).to_have_text("2 decided")
    is_sneaker = names[1].startswith("train/sneaker")
    assert saved(out) == {names[0]: "confirm", names[1]: "confirm" if is_sneaker else "sneaker"}


def test_a_rescore_from_elsewhere_keeps_the_selection_and_the_enlarged_image(serve, page, out):
    page.goto(address := serve(out).address)
    page.wait_for_selector(".card")
    names = shown(page)
    card(page, names[4]).locator(".zoom").click()
    page.keyboard.press("x")
    expect(page.locator("#viewer")).to_contain_text("Selected")
    with page.expect_navigation(timeout=120_000):
        ask(address, "/api/rescore", {})
    expect(page.locator("#viewer")).to_contain_text("Selected")
    page.keyboard.press("d")
    expect(page.locator("#tally")).to_have_text("1 decided")
    assert saved(out) == {names[4]: "drop"}


def test_the_page_says_what_an_edit_of_the_files_did(serve, page, out):
    page.goto(serve(out).address)
    page.keyboard.press("k")
    expect(page.locator("#tally")).to_have_text("1 decided")
    fill_in(out / "suspects.csv", {shown(page)[0]: "drop"})
    expect(page.locator("#message")).to_contain_text("suspects.csv overrides 1 decision")
    page.click("#message")
    text = (out / "decisions.csv").read_bytes()
    (out / "decisions.csv").write_bytes(text.replace(b",drop,", b",dorp,"))
    expect(page.locator("#message")).to_contain_text("has the decision 'dorp'")
    (out / "decisions.csv").write_bytes(text)
    expect(page.locator("#message")).to_be_empty()
