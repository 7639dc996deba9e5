"""Pick the device and precision, and set up the process for them."""

import ctypes
import os
import platform
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch

from s3dalc.errors import InputError

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h
THREADS_AT_START = torch.get_num_threads()

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str  # of the backbone; the neck and heads are always fp32

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")


def pick_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    available = [name for name, found in present.items() if found]
    kind = available[0] if device == "auto" else device
    if kind not in available:
        raise InputError(f"device {device} is not available. Choose from: {', '.join(available)}.")
    if precision == "auto":
        precision = "bf16" if _has_fast_bf16(kind) else "fp32"
    name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if kind == "cuda" else kind
    return Hardware(torch.device(name), precision)


def _has_fast_bf16(kind: str) -> bool:
    """Emulated bf16 is far slower than fp32, so only native support counts."""
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()


def cores() -> int:
    """This process's share of the cores. torchrun leaves each rank one thread; we take more."""
    ranks = os.environ.get("LOCAL_WORLD_SIZE")
    return max(1, (os.cpu_count() or 1) // int(ranks)) if ranks else THREADS_AT_START


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def keep_freed_memory() -> None:
    """Stop glibc returning each activation to the kernel, only to fault it back in next batch."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)


def map_ahead(
    work: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """`map` in threads, holding only a few results at a time. With no threads, plain `map`."""
    if not threads:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
