"""Checkpoints from which a long run resumes. They are safetensors files, never pickles."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from cleanlab_lite import executor
from cleanlab_lite.images.cache import fingerprint
from cleanlab_lite.storage import replacing

State = dict[str, Tensor]

_PREFIX = ".ilfb-resume-"


class Checkpoints:
    """A hidden folder in `out`. Only a run with the same `identity` finds what is in it."""

    def __init__(self, out: Path, *identity: object) -> None:
        self._folder = out / f"{_PREFIX}{fingerprint(*identity)}"

    def load(self, name: str) -> State | None:
        content = b""
        with suppress(OSError):
            content = (self._folder / name).read_bytes()
        try:
            return safetensors.torch.load(executor.agree(content))
        except SafetensorError:
            return None

    def save(self, name: str, state: State) -> None:
        if not executor.is_driver():
            return
        with replacing(self._folder / name) as path:
            path.write_bytes(as_safetensors(state))

    def once(self, name: str, compute: Callable[[], State]) -> State:
        """Return the checkpoint `name`, calling `compute` only if no earlier run has saved it."""
        state = self.load(name)
        if state is None:
            state = {key: tensor.cpu() for key, tensor in compute().items()}
            self.save(name, state)
        return state


def as_safetensors(state: State, metadata: dict[str, str] | None = None) -> bytes:
    """Each tensor is copied, since safetensors refuses those that share memory."""
    tensors = {
        name: tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)
        for name, tensor in state.items()
    }
    return safetensors.torch.save(tensors, metadata)


def clear_checkpoints(out: Path) -> None:
    for folder in out.glob(f"{_PREFIX}*"):
        shutil.rmtree(folder, ignore_errors=True)
