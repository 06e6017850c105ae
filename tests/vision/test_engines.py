import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file

from cleanlab_lite.arrays import l2_normalize
from cleanlab_lite.progress import SILENT
from cleanlab_lite.settings import DEFAULT_TEXT_MODEL, ModelConfig
from cleanlab_lite.vision import engines
from cleanlab_lite.vision.backbone import Backbone, find_backbone
from cleanlab_lite.vision.clip import find_text_model
from cleanlab_lite.vision.engines.int8 import Int8Engine
from cleanlab_lite.vision.engines.torch_engine import TorchEngine
from cleanlab_lite.vision.runtime import choose_runtime
from cleanlab_lite.vision.vit import Vit
from making import NO_NAMES, SMALL, scene, summary_of, suspects_of

AUTO, EXACT = (choose_runtime(ModelConfig(device="cpu", precision=p)) for p in ("auto", "float32"))


def outputs(engine, seeds, size=56):
    images = [(seed, np.asarray(scene(seed, (size, size)))) for seed in seeds]
    return np.concatenate([values for _, values in engine.run(images, size)])


def cosines(one, other):
    return np.vecdot(l2_normalize(one.astype(float)), l2_normalize(other.astype(float)))


@pytest.fixture(scope="module")
def dino():
    return find_backbone("dinov2-small", True, SILENT)


def test_int8_agrees_with_float32_in_both_views_and_ignores_the_batch(dino):
    int8 = Int8Engine(dino)
    found, exact = outputs(int8, range(9)), outputs(TorchEngine(dino, EXACT), range(9))
    for one, other in zip(int8.views(found), int8.views(exact), strict=True):
        assert cosines(one, other).min() > 0.97
    assert np.array_equal(outputs(int8, [7, 2]), found[[7, 2]])


def test_int8_agrees_with_float32_at_every_patch(dino):
    found = outputs(Int8Engine(dino, dense=True), [0, 1])
    exact = outputs(TorchEngine(dino, EXACT, dense=True), [0, 1])
    assert found.shape == exact.shape == (2, 4, 4, 384)
    assert cosines(found.reshape(-1, 384), exact.reshape(-1, 384)).min() > 0.9


@pytest.mark.parametrize("name", ["features", "names"])
def test_a_default_model_converts_from_its_weights_as_from_timms_model(dino, empty_cache, name):
    backbone = (
        dino if name == "features" else find_text_model(DEFAULT_TEXT_MODEL, SILENT).image_tower
    )
    size = 56 if name == "features" else backbone.image_size
    assert Vit.of(backbone.build(size)).shape == backbone.tested_shape
    found, exact = (
        outputs(e, [0, 1], size) for e in (Int8Engine(backbone), TorchEngine(backbone, EXACT))
    )
    assert cosines(found, exact).min() > 0.97


def test_a_damaged_conversion_is_made_again(dino, empty_cache):
    first = outputs(Int8Engine(dino), [0])
    [graph] = empty_cache.rglob("*.graph")
    graph.write_bytes(graph.read_bytes()[:-5000] + bytes(5000))
    assert np.array_equal(outputs(Int8Engine(dino), [0]), first)


@pytest.mark.parametrize(
    ("arguments", "quicker", "wanted"),
    [
        ({}, True, Int8Engine),
        ({}, False, TorchEngine),
        ({"act_layer": "sigmoid"}, True, TorchEngine),  # It converts, and gives other features.
        ({"global_pool": "avg"}, True, TorchEngine),
    ],
)
def test_int8_is_chosen_only_where_it_agrees_and_is_quicker(
    tmp_path, empty_cache, monkeypatch, arguments, quicker, wanted
):
    name, arguments = "vit_tiny_patch16_224", arguments | {"depth": 2}
    torch.manual_seed(0)
    state = timm.create_model(name, **arguments).state_dict()
    save_file({k: v * (5 if "mlp" in k else 1) for k, v in state.items()}, tmp_path / "weights")
    config = timm.get_pretrained_cfg(name).to_dict(remove_null=True)
    backbone = Backbone(name, name, config, 32, tmp_path / "weights", arguments)
    monkeypatch.setattr(
        engines,
        "_seconds",
        lambda f, _: 1 if isinstance(f, torch.nn.Module) else 0.01 + (not quicker),
    )
    assert type(engines.choose_engine(backbone, AUTO)) is wanted
    monkeypatch.delattr(engines, "_try")
    assert type(engines.choose_engine(backbone, AUTO)) is wanted


def test_a_baseline_of_one_engine_passes_under_the_other(ilfb, scanned):
    ilfb("scan", scanned / "data", *SMALL, NO_NAMES, "-o auto")
    ilfb("scan", scanned / "data", *SMALL, NO_NAMES, "--precision float32 -o exact")
    assert summary_of("exact")["settings"]["engine"] == "torch.float32"
    assert suspects_of("exact") == suspects_of("auto")
    for one, other in (("auto", "exact"), ("exact", "auto")):
        ilfb(f"gate {one} --baseline {one}.json --update-baseline")
        assert not ilfb(f"gate {other} --baseline {one}.json").err
