"""The same set as an archive, as shards and in memory, and the user's own model."""

import io
import json
import shutil
import tarfile
import zipfile
from pathlib import Path

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import webdataset
from PIL import Image
from scipy.special import softmax
from torchvision.datasets import ImageFolder

import cleanlab_lite
from making import SMALL, blobs, contents, f1, flags, misplaced, report_of


@pytest.fixture
def rows(scanned):
    return report_of(scanned / "out").reset_index()


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar"])
def test_an_archive_scans_and_exports_like_its_folder(ilfb, scanned, rows, tmp_path, kind):
    ilfb("scan", Path(shutil.make_archive("set", kind, scanned, "data")), *SMALL)
    assert flags(report_of("ilfb-scan")) == flags(rows)
    ilfb("export ilfb-scan clean")
    source = contents(scanned / "data")
    assert contents(tmp_path / "clean/data") == {
        n: source[n] for n in source.keys() - misplaced(source)
    }
    ilfb("export ilfb-scan list.csv")
    assert len(contents(tmp_path / "list-images")) == 111


def test_a_members_name_never_leads_outside_dest_and_a_bomb_is_refused(
    ilfb, scanned, rows, tmp_path
):
    with zipfile.ZipFile("odd.zip", "w") as archive:
        for name in rows.id:
            archive.writestr(
                name.replace("bag-9", "../../../../x"), (scanned / "data" / name).read_bytes()
            )
        archive.writestr("/../../notes.txt", "x")
    ilfb("scan odd.zip", *SMALL)
    before = contents(tmp_path)
    ilfb("export ilfb-scan a/b/c/clean")
    assert {name[:12] for name in contents(tmp_path).keys() - before.keys()} == {"a/b/c/clean/"}
    with zipfile.ZipFile("bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/1.png", bytes(300 << 20))
    assert "expands to over 200 times its size" in ilfb("scan bomb.zip", code=2).err


@pytest.mark.parametrize("data", ["shards", "shards/*.tar", "shards/{train-00{0..1},test-000}.tar"])
def test_shards_scan_like_the_folder_and_export_as_shards(ilfb, scanned, rows, data):
    Path("shards").mkdir()
    number, names = {"bag": 0, "sneaker": 1, "trouser": 2}, ["test-000", "train-000", "train-001"]
    for name, part in zip(names, (rows[:30], rows[30:80], rows[80:]), strict=True):
        with webdataset.TarWriter(f"shards/{name}.tar") as shard:
            for row in part.itertuples():
                image = (scanned / "data" / row.id).read_bytes()
                shard.write(
                    {
                        "__key__": Path(row.id).stem,
                        "png": image,
                        "cls": number[row.label],
                        "txt": row.id,
                    }
                )
    Path("names.csv").write_text("label,name\n0,bag\n1,sneaker\n2,trouser\n")
    ilfb("scan", Path(data), *SMALL, "--class-names names.csv")
    assert flags(report_of("ilfb-scan")) == flags(rows)
    ilfb("export ilfb-scan clean --on-suspect relabel")
    new = list(webdataset.WebDataset([f"clean/{name}.tar" for name in names], shardshuffle=False))
    assert [sample["txt"].decode() for sample in new] == list(rows.id)
    assert all(int(sample["cls"]) == number[sample["__key__"].split("-")[0]] for sample in new)


def test_any_set_exports_as_shards_that_scan_again(ilfb, scanned, rows):
    ilfb("export", scanned / "out", "shards --format webdataset --on-suspect keep")
    with tarfile.open("shards/test-000000.tar") as shard:
        assert json.load(shard.extractfile("000000000.json"))["id"] == rows.id[0]
    ilfb("scan shards", *SMALL)
    assert flags(report_of("ilfb-scan")) == flags(rows)


@pytest.mark.parametrize("kind", ["frame", "pictures", "table", "Dataset", "DatasetDict"])
def test_data_in_memory_scans_like_the_folder(scanned, rows, tmp_path, kind):
    paths = [scanned / "data" / name for name in rows.id]
    frame = pd.DataFrame({"image": paths, "label": rows.label, "split": rows.split})
    table = pa.Table.from_pandas(frame.assign(image=[path.read_bytes() for path in paths]))
    hub = (
        datasets.Dataset(table).cast_column("image", datasets.Image()).class_encode_column("label")
    )
    data = {
        "frame": frame,
        "pictures": frame.assign(image=[Image.open(io.BytesIO(p.read_bytes())) for p in paths]),
        "table": table,
        "Dataset": hub.shuffle(0),
        "DatasetDict": datasets.DatasetDict(
            test=hub.select(range(30)), train=hub.select(range(30, 120))
        ),
    }[kind]
    options = {"text_model": "none"} if kind == "pictures" else {}  # CLIP has not seen those.
    result = cleanlab_lite.scan(data, tmp_path / "out", image_size=112, **options)
    found = result.to_pandas()
    assert found.suspect.sum() == 9
    assert kind == "pictures" or flags(found) == flags(rows)  # Those are encoded anew.
    assert cleanlab_lite.export(result, tmp_path / "clean")["written"] == 111
    assert (
        not cleanlab_lite.gate(result) and cleanlab_lite.gate(result, max_suspect_rate=0.1).passed
    )
    assert result._repr_html_().count("<img") == 12


def test_an_image_folder_and_an_array_need_no_files_of_their_own(scanned, tmp_path):
    data = ImageFolder(scanned / "data/train")
    truth = [data.classes.index(Path(path).name.split("-")[0]) for path, _ in data.samples]
    features = np.eye(3, 8)[truth] + 0.1 * np.random.default_rng(0).normal(size=(90, 8))
    for own in ({"embeddings": features}, {"pred_probs": softmax(5 * features[:, :3], axis=1)}):
        frame = cleanlab_lite.scan(data, tmp_path, **own).to_pandas()
        assert set(frame.id[frame.suspect]) == misplaced(frame.id)
    with pytest.raises(cleanlab_lite.InputError, match="Cannot read a list"):
        cleanlab_lite.scan([1, 2], tmp_path)


def test_features_and_probabilities_are_matched_by_id(ilfb):
    features, truth = blobs([100, 100, 100])
    wrong, ids = np.arange(300) % 10 == 0, [f"row {n}" for n in range(300)]
    pd.DataFrame({"id": ids, "label": np.array([*"abc"])[(truth + wrong) % 3]}).to_csv(
        "m.csv", index=False
    )
    probs = softmax(
        3 * np.eye(3)[truth] + np.random.default_rng(0).normal(0, 0.5, (300, 3)), axis=1
    )
    order = np.random.default_rng(0).permutation(300)
    pd.DataFrame({"id": ids, "embedding": list(features)}).iloc[order].to_parquet("e.parquet")
    pd.DataFrame(probs, columns=[*"abc"]).assign(id=ids).iloc[order, ::-1].to_csv(
        "p.csv", index=False
    )
    for own in ("--embeddings e.parquet", "--pred-probs p.csv"):
        ilfb("scan m.csv", own)
        assert f1(report_of("ilfb-scan").suspect.to_numpy(), wrong) == 1
    np.save("e.npy", features[order])
    assert "may be in another order" in ilfb("scan m.csv --embeddings e.npy").err
    pd.read_csv("p.csv")[1:].to_csv("p.csv", index=False)
    assert "has no row for" in ilfb("scan m.csv --pred-probs p.csv", code=2).err
