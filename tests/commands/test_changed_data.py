"""The gate passes only what it has checked, and export and train take only what was scanned."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from cleanlab_lite.images import stream
from making import blobs, clothes, contents, wardrobe, with_embeddings, write_tree

SCAN = "-o out --text-model none"
NAME = "train/bag/bag-9.png"


def edit_unseen(path):
    """Change a byte, and keep the file's size and its modification time."""
    before, content = path.stat(), path.read_bytes()
    path.write_bytes(content[:-1] + b"?")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


CHANGES = {
    "new or edited (train/bag/new.png)": lambda d: write_tree(d, ["train/bag/new.png"]),
    f"1 gone or edited ({NAME})": lambda d: (d / NAME).unlink(),
    f"1 new or edited ({NAME})": lambda d: edit_unseen(d / NAME),
    "1 relabelled": lambda d: (d / NAME).rename(d / "train/sneaker/a.png"),
    "30 relabelled": lambda d: (d / "train/bag").rename(d / "train/purse"),
    "1 in another split": lambda d: (d / NAME).rename(d / "test/bag/a.png"),
}


@pytest.fixture
def data(ilfb, scanned, tmp_path):
    ilfb("scan", shutil.copytree(scanned / "data", tmp_path / "data"), SCAN)
    return tmp_path / "data"


def stops(ilfb, *commands):
    gate = "gate out --baseline b.json --update-baseline"
    said = {ilfb(each, code=2).err.splitlines()[-1] for each in (gate, "export out x", *commands)}
    assert not Path("x").exists() and not Path("b.json").exists() and len(said) == 1
    message = said.pop()
    assert "Scan again" in message
    return message


@pytest.mark.parametrize("cause", CHANGES)
def test_a_change_to_a_folder_stops_the_gate_export_and_train(ilfb, data, cause):
    CHANGES[cause](data)
    assert cause in stops(ilfb, "train data --report out")


def test_moved_and_touched_files_pass_and_no_other_is_read(ilfb, data, monkeypatch):
    read, read_bytes = [], stream.read_bytes
    monkeypatch.setattr(stream, "read_bytes", lambda path: read.append(path) or read_bytes(path))
    ilfb("gate out --max-suspect-rate 1")
    assert read == []
    (data / "train/sneaker/bag-0.png").rename(moved := data / "train/sneaker/renamed.png")
    (data / NAME).write_bytes((data / NAME).read_bytes())
    ilfb("gate out --max-suspect-rate 1")
    assert sorted(read) == [data / NAME, moved]
    ilfb("export out clean")
    assert (
        len(written := contents(Path("clean"))) == 112
        and "train/sneaker/renamed.png" not in written
    )


def test_the_gate_says_when_the_data_is_out_of_reach(ilfb, data):
    data.rename("elsewhere")
    assert "not checked for changes" in ilfb("gate out --max-suspect-rate 1").err


@pytest.mark.parametrize("column", ["label", "second", "patient", "image"])
def test_a_change_to_a_table_stops_them_and_another_order_does_not(ilfb, tmp_path, column):
    rows = [({"bytes": data}, name.split("/")[0]) for name, data in wardrobe(stop=10).items()]
    frame = pd.DataFrame(rows, columns=["image", "label"])
    frame = frame.assign(second=frame.label, third=frame.label, patient=frame.index // 2)
    frame.to_parquet("m.parquet")
    votes = "--label-column label --label-column second --label-column third" * (column == "second")
    ilfb("scan m.parquet --group-column patient", votes, SCAN)
    frame[::-1].to_parquet("m.parquet", index=False)
    ilfb("gate out --max-suspect-rate 1")
    frame.at[0, column] = {"image": {"bytes": clothes()["bag"][50]}, "patient": 9}.get(
        column, "trouser"
    )
    frame.to_parquet("m.parquet")
    stops(ilfb)


def test_a_change_inside_an_archive_stops_them(ilfb):
    def write(files):
        with zipfile.ZipFile("data.zip", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    write(wardrobe(stop=10))
    ilfb("scan data.zip", SCAN)
    ilfb("gate out --max-suspect-rate 1")
    write(wardrobe(stop=10) | {"bag/bag-1.png": clothes()["bag"][50]})
    assert "bag/bag-1.png" in stops(ilfb)


def test_the_gate_sees_new_labels_in_a_set_with_no_images(ilfb, tmp_path):
    features, truth = blobs([20, 20])
    ilfb("scan", *with_embeddings(tmp_path, features, truth), "-o out")
    ilfb("gate out --max-suspect-rate 1")
    with_embeddings(tmp_path, features, truth[::-1])
    assert "40 relabelled" in ilfb("gate out --max-suspect-rate 1", code=2).err


def failures(ilfb, tmp_path, features, labels, before):
    """The rules that fail, against a baseline of the features and labels `before`."""
    gate = "gate out --baseline b.json --json"
    for own, words in ((before, "--update-baseline"), ((features, labels), "")):
        data = with_embeddings(tmp_path, *own)
        pd.DataFrame({"label": own[1]}).to_parquet(data[0])
        ilfb("scan", *data, "-o out")
        result = ilfb(gate, words, code=0 if words else 3)
    return {each["rule"] for each in json.loads(result.out)["checks"] if not each["passed"]}


@pytest.mark.parametrize(
    ("change", "rules"),
    [
        (lambda x, y: (x, np.where(np.arange(300) % 5 < 3, None, y)), {"labels", "relabelled"}),
        (lambda x, y: (x, np.where(np.arange(300) % 10 == 0, None, y)), {"labels"}),
        (lambda x, y: (x[:200], y[:200]), {"classes"}),
        (lambda x, y: (x[::3], y[::3]), {"labels"}),
    ],
    ids=["most are blank", "a tenth is blank", "a class is gone", "most rows are gone"],
)
def test_a_change_that_loses_labels_fails_against_a_baseline(ilfb, tmp_path, change, rules):
    features, truth = blobs([100] * 3)
    before = features, truth.astype(str)
    assert failures(ilfb, tmp_path, *change(*before), before) == rules


def test_many_doubtful_new_suspects_fail_against_a_baseline(ilfb, scanned, out):
    ilfb("gate out --baseline b.json --update-baseline")
    report = pq.read_table(out / "report.parquet")
    doubtful = pc.if_else(report["suspect"], 0.3, report["inlier_prob"])
    at = report.column_names.index("inlier_prob")
    pq.write_table(report.set_column(at, "inlier_prob", doubtful), out / "report.parquet")
    stored = json.loads(Path("b.json").read_text())
    suspects = [each for each in stored["accepted"] if each["kind"] == "suspect"]
    for new, code in ((2, 0), (9, 3)):
        Path("b.json").write_text(json.dumps(stored | {"accepted": suspects[new:]}))
        assert "0 new confident suspects" in ilfb("gate out --baseline b.json", code=code).out


def test_a_scan_that_moves_with_its_data_finds_it(ilfb, data):
    Path("new").mkdir()
    for name in ("data", "out"):
        Path(name).rename(Path("new", name))
    ilfb("export new/out clean")
    shutil.copytree("new", "copy")
    Path("copy/data", NAME).unlink()
    assert NAME in ilfb("gate copy/out", code=2).err


def test_a_table_whose_images_are_all_deleted_has_changed(ilfb, data):
    names = [*contents(data)]
    labels = [name.split("/")[1] for name in names]
    pd.DataFrame({"image": [f"data/{n}" for n in names], "label": labels}).to_csv("m.csv")
    ilfb("scan m.csv", SCAN)
    shutil.rmtree(data)
    ilfb("gate out --max-suspect-rate 1", code=2)
    Path(shutil.copy("m.csv", "new.csv")).replace("m.csv")  # As in a CI job that has no images.
    assert "only their names and labels" in ilfb("gate out --max-suspect-rate 1").err


@pytest.mark.parametrize(("gone", "case"), [("train/bag", "bag"), ("test", "test")])
def test_a_baseline_misses_a_class_in_training_and_a_whole_split(ilfb, data, gone, case):
    ilfb("gate out --baseline b.json --update-baseline")
    shutil.rmtree(data / gone)
    ilfb("scan data", SCAN)
    checks = json.loads(ilfb("gate out --baseline b.json --json", code=3).out)["checks"]
    assert [each["id"] for each in checks[-1]["cases"]] == [case]
