"""Wrong usage and unusable input: exit code 2, and a message with the way out."""

import json
import os
import shutil
import socket
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch
from safetensors.torch import load_file, save_file

from making import ROOT, wardrobe, write_tree


@pytest.fixture
def places(tmp_path, scanned):
    (tmp_path / "empty").mkdir()
    (tmp_path / "out").symlink_to(scanned / "out")
    write_tree(tmp_path / "data", wardrobe(stop=6))
    write_tree(tmp_path / "one", wardrobe(stop=6, names=["bag"]))
    write_tree(
        tmp_path / "lfs", {f"{n % 2}/{n}.png": b"version https://git-lfs" for n in range(12)}
    )
    write_tree(
        tmp_path,
        {
            "m.csv": b"image,breed,kind\na.png,x,y\n",
            "file": b"",
            "mine/suspects.csv": b"",
            "bin/config.json": b'{"architecture": "resnet18"}',
        },
    )
    np.save(tmp_path / "short.npy", np.ones((3, 4)))
    np.save(tmp_path / "nan.npy", np.full((18, 4), np.nan))
    np.save(tmp_path / "huge.npy", np.full((18, 4), 1e39))
    np.save(tmp_path / "pickle.npy", np.array([{}] * 18))


CASES = {
    "scan nowhere": "nowhere does not exist",
    "scan empty": "holds no images",
    "scan one": "use `ilfb filter`",
    "scan lfs": "git lfs pull",
    "scan m.csv": "It has: breed, kind. Pick one with --label-column",
    "scan m.csv --label-column bread": "no column 'bread'. It has: image, breed, kind",
    "scan data --label-column x": "no columns",
    "scan data --backbone resnet81": "Close names: resnet18",
    "scan data --backbone resnet18.nope": "It has: resnet18.a1_in1k",
    "scan data --backbone bin": "safetensors",
    "scan data --backbone small-cnn --tune head": "Use --tune full",
    "scan data --backbone small-cnn --image-size 8": "Try --image-size 28",
    "scan data --image-size 100": "such as 98 or 112",
    "scan data --method ilfb": "needs --keep",
    "scan data --method rlvi --keep 0.5": "Leave out --keep",
    "scan data --keep 80": "such as 0.8",
    "scan data --device tpu": "auto, cpu, cuda",
    "scan data -o file/out": "Cannot write to file/out",
    "scan data -o data/bag": "holds images of the data",
    "scan data -o mine": "mine/suspects.csv would be replaced",
    "train data -o bin": "bin/config.json would be replaced",
    "scan data -o data": "both the data and the output",
    "scan data --embeddings short.npy": "the data has 18 rows",
    "scan data --embeddings nan.npy": "NaN",
    "scan data --embeddings pickle.npy": "numpy.save",
    "scan data --embeddings huge.npy": "Scale them down",
    "scan data --image-size 140000": "at most 2,048",
    "scan data --folds 1000000000": "at most 200",
    "scan data --batch-size 10000000000": "at most 65,536",
    "gate out --junit m.csv": "would replace m.csv",
    "gate out --junit b.json --baseline b.json --update-baseline": "would replace b.json",
    "export out x --drop blury": "not 'blury': label, outlier",
    "train data --drop leak --keep-issue leak": "both name leak",
    "train data --backbone small-cnn --on-suspect keep --lr 1e30": "Training diverged",
    "gate out --max-issues blurry": "takes KIND=N",
    "gate out --max-issues sharp=3": "The kinds are: label",
    "audit out --size 2": "at least 10",
    "review empty": "Run `ilfb scan",
    "scan data --decisions m.csv": "not a decisions file",
    "gate empty": "Run `ilfb scan",
    "gate out --baseline none.json": "add --update-baseline",
    "gate out --update-baseline": "Add --baseline FILE",
    "gate out --max-suspect-rate 5": "such as 0.02 or 2%",
    "export out data": "already holds data",
    "export out x.csv --format parquet": "not a name for --format parquet",
    "export out x --data data/bag --decisions none.csv": "no decisions file",
    "train data --compare": "give --eval",
    "train data --report out --keep 0.5": "selects no further",
    "train data -o out": "holds a report",
    "predict empty data": "config.json is missing",
    "gan data --scorer discriminator": "needs --keep",
    "gan data --scorer discriminator --keep 0.5 --image-size 48": "32 or 64",
    "gan data --backbone small-cnn": "needs pretrained weights",
    "gan data --like empty": "holds no images",
    "gan one": "too few images",
}


@pytest.mark.parametrize("command", CASES)
def test_the_message_says_what_to_do(ilfb, places, command):
    result = ilfb(command, code=2)
    assert CASES[command] in result.err
    assert result.out == ""


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_cuda_without_a_gpu(ilfb, places):
    assert "Use --device cpu" in ilfb("scan data --device cuda", code=2).err


def test_a_full_gpu_names_the_way_out(ilfb, places, monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr("cleanlab_lite.vision.training.trainer.augment", full)
    assert "smaller --batch-size" in ilfb("train data --backbone small-cnn", code=2).err


def test_no_network_and_no_weights_names_the_way_out(installed, places, tmp_path):
    with socket.socket() as closed:  # It is bound and never listens, so it refuses.
        closed.bind(("127.0.0.1", 0))
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {
            "HF_HOME": str(tmp_path),
            "HF_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
        }
        result = installed("scan data", code=2, env=env, timeout=100)
    assert "give their folder as --backbone" in result.err


@pytest.mark.parametrize(
    "words", ["--help", "gate out --max-suspect-rate 50%", "export out new", "cache"]
)
def test_light_commands_import_no_torch(places, tmp_path, words):
    command = [sys.executable, "-X", "importtime", "-c", "from ilfb.main import main; main()"]
    done = subprocess.run(
        [*command, *words.split()], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "sklearn"}


@pytest.mark.parametrize(
    "edit",
    [
        {"settings": {}},
        {"settings": {"data": 7, "keep": None}},
        {"command": "other"},
        {"inlier_prob": None},
        {"suspect": None},
        {"status": "missing"},
    ],
    ids=str,
)
def test_an_edited_report_is_refused(ilfb, scanned, edit):
    table = pq.read_table(scanned / "out/report.parquet")
    header = json.loads(table.schema.metadata[b"ilfb"]) | edit
    columns = table.to_pydict() | {k: [v] * len(table) for k, v in edit.items() if k != "settings"}
    pq.write_table(pa.table(columns, metadata={"ilfb": json.dumps(header)}), "r.parquet")
    for command in ("gate r.parquet", "export r.parquet new"):
        assert "r.parquet is damaged" in ilfb(command, code=2).err


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"pretrained_cfg": {"input_size": [3, 10**6, 10**6]}}, "is damaged"),
        ({"pretrained_cfg": {"std": [0, 0, 0]}}, "is damaged"),
        ({"pretrained_cfg": {"mean": "grey"}}, "is damaged"),
        ({"model_args": {"img_size": 28, "in_chans": "x"}}, "cannot be built"),
        ({"label_names": ["one"]}, "do not fit"),
        ({}, "gives NaN or infinity"),
    ],
    ids=str,
)
def test_an_edited_or_diverged_model_is_refused(ilfb, places, tmp_path, edit, cause):
    model = shutil.copytree(ROOT / "tests/formats/v1/model", tmp_path / "model")
    config = json.loads((model / "config.json").read_text())
    (model / "config.json").write_text(json.dumps(config | edit))
    weights = load_file(model / "model.safetensors")
    save_file({k: v * torch.nan for k, v in weights.items()}, model / "model.safetensors")
    assert cause in ilfb("predict model data", code=2).err
    assert not (tmp_path / "predictions.csv").exists()


def test_ctrl_c_exits_with_130(ilfb, scanned, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(pq, "ParquetFile", interrupt)
    assert "Traceback" not in ilfb("gate", scanned / "out", code=130).err
