"""The offline report.html, in a real Chromium."""

import datasets
import numpy as np
import pandas as pd
import pytest
from PIL import ImageOps
from playwright.sync_api import expect
from torchvision.datasets import ImageFolder

from making import (
    SMALL,
    blobs,
    clothes,
    decide,
    encoded,
    photo,
    report_of,
    scene,
    summary_of,
    wardrobe,
    with_embeddings,
    write_tree,
)
from reviewing import saved


@pytest.fixture
def page(browser):
    context = browser.new_context(offline=True, viewport={"width": 1280, "height": 800})
    page, trouble = context.new_page(), []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: trouble.append(dialog))
    page.on("request", lambda request: request.url.startswith("http") and trouble.append(request))
    yield page
    context.close()
    assert trouble == []


def save(page, path):
    with page.expect_download() as download:
        page.keyboard.press("s")
    download.value.save_as(path)


def test_decisions_made_by_keys_reach_the_exported_set(page, ilfb, scanned, out, tmp_path):
    page.goto((scanned / "out/report.html").as_uri())
    expect(page.locator(".card")).to_have_count(9)
    expect(page.locator(".card").first.locator("img")).to_have_count(7)
    for key in ("k", "r", "k", "u", "d", "l"):
        page.keyboard.press(key)
    page.select_option("#chosen", "bag")
    page.click("#chooser .primary")
    expect(page.locator("#tally")).to_have_text("4 decided")
    page.reload()
    expect(page.locator("#tally")).to_have_text("4 decided")
    save(page, tmp_path / "decisions.csv")

    worst = report_of(out).sort_values("inlier_prob").head(4)
    kept, relabelled, dropped, chosen = (name.split("/")[2] for name in worst.index)
    wanted = {
        kept: worst.label.iloc[0],
        relabelled: relabelled.split("-")[0],
        dropped: None,
        chosen: "bag",
    }
    ilfb("export", out, "folder --decisions decisions.csv")
    folder = ImageFolder("folder/train")
    in_folder = {path.split("/")[-1]: folder.classes[number] for path, number in folder.samples}
    assert {name: in_folder.get(name) for name in wanted} == wanted
    ilfb("export", out, "hub --decisions decisions.csv --format parquet")
    hub = datasets.load_dataset(
        str(tmp_path / "hub"), split="train", cache_dir=str(tmp_path / "hf")
    )
    rows = hub.cast_column("image", datasets.Image(decode=False))
    assert {
        r["image"]["path"].split("/")[2]: hub.features["label"].int2str(r["label"]) for r in rows
    } == in_folder


def test_the_map_filters_by_class_pair(page, scanned):
    page.goto((scanned / "out/report.html").as_uri())
    page.click("#overview > summary")
    page.click('#confusion [data-label="sneaker"][data-suggested="bag"]')
    expect(page.locator(".card")).to_have_count(3)
    expect(page.locator(".grid .card [title^='train/sneaker/bag-']")).to_have_count(3)


def test_hostile_names_stay_text_and_copies_stand_together(page, ilfb, tmp_path):
    label, name = "<img src=x onerror=alert(1)>", '=1+1,"<script>alert(1)<!--.png'
    files = {path.replace("bag/", f"{label}/"): data for path, data in wardrobe().items()}
    files |= {f"sneaker/{name}": clothes()["bag"][50], "trouser/copy.png": clothes()["trouser"][0]}
    ilfb("scan", write_tree(tmp_path / "data", files), *SMALL)
    page.goto((tmp_path / "ilfb-scan/report.html").as_uri())
    expect(page.locator(".card")).to_contain_text([name])
    expect(page.locator(".card")).to_contain_text([label])
    page.keyboard.press("r")
    page.click("text=Duplicates 2")
    expect(page.locator(".duplicates .card")).to_have_count(2)
    save(page, tmp_path / "decisions.csv")
    ilfb("export ilfb-scan clean --decisions decisions.csv")
    assert (tmp_path / "clean" / label / name).read_bytes() == clothes()["bag"][50]


def test_a_long_list_is_cut_and_the_page_says_so(page, ilfb, tmp_path):
    ilfb("scan", *with_embeddings(tmp_path, *blobs([2200, 2200])), "--keep 0.5 --rounds 0")
    page.goto((tmp_path / "ilfb-scan/report.html").as_uri())
    count = summary_of(tmp_path / "ilfb-scan")["issues"]["label"]
    expect(page.locator("#note")).to_contain_text(f"of these {count:,} and leaves out")


def test_a_clean_set_offers_its_most_doubtful_rows(page, ilfb, tmp_path):
    ilfb("scan", *with_embeddings(tmp_path, *blobs([50, 50])))
    page.goto((tmp_path / "ilfb-scan/report.html").as_uri())
    expect(page.locator("#note")).to_contain_text("not flagged, but are the likeliest")
    worst = report_of("ilfb-scan").inlier_prob.idxmin()
    expect(page.locator(".card").first.get_by_text(worst, exact=True).first).to_be_visible()


def test_a_full_page_of_the_least_compressible_pictures_stays_under_25_mb():
    from PIL import Image

    from cleanlab_lite.images.thumbnails import SIDE, data_uri, small_jpeg
    from cleanlab_lite.page.offline import MAX_IMAGES

    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (176, 176, 3), np.uint8))
    assert MAX_IMAGES * (len(data_uri(small_jpeg(noise, SIDE))) + 2000) < 25e6


def test_a_whole_cluster_is_dropped_at_a_key(page, ilfb, tmp_path):
    files = wardrobe(stop=25, names=["trouser"]) | {
        f"{n}.png": encoded(photo(n)) for n in range(12)
    }
    ilfb("gan", write_tree(tmp_path / "data", files), *SMALL, "--keep 1")
    page.goto((tmp_path / "ilfb-gan/report.html").as_uri())
    page.locator(".card", has_text="12 of 12 kept").get_by_text("Drop all").click()
    save(page, tmp_path / "decisions.csv")
    ilfb("export ilfb-gan clean --decisions decisions.csv")
    assert {path.name for path in tmp_path.glob("clean/**/*.png")} == {
        f"trouser-{n}.png" for n in range(25)
    }


def test_search_filters_and_the_enlarged_picture(page, scanned):
    page.goto((scanned / "out/report.html").as_uri())
    page.select_option("#class", "bag")
    expect(page.locator(".card")).to_have_count(3)
    page.fill("#search", "TROUSER-1")
    expect(page.locator(".card > .name")).to_have_text(["train/bag/trouser-1.png"])
    page.click(".zoom")
    assert page.locator("#viewer .full").bounding_box()["height"] > 500
    expect(page.locator("#viewer .strip img")).to_have_count(6)
    page.keyboard.press("d")
    expect(page.locator("#viewer")).to_contain_text("Decided: drop.")


def test_two_tabs_another_spelling_and_a_saved_file_lose_nothing(page, ilfb, scanned, tmp_path):
    (tmp_path / "link").symlink_to(scanned / "data")
    ilfb("scan link/../data", *SMALL)
    other = page.context.new_page()
    page.goto((scanned / "out/report.html").as_uri())
    other.goto((tmp_path / "ilfb-scan/report.html").as_uri())
    page.keyboard.press("k")
    expect(other.locator("#tally")).to_have_text("1 decided")
    other.bring_to_front()
    other.locator(".card").nth(2).get_by_text("Relabel").click()
    expect(page.locator("#tally")).to_have_text("2 decided")
    page.bring_to_front()
    save(page, tmp_path / "d.csv")
    page.reload()
    page.locator(".card").first.get_by_text("Clear").click()
    expect(page.locator("#todo")).to_contain_text("Review 8 suspects")
    expect(page.locator("#plan")).to_contain_text("112 of 120 images, 1 with a new label")
    pd.read_csv("d.csv").to_csv("excel.csv", sep=";", index=False)
    page.set_input_files("#file", tmp_path / "excel.csv")
    expect(page.locator(".card .stamp").first).to_have_text("confirm")


def test_a_later_file_takes_back_what_was_undone_after_a_save(page, ilfb, out, tmp_path):
    page.goto((out / "report.html").as_uri())
    for number, keys in enumerate(("dd", "uuk")):
        for key in keys:
            page.keyboard.press(key)
        save(page, tmp_path / f"{number}.csv")
        ilfb(f"export out clean-{number} --decisions {number}.csv")
    assert [*saved(out).values()] == ["confirm"]


def test_a_newer_decision_of_the_folder_outlasts_the_browsers(page, ilfb, scanned, out, tmp_path):
    page.goto((out / "report.html").as_uri())
    name = page.locator(".card > .name").first.inner_text()
    page.keyboard.press("k")
    expect(page.locator("#tally")).to_have_text("1 decided")
    decide(out / "decisions.csv", out, {name: "drop"})
    ilfb("scan", scanned / "data", "-o out")
    page.reload()
    expect(page.locator("#plan")).to_contain_text("1 that you dropped")
    expect(page.locator("#message")).to_contain_text("changed in the scan's folder")
    (tmp_path / "d.csv").write_text(f"# By Ada; of today\nid;decision\n# Checked\n{name};drop\n")
    page.set_input_files("#file", tmp_path / "d.csv")
    expect(page.locator("#message")).to_contain_text("It has 1 decision, and changed 0.")


def test_keys_spare_cards_out_of_sight_and_a_held_key_decides_once(page, scanned):
    page.set_viewport_size({"width": 700, "height": 600})
    page.goto((scanned / "out/report.html").as_uri())
    page.locator(".card").nth(6).scroll_into_view_if_needed()
    page.keyboard.press("d")
    expect(page.locator(".card").first).not_to_contain_class("current")
    expect(page.locator("#tally")).to_have_text("0 decided")
    for _ in range(5):
        page.keyboard.down("d")
    page.keyboard.up("d")
    expect(page.locator("#tally")).to_have_text("1 decided")


def test_a_new_class_is_confirmed_first(page, ilfb, scanned, out, tmp_path):
    page.goto((scanned / "out/report.html").as_uri())
    page.keyboard.press("l")
    page.fill("#invented", "bags")
    page.click("#chooser .primary")
    expect(page.locator("#doubt")).to_contain_text("There is no class 'bags', only bag.")
    page.click("#chooser .primary")
    save(page, tmp_path / "d.csv")
    ilfb("export", out, "clean --decisions d.csv")
    assert len(list(tmp_path.glob("clean/train/bags/*"))) == 1


def test_copies_show_their_size_and_what_export_does_with_them(page, ilfb, tmp_path):
    copies = {
        "train/bag/large.png": encoded(scene(1)),
        "train/bag/small.png": encoded(scene(1).reduce(2)),
        "test/bag/seen.png": encoded(scene(2)),
        "train/bag/mirrored.png": encoded(ImageOps.mirror(scene(2))),
    }
    ilfb(
        "scan",
        write_tree(tmp_path / "data", wardrobe(prefix="train/") | copies),
        *SMALL,
        "--threshold 0",
    )
    page.goto((tmp_path / "ilfb-scan/report.html").as_uri())
    page.click("text=Duplicates 2")
    expect(page.locator(".card")).to_contain_text(["200 \u00d7 150 px", "100 \u00d7 75 px"])
    expect(page.locator(".fate")).to_have_text(["Stays", "Export drops it, and keeps a duplicate"])
    page.click("text=Leaks 2")
    expect(page.locator(".fate")).to_have_text(["Stays", "Export drops it: it leaks"])
    page.locator(".card").last.get_by_text("Keep").click()
    expect(page.locator(".fate").last).to_have_text("Stays, and still leaks")
    save(page, tmp_path / "d.csv")
    assert "Leaks remain: 1 image" in ilfb("export ilfb-scan clean --decisions d.csv").err
    assert set(pd.read_csv("clean/changes.csv").id) == {"train/bag/small.png"}


def test_keeping_a_cluster_spares_single_decisions_and_brings_no_copy_back(page, ilfb, tmp_path):
    patterns = {f"{n}.png": encoded(photo(n)) for n in range(11)} | {"x.png": encoded(photo(0))}
    files = wardrobe(stop=25, names=["trouser"]) | patterns
    data = write_tree(tmp_path / "data", files)
    ilfb("gan", data, *SMALL, "--keep 0.67 --like", data / "trouser")
    page.goto((tmp_path / "ilfb-gan/report.html").as_uri())
    page.click("[value=all]")
    page.locator(".card", has_text="trouser-3.png").get_by_text("Drop").click()
    page.click("[value=clusters]")
    page.locator(".card", has_text="of 12 kept").get_by_text("Open").click()
    expect(page.locator(".card")).to_have_count(12)
    page.locator(".card", has_text="5.png").get_by_text("Drop").click()
    page.click("[value=clusters]")
    page.locator(".card", has_text="of 12 kept").get_by_text("Keep all").click()
    expect(page.locator(".card .meter").first).to_have_text("10 of 12 kept")
    expect(page.locator("#message")).to_contain_text("1 image had a decision of its own")
    save(page, tmp_path / "d.csv")
    ilfb("export ilfb-gan clean --decisions d.csv")
    gone = set(pd.read_csv("clean/changes.csv").id)
    assert gone - {"0.png", "x.png"} == {"trouser/trouser-3.png", "5.png"} and len(gone) == 3


CONTRASTS = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3)
    .map((v) => v / (colour[0] == "c" ? 1 : 255))
    .map((v) => (v <= 0.04045 ? v / 12.92 : ((v + 0.055) / 1.055) ** 2.4))
    .reduce((sum, v, at) => sum + v * [0.2126, 0.7152, 0.0722][at], 0.05);
  const ground = (node) => {
    const own = getComputedStyle(node).backgroundColor;
    return own == "rgba(0, 0, 0, 0)" ? ground(node.parentElement) : own;
  };
  const hasText = (node) => [...node.childNodes].some((n) => n.nodeType == 3 && n.data.trim());
  return [...document.body.querySelectorAll("*")]
    .filter((node) => node.checkVisibility() && hasText(node))
    .map((node) => light(getComputedStyle(node).color) / light(ground(node)))
    .map((ratio) => Math.max(ratio, 1 / ratio));
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_on_a_phone_text_is_legible_and_nothing_covers_the_picture(page, scanned, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 390, "height": 700})
    page.goto((scanned / "out/report.html").as_uri())
    for place, action in enumerate(("Keep", "Relabel", "Drop")):
        page.locator(".card").nth(place).get_by_text(action).click()
    expect(page.locator("#tally")).to_have_text("3 decided")
    assert min(page.evaluate(CONTRASTS)) >= 4.5
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    summary, first = (page.locator(each).first.bounding_box() for each in ("#overview", ".card"))
    assert summary["y"] < first["y"]
    page.locator(".card").nth(2).focus()
    page.keyboard.press("ArrowRight")
    expect(page.locator(".card").nth(3)).to_be_focused()
    bar, picture = (page.locator(each).bounding_box() for each in ("nav", ".current .picture"))
    assert max(bar["y"] + bar["height"], 0) <= picture["y"] <= 700 - picture["height"]
