"""The default backbone under torch and under ONNX Runtime, on one thread.

pip install onnx onnxruntime
python benchmarks/runtimes.py
"""

import copy
import io
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from PIL import Image

from cleanlab_lite.arrays import Floats, l2_normalize
from cleanlab_lite.progress import SILENT
from cleanlab_lite.vision.backbone import find_backbone
from sets import load, print_table, scratch

SIDE, BATCH, TURNS = 112, 32, 5

Forward = Callable[[], Floats]


def runtimes(home: Path) -> Iterator[tuple[str, Forward]]:
    backbone = find_backbone("dinov2-small", True, SILENT)
    model = backbone.build(SIDE).eval().requires_grad_(False)
    files = (io.BytesIO(image["bytes"]) for image in load("flowers")["image"][:BATCH].to_pylist())
    pixels = np.stack([Image.open(file).resize((SIDE, SIDE)) for file in files])
    images = backbone.normalise(torch.from_numpy(pixels)).contiguous()
    half = copy.deepcopy(model).bfloat16()
    yield "torch, float32", lambda: model(images).numpy()
    yield "torch, bfloat16", lambda: half(images.bfloat16()).float().numpy()

    def session(path: Path) -> Forward:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        opened = onnxruntime.InferenceSession(path, options)
        return lambda: opened.run(None, {"images": images.numpy()})[0]

    plain, small = home / "float32.onnx", home / "int8.onnx"
    torch.onnx.export(model, (images,), plain, input_names=["images"], dynamo=False)
    yield "ONNX Runtime, float32", session(plain)
    quantize_dynamic(plain, small, op_types_to_quantize=["MatMul"], per_channel=True)
    yield "ONNX Runtime, int8", session(small)


def rows(home: Path) -> Iterator[list[object]]:
    exact, started = None, time.process_time()
    for name, forward in runtimes(home):
        features, ready = l2_normalize(forward()), time.process_time()
        exact = features if exact is None else exact
        for _ in range(TURNS):
            forward()
        rate = BATCH * TURNS / (time.process_time() - ready)
        cosine = float(np.sum(features * exact) / BATCH)
        yield [name, f"{rate:.0f}", f"{ready - started:.1f}", cosine]
        started = time.process_time()


if __name__ == "__main__":
    torch.set_num_threads(1)
    with scratch() as folder:
        header = ("", "Images a second", "Seconds to set up", "Cosine with float32")
        print_table(f"At {SIDE} px", header, rows(folder))
