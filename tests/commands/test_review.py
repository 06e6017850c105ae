"""ilfb review: a real server on loopback, and real browsers."""

import io
import json
import shutil
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from making import ROOT, SMALL, contents, encoded, report_of, scene, wardrobe, write_tree
from reviewing import ask


def test_decide_rescore_and_export_from_the_page(page, review, out, tmp_path):
    page.goto(review(out)[0])
    expect(page.locator(".card")).to_have_count(9)
    for key in "rrdku":
        page.keyboard.press(key)
    expect(page.locator("#todo")).to_contain_text("Review 6 suspects")
    page.click("#rescore")
    expect(page.locator("#rescored")).to_contain_text("with 3 decisions", timeout=120_000)
    expect(page.get_by_text("Suspect labels 6")).to_be_visible()
    assert report_of(out).decision.value_counts().to_dict() == {"relabel": 2, "drop": 1}

    page.click("text=All images 120")
    page.select_option("#state", "decided")
    page.locator(".card[data-decision=drop]").get_by_text("Clear").click()
    expect(page.locator("#tally")).to_have_text("2 decided")
    page.select_option("#state", "")
    page.click("#more")
    expect(page.locator(".card")).to_have_count(120)
    page.click("#export")
    expect(page.locator("#export-plan")).to_contain_text("This writes 113 images")
    page.click("#exporter .primary")
    expect(page.locator("#message")).to_contain_text("7 dropped (suspect), 2 relabelled (decision)")
    assert len(contents(tmp_path / "cleaned")) == 113 + 1


def test_two_tabs_and_a_kill_lose_no_decision_that_was_shown(page, review, out):
    (out / "decisions.csv").write_text("id,decision,note\ntest/bag/bag-30.png,keep,mine\n")
    address, server = review(out)
    other = page.context.new_page()
    for tab, place in ((page, 0), (other, 1)):
        tab.bring_to_front()
        tab.goto(address)
        tab.locator(".card").nth(place).get_by_text("Drop").click()
    for tab in (page, other):
        expect(tab.locator("#tally")).to_have_text("3 decided")
    lines = [[{"id": f"train/bag/bag-{n}.png", "decision": "keep"}] for n in range(10, 30)]
    with ThreadPoolExecutor(8) as pool:
        assert {s for s, _ in pool.map(lambda b: ask(address, "/api/decide", b), lines)} == {200}
    server.kill()
    server.wait()
    page.bring_to_front()
    page.locator(".card").nth(5).get_by_text("Drop").click()
    expect(page.locator("#message")).to_contain_text("nothing was saved")
    expect(page.locator(".card .stamp").nth(5)).to_be_empty()
    saved = pd.read_csv(out / "decisions.csv")
    assert saved.decision.value_counts().to_dict() == {"keep": 21, "drop": 2}
    assert saved.note[0] == "mine"


def test_an_audit_is_drawn_judged_blind_and_read_in_the_page(page, serve, ilfb, out):
    page.goto(serve(out).address)
    page.click("[value=audit]")
    page.fill("#audit-size", "10")
    page.click("#draw")
    expect(page.locator("#audit")).to_contain_text("0 of 10 judged")
    page.reload()
    sample = pd.read_csv(out / "audit.csv")
    expect(page.locator(".card > .name")).to_have_text(list(sample.id))
    assert "%" not in page.locator("#gallery").inner_text()
    expect(page.locator("#views [value=label]")).to_have_text("Suspect labels")
    for name in sample.id:
        page.keyboard.press("k" if name.split("/")[1] in name.split("/")[2] else "d")
    expect(page.locator("#audit")).to_contain_text("From 10 judged images")
    found = json.loads(ilfb("audit out --json").out)
    assert found["low"] <= 9 / 120 <= found["high"]
    rate, low, high = (f"{found[key]:.1%}" for key in ("error_rate", "low", "high"))
    expect(page.locator("#audit")).to_contain_text(
        f"scanned: {rate} (95% interval {low} to {high})"
    )
    assert set(pd.read_csv(out / "decisions.csv").decision) <= {"confirm", "drop"}
    page.click("#draw")
    expect(page.locator("#audit")).to_contain_text("0 of 110 judged")


def test_only_the_page_itself_gets_only_the_reports_pictures(serve, ilfb, tmp_path):
    files = wardrobe(stop=8) | {"bag/0.png": encoded(scene(0, (900, 600)))}
    rows = [({"bytes": data}, name.split("/")[0]) for name, data in files.items()]
    pd.DataFrame(rows, columns=["image", "label"]).to_parquet("m.parquet", row_group_size=10)
    ilfb("scan m.parquet", *SMALL)
    address = serve("ilfb-scan").address
    assert Image.open(io.BytesIO(ask(address, "/picture/24?full")[1])).size == (900, 600)
    for path in ("/picture/25", "/picture/-1", "/picture/m.parquet", "/summary.json"):
        assert ask(address, path)[0] == 404
    drop = [{"id": "3", "decision": "drop"}]
    for headers in (
        {"Origin": "http://example.test", "Sec_Fetch_Site": "cross-site"},
        {"Origin": "http://example.test"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "same-site"},
    ):
        assert ask(address, "/picture/0", **headers)[0] == 403
        assert ask(address, "/api/decide", drop, **headers)[0] == 403
    assert ask(address, "/api/decide", drop, Content_Type="text/plain")[0] == 403
    assert (
        ask(address, "/api/decide", [{"id": "3", "decision": "relabel", "label": "bags"}])[0] == 409
    )
    assert not Path("ilfb-scan/decisions.csv").exists()
    port = urlsplit(address).port
    assert f"Cannot use port {port}" in ilfb("review ilfb-scan --port", port, code=2).err


def test_every_request_needs_the_token(review, serve, out, tmp_path, monkeypatch):
    opener = tmp_path / "browser"
    opener.write_text('#!/bin/sh\necho "$1" > opened.new && mv opened.new opened\n')
    opener.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(opener))
    address, form = review(out, "--host 0.0.0.0", browser=True)[0], {"dest": "x", "size": 10}
    bare, drop = address.partition("?")[0], [{"id": "train/bag/bag-9.png", "decision": "drop"}]
    reads = ("/", "/picture/0", "/api/rows?view=all", "/api/regions/0", "/api/cluster/0", "/launch")
    writes = dict.fromkeys(("status", "undo", "load", "rescore", "audit", "plan", "export"), form)
    writes["decide"] = drop
    for wrong in (bare, f"{bare}?token=", address[:-1], f"{bare}?token=%C3%A9"):
        assert {ask(wrong, path)[0] for path in reads} == {403}
        assert {ask(wrong, f"/api/{name}", body)[0] for name, body in writes.items()} == {403}
    assert not (out / "decisions.csv").exists() and not (tmp_path / "x").exists()
    assert serve(out).address.partition("?")[2] != address.partition("?")[2]

    while not (tmp_path / "opened").exists():
        time.sleep(0.05)
    opened = (tmp_path / "opened").read_text().strip()  # Other users can read a command line.
    assert urlsplit(address).query not in opened
    assert [ask(opened, path)[0] for path in ("/api/rows", "/launch", "/launch")] == [
        403,
        303,
        403,
    ]


def test_a_decision_that_is_cleared_after_a_rescore_is_gone(serve, ilfb, out):
    address, name = serve(out).address, "train/bag/bag-9.png"
    ask(address, "/api/decide", [{"id": name, "decision": "relabel", "label": "trouser"}])
    ask(address, "/api/rescore", {"now": 1})
    assert report_of(out).decision[name] == "relabel"
    ask(address, "/api/decide", [{"id": name}])
    [[card]] = json.loads(ask(address, "/api/rows?view=all&text=/bag-9.")[1])["sets"]
    assert (card["suggested_label"], card["suspect"]) == ("bag", False)
    ask(address, "/api/export", {"dest": "clean.zip", "relabel": True})
    shutil.unpack_archive("clean.zip", "clean")
    assert name in contents(Path("clean"))


def test_a_picture_that_changed_since_the_scan_is_not_served(serve, ilfb, tmp_path):
    ilfb("scan", write_tree(tmp_path / "data", wardrobe(stop=8)), *SMALL)
    write_tree(tmp_path / "data", ["bag/bag-1.png"])
    address = serve("ilfb-scan").address
    assert [ask(address, f"/picture/{row}")[0] for row in (0, 1)] == [200, 404]


def test_a_report_of_version_1_is_reviewed_but_needs_a_scan_to_rescore(serve, tmp_path):
    address = serve(shutil.copytree(ROOT / "tests/formats/v1/scan", tmp_path / "old")).address
    assert json.loads(ask(address, "/api/rows?view=label")[1])["total"] == 3
    assert b"Run the scan again" in ask(address, "/api/rescore", {"now": 1})[1]


def test_both_pages_work_in_firefox(serve, out):
    from marionette_driver import By, Wait
    from marionette_driver.marionette import Marionette

    if not (path := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("needs firefox on PATH")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    firefox = Marionette(port=port, bin=str(Path(path).resolve()), headless=True, gecko_log="-")
    try:
        firefox.start_session()
        firefox.set_window_rect(width=1440, height=900)
        for address in ((out / "report.html").as_uri(), serve(out).address):
            firefox.navigate(address)
            Wait(firefox, 20).until(
                lambda _: len(firefox.find_elements(By.CLASS_NAME, "card")) == 9
            )
            firefox.find_element(By.TAG_NAME, "body").send_keys("krd")
            Wait(firefox, 20).until(
                lambda _: firefox.find_element(By.ID, "tally").text == "3 decided"
            )
    finally:
        firefox.cleanup()
    assert list(pd.read_csv(out / "decisions.csv").decision) == ["confirm", "relabel", "drop"]
