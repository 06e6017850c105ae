import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cleanlab_lite
from cleanlab_lite.training.metrics import compare
from making import SMALL, contents, misplaced, summary_of, wardrobe, write_tree

PLAIN_TIMM = """
import json, sys
sys.modules["cleanlab_lite"] = sys.modules["ilfb"] = None
import timm, torch
from PIL import Image
model = timm.create_model("local-dir:ilfb-train", pretrained=True).eval()
transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
batch = torch.stack([transform(Image.open(path).convert("RGB")) for path in sys.argv[1:]])
chances, best = model(batch).softmax(1).max(1)
print(json.dumps([[model.pretrained_cfg["label_names"][n] for n in best], chances.tolist()]))
"""


@pytest.mark.parametrize(
    "options",
    [SMALL, ("--backbone resnet18 --image-size 48 --tune full --epochs 4",)],
    ids=["head", "full"],
)
def test_plain_timm_gives_the_answers_of_predict(ilfb, scanned, options):
    ilfb("train", scanned / "data", "--report", scanned / "out", *options)
    summary = summary_of("ilfb-train")
    assert (summary["trained_on"], summary["relabelled"], summary["evaluated"]) == (90, 9, 30)
    assert summary["accuracy"] >= 0.85
    ilfb("predict ilfb-train", scanned / "data/test", "-o answers.parquet")
    answers = pd.read_parquet("answers.parquet")
    assert (answers.id.str.split("/").str[0] == answers.predicted_label).mean() == summary[
        "accuracy"
    ]
    paths = [scanned / "data/test" / name for name in answers.id]
    labels, probs = json.loads(subprocess.check_output([sys.executable, "-c", PLAIN_TIMM, *paths]))
    assert labels == list(answers.predicted_label)
    assert probs == pytest.approx(answers.predicted_prob, abs=1e-3)


@pytest.mark.parametrize("on_suspect", ["relabel", "drop", "weight", "keep"])
def test_suspects_are_treated_as_asked_and_test_rows_are_never_used(scanned, tmp_path, on_suspect):
    options = {"report": scanned / "out", "on_suspect": on_suspect, "image_size": 112}
    frame = cleanlab_lite.train(scanned / "data", tmp_path, **options).to_pandas().set_index("id")
    wrong = frame.loc[sorted(misplaced(frame.index))]
    assert (frame.weight[frame.split == "test"] == 0).all()
    assert (frame.weight[frame.split == "train"].drop(wrong.index) > 0.6).all()
    assert {
        "relabel": all(
            Path(name).name.startswith(str(label)) for name, label in wrong.trained_as.items()
        ),
        "drop": (wrong.weight == 0).all(),
        "weight": wrong.weight.between(1e-30, 0.5).all(),
        "keep": (wrong.trained_as == wrong.label).all() and (wrong.weight == 1).all(),
    }[on_suspect]


def test_decisions_override_the_scan(scanned, tmp_path):
    path = tmp_path / "d.csv"
    path.write_text("id,decision\ntrain/sneaker/bag-0.png,keep\ntrain/bag/bag-9.png,drop\n")
    result = cleanlab_lite.train(scanned / "data", tmp_path / "out", decisions=path, image_size=112)
    frame = result.to_pandas().set_index("id")
    assert frame.trained_as["train/sneaker/bag-0.png"] == "sneaker"
    assert frame.trained_as["train/sneaker/bag-1.png"] == "bag"
    assert frame.weight["train/bag/bag-9.png"] == 0


def test_test_labels_do_not_change_the_model(ilfb, tmp_path):
    for wrong in (0, 8):
        files = wardrobe(wrong=5, prefix="train/") | wardrobe(30, 40, wrong, prefix="test/")
        ilfb("train", write_tree(tmp_path / f"data{wrong}", files), "-o", wrong, *SMALL)
    assert (
        contents(tmp_path / "0")["model.safetensors"]
        == contents(tmp_path / "8")["model.safetensors"]
    )
    assert (summary_of("0")["accuracy"], summary_of("8")["accuracy"]) == (1, 0.2)


@pytest.mark.parametrize(
    "method", [("--rounds", 1), ("--keep 0.65 --rounds 2",)], ids=["rlvi", "ilfb"]
)
def test_cleaning_from_scratch_beats_the_data_as_given(ilfb, tmp_path, method):
    write_tree(tmp_path / "data", wardrobe(stop=50, wrong=15))
    write_tree(tmp_path / "exam", wardrobe(50, 80))
    result = ilfb("train data --backbone small-cnn --epochs 25", *method, "--eval exam --compare")
    summary = summary_of("ilfb-train")
    assert summary["accuracy"] >= 0.85
    assert summary["accuracy"] > summary["baseline_accuracy"]
    assert "95% interval" in result.out


def test_groups_and_the_training_sets_options_carry_through(ilfb, tmp_path):
    files = wardrobe(prefix="a/") | wardrobe(30, 40, prefix="b/")
    rows = [(name, name.split("/")[1], {"a": "train", "b": "test"}[name[0]]) for name in files]
    write_tree(tmp_path / "store", files)
    pd.DataFrame(rows, columns=["image", "label", "part"]).assign(site=lambda f: f.part).to_csv(
        "m.csv"
    )
    options = "--split-column part --group-column site --image-root store --eval m.csv"
    ilfb("train m.csv --backbone small-cnn --epochs 2 --rounds 0 --threshold 0", options)
    summary = summary_of("ilfb-train")
    assert (summary["evaluated"], summary["held_back"]) == (30, 9)
    assert summary["classes"] == {"bag": 27, "sneaker": 27, "trouser": 27}


def test_the_interval_covers_the_true_gain_19_times_in_20():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(1000):
        outcome = rng.choice(4, 200, p=[0.7, 0.1, 0.05, 0.15])
        low, high = compare(["a"] * 200, outcome < 2, outcome % 2 == 0)["gain_interval"]
        covered += low < 0.05 < high
    assert 930 < covered < 975


def test_predict_takes_loose_and_broken_files_and_spares_other_tables(ilfb, scanned, tmp_path):
    ilfb("train", scanned / "data", *SMALL)
    files = {Path(name).name: data for name, data in wardrobe(60, 61).items()} | {"cut.png": b""}
    ilfb("predict ilfb-train", write_tree(tmp_path / "new", files))
    answers = pd.read_csv("predictions.csv", keep_default_na=False)
    assert list(answers.predicted_label) == ["bag", "", "sneaker", "trouser"]
    assert list(answers.status) == ["ok", "unreadable", "ok", "ok"]
    Path("mine.csv").write_text("image,label\n")
    assert "holds no predictions" in ilfb("predict ilfb-train new -o mine.csv", code=2).err


def test_cleaning_that_leaves_one_class_says_so(ilfb, scanned):
    lines = [f"{name},,drop," for name in contents(scanned / "data") if "/bag/" not in name]
    Path("decisions.csv").write_text("\n".join(["id,sha256,decision,label", *lines]))
    words = ("train", scanned / "data", "--decisions decisions.csv --on-suspect keep", *SMALL)
    assert "Cleaning leaves fewer than two classes" in ilfb(*words, code=2).err


@pytest.mark.parametrize(
    "options",
    [SMALL, ("--backbone resnet18 --image-size 32 --tune full --epochs 2 --on-suspect keep",)],
    ids=["head", "full"],
)
def test_a_class_of_one_image_is_predicted(ilfb, tmp_path, options):
    for name, size in {"bag": 60, "sneaker": 8, "trouser": 1}.items():
        write_tree(tmp_path / "data", wardrobe(stop=size, names=[name]))
    ilfb("train data", *options)
    assert summary_of("ilfb-train")["classes"]["trouser"] == 1
    ilfb("predict ilfb-train", write_tree(tmp_path / "exam", wardrobe(60, 80)))
    answers = pd.read_csv("predictions.csv")
    truth = answers.id.str.split("/").str[0]
    assert (answers.predicted_label == truth).groupby(truth).mean().min() >= 0.75
