"""The class names as a view: when they are read, and what happens without their weights."""

import json
import os
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from cleanlab_lite.errors import InputError
from cleanlab_lite.formats.class_names import class_words, read_class_names
from cleanlab_lite.progress import SILENT, Progress
from cleanlab_lite.scoring.prepare import text_embedder
from cleanlab_lite.scoring.views import class_names
from cleanlab_lite.settings import DEFAULT_TEXT_MODEL
from cleanlab_lite.vision import clip, dinov2, hub
from cleanlab_lite.vision.engines.int8 import Int8Engine
from making import misplaced, report_of, summary_of, suspects_of, wardrobe, write_tree

FILES = wardrobe(wrong=3)


def renamed(folder, names):
    files = {f"{names[path.split('/')[0]]}/{path.split('/')[1]}": x for path, x in FILES.items()}
    return write_tree(folder / "data", files)


@pytest.fixture
def no_weights(tmp_path):
    """An environment with no network, whose hub cache has only the backbone."""
    model = hub.fetch(dinov2.HUB_ID, "config.json", SILENT).parents[2]
    (tmp_path / "hub").mkdir()
    (tmp_path / "hub" / model.name).symlink_to(model)
    return os.environ | {"HF_HUB_CACHE": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}


def test_clip_tells_colours_in_torch_and_in_int8():
    model, colours = clip.find_text_model(DEFAULT_TEXT_MODEL, SILENT), ["red", "green", "blue"]
    pixels = np.stack([Image.new("RGB", (224, 224), colour) for colour in colours])
    with torch.inference_mode():
        tower = model.image_tower
        exact = tower.build(224)(tower.normalise(torch.from_numpy(pixels))).numpy()
    quick = np.concatenate([*map(Int8Engine(tower).session(224), pixels)])
    exact, quick = model.embed_images(exact), model.embed_images(quick)
    texts = model.embed_texts([f"the colour {each}" for each in colours])
    assert (exact @ texts.T).argmax(axis=1).tolist() == [0, 1, 2]
    assert np.vecdot(exact, quick).min() > 0.97


def test_a_text_does_not_depend_on_its_batch_and_may_be_anything(empty_cache):
    model = clip.find_text_model(DEFAULT_TEXT_MODEL, SILENT)
    together = model._encode(["a cat", "word " * 500, "\udc80 雏菊", ""])
    assert together[0] == pytest.approx(model.embed_texts(["a cat"])[0], abs=1e-5)
    assert np.linalg.norm(together, axis=1) == pytest.approx(1, abs=1e-5)


def test_numbers_need_no_text_model_until_they_are_given_words(ilfb, tmp_path, monkeypatch):
    data = renamed(tmp_path, {"bag": "0", "sneaker": "1", "trouser": "2"})
    with monkeypatch.context() as patch:
        patch.setattr(text_embedder, "find_text_model", None)
        assert "Warning" not in ilfb("scan", data).err
    assert summary_of("ilfb-scan")["settings"]["text_model"] is None
    Path("names.csv").write_text("Label;Name\n0;bag\n1;sneaker\n2;trousers\n")
    assert "the class names (" in ilfb("scan", data, "--class-names names.csv").out
    assert summary_of("ilfb-scan")["views"]["class_names"] > 0.1
    assert summary_of("ilfb-scan")["settings"]["text_model"] == DEFAULT_TEXT_MODEL


def test_names_that_say_nothing_are_dropped_silently_and_change_no_score(ilfb, tmp_path):
    data = renamed(tmp_path, {"bag": "north", "sneaker": "south", "trouser": "west"})
    assert "Warning" not in ilfb("scan", data).err
    ilfb("scan", data, "--text-model None -o without")
    assert "class_names" not in summary_of("ilfb-scan")["views"]
    pd.testing.assert_frame_equal(report_of("ilfb-scan"), report_of("without"))


def test_a_large_set_shows_the_text_model_a_sample_and_its_doubtful_rows(
    ilfb, tmp_path, monkeypatch
):
    for name, value in {"SMALL_SET": 50, "SAMPLE_ROWS": 30, "MAX_DOUBTFUL": {90: 5}}.items():
        monkeypatch.setattr(class_names, name, value)
    ilfb("scan", write_tree(tmp_path / "data", FILES))
    ilfb("scan data --text-model none -o without")
    changed = ~np.isclose(report_of("ilfb-scan").loss, report_of("without").loss, 1e-4, 1e-7)
    assert 0 < changed.sum() <= 35
    assert suspects_of("ilfb-scan") == misplaced(FILES)


def test_without_the_weights_a_scan_says_so_once_and_gates_alike(installed, tmp_path, no_weights):
    data = write_tree(tmp_path / "data", FILES)
    assert installed("scan", data, env=no_weights).err.count("class names were not used") == 1
    assert suspects_of(tmp_path / "ilfb-scan") == misplaced(FILES)
    installed("gate ilfb-scan --baseline b.json --update-baseline")
    # As if the names had found errors that the scan without them missed.
    baseline = json.loads((tmp_path / "b.json").read_text()) | {"accepted": []}
    (tmp_path / "b.json").write_text(json.dumps(baseline))
    installed("gate ilfb-scan --baseline b.json", code=3)
    installed("scan", data)
    installed("gate ilfb-scan --baseline b.json")


def test_the_demo_needs_no_text_model(ilfb, monkeypatch):
    monkeypatch.setattr(text_embedder, "find_text_model", None)
    assert json.loads(ilfb("demo --json").out)["warnings"] == []


def test_a_text_model_that_was_asked_for_must_load(ilfb, tmp_path):
    (tmp_path / "empty").mkdir()
    said = ilfb("scan", write_tree(tmp_path / "data", FILES), "--text-model empty", code=2).err
    assert "--text-model empty is not a whole CLIP model" in said


def test_a_download_counts_its_megabytes(tmp_path, monkeypatch):
    class Counting(Progress):
        def task(self, title, total=None, unit="images"):
            counts.append(-total)
            return nullcontext(counts.append)

    counts = []
    monkeypatch.setattr(hub.constants, "HF_HUB_CACHE", str(tmp_path))
    assert hub.fetch(clip.HUB_ID, "tokenizer.json", Counting()).is_relative_to(tmp_path)
    assert (counts[0], sum(counts)) == (-3, 0)


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        (["sweet_pepper", "TallBuilding"], ["sweet pepper", "Tall Building"]),
        (["001.Sooty_Albatross", "n02085620-Chihuahua"], ["Sooty Albatross", "Chihuahua"]),
        (["t-shirt", "雏菊"], ["t-shirt", "雏菊"]),
        (["0", "1"], None),
        (["class_1", "class_2", "class_3"], None),
        (["n01440764", "n01443537"], None),
    ],
)
def test_labels_become_words(labels, words):
    assert class_words(labels, {}) == words


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,cat\n1,dog\n", "Begin it with the line label,name"),
        ("label,name\n0,cat\n0,dog\n", "both 'cat' and 'dog'"),
        ("label,name\n0,cat\n1.0,dog\n", "no name for these labels: 1"),
        ("label,name\n7,cat\n", "names none of the data's labels"),
    ],
)
def test_a_bad_file_of_names_is_explained(tmp_path, text, message):
    (tmp_path / "names.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_class_names(tmp_path / "names.csv", ["0", "1"])
