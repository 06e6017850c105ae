"""The engine for a vision transformer on a CPU: ONNX Runtime, with int8 matrix products.

It takes one image at a time. The activations' scales then come from that image alone, so its
features do not depend on the batch.
"""

import hashlib
import os
import platform
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import nn

from cleanlab_lite.arrays import Floats, Ints, Pixels
from cleanlab_lite.images.cache import engine_file
from cleanlab_lite.storage import replacing
from cleanlab_lite.threads import batched, in_threads, peek
from cleanlab_lite.vision.engines.base import Engine
from cleanlab_lite.vision.vit import Vit

_VERSION = 2  # Part of the cache's keys. Raise it when the graph changes.
_IMAGES_PER_TASK = 4
_CHECKSUM_BYTES = 32


@dataclass
class Int8Engine(Engine):
    _sessions: dict[int, Callable[[Pixels], Floats]] = field(default_factory=dict, init=False)

    @property
    def identity(self) -> str:
        return int8_identity()

    def run(self, images: Iterable[tuple[int, Pixels]], size: int) -> Iterator[tuple[Ints, Floats]]:
        first, images = peek(images)
        if first is None:
            return
        session = self._sessions[size] = self._sessions.get(size) or self.session(size)

        def work(batch: list[tuple[int, Pixels]]) -> tuple[Ints, Floats]:
            rows, squares = zip(*batch, strict=True)
            return np.array(rows), np.concatenate([session(each) for each in squares])

        yield from in_threads(work, batched(images, _IMAGES_PER_TASK), torch.get_num_threads())

    def prepare(self, size: int) -> None:
        """Put the converted network in the cache."""
        self._converted(size, None)

    def session(self, size: int, model: nn.Module | None = None) -> Callable[[Pixels], Floats]:
        """A function from one image to its outputs (1, d), which threads may share."""
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        opened = onnxruntime.InferenceSession(
            self._converted(size, model), options, ["CPUExecutionProvider"]
        )
        return lambda pixels: opened.run(None, {"pixels": pixels})[0]

    def _converted(self, size: int, model: nn.Module | None) -> bytes:
        """The ONNX graph, through the cache. Its file holds the graph, and then its SHA-256."""
        path = engine_file(".graph", self.backbone.identity, self.identity, size, self.dense)
        with suppress(OSError):
            stored = path.read_bytes()
            graph, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
            if hashlib.sha256(graph).digest() == checksum:
                return graph
        from cleanlab_lite.vision.engines.vit_graph import convert

        graph = convert(self._vit(size, model), self.backbone, size, _weight_bits(), self.dense)
        with replacing(path) as new, new.open("wb") as file:
            file.writelines([graph, hashlib.sha256(graph).digest()])
        return graph

    def _vit(self, size: int, model: nn.Module | None) -> Vit:
        if model is None and (shape := self.backbone.tested_shape):
            vit = Vit(self.backbone.state(), shape)
            if size % vit.patch == 0:  # For another size, `build` explains the fault.
                return vit
        model = self.backbone.build(size) if model is None else model
        return Vit.of(getattr(model, "model", model))  # It may be inside a `WithPatchTokens`.


def int8_identity() -> str:
    return f"onnxruntime.int{_weight_bits()}.v{_VERSION}"


def is_x86() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


def _weight_bits() -> int:
    """On x86 without VNNI, sums of full-range products saturate at 16 bits."""
    return 7 if is_x86() and not torch.cpu._is_vnni_supported() else 8
