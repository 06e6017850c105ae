"""A scan says when its scores are weak or void, and cleaning then relabels nothing."""

import json

import numpy as np
import pandas as pd
import pytest

from making import blobs, clothes, encoded, photo, report_of, summary_of, write_tree
from making_boxes import coco, pictures


@pytest.fixture
def scan(ilfb, tmp_path):
    """Scan a folder of pictures by the given features, so that export has files to write."""

    def run(features, labels, *options):
        names = [f"{row:04}.png" for row in range(len(labels))]
        write_tree(tmp_path, {name: encoded(photo(n, (16, 16))) for n, name in enumerate(names)})
        pd.DataFrame({"image": names, "label": labels}).to_csv("rows.csv", index=False)
        np.save("rows.npy", features)
        return ilfb("scan rows.csv --embeddings rows.npy", *options)

    return run


def changes(ilfb):
    return json.loads(ilfb("export ilfb-scan out.csv --on-suspect relabel --json").out)


def noisy(spread):
    features, truth = blobs([100] * 4, spread=spread)
    return features, np.where(np.arange(400) % 10 == 0, (truth + 1) % 4, truth)


def test_good_scores_may_relabel(scan, ilfb):
    assert "Reliability: good" in scan(*noisy(0.6)).out
    assert "weak" not in ilfb("gate ilfb-scan --max-suspect-rate 1").err
    assert 36 <= changes(ilfb)["changes"]["relabelled (suspect)"] <= 40


@pytest.mark.parametrize("spread", [3, 4, 6])
def test_weak_scores_say_why_and_relabel_nothing(scan, ilfb, spread):
    run = scan(*noisy(spread))
    said = run.err
    assert "(a weak guess)" in run.out and "with ilfb audit" in said
    assert "reliability is weak" in ilfb("gate ilfb-scan --max-suspect-rate 1").err
    assert summary_of("ilfb-scan")["reliability"] == "weak"
    assert "scores are weak: " in said and "try another model" in said
    summary = changes(ilfb)
    assert list(summary["changes"]) == ["dropped (suspect)"]
    assert "dropped, not relabelled" in summary["warnings"][0]


@pytest.mark.parametrize("seed", range(3))
def test_shuffled_labels_are_void_and_fail_the_gate(scan, ilfb, seed):
    features, truth = blobs([100] * 4)
    run = scan(features, np.random.default_rng(seed).permutation(truth))
    assert summary_of("ilfb-scan")["reliability"] == "none"
    assert "no better than chance" in run.err and "noise rate: unknown" in run.out
    assert not report_of("ilfb-scan").suspect.any()
    assert "could not be scored" in ilfb("gate ilfb-scan", code=3).out


def test_a_handful_of_images_cannot_be_scored(ilfb, tmp_path):
    files = {f"{name}/{n}.png": clothes()[name][n] for name in ("bag", "boot") for n in range(3)}
    assert "too few images" in ilfb("scan", write_tree(tmp_path / "data", files)).err
    assert summary_of("ilfb-scan")["reliability"] == "none"


def test_a_weak_scan_with_few_suspects_gives_no_all_clear(scan, ilfb):
    said = scan(*blobs([100] * 4, spread=3), "--threshold 0.2").out
    summary = summary_of("ilfb-scan")
    assert summary["suspect_rate"] < 0.05 < 0.15 < summary["noise_high"]
    assert f"to {summary['noise_high']:.1%}" in said and "Next most doubtful" in said
    assert "of the labels may be wrong" in ilfb("gate ilfb-scan", code=3).out
    ilfb("gate ilfb-scan --max-suspect-rate 5%")


def test_every_row_of_a_void_scan_says_that_it_is_not_scored(scan):
    features, truth = blobs([30] * 4)
    scan(features, np.random.default_rng(0).permutation(truth))
    assert summary_of("ilfb-scan")["label_not_scored"] == 120
    assert report_of("ilfb-scan").detail.str.startswith("not scored").all()


def test_a_row_that_has_only_a_rare_tag_is_not_scored(ilfb):
    features, truth = blobs([60, 60, 2])
    pd.DataFrame({"labels": [[f"tag {each}"] for each in truth]}).to_parquet("rows.parquet")
    np.save("rows.npy", features)
    ilfb("scan rows.parquet --embeddings rows.npy")
    details = report_of("ilfb-scan").detail.fillna("")
    assert list(details.index[details.str.startswith("not scored")]) == ["120", "121"]


def test_a_set_of_crowd_boxes_is_not_scored_and_fails_the_gate(ilfb, tmp_path):
    file = coco(tmp_path / "set", pictures(8)) / "annotations/instances_train2017.json"
    file.write_text(file.read_text().replace('"iscrowd": 0', '"iscrowd": 1'))
    assert "40 of 40 boxes are not scored" in ilfb("scan set").err
    assert summary_of("ilfb-scan")["reliability"] == "none"
    assert "could not be scored" in ilfb("gate ilfb-scan", code=3).out
