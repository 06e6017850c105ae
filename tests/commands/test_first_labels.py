"""Start a set from a few labels, or from the class names alone."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from cleanlab_lite import InputError, export, filter_corpus, scan, train
from cleanlab_lite.formats.reading import read_samples
from cleanlab_lite.settings import Source
from making import blobs, decide, encoded, photo, report_of, summary_of, wardrobe, write_tree
from reviewing import card, open_tab, saved

NAMES = "label,name\n0,bag\n1,sneaker\n2,trouser\n"


def truth_of(name):
    return Path(name).name.partition("-")[0]


def pile(labelled=0, prefix="", pool=""):
    """The first `labelled` of each class lie in its folder, and the others loose in `pool`."""
    known = wardrobe(stop=labelled, prefix=prefix)
    return known | {pool + Path(name).name: x for name, x in wardrobe(labelled).items()}


def labels_in(folder):
    return {path.name: path.parent.name for path in Path(folder).glob("*/*.png")}


@pytest.fixture(scope="module")
def unlabeled(tmp_path_factory, own_cache):
    home = tmp_path_factory.mktemp("unlabeled")
    (home / "names.csv").write_text(NAMES)
    files = pile() | {"other-0.png": encoded(photo(0))}
    scan(write_tree(home / "data", files), home / "out", class_names=home / "names.csv")
    return home


@pytest.fixture
def out(unlabeled, tmp_path):
    return Path(shutil.copytree(unlabeled / "out", tmp_path / "out"))


def test_names_alone_give_sure_labels_that_export_writes_on_request(ilfb, out):
    assert summary_of(out)["classes"] == {"bag": 0, "sneaker": 0, "trouser": 0}
    assert "--label-unlabeled gives it to them" in ilfb("export out plain").err
    assert not labels_in("plain")
    assert "Give --label-unlabeled" in ilfb("export out a.parquet", code=2).err
    ilfb("export out labelled --label-unlabeled")
    written = labels_in("labelled")
    assert len(written) >= 75 and all(truth_of(name) == label for name, label in written.items())
    assert len(written) == sum(x["sure"] for x in summary_of(out)["suggestions"].values())
    assert Path("labelled/other-0.png").exists()
    assert pd.read_csv("labelled/changes.csv").reason.str.startswith("suggested: ").all()


def test_new_splits_share_out_the_suggested_labels_with_a_warning(out, tmp_path):
    summary = export(out, tmp_path / "a.parquet", label_unlabeled=True, split="80,20")
    sizes = pd.read_parquet(tmp_path / "a.parquet").groupby(["split", "label"]).size()
    assert len(sizes["val"]) == 3 and sizes["val"].between(4, 7).all()
    assert any("flatters any model" in each for each in summary["warnings"])


def test_a_set_with_no_labels_never_passes_the_gate_and_has_no_audit(ilfb, out):
    assert "could not be scored" in ilfb("gate out", code=3).out
    assert "no labels to audit" in ilfb("audit out", code=2).err


def test_decisions_overrule_suggestions_and_outlast_a_rescan(unlabeled, out, tmp_path):
    decide(out / "decisions.csv", out, {"bag-0.png": "trouser", "bag-1.png": "drop"})
    result = scan(unlabeled / "data", out, class_names=unlabeled / "names.csv")
    assert result.summary["decided"] == 2 and report_of(out).final_label["bag-0.png"] == "trouser"
    export(result, tmp_path / "labelled", label_unlabeled=True)
    written = labels_in(tmp_path / "labelled")
    assert written["bag-0.png"] == "trouser" and "bag-1.png" not in written


@pytest.mark.parametrize("has_report", [False, True])
def test_train_learns_from_the_names_if_there_is_no_label(unlabeled, out, tmp_path, has_report):
    tests = write_tree(tmp_path / "tests", wardrobe(30, 40))
    options = {"report": out} if has_report else {"class_names": unlabeled / "names.csv"}
    summary = train(unlabeled / "data", tmp_path / "model", eval=tests, **options).summary
    assert summary["accuracy"] >= 0.9 and summary["trained_on"] == (report_of(out).weight > 0).sum()
    assert any("learnt from the sure suggestions" in each for each in summary["warnings"])


@pytest.mark.parametrize(
    ("prefix", "pool"),
    [("", ""), ("", "Unlabeled/"), ("train/", "unlabeled/"), ("labeled/", "unlabeled/")],
)
def test_five_labels_a_class_label_the_rest_and_none_is_off_topic(tmp_path, prefix, pool):
    data = write_tree(tmp_path / "data", pile(5, prefix, pool))
    result = scan(data, tmp_path / "out", text_model="none")
    assert result.summary["unlabeled"] == 75 and result.summary["issues"]["outlier"] == 0
    export(result, tmp_path / "labelled", label_unlabeled=True)
    written = labels_in(tmp_path / "labelled" / prefix)
    written = {name: label for name, label in written.items() if label != "Unlabeled"}
    assert len(written) >= 70 and all(truth_of(name) == label for name, label in written.items())


def test_the_names_serve_again_once_some_classes_have_labels(unlabeled, tmp_path):
    """Most images have a label here, and no trouser has."""
    files = wardrobe(names=("bag", "sneaker")) | {n: x for n, x in pile().items() if "trouser" in n}
    data = write_tree(tmp_path / "data", files)
    result = scan(data, tmp_path / "out", class_names=unlabeled / "names.csv")
    export(result, tmp_path / "labelled", label_unlabeled=True)
    written = labels_in(tmp_path / "labelled")
    assert len(written) >= 80 and all(truth_of(name) == label for name, label in written.items())


def test_an_unbalanced_pile_in_folders_that_are_no_classes(unlabeled, tmp_path):
    kept = [x for x in pile().items() if "sneaker" in x[0] or x[0].endswith("-1.png")]
    data = write_tree(
        tmp_path / "data", {f"day{n % 2}/{name}": x for n, (name, x) in enumerate(kept)}
    )
    with pytest.raises(InputError, match="give --label-column none"):
        scan(data, tmp_path / "out", class_names=unlabeled / "names.csv")
    result = scan(data, tmp_path / "out", class_names=unlabeled / "names.csv", label_column="none")
    export(result, tmp_path / "labelled", label_unlabeled=True, format="folder")
    written = labels_in(tmp_path / "labelled")
    assert len(written) >= 25 and all(truth_of(name) == label for name, label in written.items())


def test_shards_with_no_label_gain_one(unlabeled, out, tmp_path):
    corpus = filter_corpus(unlabeled / "data", tmp_path / "corpus", keep=1.0)
    export(corpus, tmp_path / "shards", format="webdataset")
    result = scan(tmp_path / "shards", tmp_path / "scan", class_names=unlabeled / "names.csv")
    export(result, tmp_path / "labelled", label_unlabeled=True)
    sizes = read_samples(Source(tmp_path / "labelled")).class_sizes()
    assert sizes == {name: x["sure"] for name, x in summary_of(out)["suggestions"].items()}


def test_a_table_needs_no_label_column_and_a_list_of_names_no_labels(unlabeled, tmp_path):
    paths = sorted(map(str, (unlabeled / "data").iterdir()))
    pd.DataFrame({"image": paths, "width": 28, "url": paths[::-1]}).to_csv(
        tmp_path / "a.csv", index=False
    )
    (tmp_path / "names.csv").write_text("name\nbag\nsneaker\ntrouser\n")
    result = scan(tmp_path / "a.csv", tmp_path / "out", class_names=tmp_path / "names.csv")
    assert "No column was read as labels" in result.summary["warnings"][0]
    export(result, tmp_path / "b.csv", label_unlabeled=True)
    rows = pd.read_csv(tmp_path / "b.csv")
    assert len(rows) >= 75 and (rows.image.map(truth_of) == rows.label).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [("label,name\n0,bag\n", "fewer than two"), ("name\n1\n2\n", "cannot read their names")],
)
def test_names_that_give_no_classes_are_refused(unlabeled, tmp_path, text, message):
    (tmp_path / "names.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        scan(unlabeled / "data", tmp_path / "out", class_names=tmp_path / "names.csv")


@pytest.mark.parametrize("known", [10, 80])
def test_rows_of_no_class_and_held_out_rows_get_no_label(tmp_path, known):
    features, truth = blobs([100, 100, 100, 15])
    labels = np.where((np.arange(315) % 100 < known) & (truth < 3), truth.astype(str), None)
    splits = np.where(np.arange(315) % 100 == 99, "test", "train")
    rows = pd.DataFrame({"id": range(315), "label": labels, "split": splits})
    result = scan(rows, tmp_path / "out", embeddings=features)
    export(result, tmp_path / "a.csv", label_unlabeled=True)
    given = pd.read_csv(tmp_path / "a.csv").set_index("id").label.dropna()
    assert (given == truth[given.index]).all() and len(given) >= 280
    assert not {99, 199, 299} & {*given.index}


def test_only_a_set_of_labels_takes_the_option(review_sets):
    with pytest.raises(InputError, match="Leave out --label-unlabeled"):
        export(review_sets("corpus")[1], "a", label_unlabeled=True)


@pytest.mark.parametrize("is_served", [False, True])
def test_a_class_is_confirmed_with_one_key_and_its_exceptions_wait(page, serve, out, is_served):
    page.goto(serve(out).address if is_served else (out / "report.html").as_uri())
    expect(page.locator("#views [aria-pressed=true]")).to_have_text("Unlabeled 91")
    rows = report_of(out).loc[page.locator(".card > .name").all_inner_texts()]
    sure = rows[rows.suggested_prob >= 0.8]
    order = sure.sort_values(
        ["suggested_label", "suggested_prob"], ascending=[True, False], kind="stable"
    )
    assert [*rows.index[: len(sure)]] == [*order.index]
    page.locator("#top-pairs").get_by_text("sneaker (30)").click()
    expect(page.locator("#settle")).to_have_text("Label 30 as sneaker")
    card(page, "sneaker-4.png").click()
    expect(page.locator("#settle")).to_have_text("Label 29 as sneaker")
    page.keyboard.press("Enter")
    expect(page.locator("#top-pairs")).to_contain_text("sneaker (1)")
    page.keyboard.press("d")
    expect(page.locator("#plan")).to_contain_text("Write 90 of 91 images, 29 with a new label.")
    if is_served:
        wanted = {f"sneaker-{n}.png": "drop" if n == 4 else "sneaker" for n in range(30)}
        assert saved(out) == wanted
        page.click("#rescore")
        expect(page.locator("#rescored")).to_contain_text("30 decisions", timeout=60_000)
        open_tab(page, "unlabeled")
        page.click("#export")
        page.check("#label-unlabeled")
        expect(page.locator("#export-plan")).to_contain_text("relabelled (suggested)")
