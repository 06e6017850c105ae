"""Choose the device and the precision, and connect the processes of torchrun."""

import atexit
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cache
from threading import Event
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
from torch import distributed as dist

from cleanlab_lite import ranks
from cleanlab_lite.cores import usable_cores
from cleanlab_lite.errors import InputError
from cleanlab_lite.settings import ModelConfig, Precision
from cleanlab_lite.threads import Item, Result, in_threads

_DRIVER_ADVICE = (
    "Update the driver, or install a build of torch that supports this GPU (pytorch.org lists "
    "them). In Docker, run with --gpus all."
)


@dataclass(frozen=True)
class Runtime:
    """`dtype` is float32 if `precision` asks for it, or else the lowest that `device` has."""

    device: torch.device
    dtype: torch.dtype
    precision: Precision = "auto"
    name: str = "the CPU"
    warning: str | None = None

    @property
    def on_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def description(self) -> str:
        count = ranks.world_size()
        return f"Running on {self.name}" + (f", with {count} ranks" if count > 1 else "")

    def in_full_precision(self) -> "Runtime":
        return replace(self, dtype=torch.float32, precision="float32")

    def autocast(self) -> AbstractContextManager[Any]:
        """Mixed precision on CUDA. Elsewhere training stays in float32."""
        mixed = self.device.type == "cuda" and self.dtype != torch.float32
        return torch.autocast("cuda", self.dtype) if mixed else nullcontext()

    def send(self, values: torch.Tensor | NDArray[Any]) -> torch.Tensor:
        if isinstance(values, np.ndarray):
            values = torch.from_numpy(np.require(values, requirements=["C", "W"]))
        if self.device.type == "cuda" and values.dtype == torch.uint8:
            return values.pin_memory().to(self.device, non_blocking=True)
        return values.to(self.device)

    def map(
        self, work: Callable[[Item], Result], items: Iterable[Item], stop: Event | None = None
    ) -> Iterator[Result]:
        """Yield `work` of each item, in order. On a CPU, each core takes one item at a time.

        That is quicker than all cores on one item, and the results do not depend on the core count.
        """

        def on_one_core(item: Item) -> Result:
            if self.on_cpu:
                torch.set_num_threads(1)
            return work(item)

        threads = torch.get_num_threads() if self.on_cpu else 1
        with restoring_threads():
            yield from in_threads(on_one_core, items, threads, threads + 1, stop)


@contextmanager
def restoring_threads() -> Iterator[None]:
    cores = torch.get_num_threads()
    try:
        yield
    finally:
        torch.set_num_threads(cores)


def is_out_of_device_memory(error: Exception) -> bool:
    """A busy GPU raises AcceleratorError, cuBLAS and mps a plain RuntimeError."""
    signs = ("out of memory", "_STATUS_ALLOC_FAILED")
    return isinstance(error, torch.OutOfMemoryError) or any(sign in str(error) for sign in signs)


@contextmanager
def explain_device_errors() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
            raise InputError(
                "This machine ran out of memory. Run again with a smaller --batch-size, "
                "--image-size, --folds or --backbone."
            ) from None
        if is_out_of_device_memory(error):
            raise InputError(
                "The GPU ran out of memory. Run again with a smaller --batch-size, --image-size or "
                "--backbone, or with --device cpu. Other programs may be using it."
            ) from None
        # gloo reports a closed connection as a plain RuntimeError.
        if ranks.world_size() > 1 and (isinstance(error, dist.DistError) or "gloo" in str(error)):
            raise InputError(ranks.LOST) from None
        raise


def choose_runtime(model: ModelConfig) -> Runtime:
    """Choose the device, and join torchrun's other ranks. A command calls this before any work."""
    runtime = _find_device(model.device)
    _respect_quota()
    if runtime.device.type == "cuda":
        torch.cuda.set_device(runtime.device)
    _join_ranks(cuda=runtime.device.type == "cuda")
    if ranks.world_size() > 1 and ":" in model.device:
        raise InputError(
            f"--device {model.device} would put all ranks on one GPU. Use --device cuda."
        )
    if model.precision == "float32":
        torch.backends.cudnn.allow_tf32 = False  # By default, convolutions round to 10 bits.
        torch.backends.cuda.matmul.allow_tf32 = False
        return replace(runtime, dtype=torch.float32, precision="float32")
    return runtime


def _respect_quota() -> None:
    """torch and BLAS start a thread for each core that they see, whatever a container may use."""
    cores = usable_cores()
    if torch.get_num_threads() > cores:
        torch.set_num_threads(cores)
    for pool in ThreadpoolController().lib_controllers:
        if pool.num_threads > cores:
            pool.set_num_threads(cores)


def _join_ranks(cuda: bool) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
        # A rank whose share is all cached waits for as long as the others take to embed theirs.
        dist.init_process_group("cpu:gloo,cuda:nccl" if cuda else "gloo", timeout=timedelta(1))
        atexit.register(dist.destroy_process_group)
        ranks.connect(dist.get_rank(), dist.get_world_size(), _exchange)


def _exchange(value: object) -> list[Any]:
    values: list[Any] = [None] * dist.get_world_size()
    try:
        dist.all_gather_object(values, value)
    except RuntimeError:
        raise InputError(ranks.LOST) from None
    return values


def _find_device(name: str) -> Runtime:
    kind, _, index = name.partition(":")
    index = index or os.environ.get("LOCAL_RANK", "0")
    if name == "auto" and torch.cuda.device_count():
        # A rank cannot fall back to the CPU alone: all must use the same kind of device.
        fault = None if "WORLD_SIZE" in os.environ else _fault(f"cuda:{index}")
        if not fault:
            return _find_device("cuda")
        warning = f"The GPU cannot be used ({fault}), so this ran on the CPU."
        return replace(_find_device("cpu"), warning=f"{warning} {_DRIVER_ADVICE}")
    if name in ("auto", "cpu"):
        native = torch.cpu._is_avx512_bf16_supported()
        return Runtime(torch.device("cpu"), torch.bfloat16 if native else torch.float32)
    if name == "mps" and torch.backends.mps.is_available():
        return Runtime(torch.device(name), torch.float32, name="Apple's GPU")
    if kind == "cuda" and index in map(str, range(torch.cuda.device_count())):
        device = torch.device(kind, int(index))
        if fault := _fault(str(device)):
            raise InputError(
                f"{device} cannot be used ({fault}). Use --device cpu. {_DRIVER_ADVICE}"
            )
        has_bfloat16 = torch.cuda.get_device_capability(device)[0] >= 8
        dtype = torch.bfloat16 if has_bfloat16 else torch.float16
        return Runtime(device, dtype, name=f"{torch.cuda.get_device_name(device)} ({device})")
    if kind in ("cuda", "mps"):
        raise InputError(
            f"--device {name}: torch finds no such GPU here. Use --device cpu. {_DRIVER_ADVICE}"
        )
    raise InputError(f"--device is auto, cpu, cuda, cuda:N or mps, not '{name}'.")


@cache
def _fault(device: str) -> str | None:
    """The error from a small product on `device`, if any. torch also counts GPUs it cannot use."""
    try:
        with warnings.catch_warnings(action="ignore"):
            ones = torch.ones(8, 8, device=device)
            (ones @ ones).sum().item()
    except (AssertionError, RuntimeError) as error:
        return str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
    return None
