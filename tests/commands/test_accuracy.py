"""What `train` measures, what `predict` adds, and the rows for a training loop of one's own."""

import io
import json
import pickle
import shutil
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader
from torchvision.transforms.functional import pil_to_tensor

from cleanlab_lite import InputError, scan, train
from making import (
    NO_NAMES,
    clothes,
    decide,
    encoded,
    misplaced,
    photo,
    summary_of,
    wardrobe,
    write_tree,
)


def test_both_models_are_judged_on_the_rows_that_have_not_leaked(ilfb, tmp_path):
    """Twelve trousers are labelled bag in both splits, which only the baseline learns by heart."""
    leaks = {
        f"{split}/bag/{n}.png": clothes()["trouser"][n]
        for split in ("train", "test")
        for n in range(40, 52)
    }
    files = wardrobe(prefix="train/") | wardrobe(30, 40, prefix="test/") | leaks
    files["test/sneaker/bag-40.png"] = clothes()["bag"][40]
    shown = ilfb("train", write_tree(tmp_path / "data", files), "--compare", NO_NAMES).out
    summary = summary_of("ilfb-train")
    assert (summary["evaluated"], summary["leaked"], summary["evaluated_unleaked"]) == (43, 12, 31)
    assert (summary["accuracy"], summary["accuracy_unleaked"]) == (30 / 43, 30 / 31)
    assert summary["accuracy_by_class"] == {"bag": 1, "sneaker": 10 / 11, "trouser": 1}
    assert summary["confusion"]["sneaker"] == {"bag": 1, "sneaker": 10}
    assert summary["gain"] == pytest.approx(30 / 31 - summary["baseline_accuracy"])
    assert summary["gain"] >= 0 and "the 31 that have not leaked: 96.8%" in shown
    assert "90.9% sneaker 1 10 0" in " ".join(shown.split())


@pytest.mark.parametrize("options", ["", "--backbone small-cnn --epochs 3"])
def test_predict_gives_the_answers_that_train_measured(ilfb, scanned, tmp_path, options):
    """Blends of two classes lie near the boundary, where rounding would change an answer."""
    pairs = zip(*(map(image_of, clothes()[name][:40]) for name in ("bag", "trouser")), strict=True)
    blends = {f"bag/{n}.png": encoded(Image.blend(*pair, 0.6)) for n, pair in enumerate(pairs)}
    blends = write_tree(tmp_path / "blends", blends)
    ilfb("train", scanned / "data", "--report", scanned / "out", "--eval", blends, options)
    ilfb("predict ilfb-train", blends)
    answers = pd.read_csv("predictions.csv")
    assert summary_of("ilfb-train")["accuracy"] == (answers.predicted_label == "bag").mean()
    assert answers.unknown.dtype == bool


def image_of(content):
    return Image.open(io.BytesIO(content))


def test_train_lists_its_changes_and_predict_knows_what_it_has_not_seen(ilfb, scanned, tmp_path):
    ilfb("train", scanned / "data", "--report", scanned / "out")
    changes = pd.read_csv("ilfb-train/changes.csv")
    assert set(changes.id) == misplaced(wardrobe(wrong=3, prefix="train/"))
    assert [*changes.new_label] == [Path(name).name.split("-")[0] for name in changes.id]
    files = wardrobe(30, 40) | {f"other/{n}.png": encoded(photo(n)) for n in range(5)}
    assert "column unknown" in ilfb("predict ilfb-train", write_tree(tmp_path / "new", files)).out
    unknown = pd.read_csv("predictions.csv").set_index("id").unknown
    assert unknown.filter(like="other/").all() and unknown.sum() <= 5 + 2


def test_the_reports_weights_are_those_that_train_uses(ilfb, tmp_path):
    files = wardrobe(wrong=2, prefix="train/") | {"test/bag/leak.png": clothes()["bag"][5]}
    files |= {"train/bag/copy.png": clothes()["bag"][6], "train/bag/empty.png": b""}
    data = write_tree(tmp_path / "data", files)
    scan(data, "out", text_model="none")
    choices = {"train/bag/copy.png": "keep", "train/bag/bag-6.png": "keep"}
    choices |= {
        "train/bag/bag-7.png": "drop",
        "train/bag/bag-8.png": "purse",
        "train/bag/bag-5.png": "purse",
    }
    decide("out/decisions.csv", "out", choices, new_class="yes")
    result = scan(data, "out", text_model="none")
    report, model = result.to_pandas().set_index("id"), train(data, "model", report=result)
    assert [*report.weight[[*choices]]] == [0.5, 0.5, 0, 1, 0]
    used = model.to_pandas().set_index("id")
    assert report.weight.equals(used.weight)
    assert [*report.final_label[report.weight > 0]] == [*used.trained_as.dropna()]
    with pytest.raises(InputError, match="result of a scan"):
        model.dataset()


def test_the_dataset_follows_later_decisions_and_loads_a_zip_in_workers(ilfb, scanned):
    result = scan(shutil.make_archive("data", "zip", scanned / "data"), "out")
    decide("out/decisions.csv", "out", {"train/bag/bag-9.png": "drop"})
    dataset = result.dataset(pil_to_tensor)
    assert (len(dataset), dataset.classes) == (89, ["bag", "sneaker", "trouser"])
    images, numbers, weights = map(
        torch.cat, zip(*DataLoader(dataset, 4, num_workers=2), strict=True)
    )
    truth = [Path(name).stem.split("-") for name in dataset.ids]
    assert [dataset.classes[n] for n in numbers] == [name for name, _ in truth]
    expected = [np.asarray(image_of(clothes()[name][int(n)]).convert("L")) for name, n in truth]
    assert np.array_equal(images[:, 0], expected) and (weights == 1).all()
    assert torch.equal(pickle.loads(pickle.dumps(dataset))[3][0], images[3])


def test_the_dataset_has_vectors_of_tags_and_crops_of_boxes(review_sets):
    rescan, out = review_sets("tags")
    result = rescan(out)
    dataset, report = result.dataset(), result.to_pandas().set_index("id")
    for name, (_, target, _) in zip(dataset.ids, dataset, strict=True):
        assert [*compress(dataset.classes, target)] == json.loads(report.final_label[name])
    shutil.rmtree(out)
    rescan, out = review_sets("boxes")
    result = rescan(out)
    dataset, report = result.dataset(), result.to_pandas().set_index("id")
    image, number, _ = dataset[0]
    left, _, right, _ = report.box[dataset.ids[0]]
    assert right - left <= image.width < 1.5 * (right - left)
    assert dataset.classes[number] == report.final_label[dataset.ids[0]]
