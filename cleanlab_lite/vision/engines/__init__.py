"""An engine turns pixels into a frozen backbone's features. This module chooses one."""

import json
import platform
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.metadata import version
from typing import Any

import numpy as np
import torch

from cleanlab_lite import executor
from cleanlab_lite.arrays import Floats, Pixels, l2_normalize
from cleanlab_lite.images.cache import engine_file
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.storage import locked, replacing, write_json
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.engines.base import Engine
from cleanlab_lite.vision.engines.cluster_engine import ClusterEngine
from cleanlab_lite.vision.engines.int8 import Int8Engine, is_x86
from cleanlab_lite.vision.engines.torch_engine import TorchEngine
from cleanlab_lite.vision.runtime import Runtime, restoring_threads

_MIN_COSINE = 0.97
"""Between int8's features and float32's. A judgement: allow rounding, but not a wrong graph."""

_TRIAL_IMAGES = 6


def choose_engine(backbone: Backbone, runtime: Runtime, batch_size: int | None = None) -> Engine:
    own = _own_engine(backbone, runtime, batch_size)
    if not (cluster := executor.cluster()):
        return own
    device = "cuda" if cluster.has_gpus else "cpu"
    model = ModelConfig(device=device, precision=runtime.precision, batch_size=batch_size)
    return ClusterEngine(backbone, own, cluster, model)


def _own_engine(backbone: Backbone, runtime: Runtime, batch_size: int | None) -> Engine:
    """int8 on a CPU, if it agrees with float32 there and is quicker. Otherwise torch.

    The trial runs once for each backbone and kind of CPU, and its result is cached. It is at the
    backbone's usual image size, so that the result does not depend on the first run's options. The
    default models need none on x86, where int8 has won on every CPU that was measured.
    """
    usual = TorchEngine(backbone, runtime, batch_size)
    if not runtime.on_cpu or runtime.precision == "float32" or not backbone.is_transformer:
        return usual
    int8 = Int8Engine(backbone)
    if backbone.tested_shape and is_x86():
        return int8
    return int8 if executor.on_driver(lambda: _int8_wins(int8, usual)) else usual


def _int8_wins(int8: Int8Engine, usual: TorchEngine) -> bool:
    machine = [platform.machine(), torch.backends.cpu.get_cpu_capability(), usual.identity]
    machine += (str(torch.cpu._is_amx_tile_supported()), version("onnxruntime"), version("torch"))
    path = engine_file(".json", int8.backbone.identity, int8.identity, machine)
    with ExitStack() as stack:
        with suppress(OSError):  # If the cache is unwritable, the write below explains it.
            stack.enter_context(locked(path.with_suffix(".lock")))
        with suppress(OSError, KeyError, TypeError, ValueError):
            return bool(json.loads(path.read_bytes())["use"])
        trial = _try(int8, usual)
        with replacing(path) as new:
            write_json(new, trial)
    return bool(trial["use"])


def _try(int8: Int8Engine, usual: TorchEngine) -> dict[str, float]:
    """Compare the two engines' features and speeds, on one thread."""
    image_size = usual.backbone.image_size
    pixels, model = _trial_images(image_size), usual.build(image_size).eval()
    try:
        session = int8.session(image_size, model)
    except NotImplementedError:
        return {"use": False}
    inputs = usual.backbone.normalise(torch.from_numpy(pixels))
    with restoring_threads(), torch.inference_mode():
        torch.set_num_threads(1)
        exact = model(inputs).numpy()
        found = np.concatenate([session(each) for each in pixels])
        model, inputs = model.to(usual.runtime.dtype), inputs.to(usual.runtime.dtype)
        int8_time = min(_seconds(session, each) for each in pixels)
        torch_time = min(_seconds(model, inputs) for _ in range(2)) / len(pixels)
    cosine = min(map(_mean_cosine, usual.views(exact), usual.views(found)))
    use = cosine > _MIN_COSINE and int8_time < torch_time
    return {"use": use, "cosine": cosine, "speed": torch_time / int8_time}


def _trial_images(side: int) -> Pixels:
    """Seeded noise whose spectrum falls with frequency, as a photo's does."""
    rng, waves = np.random.default_rng(0), np.fft.fftfreq(side)
    falloff = (np.hypot(waves[:, None], waves)[:, :, None] + 1 / side) ** 1.5
    noise = np.fft.fft2(rng.normal(size=(_TRIAL_IMAGES, side, side, 3)), axes=(1, 2))
    images = np.fft.ifft2(noise / falloff, axes=(1, 2)).real
    return np.clip(128 + 60 * images / images.std(), 0, 255).astype(np.uint8)


def _seconds(function: Callable[[Any], object], argument: object) -> float:
    """CPU time, which other programs disturb less than wall-clock time."""
    started = time.thread_time()
    function(argument)
    return time.thread_time() - started


def _mean_cosine(one: Floats, other: Floats) -> float:
    cosines = np.vecdot(*(l2_normalize(each.astype(float)) for each in (one, other)))
    return float(np.nan_to_num(cosines).mean())
