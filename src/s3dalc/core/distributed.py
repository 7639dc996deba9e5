"""The little that differs under `torchrun`. In a single process, each function is a no-op."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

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


def average_gradients(groups: list[dict[str, Any]], batch_size: int) -> None:
    """Give every rank the gradient of the whole batch. Their shares of it may differ in size."""
    if dist.is_initialized():
        gradients = [p.grad for group in groups for p in group["params"] if p.grad is not None]
        mine = my_share(batch_size)
        flat = torch.cat([gradient.reshape(-1) for gradient in gradients])
        dist.all_reduce(flat.mul_((mine.stop - mine.start) / batch_size))
        parts = flat.split([gradient.numel() for gradient in gradients])
        for gradient, part in zip(gradients, parts, strict=True):
            gradient.copy_(part.view(gradient.shape))


def copy_from_first(tensors: list[Tensor]) -> None:
    if dist.is_initialized():
        for tensor in tensors:
            dist.broadcast(tensor, 0)
