"""Time work in a fresh process, so that neither side inherits the other's caches or settings."""

import multiprocessing
import os
import platform
import re
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).parents[1]


@dataclass(frozen=True)
class Timing:
    seconds: float
    gigabytes: float  # peak host memory
    answer: Any = None

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.gigabytes:.1f} GB"


def in_fresh_process(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> Timing:
    """`prepare` does the set-up, and returns the work to time."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_time, prepare, *arguments).result()


def _time(prepare: Callable[..., Callable[[], Any]], *arguments: Any) -> Timing:
    return _timed(prepare(*arguments))


def in_turns(works: Mapping[str, Callable[[], Any]], turns: int) -> dict[str, Timing]:
    """Each one's best turn. They alternate, since a shared machine's speed drifts."""
    timed = [{name: _timed(work) for name, work in works.items()} for _ in range(turns)]
    return {name: min((turn[name] for turn in timed), key=lambda t: t.seconds) for name in works}


def _timed(work: Callable[[], Any]) -> Timing:
    start = time.perf_counter()
    answer = work()
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Timing(seconds, peak / (1e9 if sys.platform == "darwin" else 1e6), answer)


def command(arguments: Sequence[Any], folder: Path, store: Path, every: float = 0.5) -> Timing:
    """Memory is the peak over the whole process tree, with shared pages counted once.

    It is read `every` so many seconds. Each reading takes tens of milliseconds from the command.
    """
    import psutil

    variables = os.environ | {"S3DALC_STORE": str(store), "DVC_NO_ANALYTICS": "1"}
    log, peak, start = folder.parent / "command.log", 0, time.perf_counter()
    with log.open("w") as out:
        process = psutil.Popen(
            list(map(str, arguments)), cwd=folder, env=variables, stdout=out, stderr=out
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                tree = [p.memory_full_info() for p in (process, *process.children(recursive=True))]
                peak = max(peak, sum(getattr(memory, "pss", memory.rss) for memory in tree))
            with suppress(psutil.TimeoutExpired):
                process.wait(every)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, log.read_text()[-2000:])
    return Timing(time.perf_counter() - start, peak / 1e9, log.read_text())


def require_same(what: str, difference: float, tolerance: float) -> str:
    if not difference <= tolerance:
        raise SystemExit(f"{what} differ by {difference:.3g}, over the tolerance of {tolerance}.")
    return f"{what} differ by {difference:.2g} (tolerance {tolerance})"


def versus(ours: Timing, baseline: Timing) -> str:
    return f"ours {ours}; baseline {baseline}; {baseline.seconds / ours.seconds:.2f}×"


def _prepare_products() -> Callable[[], float]:
    import torch

    from s3dalc.core.hardware import pick_hardware

    device = pick_hardware().device
    side = 2048 if device.type == "cpu" else 8192
    matrix = torch.randn(side, side, device=device)

    def rate() -> float:
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        return 2 * side**3 / (time.perf_counter() - start)

    return lambda: max(rate() for _ in range(8))


@cache
def matmul_rate() -> float:
    """FLOP/s in fp32."""
    return in_fresh_process(_prepare_products).answer


def describe_machine() -> str:
    import torch

    from s3dalc.core.hardware import cores, pick_hardware

    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    hardware, vectors = pick_hardware(), torch.backends.cpu.get_cpu_capability()
    gpu = torch.cuda.get_device_name() if hardware.device.type == "cuda" else "no CUDA GPU"
    return (
        f"{named[1] if named else platform.processor()} ({vectors}), "
        f"{cores()} cores, {gpu}; torch {torch.__version__}; ours in {hardware.precision}; "
        f"fp32 matrix multiply {matmul_rate() / 1e9:.0f} GFLOP/s"
    )
