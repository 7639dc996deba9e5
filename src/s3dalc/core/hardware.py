"""Pick the device and precision, and share work among the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import torch

from s3dalc.core.errors import InputError, say

THREADS_AT_START = torch.get_num_threads()


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    precision: str  # of the backbone; the neck and heads are always fp32
    has_openvino: bool = False  # which then compiles a wholly frozen backbone
    int8: bool | None = False  # for its linear layers; None means where that is known to be safe

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16")

    @contextmanager
    def without_tf32(self) -> Iterator[None]:
        """By default, CUDA rounds the inputs of an fp32 convolution to 10 bits."""
        if self.device.type != "cuda":
            yield
            return
        before, torch.backends.cudnn.allow_tf32 = torch.backends.cudnn.allow_tf32, False
        try:
            yield
        finally:
            torch.backends.cudnn.allow_tf32 = before

    @property
    def memory_format(self) -> torch.memory_format:
        """On MPS, channels-last gives wrong gradients in batch norm (PyTorch issue 175189)."""
        return torch.contiguous_format if self.device.type == "mps" else torch.channels_last

    @contextmanager
    def seeded(self, seed: int) -> Iterator[None]:
        """Inside, torch's random numbers follow from `seed`. The caller's own go on unchanged."""
        before = self.random_state()
        torch.default_generator.manual_seed(seed)
        for gpu in self._gpu():
            gpu.manual_seed(seed)
        try:
            yield
        finally:
            self.set_random_state(before)

    def random_state(self) -> list[torch.Tensor]:
        return [part.get_rng_state() for part in (torch, *self._gpu())]

    def set_random_state(self, states: list[torch.Tensor]) -> None:
        for part, state in zip((torch, *self._gpu()), states, strict=True):
            part.set_rng_state(state)

    def _gpu(self) -> list[Any]:
        return [] if self.device.type == "cpu" else [torch.get_device_module(self.device)]

    def announced(self) -> "Hardware":
        int8 = {True: " and int8", None: ", or int8 if the backbone suits it", False: ""}[self.int8]
        say(f"Device: {self.device}, {self.precision}{int8}.")
        return self


def pick_hardware(device: str = "auto", precision: str = "auto") -> Hardware:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    available = [name for name, found in present.items() if found]
    kind = available[0] if device == "auto" else device
    if kind not in available:
        raise InputError(f"device {device} is not available. Choose from: {', '.join(available)}.")
    require_devices(kind, int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
    name = f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if kind == "cuda" else kind
    if kind == "cuda" and (fault := _fault_of(name)):
        problem = f"this build of torch cannot compute on {name} ({fault})"
        if device != "auto":
            raise InputError(f"{problem}. Install one that supports it, or set device=cpu.")
        say(f"Using the CPU: {problem}.")
        name = kind = "cpu"
    has_openvino = kind == "cpu" and find_spec("openvino") is not None
    if precision == "int8" and not has_openvino:
        raise InputError("int8 needs device=cpu and OpenVINO. Set another precision.")
    int8 = (
        None if precision == "auto" and has_openvino and _gains_from_int8() else precision == "int8"
    )
    if precision in ("auto", "int8"):
        precision = "bf16" if _has_fast_bf16(kind) else "fp32"
    return Hardware(torch.device(name), precision, has_openvino, int8)


def plain_cpu() -> Hardware:
    """For a model that is opened only to be written out: torch alone, in fp32."""
    return Hardware(torch.device("cpu"), "fp32")


def require_devices(kind: str, ranks: int) -> None:
    count = {"cuda": torch.cuda.device_count(), "mps": 1}.get(kind, ranks)
    if ranks > count:
        raise InputError(
            f"{ranks} ranks need a GPU each, and there are {count}. Lower ranks, or set device=cpu."
        )


def _fault_of(gpu: str) -> str:
    """A GPU counts as available even if torch has no kernels for it."""
    try:
        torch.ones(1, device=gpu).add(1).item()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return ""


def _has_fast_bf16(kind: str) -> bool:
    """Emulated bf16 is far slower than fp32, so only native support counts."""
    if kind == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return kind == "cpu" and torch.cpu._is_avx512_bf16_supported()


def _gains_from_int8() -> bool:
    """With AMX, bf16 products are so fast that int8's extra steps may cost more than they save."""
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and not torch.cpu._is_amx_tile_supported()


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


@contextmanager
def torch_defaults() -> Iterator[None]:
    """Set aside the caller's `no_grad`, `autocast`, default type and default device."""
    dtype = torch.get_default_dtype()
    torch.set_default_dtype(torch.float32)
    try:
        with (
            torch.inference_mode(False),
            torch.enable_grad(),
            torch.autocast("cpu", enabled=False),
            torch.autocast("cuda", enabled=False),
            nullcontext() if torch.get_default_device().type == "cpu" else torch.device("cpu"),
        ):
            yield
    finally:
        torch.set_default_dtype(dtype)


def map_ahead[Item, Result](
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
