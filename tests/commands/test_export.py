import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import datasets
import pandas as pd
import pytest
from torchvision.datasets import ImageFolder

from cleanlab_lite.decisions.store import DecisionStore
from cleanlab_lite.report.rows import Rows
from cleanlab_lite.tasks.classes.task import ClassTask
from making import (
    SMALL,
    blobs,
    clothes,
    contents,
    encoded,
    misplaced,
    photo,
    report_of,
    suspects_of,
    wardrobe,
    with_embeddings,
    write_tree,
)

WRONG = "train/sneaker/bag-0.png"


def images_in(folder):
    return {name: digest for name, digest in contents(folder).items() if not name.endswith(".csv")}


def test_folder_has_all_but_the_suspects_unchanged(ilfb, scanned, tmp_path):
    source = contents(scanned / "data")
    ilfb("export", scanned / "out", "clean")
    assert images_in(tmp_path / "clean") == {
        n: source[n] for n in source.keys() - misplaced(source)
    }
    assert set(pd.read_csv("clean/changes.csv").id) == misplaced(source)
    assert len(ImageFolder("clean/train")) == 81
    assert contents(scanned / "data") == source


def test_relabel_moves_suspects_to_their_class(ilfb, scanned, tmp_path):
    ilfb("export", scanned / "out", "clean --on-suspect relabel")
    assert set(images_in(tmp_path / "clean")) == {
        *wardrobe(prefix="train/"),
        *wardrobe(30, 40, prefix="test/"),
    }


def test_parquet_loads_in_hugging_face_datasets(ilfb, scanned, tmp_path):
    ilfb("export", scanned / "out", "clean --format parquet")
    loaded = datasets.load_dataset(str(tmp_path / "clean"), cache_dir=str(tmp_path / "hf"))
    assert loaded.num_rows == {"train": 81, "test": 30}
    assert loaded["train"].features["label"].names == ["bag", "sneaker", "trouser"]
    assert loaded["train"][0]["image"].size == (28, 28)


@pytest.mark.parametrize("dest", ["new/clean.csv", "new/clean.parquet", "new"])
def test_an_export_scans_again_and_keeps_other_columns(ilfb, tmp_path, dest):
    files = wardrobe(wrong=3)
    write_tree(tmp_path / "data", files)
    rows = [(name, Path(name).parent.name, f"by {name}") for name in files]
    pd.DataFrame(rows, columns=["file", "label", "credit"]).to_csv("data/m.csv", index=False)
    ilfb("scan data/m.csv", *SMALL)
    ilfb("export ilfb-scan", dest)
    manifest = "new/manifest.csv" if dest == "new" else dest
    frame = pd.read_parquet(manifest) if dest.endswith("parquet") else pd.read_csv(manifest)
    assert list(frame.credit) == [f"by {name}" for name in files if not misplaced([name])]
    ilfb("scan", manifest, *SMALL, "-o again")
    kept = report_of("ilfb-scan").query("selected")
    assert (
        report_of("again")[["sha256", "label"]].values.tolist()
        == kept[["sha256", "label"]].values.tolist()
    )


def test_one_of_each_copy_is_kept_and_test_rows_stay(ilfb, tmp_path):
    extra = {
        "train/bag/small.png": encoded(photo(1, (60, 40))),
        "train/bag/large.png": encoded(photo(1, (120, 80))),
        "train/trouser/conflict.png": clothes()["bag"][5],
        "test/bag/leak.png": clothes()["bag"][6],
        "test/bag/wrong.png": clothes()["sneaker"][50],
    }
    files = wardrobe(prefix="train/") | extra
    ilfb("scan", write_tree(tmp_path / "data", files), *SMALL)
    assert report_of("ilfb-scan").suspect["test/bag/wrong.png"]
    ilfb("export ilfb-scan clean --on-suspect keep")
    gone = {"train/bag/small.png", "train/trouser/conflict.png", "train/bag/bag-6.png"}
    assert files.keys() - images_in(tmp_path / "clean").keys() == gone


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: "\ufeff" + text.replace(",", ";").replace("\n", "\r\n") + ";;;\r\n",
        lambda text: (
            text.replace("decision", "Decision")
            .replace("relabel", "Relabel ")
            .replace("trouser\n", "TROUSER\n")
        ),
        lambda text: text.replace("train/", "renamed/"),
    ],
    ids=["clean", "through a spreadsheet", "typed", "by hash"],
)
def test_decisions_override_the_scan(ilfb, scanned, out, tmp_path, saved):
    hashes = contents(scanned / "data")
    lines = {
        WRONG: "keep,",
        "train/bag/bag-5.png": "relabel,trouser",
        "test/bag/bag-30.png": "drop,",
    }
    text = "".join(f"{name},{hashes[name]},{rest}\n" for name, rest in lines.items())
    Path("d.csv").write_bytes(saved("id,sha256,decision,label\n" + text).encode())
    ilfb("export", out, "clean --decisions d.csv")
    written = images_in(tmp_path / "clean").keys()
    assert {WRONG, "train/trouser/bag-5.png"} <= written
    assert not {"train/bag/bag-5.png", "test/bag/bag-30.png"} & written


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (f"{WRONG},,remove,", "Write confirm, keep, relabel or drop"),
        (f"{WRONG},,relabel,bags", "no class of this data. Write one such as: bag"),
        (f"{WRONG},,keep,\n{WRONG},,drop,", "decides twice"),
        ("other.png,,keep,", "No line of d.csv matches"),
    ],
)
def test_unclear_decisions_are_refused(ilfb, out, lines, cause):
    Path("d.csv").write_text(f"id,sha256,decision,label\n{lines}\n")
    assert cause in ilfb("export", out, "clean --decisions d.csv", code=2).err
    assert not Path("clean").exists()


def test_a_decision_on_a_deleted_file_does_not_pass_to_its_copy(ilfb, tmp_path):
    data = write_tree(tmp_path / "data", wardrobe() | {"trouser/copy.png": clothes()["bag"][3]})
    ilfb("scan data", *SMALL)
    Path("d.csv").write_text(
        f"id,sha256,decision\ntrouser/copy.png,{contents(data)['bag/bag-3.png']},drop"
    )
    (data / "trouser/copy.png").unlink()
    ilfb("scan data --decisions d.csv", *SMALL)
    ilfb("export ilfb-scan clean --decisions d.csv")
    assert images_in(tmp_path / "clean") == contents(data)


def test_a_scan_that_saw_no_images_exports_those_that_are_readable(ilfb, tmp_path):
    names = [f"{n}.png" for n in range(20)]
    ilfb("scan", *with_embeddings(tmp_path, *blobs([10, 10]), image=names))
    write_tree(write_tree(tmp_path / "store", names[1:]), {"1.png": b"cut"})
    assert "by id alone" in ilfb("export ilfb-scan clean --image-root store").err
    assert list(pd.read_csv("clean/changes.csv").reason) == ["missing", "unreadable"]


def test_moved_data_is_matched_by_content(ilfb, scanned, tmp_path):
    data = Path(shutil.copytree(scanned / "data", tmp_path / "moved"))
    (data / WRONG).rename(data / "train/sneaker/renamed.png")
    ilfb("export", scanned / "out", "clean --data", data)
    assert len(images_in(tmp_path / "clean")) == 111
    assert not Path("clean/train/sneaker/renamed.png").exists()


def test_labels_and_paths_never_lead_outside_dest(ilfb, tmp_path):
    labels = {"bag": "../../x", "sneaker": "..", "trouser": "/etc"}
    rows = [
        ({"bytes": data, "path": f"../../{name}"}, labels[name.split("/")[0]])
        for name, data in wardrobe().items()
    ]
    pd.DataFrame(rows, columns=["image", "label"]).assign(split="../up").to_parquet("m.parquet")
    ilfb("scan m.parquet", *SMALL)
    before = contents(tmp_path)
    ilfb("export ilfb-scan a/b/clean --on-suspect keep")
    new = contents(tmp_path).keys() - before.keys()
    assert len(new) == 92 and "a/b/clean/metadata.jsonl" in new
    assert all(name.startswith("a/b/clean/") for name in new)


def test_label_studio_tasks_fit_their_config(ilfb, scanned):
    ilfb("export", scanned / "out", "tasks.json")
    tasks, view = json.loads(Path("tasks.json").read_text()), ElementTree.parse("tasks.xml")
    assert len(tasks) == 9
    assert [choice.get("value") for choice in view.iter("Choice")] == ["bag", "sneaker", "trouser"]
    for task in tasks:
        [result] = task["predictions"][0]["result"]
        assert result["value"]["choices"] == [Path(task["data"]["id"]).name.split("-")[0]]
        assert result["from_name"] == view.find("Choices").get("name")
        assert task["data"][view.find("Image").get("value")[1:]].startswith(
            "data:image/jpeg;base64,"
        )


@pytest.mark.parametrize(
    ("typed", "label"), [("7", "007"), ("TRUE", "True"), ("cafe\u0301", "café")]
)
def test_a_label_that_a_spreadsheet_respelled_is_understood(tmp_path, typed, label):
    (tmp_path / "d.csv").write_text(f"id,decision,label\na.png,relabel,{typed}\n", encoding="utf-8")
    rows = Rows(
        ["a.png", "b", "c", "d"],
        [None] * 4,
        ["other", "007", "True", "café"],
        [None] * 4,
        ClassTask(),
    )
    assert DecisionStore(None, rows).read([tmp_path / "d.csv"]).decisions[0].label == label


def test_tasks_past_label_studios_limit_go_in_several_files(ilfb, scanned, tmp_path, monkeypatch):
    monkeypatch.setattr("cleanlab_lite.formats.label_studio.MAX_FILE_BYTES", 6000)
    assert "tasks-2.json" in ilfb("export", scanned / "out", "tasks.json").err
    files = list(tmp_path.glob("tasks*.json"))
    assert max(path.stat().st_size for path in files) <= 6002
    names = [task["data"]["id"] for path in files for task in json.loads(path.read_bytes())]
    assert sorted(names) == sorted(suspects_of(scanned / "out"))
