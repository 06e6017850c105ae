"""Past 128 classes, each row is scored on a shortlist."""

import tracemalloc

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import softmax

from cleanlab_lite import scan
from making import blobs, decide, f1, report_of, summary_of, with_embeddings


def noisy(classes, size, steps, share=0.2):
    features, truth = blobs([size] * classes, spread=0.9, width=32)
    rng = np.random.default_rng(1)
    steps = steps or rng.integers(1, classes, len(truth))
    return features, truth, (truth + (rng.random(len(truth)) < share) * steps) % classes


@pytest.mark.parametrize("steps", [1, None], ids=["pair", "random"])
def test_wrong_labels_are_found_and_corrected(ilfb, tmp_path, steps):
    features, truth, labels = noisy(200, 30, steps)
    ilfb("scan", *with_embeddings(tmp_path, features, labels))
    report, wrong = report_of("ilfb-scan"), truth != labels
    assert f1(report.suspect.to_numpy(), wrong) > 0.95
    assert np.mean(report.suggested_label.astype(int)[wrong] == truth[wrong]) > 0.95
    assert summary_of("ilfb-scan")["noise_rate"] == pytest.approx(wrong.mean(), abs=0.02)


def test_clean_labels_are_left_alone_and_decisions_are_followed(ilfb, tmp_path):
    features, _, labels = noisy(200, 20, 1, share=0)
    ilfb("scan", *(data := with_embeddings(tmp_path, features, labels)))
    assert report_of("ilfb-scan").suspect.mean() < 0.003
    decide("ilfb-scan/decisions.csv", "ilfb-scan", {"0": "150", "1": "drop", "2": "keep"})
    ilfb("scan", *data)
    report = report_of("ilfb-scan")
    assert report.suggested_label[["0", "2"]].tolist() == ["150", "0"]
    assert report.suspect[3:].mean() < 0.003


def test_a_users_probabilities_are_shortlisted_too(tmp_path):
    _, truth, labels = noisy(150, 20, None)
    logits = np.random.default_rng(0).normal(size=(len(truth), 150)) + 7 * np.eye(150)[truth]
    table = pa.table({"label": labels})
    flagged = scan(table, tmp_path, pred_probs=softmax(logits, axis=1)).to_pandas().suspect
    assert f1(flagged.to_numpy(), truth != labels) > 0.95


def test_no_array_has_a_value_for_each_row_and_class_or_each_pair_of_classes(tmp_path):
    features, _, labels = noisy(2000, 5, None)
    tracemalloc.start()
    scan(pa.table({"label": labels}), tmp_path, embeddings=features, rounds=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * len(labels) * 2000
