"""Files as each released format wrote them. Never rewrite one: add a folder for a new version."""

import json
import pickle
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from cleanlab_lite import selection
from cleanlab_lite.report.features import read_features
from cleanlab_lite.tasks import open_report
from making import contents, summary_of

V1 = Path(__file__).with_name("v1")
V2 = V1.with_name("v2")
V3 = V1.with_name("v3")
DATA = V1 / "data.parquet"
WRONG = {"train/bag/trouser-0.png", "train/sneaker/bag-0.png", "train/trouser/sneaker-0.png"}
ESTIMATORS = ("RobustGaussian", "RobustLinearRegression", "RobustLogisticRegression", "RobustPCA")


def copy(folder):
    """A command saves the decisions that it is given, and those of an old report."""
    return Path(shutil.copytree(folder, folder.name))


def test_report_and_baseline_of_version_1(ilfb):
    checks = json.loads(ilfb("gate", V1 / "scan", "--json", code=3).out)["checks"]
    assert [{case["id"] for case in check["cases"]} for check in checks] == [
        WRONG,
        {"train/bag/empty.png"},
        {"test/bag/leak.png", "train/bag/bag-5.png"},
        set(),
    ]
    ilfb("gate", V1 / "scan", "--baseline", V1 / "baseline.json")


def test_decisions_of_version_1(ilfb):
    ilfb("export", copy(V1 / "scan"), "clean --data", DATA, "--decisions", V1 / "decisions.csv")
    assert pd.read_csv("clean/changes.csv").set_index("id").change.to_dict() == {
        "train/sneaker/bag-0.png": "relabelled",
        "train/trouser/sneaker-0.png": "dropped",
        "train/bag/bag-1.png": "dropped",
        "train/bag/bag-5.png": "dropped",
        "train/bag/empty.png": "dropped",
    }


def test_an_old_baseline_is_not_failed_on_what_it_could_not_record(ilfb):
    result = ilfb(
        "gate", V1 / "scan", "--baseline", V1 / "baseline.json", "--max-issues duplicate=0"
    )
    assert "run once with --update-baseline" in result.err and "duplicate" not in result.out


def test_baseline_and_decisions_of_version_2(ilfb):
    checks = json.loads(ilfb("gate", V1 / "scan", "--baseline", V2 / "baseline.json", "--json").out)
    assert [check["rule"] for check in checks["checks"]][-1] == "classes"
    ilfb("export", copy(V1 / "scan"), "clean --data", DATA, "--decisions", V2 / "decisions.csv")
    changes = pd.read_csv("clean/changes.csv").set_index("id").query("reason == 'decision'")
    assert changes.new_label.fillna("").to_dict() == {
        "train/bag/bag-1.png": "",
        "train/bag/bag-2.png": "purse",
    }


def test_audit_of_version_1(ilfb):
    shutil.copytree(V1 / "audit", shutil.copytree(V1 / "scan", "scan"), dirs_exist_ok=True)
    summary = json.loads(ilfb("audit scan --json").out)
    stored = json.loads((V1 / "audit/result.json").read_text())
    assert {key: summary[key] for key in stored} == pytest.approx(stored, abs=0.02)


def test_corpus_report_of_version_1(ilfb):
    ilfb("export", V1 / "gan", "clean --data", DATA)
    kept = pd.read_parquet(V1 / "gan/report.parquet").query("selected or split == 'test'")
    assert {
        digest for name, digest in contents(Path("clean")).items() if name.endswith(".png")
    } == set(kept.sha256)


def test_model_of_version_1(ilfb):
    shutil.copy(V1 / "predictions.csv", ".")
    ilfb("predict", V1 / "model", DATA)
    found, stored = pd.read_csv("predictions.csv"), pd.read_csv(V1 / "predictions.csv")
    assert found.pop("unknown").isna().all()
    pd.testing.assert_frame_equal(found, stored, atol=1e-4)


def test_class_centres_of_version_1(ilfb):
    centres = Path(shutil.copy(V3 / "centres.safetensors", copy(V1 / "model")))
    ilfb("predict model", DATA)
    unknown = pd.read_csv("predictions.csv").query("unknown == True").id
    assert [*unknown] == (V3 / "unknown.txt").read_text().split()
    centres.write_bytes(centres.read_bytes()[:-40])
    assert "centres.safetensors is damaged" in ilfb("predict model", DATA, code=2).err


def test_todays_outputs_have_all_that_version_1_had(ilfb):
    ilfb("scan", DATA, "--image-size 112")
    ilfb("train", DATA, "--report ilfb-scan --backbone small-cnn --epochs 1")
    old, new = (pq.read_schema(out / "report.parquet") for out in (V1 / "scan", Path("ilfb-scan")))
    assert all(new.field(field.name) == field for field in old)
    assert summary_of(V1 / "scan").keys() <= summary_of("ilfb-scan").keys()
    assert summary_of(V1 / "model").keys() <= summary_of("ilfb-train").keys()


COMMANDS = {
    "scan/report.parquet": ("gate", "v1/scan"),
    "baseline.json": ("gate", "v1/scan", "--baseline", "v1/baseline.json"),
    "model/config.json": ("predict", "v1/model", DATA),
    "model/model.safetensors": ("predict", "v1/model", DATA),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_a_damaged_file_is_named(ilfb, name):
    path = Path(shutil.copytree(V1, "v1")) / name
    path.write_bytes(path.read_bytes()[:-40])
    message = ilfb(*COMMANDS[name], code=2).err
    assert str(path) in message and "damaged" in message


@pytest.mark.parametrize("name", list(COMMANDS)[:3])
def test_a_newer_format_asks_for_an_upgrade(ilfb, name):
    path = Path(shutil.copytree(V1, "v1")) / name
    if path.suffix == ".parquet":
        newer = {"ilfb": '{"format_version": 99}'}
        pq.write_table(pq.read_table(path).replace_schema_metadata(newer), path)
    else:
        path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 99'))
    message = ilfb(*COMMANDS[name], code=2).err
    assert re.search(r"format version 99, and this ilfb reads up to \d. Upgrade", message)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_pickled_estimator_of_version_1_gives_its_stored_answers(name):
    stored = pickle.loads((V1 / "pickles" / f"{name}.pickle").read_bytes())
    estimator = stored["estimator"]
    assert type(estimator) is getattr(selection, name)
    for attribute, expected in stored["answers"].items():
        found = getattr(estimator, attribute)
        assert (found(stored["X"]) if callable(found) else found) == pytest.approx(expected)


def test_pickled_classifier_of_version_1_goes_on_learning():
    stored = pickle.loads((V1 / "pickles/RobustLogisticRegression.pickle").read_bytes())
    assert stored["estimator"].partial_fit(stored["X"], stored["y"]).coef_ == pytest.approx(
        stored["coef_after_partial_fit"], rel=1e-3
    )


def test_pickled_selection_result_of_version_1():
    result = pickle.loads((V1 / "pickles/ilfb.pickle").read_bytes())
    assert (result.model, result.weights.tolist()) == (1.5, [1, 1, 0, 0])
    assert [record.kept for record in result.rounds] == [1, 0.5]


def test_multi_label_model_of_version_2(ilfb):
    ilfb("predict", V2 / "tag-model", DATA)
    found, stored = pd.read_csv("predictions.csv"), pd.read_csv(V2 / "tag-predictions.csv")
    assert found.pop("unknown").isna().all()
    pd.testing.assert_frame_equal(found, stored, atol=1e-4)


def test_stored_report_of_tags_with_its_decisions(ilfb):
    ilfb("export", copy(V2 / "tag-scan"), "clean.csv --on-suspect keep --data", V2 / "tags.parquet")
    changes = pd.read_csv("clean-changes.csv").set_index("id").query("reason == 'decision'")
    assert changes.new_label.tolist() == ['["bag", "shoe"]', "[]"]


def test_stored_report_of_boxes(ilfb):
    ilfb("export", V2 / "box-scan", "clean --data", V2 / "boxes.zip")
    assert pd.read_csv("clean/changes.csv").id.tolist() == ["train/images/0.png#5"]
    assert "1 row with a broken annotation" in ilfb("gate", V2 / "box-scan", code=3).out


def test_a_report_that_read_tags_as_classes_still_does(ilfb, tmp_path):
    frame = pd.read_parquet(V2 / "tags.parquet")
    frame.assign(tags=frame.pop("labels").map(" ".join)).to_parquet(tmp_path / "words.parquet")
    ilfb("scan words.parquet --single-label --image-size 112")
    table = pq.read_table("ilfb-scan/report.parquet")
    header = table.schema.metadata[b"ilfb"].replace(b'"multi_label": false,', b"")
    pq.write_table(table.replace_schema_metadata({"ilfb": header}), "ilfb-scan/report.parquet")
    assert "Relabelled since" not in ilfb("export ilfb-scan clean").err
    assert Path("clean/shoe sneaker").is_dir()


def test_a_reviewed_scan_of_version_1_gives_the_export_that_it_gave(ilfb):
    """Two decisions are only in its report. Its file clears a third, and overrides a fourth."""
    out = copy(V2 / "reviewed")
    old = pd.read_csv(out / "changes.csv").set_index("id").drop("train/bag/bag-2.png")
    ilfb("gate reviewed --baseline reviewed/baseline.json")
    ilfb("export reviewed clean --data", DATA)
    pd.testing.assert_frame_equal(pd.read_csv("clean/changes.csv").set_index("id"), old)

    ilfb("scan", DATA, "-o reviewed --text-model none")
    saved = pd.read_csv(out / "decisions.csv").set_index("id")
    assert saved.note.dropna().to_dict() == {"train/bag/bag-3.png": "seen twice"}
    ilfb("export reviewed again")
    new = pd.read_csv("again/changes.csv").set_index("id")
    pd.testing.assert_frame_equal(*(each[each.reason == "decision"] for each in (new, old)))


def test_report_of_version_2_with_decisions_of_version_3(ilfb):
    """Two lines were deleted: one that the scan had used, and one that suspects.csv still has."""
    copy(V3 / "scan")
    ilfb("gate scan --baseline", V3 / "baseline.json")
    ilfb("export scan clean --data", DATA)
    assert Path("clean/changes.csv").read_bytes() == (V3 / "changes.csv").read_bytes()


def test_features_of_version_1(ilfb):
    """Three tight clusters of four rows. An id begins with its cluster's letter."""
    out = copy(V3 / "features")
    ilfb("export features few.csv --select 3 --data", out / "rows.parquet")
    assert sorted(name[0] for name in pd.read_csv("few.csv").id) == ["a", "b", "c"]
    features = read_features(out, open_report(out))
    assert features.shape == (12, 4) and features[5].tolist() == [0, 1, 0, 0.0625]


def test_stored_report_of_masks(ilfb):
    ilfb("export", copy(V3 / "mask-scan"), "clean --on-suspect drop --data", V3 / "masks.zip")
    assert pd.read_csv("clean/changes.csv").id.tolist() == ["images/1.jpg", "images/2.jpg"]
    said = ilfb("gate mask-scan --max-suspect-rate 0", code=3).out
    assert "is labelled stripes, and may be checks" in said


def test_stored_report_of_boxes_with_an_accepted_and_an_adjusted_one(ilfb):
    ilfb("export", copy(V3 / "detection-scan"), "clean --data", V3 / "boxes.zip")
    added, adjusted = (np.loadtxt(f"clean/train/labels/{n}.txt") for n in (1, 2))
    found = np.array([added[-1], adjusted[0]]) * (1, 256, 192, 256, 192)
    assert np.allclose(found, [(2, 90.5, 154.5, 37, 37), (2, 31, 159, 46, 46)], rtol=0.06)
