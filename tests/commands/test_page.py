"""report.html in a real Chromium."""

import os
import shutil

import datasets
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from torchvision.datasets import ImageFolder

from making import (
    SMALL,
    blobs,
    clothes,
    encoded,
    photo,
    report_of,
    summary_of,
    wardrobe,
    with_embeddings,
    write_tree,
)


@pytest.fixture(scope="module")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("google-chrome")
    if not path:
        pytest.skip("needs chromium on PATH, or its path in CHROMIUM")
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=quiet)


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


def test_decisions_made_by_keys_reach_the_exported_set(page, ilfb, scanned, tmp_path):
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

    worst = report_of(scanned / "out").sort_values("inlier_prob").head(4)
    kept, relabelled, dropped, chosen = (name.split("/")[2] for name in worst.index)
    wanted = {
        kept: worst.label.iloc[0],
        relabelled: relabelled.split("-")[0],
        dropped: None,
        chosen: "bag",
    }
    ilfb("export", scanned / "out", "folder --decisions decisions.csv")
    folder = ImageFolder("folder/train")
    in_folder = {path.split("/")[-1]: folder.classes[number] for path, number in folder.samples}
    assert {name: in_folder.get(name) for name in wanted} == wanted
    ilfb("export", scanned / "out", "hub --decisions decisions.csv --format parquet")
    hub = datasets.load_dataset(
        str(tmp_path / "hub"), split="train", cache_dir=str(tmp_path / "hf")
    )
    rows = hub.cast_column("image", datasets.Image(decode=False))
    assert {
        r["image"]["path"].split("/")[2]: hub.features["label"].int2str(r["label"]) for r in rows
    } == in_folder


def test_the_map_filters_by_class_pair(page, scanned):
    page.goto((scanned / "out/report.html").as_uri())
    page.click('#confusion [data-label="sneaker"][data-suggested="bag"]')
    expect(page.locator(".card")).to_have_count(3)
    expect(page.locator(".card", has_text="train/sneaker/bag-")).to_have_count(3)


def test_hostile_names_stay_text_and_copies_stand_together(page, ilfb, tmp_path):
    label, name = "<img src=x onerror=alert(1)>", '=1+1,"<script>alert(1)<!--.png'
    files = {path.replace("bag/", f"{label}/"): data for path, data in wardrobe().items()}
    files |= {f"sneaker/{name}": clothes()["bag"][50], "trouser/copy.png": clothes()["trouser"][0]}
    ilfb("scan", write_tree(tmp_path / "data", files), *SMALL)
    page.goto((tmp_path / "ilfb-scan/report.html").as_uri())
    expect(page.locator(".card")).to_contain_text([name])
    expect(page.locator(".card")).to_contain_text([label])
    page.keyboard.press("r")
    page.click("text=Copies 2")
    expect(page.locator(".copies .card")).to_have_count(2)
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

    from cleanlab_lite.data.thumbnails import _thumbnail, data_uri
    from cleanlab_lite.report.page.gallery import MAX_PICTURES

    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (176, 176, 3), np.uint8))
    assert MAX_PICTURES * (len(data_uri(_thumbnail(encoded(noise)))) + 2000) < 25e6


def test_a_whole_cluster_is_dropped_at_a_key(page, ilfb, tmp_path):
    files = wardrobe(stop=25, names=["trouser"]) | {
        f"{n}.png": encoded(photo(n)) for n in range(12)
    }
    ilfb("gan", write_tree(tmp_path / "data", files), *SMALL, "--keep 1")
    page.goto((tmp_path / "ilfb-gan/report.html").as_uri())
    page.locator(".card", has_text="100% kept of 12").get_by_text("Drop all").click()
    save(page, tmp_path / "decisions.csv")
    ilfb("export ilfb-gan clean --decisions decisions.csv")
    assert {path.name for path in tmp_path.glob("clean/**/*.png")} == {
        f"trouser-{n}.png" for n in range(25)
    }
