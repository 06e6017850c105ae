"""An export in the source's own format, read back by the loaders that people use."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from PIL import Image
from torchvision.datasets import ImageFolder

from making import SMALL, clothes, contents, encoded, misplaced, photo, wardrobe, write_tree

FILES = wardrobe(wrong=3)
CLASSES = ["trouser", "unused", "bag", "sneaker"]
TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), max_size=12)


def truth(name):
    return Path(name).name.split("-")[0]


def loaded(folder, *builder):
    options = {"cache_dir": tempfile.mkdtemp(dir=Path.cwd())}
    if builder:
        return datasets.load_dataset(*builder, data_dir=str(folder), **options)
    return datasets.load_dataset(str(Path(folder).absolute()), **options)


def write_set(form, root, frame):
    """Returns the path to scan, and a function that loads a folder like `root`."""
    pictures = {name: encoded(photo(n, (12, 12))) for n, name in enumerate(frame.file_name)}
    embedded = frame.assign(image=[{"bytes": b, "path": n} for n, b in pictures.items()])
    if form in ("parquet", "shards"):
        (root / "data").mkdir(parents=True)
        for n in range(count := 1 + (form == "shards")):
            embedded[n::count].to_parquet(root / f"data/train-0000{n}-of-0000{count}.parquet")
        if form == "shards":
            return root, lambda at: loaded(at)["train"].data.to_pylist()
        name = "train-00000-of-00001.parquet"
        return root / "data" / name, lambda at: pq.read_table(next(at.rglob(name))).to_pylist()
    write_tree(root, pictures)
    if form == "folder":
        return root, lambda at: [(Path(p).read_bytes(), k) for p, k in ImageFolder(at).samples]
    if form == "csv":
        frame.to_csv(root / "m.csv", sep=";", lineterminator="\r\n", encoding="utf-8-sig")
        return root / "m.csv", lambda at: pd.read_csv(at / "m.csv", sep=";").to_json()
    frame.to_json(root / "metadata.jsonl", orient="records", lines=True)
    return root, lambda at: [
        row | {"image": row["image"].tobytes()} for row in loaded(at, "imagefolder")["train"]
    ]


@pytest.mark.parametrize("form", ["folder", "csv", "imagefolder", "parquet", "shards"])
@settings(max_examples=3, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(
    notes=st.lists(TEXT, min_size=8, max_size=8),
    classes=st.sets(st.integers(0, 120), min_size=2, max_size=4),
)
def test_a_set_with_nothing_to_clean_comes_back_the_same(ilfb, form, notes, classes):
    home, labels = Path(tempfile.mkdtemp(dir=Path.cwd())), np.resize(list(classes), 8)
    names = [f"{label}/deep er/{n} é.png" for n, label in enumerate(labels)]
    frame = pd.DataFrame({"file_name": names, "label": labels, "note": notes})
    data, load = write_set(form, home / "data", frame)
    np.save(home / "f.npy", np.random.default_rng(0).normal(size=(8, 4)))
    ilfb("scan", data, "--embeddings", home / "f.npy", "--keep 1 --rounds 0 -o", home / "out")
    ilfb("export", home / "out", home / "new", "--format source")
    assert load(home / "new") == load(home / "data")
    if form not in ("parquet", "shards"):
        assert contents(home / "data").items() < contents(home / "new").items()


def test_sidecars_follow_their_pictures_and_other_files_stay(ilfb, tmp_path):
    files = {
        f"set/{Path(name).parent}/2024/{Path(name).name}": data for name, data in FILES.items()
    }
    captions = {f"{name[:-3]}txt": name.encode() for name in files}
    others = {"LICENSE": b"free", "changes.csv": b"mine", "set/bag/2024/bag-0.json": b"{}"}
    data = write_tree(tmp_path / "data", files | captions | others)
    (data / "set/loose.gif").write_bytes(encoded(Image.open(data / min(files)).rotate(45), "GIF"))
    ilfb("scan data", *SMALL)
    ilfb("export ilfb-scan dropped")
    kept = {name for name in contents(data) if "-" not in name or truth(name) in name.split("/")}
    assert contents(tmp_path / "dropped").keys() == kept | {"ilfb-changes.csv"}

    said = ilfb("export ilfb-scan moved --on-suspect relabel").err
    assert "ImageFolder skips 1 of these files, for their extension (.gif)" in said
    assert Path("moved/set/bag/2024/bag-1.txt").read_text() == "set/sneaker/2024/bag-1.png"
    assert Path("moved/set/bag/2024/bag-0-2.png").read_bytes() == clothes()["bag"][0]
    assert Path("moved/set/bag/2024/bag-0-2.txt").exists()
    assert Path("moved/changes.csv").read_text() == "mine"


def test_metadata_is_filtered_and_relabelled_line_by_line(ilfb, tmp_path):
    rows = [{"file_name": n, "label": CLASSES.index(n.split("/")[0]), "text": n} for n in FILES]
    lines = [json.dumps(row, separators=(",", ":")) for row in rows]
    write_tree(tmp_path / "data", FILES | {"metadata.jsonl": "\n".join(lines).encode()})
    ilfb("scan data", *SMALL)
    ilfb("export ilfb-scan dropped")
    right = [line for line, name in zip(lines, FILES, strict=True) if not misplaced([name])]
    assert Path("dropped/metadata.jsonl").read_text().splitlines() == right
    ilfb("export ilfb-scan moved --on-suspect relabel")
    new = loaded("moved", "imagefolder")["train"]
    assert dict(zip(new["text"], new["label"], strict=True)) == {
        name: CLASSES.index(truth(name)) for name in FILES
    }


@pytest.mark.parametrize("dest", ["new.parquet", "new.parquet --format source"])
@pytest.mark.parametrize("names", [CLASSES, None], ids=["ClassLabel", "integers"])
def test_parquet_keeps_class_numbers_and_types(ilfb, dest, names):
    number = dict(zip(CLASSES, range(4) if names else (10, 5, 2, 1), strict=True))
    features = {"image": datasets.Image(), "site": datasets.ClassLabel(names=["z", "y", "x"])}
    features["label"] = datasets.ClassLabel(names=names) if names else datasets.Value("int16")
    columns = {"image": [{"bytes": data, "path": name} for name, data in FILES.items()]}
    columns |= {"site": [2] * 90, "label": [number[name.split("/")[0]] for name in FILES]}
    pq.write_table(pa.table(columns, datasets.Features(features).arrow_schema), "old.parquet")
    ilfb("scan old.parquet", *SMALL)
    ilfb("export ilfb-scan", dest, "--on-suspect relabel")
    new = pq.read_table("new.parquet")
    assert new["label"].to_pylist() == [number[truth(name)] for name in FILES]
    assert datasets.Features.from_arrow_schema(new.schema) == features


def test_a_hub_repository_still_loads_with_fewer_rows(ilfb, tmp_path):
    rows = [({"bytes": data, "path": name}, name.split("/")[0]) for name, data in FILES.items()]
    frame = pd.DataFrame(rows, columns=["image", "label"])
    card = "---\ndataset_info:\n  splits:\n  - name: train\n    num_examples: 90\n---\nOurs.\n"
    write_tree(tmp_path / "repo", {"README.md": card.encode(), "data/.keep": b""})
    frame.to_parquet("repo/data/train-00000-of-00001.parquet")
    ilfb("scan repo", *SMALL)
    ilfb("export ilfb-scan new --format source")
    assert loaded("new").num_rows == {"train": 81}
    assert Path("new/README.md").read_text().endswith("Ours.\n")


def test_a_manifest_alone_points_at_the_source_and_keeps_its_spelling(ilfb, tmp_path):
    lines = [f'../files/{name[:-4]};"a;b";{name.split("/")[0]}\r\n' for name in FILES]
    write_tree(tmp_path / "files", {name[:-4]: data for name, data in FILES.items()})
    write_tree(tmp_path, {"lists/m.csv": "".join(["Path;note;Label\r\n", *lines]).encode()})
    ilfb("scan lists/m.csv", *SMALL)
    ilfb("export ilfb-scan lists/new.csv --format source --on-suspect relabel")
    new = Path("lists/new.csv").read_bytes().decode().splitlines(keepends=True)
    assert new[1] == '../files/sneaker/bag-0;"a;b";bag\r\n' and new[4:31] == lines[3:30]
    ilfb("export ilfb-scan a/b --format source")
    assert pd.read_csv("a/b/m.csv", sep=";").Path[0] == "../../files/bag/bag-3"
    ilfb("export ilfb-scan classes")
    assert len(ImageFolder("classes")) == 81


@pytest.mark.parametrize("exists", [True, False])
def test_a_killed_export_is_cleared_by_the_next(ilfb, scanned, tmp_path, exists):
    if exists:
        Path("clean").mkdir()
    die = "import os; from ilfb.main import main; from cleanlab_lite.commands import export; "
    die += "export.write_changes = lambda *_: os._exit(9); main()"
    killed = subprocess.run([sys.executable, "-c", die, "export", scanned / "out", "clean"])
    assert killed.returncode == 9 and len(list(tmp_path.rglob(".ilfb*/**/*.png"))) == 111
    ilfb("export", scanned / "out", "clean")
    assert not any(tmp_path.rglob(".ilfb*"))
    assert {path.name for path in Path("clean").iterdir()} == {"train", "test", "changes.csv"}
