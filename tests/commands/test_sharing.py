"""What is made to be shared holds no password, signature or absolute path."""

import json
from pathlib import Path

import pandas as pd
import pytest

from cleanlab_lite.redaction import Redactor, without_secrets
from making import clothes, report_of, wardrobe, write_tree

ADDRESSES = {
    "https://ann:hunter2@example.test/a.png": "https://example.test/a.png",
    "https://ann:hunter2/x@example.test:8/b.png": "https://example.test:8/b.png",
    "https://hunter2@example.test/c@2x.png": "https://example.test/c@2x.png",
    "https://example.test:80/d@2x.png?X-Amz-Signature=hunter2&a=b": "https://example.test:80/d@2x.png",
    "https://example.test/my photo?id=7&sig=hunter2%3D": "https://example.test/my photo?id=7",
    "https://ann:hunter2?x@example.test/f.png;session=hunter2": "https://example.test/f.png",
    "https://example.test/g.png?x=a b&sig=hunter2": "https://example.test/g.png",
    "https://example.test/e.png#token=hunter2": "https://example.test/e.png",
}


@pytest.mark.parametrize("address", ADDRESSES)
def test_an_address_loses_its_login_and_its_signature(address):
    assert without_secrets(f"see {address} too") == f"see {ADDRESSES[address]} too"
    assert without_secrets(f"{address}#2") == f"{ADDRESSES[address]}#2"


def test_absolute_ids_lose_the_folders_that_they_share():
    ids = [
        "/home/ann/set/a/1.png",
        "/home/ann/set/b/1.png",
        "/mnt/disk/a/1.png",
        "/mnt/disk/b/2.png",
    ]
    ids += [r"C:\Users\ann\x\1.png", "a/what?.png"]
    redactor = Redactor(ids)
    assert redactor.ids() == ["a/1.png", "b/1.png", "a/1.png#2", "b/2.png", "1.png", "a/what?.png"]
    assert redactor.text(f"as {ids[1]} (and {ids[3]})") == "as b/1.png (and b/2.png)"


def test_no_shared_file_has_a_secret_or_an_absolute_path(ilfb, tmp_path, monkeypatch):
    files = wardrobe(wrong=2) | {"bag/copy.png": clothes()["bag"][5]}
    data = write_tree(tmp_path / "private" / "data", files)
    rows = [(str(data / name), name.split("/")[0]) for name in [*files, "bag/gone.png"]]
    rows += [(address, "bag") for address in ADDRESSES]
    pd.DataFrame(rows, columns=["image", "label"]).to_csv(manifest := data / "m.csv", index=False)
    Path("mine.csv").write_text(
        f"id,decision\n{data}/bag/bag-9.png,drop\n{rows[-1][0]},drop\n{data}/no.png,drop"
    )
    said = [ilfb("scan", manifest, "-o", tmp_path / "out", "--decisions", tmp_path / "mine.csv")]
    assert report_of("out").decision.count() == 2
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "shared/step.md")
    Path("shared").mkdir()
    said += [ilfb("gate out --junit shared/gate.xml --max-issues duplicate=0", code=3)]
    said += [ilfb("gate out --baseline shared/baseline.json --update-baseline")]
    for dest in ("clean", "clean.parquet", "shards --format webdataset", "tasks.json"):
        said += [ilfb(f"export out shared/{dest}")]
    said += [ilfb("train", manifest, "--report", tmp_path / "out", "-o shared/model")]

    def text(path):
        table = path.suffix == ".parquet" and pd.read_parquet(path).to_dict()
        return str(table) if table else path.read_bytes().decode(errors="replace")

    shared = [Path("out/report.html"), Path("out/decisions.csv")]
    shared += [*filter(Path.is_file, Path("shared").rglob("*"))]
    assert [path for path in shared if "private" in text(path) or str(tmp_path) in text(path)] == []
    assert [path for path in [*shared, *Path("out").glob("[!.]*")] if "hunter2" in text(path)] == []
    assert not any("hunter2" in each.out + each.err for each in said)
    assert "bag/gone.png" in text(Path("shared/gate.xml"))

    task = json.loads(Path("shared/tasks.json").read_text())[0]["data"]
    Path("back.csv").write_text(f"id,decision\n{task['id']},keep\n")
    ilfb("export out again --decisions back.csv")
    assert Path("again", task["id"]).exists()
