"""What a scan concludes, on features whose classes are known."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cleanlab_lite.images import memmap
from cleanlab_lite.tasks import open_report
from making import blobs, f1, report_of, summary_of, with_embeddings


@pytest.fixture
def scan(ilfb, tmp_path, monkeypatch):
    monkeypatch.setattr("cleanlab_lite.vision.hub.fetch", None)  # No weights are needed.

    def run(features, labels, *options, **columns):
        ilfb("scan", *with_embeddings(tmp_path, features, labels, **columns), *options)
        return report_of("ilfb-scan")

    return run


def moved(truth, share):
    wrong = np.random.default_rng(1).random(len(truth)) < share
    return (truth + wrong) % (truth.max() + 1), wrong


@pytest.mark.parametrize("share", [0.02, 0.2, 0.4])
def test_systematic_errors_are_found_and_their_rate_estimated(scan, share):
    features, truth = blobs([200] * 6, spread=1)
    labels, wrong = moved(truth, share)
    report = scan(features, labels)
    assert f1(report.suspect, wrong) > 0.95
    assert summary_of("ilfb-scan")["noise_rate"] == pytest.approx(wrong.mean(), rel=0.2)
    assert summary_of("ilfb-scan")["warnings"] == []


def test_each_round_says_what_it_was_fitted_on(ilfb, tmp_path):
    features, truth = blobs([100] * 3)
    said = ilfb("scan", *with_embeddings(tmp_path, features, moved(truth, 0.2)[0]), "--verbose").err
    assert "Round 1 of 6, ilfb: kept 50%" in said
    assert "Round 6 of 6, rlvi: soft labels" in said


def test_a_round_on_soft_labels_says_so_even_if_it_weights_rows_down(ilfb, scanned):
    said = ilfb("scan", scanned / "data", "--backbone small-cnn --epochs 2 --rounds 1 -v").err
    assert "Round 4 of 4, rlvi: soft labels" in said


def test_rarity_alone_makes_no_suspect(scan):
    report = scan(*blobs([600, 200, 40, 10, 5, 3, 1]))
    assert not report.suspect.any()
    assert not any(map(len, report.issues))


def test_two_classes_that_are_one_give_a_warning_and_no_flood(scan):
    features, truth = blobs([400, 200, 200])
    labels = np.where((truth == 0) & (np.arange(800) % 2 == 0), "twin", truth.astype(str))
    assert scan(features, labels).suspect.mean() < 0.01
    [warning] = summary_of("ilfb-scan")["warnings"]
    assert "cannot tell these classes apart: 0, twin." in warning


@pytest.mark.parametrize("gap", [0.15, 0.3, 0.6])
def test_classes_that_overlap_are_not_taken_for_swapped_labels(scan, gap):
    features, truth = blobs([200] * 4, spread=1)
    features[200:400] = np.random.default_rng(3).normal(features[:200].mean(0) + gap, 1, (200, 24))
    assert scan(features, truth).suspect.mean() < 0.02


def test_classes_that_do_swap_labels_are_flagged(scan):
    features, truth = blobs([200] * 4, spread=1)
    wrong = (truth < 2) & (np.arange(800) % 3 == 0)
    assert f1(scan(features, truth ^ wrong).suspect, wrong) > 0.95


def test_many_small_classes_with_systematic_errors(scan):
    features, truth = blobs([30] * 60, spread=1.2)
    labels, wrong = moved(truth, 0.3)
    assert f1(scan(features, labels).suspect, wrong) > 0.92


def test_copies_of_one_sample_change_no_other_score(scan):
    features, truth = blobs([30] * 4, spread=1.5)
    labels, _ = moved(truth, 0.1)
    rows = np.r_[np.arange(120), [3] * 100]
    alone, copied = scan(features, labels), scan(features[rows], labels[rows])
    assert copied.inlier_prob.to_numpy() == pytest.approx(alone.inlier_prob.iloc[rows], abs=1e-3)


def test_a_clean_set_is_still_ranked_and_offers_its_most_doubtful_rows(ilfb, tmp_path):
    features, truth = blobs([100] * 3)
    features[7] = 0.55 * features[:100].mean(axis=0) + 0.45 * features[100:200].mean(axis=0)
    said = ilfb("scan", *with_embeddings(tmp_path, features, truth)).out
    report = report_of("ilfb-scan")
    assert not report.suspect.any()
    assert report.inlier_prob.idxmin() == "7"
    assert said.partition("Next most doubtful, not flagged")[2].splitlines()[2].split()[1] == "7"


def test_held_out_labels_never_steer_the_training_rows(scan):
    features, truth = blobs([120] * 4, spread=1.5)
    labels, _ = moved(truth, 0.2)
    test = np.arange(480) % 3 == 0
    split = np.where(test, "test", "train")
    first = scan(features, labels, split=split)
    second = scan(features, np.where(test, (truth + 1) % 4, labels), split=split)
    assert first.inlier_prob[~test].to_numpy() == pytest.approx(second.inlier_prob[~test], abs=1e-3)
    assert second.suspect[test].mean() > 0.8


def test_a_group_does_not_vouch_for_its_own_wrong_label(scan):
    features, labels = blobs([100] * 3)
    rng = np.random.default_rng(7)
    features[:30] = features[150] + 0.8 * rng.normal(size=24) + 0.05 * rng.normal(size=(30, 24))
    patient = np.where(np.arange(300) < 30, -1, np.arange(300))
    assert scan(features, labels, patient=patient).suspect[:30].mean() < 0.5
    assert scan(features, labels, "--group-column", "patient", patient=patient).suspect[:30].all()


def test_a_sample_that_fits_no_class_is_an_outlier(scan):
    features, labels = blobs([100] * 3, width=64)
    features[:3] = np.random.default_rng(5).normal(size=(3, 64))
    issues = scan(features, labels).issues
    assert [row for row, found in enumerate(issues) if "outlier" in found] == [0, 1, 2]


@pytest.mark.parametrize(("count", "classes"), [(20, 4), (100, 4), (30, 1)])
def test_off_topic_samples_do_not_hide_behind_each_other(scan, count, classes):
    features, truth = blobs([150] * 4 + [count], spread=0.8, width=64)
    junk, (labels, wrong) = truth == 4, moved(truth % 4, 0.1)
    labels[junk] = np.random.default_rng(2).integers(classes, size=count)
    report = scan(features, labels)
    marked = np.array(["outlier" in issues for issues in report.issues])
    assert marked.tolist() == junk.tolist() == (report.off_topic_prob > 0.5).tolist()
    assert report.suspect[junk].all()
    assert not any("label" in issues for issues in report.issues[junk])
    assert f1(report.suspect[~junk], wrong[~junk]) > 0.95


def test_features_in_a_mapped_file_give_the_same_report(scan, monkeypatch, empty_cache):
    # With a record of the first scan, the second might repeat it without fitting.
    monkeypatch.setattr("cleanlab_lite.commands.rescan.LastScan.remember", lambda *_: None)
    features, truth = blobs([3000] * 3, spread=2)
    labels, _ = moved(truth, 0.2)
    in_memory = scan(features, labels)
    monkeypatch.setattr(memmap, "MAX_IN_MEMORY", 0)
    assert isinstance(memmap.zeros(2, 2).base, np.memmap)
    pd.testing.assert_frame_equal(scan(features, labels), in_memory)
    assert [path.name for path in empty_cache.iterdir()] == ["results"]


def test_threshold_sets_the_cut(scan):
    features, truth = blobs([100] * 3, spread=2.5)
    report = scan(features, moved(truth, 0.2)[0], "--threshold", 0.3)
    assert report.suspect.equals(report.inlier_prob < 0.3)
    assert report.inlier_prob.between(0.3, 0.6).any()
    assert (report.suggested_label != report.label)[report.suspect].all()


def test_a_large_set_of_clear_classes_is_good(scan):
    features, truth = blobs([2000] * 10)
    labels, wrong = moved(truth, 0.1)
    assert f1(scan(features, labels).suspect, wrong) > 0.999
    summary = summary_of("ilfb-scan")
    assert summary["reliability"] == "good"
    assert 0.09 < summary["noise_low"] <= wrong.mean() <= summary["noise_high"] < 0.11


def test_errors_on_the_hard_images_are_found_and_lie_in_the_range(ilfb, tmp_path):
    """Each annotator sees the features through noise of their own, and names the nearest class."""
    features, truth = blobs([60] * 20, spread=1.3)
    centres = np.stack([features[truth == each].mean(axis=0) for each in range(20)])
    seen = features + np.random.default_rng(5).normal(0, 1.3, features.shape)
    labels = np.square(seen[:, None] - centres).sum(axis=2).argmin(axis=1)
    said = ilfb("scan", *with_embeddings(tmp_path, features, labels)).out
    report, summary, wrong = report_of("ilfb-scan"), summary_of("ilfb-scan"), labels != truth
    assert f1(report.suspect.to_numpy(), wrong) > 0.75
    assert summary["noise_low"] < wrong.mean() < summary["noise_high"] < 2 * wrong.mean()
    assert f"plausibly {summary['noise_low']:.1%} to {summary['noise_high']:.1%}" in said
    assert "plausibly lies between" in Path("ilfb-scan/report.html").read_text()
    assert open_report(Path("ilfb-scan")).noise_range == (
        summary["noise_low"],
        summary["noise_high"],
    )
    assert report.suspect.equals(report.inlier_prob < summary["settings"]["threshold"])


def test_a_small_class_that_lies_apart_is_not_off_topic(scan):
    features, truth = blobs([200, 200, 200, 12], width=64)
    features[truth < 3] += 2 * np.random.default_rng(3).normal(size=64)
    assert not scan(features, truth).suspect.any()


def test_a_stray_folder_does_not_claim_a_part_of_another_class(ilfb, tmp_path):
    features, kinds = blobs([60] * 4, spread=0.7)
    labels = np.array(["a", "a", "b", "c"])[kinds]
    labels[:2] = "x"
    ilfb("scan", *with_embeddings(tmp_path, features, labels))
    assert report_of("ilfb-scan").suspect.sum() <= 2
