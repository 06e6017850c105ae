"""Sets with several annotators."""

import numpy as np
import pandas as pd
import pytest

from cleanlab_lite import scan
from making import SMALL, blobs, report_of, summary_of, wardrobe, write_tree


@pytest.mark.parametrize(("classes", "size"), [(5, 300), (140, 15)])
def test_accuracies_are_recovered_and_the_best_label_beats_the_majority(tmp_path, classes, size):
    features, truth = blobs([size] * classes, spread=2 if classes < 100 else 1)
    rng, accuracies = np.random.default_rng(0), {"good": 0.95, "fair": 0.75, "poor": 0.5}
    columns = {}
    for name, accuracy in accuracies.items():
        errors = (rng.random(len(truth)) > accuracy) * rng.integers(1, classes, len(truth))
        columns[name] = np.where(rng.random(len(truth)) < 0.25, np.nan, (truth + errors) % classes)
    result = scan(pd.DataFrame(columns), tmp_path, label_column=[*columns], embeddings=features)
    found, report = result.summary["annotators"], result.to_pandas()
    assert {each["name"]: each["accuracy"] for each in found} == pytest.approx(accuracies, abs=0.04)
    assert found[0]["count"] == np.isfinite(columns["poor"]).sum()
    best, majority = (report[name] == truth.astype(str) for name in ("suggested_label", "label"))
    assert majority.mean() < 0.85 and best.mean() > 0.92
    doubted = np.array(["needs_vote" in each for each in report.issues])
    assert best[doubted].mean() < 0.8 < 0.95 < best[~doubted].mean()


def test_export_and_train_use_the_best_label(ilfb, tmp_path):
    data = write_tree(tmp_path / "data", files := wardrobe())
    lines = []
    for number, name in enumerate(files):
        truth = name.split("/")[0]
        lazy = "bag" if number % 6 == 0 else truth
        lines += [(name, "careful", truth), (name, "lazy", lazy), (name, "lazy too", lazy)]
    pd.DataFrame(lines, columns=["image", "who", "label"]).to_csv(data / "votes.csv", index=False)
    assert "careful" in ilfb("scan", data / "votes.csv", "--annotator-column who", *SMALL).out
    report = report_of("ilfb-scan")
    truth = report.index.str.split("/").str[0]
    assert (report.label != truth).sum() == 10 and (report.suggested_label == truth).all()
    ilfb("export ilfb-scan clean")
    written = {str(path.relative_to(tmp_path / "clean")) for path in tmp_path.glob("clean/*/*")}
    assert written == {name for name in files if "outlier" not in report.issues[name]}
    ilfb("train", data / "votes.csv", "--report ilfb-scan")
    assert summary_of("ilfb-train")["relabelled"] == 10


@pytest.mark.parametrize("reliability", ["good", "weak"])
def test_only_sure_labels_of_a_good_scan_replace_the_majority(ilfb, tmp_path, reliability):
    features, truth = blobs([60] * 3, spread=1.5 if reliability == "good" else 2.2)
    rng, names = (
        np.random.default_rng(0),
        write_tree(tmp_path / "images", [f"{n}.png" for n in range(180)]),
    )
    votes = {
        n: np.where(
            rng.random(180) < (0.4 if reliability == "good" else 0.5),
            rng.integers(0, 3, 180),
            truth,
        )
        for n in "abc"
    }
    frame = pd.DataFrame(votes | {"image": [f"{n}.png" for n in range(180)]})
    result = scan(frame, "out", label_column=[*votes], embeddings=features, image_root=names)
    assert result.summary["reliability"] == reliability
    differing = result.to_pandas().query("label != suggested_label").set_index("id")
    sure = differing.suggested_prob >= 0.8
    assert not sure.all()
    ilfb("export out clean.csv")
    changes = pd.read_csv("clean-changes.csv").query("change == 'relabelled'")
    assert set(changes.id) == set(differing.index[sure & (reliability == "good")])
