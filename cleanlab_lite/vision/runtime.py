"""Choose the device and the precision."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import torch

from cleanlab_lite.errors import InputError
from cleanlab_lite.settings import ModelConfig
from cleanlab_lite.vision import distributed


@dataclass(frozen=True)
class Runtime:
    """`dtype` is the lowest precision that `device` computes natively."""

    device: torch.device
    dtype: torch.dtype

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

    def autocast(self) -> AbstractContextManager[Any]:
        """Mixed precision on CUDA. Elsewhere training stays in float32."""
        mixed = self.device.type == "cuda" and self.dtype != torch.float32
        return torch.autocast("cuda", self.dtype) if mixed else nullcontext()

    def send(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.device.type == "cuda":
            return tensor.pin_memory().to(self.device, non_blocking=True)
        return tensor.to(self.device)


@contextmanager
def explain_out_of_memory() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError:
        raise InputError(
            "The GPU ran out of memory. Run again with a smaller --batch-size, --image-size or "
            "--backbone, or with --device cpu."
        ) from None
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and "can't allocate memory" not in str(error):
            raise
        raise InputError(
            "This machine ran out of memory. Run again with a smaller --batch-size, --image-size, "
            "--folds or --backbone."
        ) from None


def choose_runtime(name: str = ModelConfig.device) -> Runtime:
    """Under torchrun, join the other ranks, each on its own GPU."""
    runtime = _find_device(name)
    if runtime.device.type == "cuda":
        torch.cuda.set_device(runtime.device)
    distributed.join(cuda=runtime.device.type == "cuda")
    if distributed.world_size() > 1 and ":" in name:
        raise InputError(f"--device {name} would put all ranks on one GPU. Use --device cuda.")
    return runtime


def _find_device(name: str) -> Runtime:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    kind, _, index = name.partition(":")
    index = index or os.environ.get("LOCAL_RANK", "0")
    if name == "cpu":
        native = torch.cpu._is_avx512_bf16_supported()
        return Runtime(torch.device(name), torch.bfloat16 if native else torch.float32)
    if name == "mps" and torch.backends.mps.is_available():
        return Runtime(torch.device(name), torch.float32)
    if kind == "cuda" and index in map(str, range(torch.cuda.device_count())):
        device = torch.device(kind, int(index))
        native = torch.cuda.get_device_capability(device) >= (8, 0)
        return Runtime(device, torch.bfloat16 if native else torch.float16)
    if kind in ("cuda", "mps"):
        raise InputError(
            f"--device {name}: torch finds no such GPU here. Use --device cpu, or check the "
            "driver (in Docker, run with --gpus all)."
        )
    raise InputError(f"--device is auto, cpu, cuda, cuda:N or mps, not '{name}'.")
