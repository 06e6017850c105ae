"""Connect the processes of torchrun through torch.distributed."""

import atexit
import os
from datetime import timedelta
from typing import Any

from torch import Tensor
from torch import distributed as dist

from cleanlab_lite import ranks
from cleanlab_lite.errors import InputError


def join(cuda: bool) -> None:
    if int(os.environ.get("WORLD_SIZE", 1)) > 1 and not dist.is_initialized():
        # A rank whose share is all cached waits for as long as the others take to embed theirs.
        dist.init_process_group("cpu:gloo,cuda:nccl" if cuda else "gloo", timeout=timedelta(1))
        atexit.register(dist.destroy_process_group)
        ranks.connect(dist.get_rank(), dist.get_world_size(), _exchange)


def all_reduce(tensor: Tensor) -> Tensor:
    """Add up `tensor` over the ranks, in place."""
    if ranks.world_size() > 1:
        dist.all_reduce(tensor)
    return tensor


def process_count() -> int:
    return ranks.world_size()


def raise_if_rank_lost(error: Exception) -> None:
    """gloo reports a closed connection as a plain RuntimeError."""
    if ranks.world_size() > 1 and (isinstance(error, dist.DistError) or "gloo" in str(error)):
        raise InputError(ranks.LOST) from None


def _exchange(value: object) -> list[Any]:
    values: list[Any] = [None] * dist.get_world_size()
    try:
        dist.all_gather_object(values, value)
    except RuntimeError:
        raise InputError(ranks.LOST) from None
    return values
