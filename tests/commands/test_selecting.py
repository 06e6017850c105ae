"""export --select, and the features that a scan stores for it."""

import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from cleanlab_lite import InputError, export, filter_corpus, scan
from making import blobs, decide, encoded, photo, report_of, with_embeddings, write_tree
from reviewing import card, open_tab, saved


def corpus_of(sizes, out, **columns):
    """Tight clusters. An id is its cluster's number, a dash, and its own."""
    features, truth = blobs(sizes, spread=0.1)
    rows = pd.DataFrame({"id": [f"{kind}-{n}" for n, kind in enumerate(truth)], **columns})
    return filter_corpus(rows, out, embeddings=features, keep=1.0)


def selected(result, amount, **options):
    dest = result.out.with_name(f"{len([*result.out.parent.iterdir()])}.csv")
    summary = export(result, dest, select=amount, **options)
    return pd.read_csv(dest, dtype=str), summary


def dropped(dest):
    changes = pd.read_csv(Path(dest, "changes.csv"))
    return set(changes.id[changes.change == "dropped"])


def test_forty_frames_of_one_shot_count_as_one(tmp_path):
    result = corpus_of([40, *[5] * 9], tmp_path / "out")
    rows, summary = selected(result, 10)
    assert sorted(name.partition("-")[0] for name in rows.id) == [*"0123456789"]
    assert summary["changes"] == {"dropped (not selected)": 75} and summary["selected"] == 10
    assert [len(selected(result, amount)[0]) for amount in ("20%", 0.2, "17", 1)] == [17, 17, 17, 1]
    rows, summary = selected(result, "1,000")
    assert len(rows) == 85 and "Cleaning leaves only 85 images" in summary["warnings"][0]


def test_a_corpus_is_thinned_in_every_split_and_new_splits_keep_their_shares(tmp_path):
    result = corpus_of([3] * 30, tmp_path / "out", split=["train"] * 45 + ["val"] * 45)
    assert Counter(selected(result, 30)[0].split) == {"train": 15, "val": 15}
    assert Counter(selected(result, 20, split="80,20")[0].split) == {"train": 16, "val": 4}


def test_classes_keep_their_balance_and_held_out_splits_stay_whole(ilfb, tmp_path):
    features, truth = blobs([125, 50, 25])
    splits = np.where(np.arange(200) % 5 == 0, "test", "train")
    ilfb("scan", *with_embeddings(tmp_path, features, truth, split=splits), "-o out")
    assert "The other 40 are held out" in ilfb("export out few.csv --select 16").out
    sizes = pd.read_csv("few.csv").groupby(["split", "label"]).size()
    assert (sizes["train"].tolist(), sizes["test"].tolist()) == ([10, 4, 2], [25, 10, 5])
    assert "1 of the classes may have no image" in ilfb("export out two.csv --select 2").err


def test_unlabeled_rows_take_no_class_s_only_place_and_a_test_set_is_not_thinned(tmp_path):
    features, truth = blobs([20, 20, 20, 25])
    rows = pd.DataFrame({"label": np.where(truth < 3, truth.astype(str), None), "split": "train"})
    result = scan(rows, tmp_path / "out", embeddings=features)
    assert sorted(selected(result, 3)[0].label) == ["0", "1", "2"]
    result = scan(rows.assign(split="test"), tmp_path / "out", embeddings=features)
    with pytest.raises(InputError, match="Every image is held out"):
        selected(result, 3)


def test_keeps_are_always_selected_but_a_kept_cluster_is_still_thinned(tmp_path):
    result = corpus_of([40, *[5] * 9], tmp_path / "out")
    decide(
        tmp_path / "all.csv",
        result.out,
        {f"0-{n}": "confirm" for n in range(3, 40)},
        source="cluster",
    )
    decide(tmp_path / "own.csv", result.out, {"0-0": "keep", "0-1": "confirm", "0-2": "keep"})
    rows, _ = selected(result, 12, decisions=[tmp_path / "all.csv", tmp_path / "own.csv"])
    assert {name for name in rows.id if name[0] == "0"} == {"0-0", "0-1", "0-2"}
    assert len({name[0] for name in rows.id}) == 10
    rows, summary = selected(result, 2)
    assert len(rows) == 3 and "A reviewer has kept 3 images" in summary["warnings"][0]


def test_the_larger_of_similar_images_is_chosen_also_after_files_are_renamed(tmp_path):
    features, truth = blobs([4] * 5, spread=0.05)
    sizes = [(192, 128) if n % 4 == 2 else (96, 64) for n in range(20)]
    files = {f"{n:02}.png": encoded(photo(n, size)) for n, size in enumerate(sizes)}
    data = write_tree(tmp_path / "data", files)
    own = pd.DataFrame({"id": [*files], "embedding": [*features]})
    result = filter_corpus(data, tmp_path / "out", embeddings=own, keep=1.0)
    for n, name in enumerate(files):
        (data / name).rename(data / f"{99 - n}.png")
    export(result, tmp_path / "few", select=len(set(truth)))
    assert sorted(p.stem for p in (tmp_path / "few").glob("*.png")) == [
        "81",
        "85",
        "89",
        "93",
        "97",
    ]


@pytest.mark.parametrize("task", ["tags", "votes", "boxes"])
def test_every_task_selects_whole_training_images(review_sets, task):
    _, out = review_sets(task)
    every, few = export(out, "every"), export(out, "few", select=5)
    report = report_of(out)
    images = report.image_id if task == "boxes" else report.index.to_series()
    is_training, left = report.split == "train", ~report.index.isin(dropped("few"))
    assert images[is_training & left].nunique() == few["selected"] == 5
    assert dropped("every") & {*report.index[~is_training]} == dropped("few") & {
        *report.index[~is_training]
    }
    written = [*Path("few").rglob("*.png")]
    assert len(written) == 5 + images[~is_training & left].nunique() < every["written"]


@pytest.mark.parametrize("amount", ["0", "-3", "2.5", "120%", "many", ""])
def test_an_amount_that_is_none_is_refused(amount):
    with pytest.raises(InputError, match="such as 150 or 25%"):
        export("nowhere", "few", select=amount)


def test_features_follow_the_report_and_outlast_a_rescan(review_sets):
    rescan, out = review_sets("classes")
    result = rescan(out)
    given = pd.read_parquet(Path(result.summary["settings"]["data"]).parents[1] / "f.parquet")
    wanted = np.stack(given.embedding).astype(np.float32)
    wanted[89] = np.nan  # It is no image.
    np.testing.assert_array_equal(result.features(), wanted)
    stored = pd.read_parquet(out / "report-features.parquet").set_index("id")
    assert stored.loc["91.png", ["width", "height"]].tolist() == [192, 128]
    (out / "report-features.parquet").unlink()
    with pytest.raises(InputError, match="Scan again"):
        result.features()
    np.testing.assert_array_equal(rescan(out).features(), wanted)


def test_features_of_another_scan_or_damaged_ones_are_refused(tmp_path):
    one, other = corpus_of([10, 10], tmp_path / "a"), corpus_of([12, 8], tmp_path / "b")
    path = shutil.copy(other.out / "report-features.parquet", one.out)
    with pytest.raises(InputError, match="not of the scan that made the report"):
        selected(one, 5)
    Path(path).write_bytes(b"PAR1")
    with pytest.raises(InputError, match="missing or damaged"):
        selected(one, 5)
    corpus_of([15, 15], other.out)
    with pytest.raises(InputError, match="a later scan of other rows"):
        other.features()


def test_a_scan_by_probabilities_leaves_no_features_behind(tmp_path):
    features, truth = blobs([20, 20], width=2)
    rows = pd.DataFrame({"label": [*map(str, truth)]})
    scan(rows, tmp_path / "out", embeddings=features)
    result = scan(rows, tmp_path / "out", pred_probs=0.1 + 0.8 * np.eye(2)[truth])
    assert not (result.out / "report-features.parquet").exists()
    with pytest.raises(InputError, match="had no features"):
        selected(result, 5)


def test_the_page_previews_what_export_writes_and_a_drop_changes_it(page, serve, review_sets):
    _, out = review_sets("corpus")
    page.goto(serve(out).address)
    open_tab(page, "selection")

    def choose():
        page.evaluate("document.getElementById('gallery').replaceChildren()")
        page.fill("#select", "6")
        page.press("#select", "Enter")
        expect(page.locator(".card")).to_have_count(6)
        return page.locator(".card > .name").all_inner_texts()

    first = choose()
    card(page, first[0]).get_by_text("Drop").click()
    card(page, first[5]).get_by_text("Keep").click()
    expect(page.locator("#tally")).to_have_text("2 decided")
    assert saved(out) == {first[0]: "drop", first[5]: "keep"}
    second = choose()
    assert second[0] == first[5] and first[0] not in second
    page.click("#export-selection")
    expect(page.locator("#export-plan b")).to_have_text("6 images")
    page.click("#write")
    expect(page.locator("#message")).to_contain_text("Wrote 6 images")
    assert {path.name for path in Path("cleaned").rglob("*.png")} == set(second)
