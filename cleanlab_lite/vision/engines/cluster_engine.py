"""The engine of a run on a cluster. Each worker runs the kind of engine that the driver chose."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch

from cleanlab_lite.arrays import Floats, Ints, Pixels
from cleanlab_lite.cores import usable_cores
from cleanlab_lite.executor import Cluster
from cleanlab_lite.images.cache import engine_file
from cleanlab_lite.images.reading import Forward, Network
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.storage import locked, replacing
from cleanlab_lite.vision.backbone import Backbone
from cleanlab_lite.vision.engines.base import Engine
from cleanlab_lite.vision.engines.int8 import Int8Engine, int8_identity
from cleanlab_lite.vision.engines.torch_engine import TorchEngine
from cleanlab_lite.vision.runtime import choose_runtime, explain_device_errors


@dataclass
class ClusterEngine(Engine):
    """`own` is the driver's engine, and `model` has the workers' device."""

    own: Engine
    cluster: Cluster
    model: ModelConfig

    @property
    def identity(self) -> str:
        """Nodes of one kind share the cache with a single machine of that kind."""
        found = self.cluster.on_each_node(_identities, self.model)
        return "+".join(sorted({int8 if self._is_int8 else usual for usual, int8 in found}))

    @property
    def _is_int8(self) -> bool:
        return isinstance(self.own, Int8Engine) and self.model.device == "cpu"

    def run(self, images: Iterable[tuple[int, Pixels]], size: int) -> Iterator[tuple[Ints, Floats]]:
        return replace(self.own, dense=self.dense).run(images, size)

    def network(self, size: int) -> Network:
        def loader() -> Callable[[], Forward]:
            assert self.backbone.weights
            weights = self.cluster.send(self.backbone.weights)
            options = self.model, self._is_int8, self.dense, size
            return partial(_load, self.backbone, self.backbone.identity, weights, *options)

        is_alike = self.identity == self.own.identity
        return Network(partial(self.run, size=size) if is_alike else None, loader)


def _identities(model: ModelConfig) -> tuple[str, str]:
    """Those of this machine's two engines, torch first."""
    return str(choose_runtime(model).dtype), int8_identity()


def _load(
    backbone: Backbone,
    key: list[object],
    weights: Callable[[], bytes],
    model: ModelConfig,
    is_int8: bool,
    dense: bool,
    size: int,
) -> Forward:
    """On a worker. The weights are kept in its node's cache."""
    torch.set_num_threads(usable_cores())
    path = engine_file(".safetensors", key)
    backbone = replace(backbone, weights=path)
    if is_int8:
        engine: Engine = Int8Engine(backbone, dense=dense)
    else:
        engine = TorchEngine(backbone, choose_runtime(model), model.batch_size, dense=dense)
    with locked(path.with_suffix(".lock")):
        if not path.is_file():
            with replacing(path) as new:
                new.write_bytes(weights())
        if isinstance(engine, Int8Engine):
            engine.prepare(size)
    forward = engine.loaded(size)

    def explained(images: Iterable[tuple[int, Pixels]]) -> Iterator[tuple[Ints, Floats]]:
        with explain_device_errors():
            yield from forward(images)

    return explained
