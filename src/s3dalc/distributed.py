"""The little that differs under `torchrun`. In a single process, each function is a no-op."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def barrier() -> None:
    if dist.is_initialized():
        dist.barrier()


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or dist.is_initialized():
        yield
        return
    if device.type == "cuda":
        torch.cuda.set_device(device)
    # Ranks wait at barriers while another encodes or writes, which can take long.
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", timeout=timedelta(hours=2))
    try:
        yield
    finally:
        dist.destroy_process_group()


def my_share(count: int) -> slice:
    """This rank's part of `count` items. Shares differ by at most one."""
    return slice(count * rank() // world_size(), count * (rank() + 1) // world_size())


def all_shares(mine: Tensor, count: int) -> Tensor:
    """Every rank's `my_share` of `count` rows, joined: [..., n, H] gives [..., count, H]."""
    if not dist.is_initialized():
        return mine
    whole = mine.new_zeros(*mine.shape[:-2], count, mine.shape[-1])
    whole[..., my_share(count), :] = mine
    dist.all_reduce(whole)
    return whole


def copy_from_first(tensors: list[Tensor]) -> None:
    if dist.is_initialized():
        for tensor in tensors:
            dist.broadcast(tensor, 0)
