"""The user's own probabilities and features: their order, and whether they saw the labels."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import softmax
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from torchvision.datasets import ImageFolder

from making import blobs, encoded, f1, report_of, summary_of, with_embeddings, write_tree

FITTED = "a model that was fitted on these labels"
MODELS = {
    "forest": RandomForestClassifier(30, random_state=0),
    "neighbours": KNeighborsClassifier(5),
    "regression": LogisticRegression(),
    "network": MLPClassifier(64, solver="lbfgs", max_iter=500, random_state=0),
}


def noisy(width=24, spread=1.0):
    """400 rows in 4 classes. Every fifth label is another class's."""
    features, truth = blobs([100] * 4, spread=spread, width=width)
    wrong = np.arange(400) % 5 == 0
    return features, (truth + wrong * (1 + np.arange(400) % 3)) % 4, wrong


@pytest.fixture
def scan_probs(ilfb):
    def run(probs, labels, **options):
        pd.DataFrame({"label": labels}).to_parquet("rows.parquet")
        np.save("p.npy", probs)
        return ilfb("scan rows.parquet --pred-probs p.npy", **options)

    return run


def assert_no_all_clear(ilfb, run):
    summary = summary_of("ilfb-scan")
    assert (summary["reliability"], summary["noise_high"]) == ("weak", 1)
    assert FITTED in " ".join(run.err.split())
    ilfb("gate ilfb-scan", code=3)


@pytest.mark.parametrize("name", MODELS)
def test_probabilities_of_a_model_that_saw_the_labels_are_weak(ilfb, scan_probs, name):
    features, labels, _ = noisy(width=400, spread=2)
    probs = MODELS[name].fit(features, labels).predict_proba(features)
    assert_no_all_clear(ilfb, scan_probs(probs, labels))


@pytest.mark.parametrize("missed", [0, 4])
def test_the_labels_themselves_are_weak_even_with_a_few_changed(ilfb, scan_probs, missed):
    _, labels, _ = noisy()
    probs = np.eye(4)[(labels + (np.arange(400) < missed)) % 4]
    assert_no_all_clear(ilfb, scan_probs(probs, labels))


@pytest.mark.parametrize("name", ["forest", "neighbours", "regression"])
def test_out_of_sample_probabilities_find_the_errors(scan_probs, name):
    features, labels, wrong = noisy()
    scan_probs(cross_val_predict(MODELS[name], features, labels, method="predict_proba"), labels)
    assert not any(FITTED in each for each in summary_of("ilfb-scan")["warnings"])
    assert f1(report_of("ilfb-scan").suspect.to_numpy(), wrong) > 0.85


def test_out_of_sample_probabilities_of_a_clean_set_pass_the_gate(ilfb, scan_probs):
    features, truth = blobs([300] * 4, spread=1.7)
    probs = cross_val_predict(MODELS["regression"], features, truth, method="predict_proba")
    scan_probs(probs, truth)
    assert summary_of("ilfb-scan")["reliability"] == "good"
    ilfb("gate ilfb-scan")


def test_features_of_clean_and_distinct_classes_are_not_taken_for_memorised(ilfb, tmp_path):
    ilfb("scan", *with_embeddings(tmp_path, *blobs([50] * 4, spread=0.1)))
    assert summary_of("ilfb-scan")["reliability"] == "good"
    ilfb("gate ilfb-scan")


def test_features_that_part_only_the_training_labels_are_weak(ilfb, tmp_path):
    features, labels, _ = noisy(width=64)
    split = np.where(np.arange(400) % 4 == 1, "test", "train")
    tuned = features + 30 * np.eye(4, 64)[labels] * (split == "train")[:, None]
    assert_no_all_clear(ilfb, ilfb("scan", *with_embeddings(tmp_path, tuned, labels, split=split)))


def test_a_column_too_many_is_an_error_with_both_counts(scan_probs):
    said = scan_probs(np.full((400, 5), 0.2), noisy()[1], code=2).err
    assert "has 5 columns, and the data has 4 classes" in said


@pytest.mark.parametrize("columns", [(0, 1, 2, 3), (1, 3, 0, 2), (2, 0, 3, 1)])
def test_columns_are_read_in_the_order_that_fits(scan_probs, columns):
    features, labels, wrong = noisy()
    probs = cross_val_predict(MODELS["regression"], features, labels, method="predict_proba")
    names = np.array(["ant", "Bee", "cow", "Dog"])
    said = scan_probs(probs[:, columns], names[labels]).err
    assert f1(report_of("ilfb-scan").suspect.to_numpy(), wrong) > 0.85
    assert (f"read as {', '.join(names[[*columns]])}" in said) == (columns != (1, 3, 0, 2))


def write_folders(sizes):
    """Gives each file's features, which show in its colours, and the files in a wrong folder."""
    names = sorted({Path(folder).name for folder in sizes} - {"more"})
    rng, features, files, wrong = np.random.default_rng(0), {}, {}, set()
    for folder, size in sizes.items():
        label = names.index(next(part for part in Path(folder).parts if part in names))
        for number in range(size):
            name, is_wrong = f"data/{folder}/{number}.png", number % 10 == 7
            shade = rng.normal(size=3)
            features[name] = np.r_[6 * np.eye(len(names))[label - is_wrong], shade]
            pixels = 128 + 30 * shade + rng.normal(0, 15, (16, 16, 3))
            files[name] = encoded(Image.fromarray(pixels.clip(0, 255).astype(np.uint8)))
            wrong |= {name.removeprefix("data/")} if is_wrong else set()
    write_tree(Path(), files)
    return features, wrong


def image_folder(*roots):
    return lambda _: [path for root in roots for path, _ in ImageFolder(root).samples]


def natural(names):
    return sorted(names, key=lambda n: re.sub(r"\d+", lambda digits: digits[0].zfill(9), n))


PLASTIC = {"glass": 40, "plastic": 60, "plastic-bag": 30}
SPLITS = {
    f"{s}/{name}": n // part
    for name, n in PLASTIC.items()
    for s, part in [("train", 1), ("test", 2)]
}
ORDERS = {
    "sorted": (PLASTIC, sorted),
    "ImageFolder": (PLASTIC, image_folder("data")),
    "equal classes": (dict.fromkeys(PLASTIC, 40), image_folder("data")),
    "letter case": ({"ant": 40, "Bee": 60, "cow": 30}, lambda n: sorted(n, key=str.lower)),
    "natural classes": ({"c1": 40, "c2": 60, "c10": 30}, natural),
    "natural files": ({"a": 40, "b": 60, "c": 30}, natural),
    "nested": ({"a": 40, "b": 40, "c": 40, "c-d": 20, "a/0/more": 30}, image_folder("data")),
    "splits": (SPLITS, image_folder("data/train", "data/test")),
}


@pytest.mark.parametrize("case", ORDERS)
def test_an_array_is_read_in_the_order_that_fits(ilfb, case):
    sizes, order = ORDERS[case]
    features, wrong = write_folders(sizes)
    np.save("e.npy", [features[name] for name in order(features)])
    ilfb("scan data --embeddings e.npy")
    assert set(report_of("ilfb-scan").query("suspect").index) == wrong


def test_probabilities_in_image_folders_order_flag_the_right_files(ilfb):
    features, wrong = write_folders(PLASTIC)
    logits = np.array([features[name] for name in image_folder("data")(features)])
    np.save("p.npy", softmax(logits[:, :3] + 0.3 * logits[:, 3:], axis=1))
    assert "read in ImageFolder's order" in ilfb("scan data --pred-probs p.npy").err
    assert set(report_of("ilfb-scan").query("suspect").index) == wrong


def test_an_array_that_fits_no_order_is_refused(ilfb):
    features, _ = write_folders(PLASTIC)
    unsorted = sorted(features, key=lambda name: ("glass" not in name) ^ ("bag" in name))[::-1]
    shuffled = np.random.default_rng(0).permutation(list(features))
    for names, cause in ((unsorted, "sorted"), (shuffled, "which is meant")):
        np.save("e.npy", [features[name] for name in names])
        said = ilfb("scan data --embeddings e.npy", code=2).err
        assert cause in said and "column id" in said


def test_two_orders_that_fit_alike_are_refused(ilfb):
    write_folders(dict.fromkeys(PLASTIC, 40))
    np.save("e.npy", blobs([40] * 3)[0])
    said = ilfb("scan data --embeddings e.npy", code=2).err
    assert "in the report's order or in ImageFolder's order" in said
