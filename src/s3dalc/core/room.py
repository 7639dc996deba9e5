"""Refuse work that the disk or the memory cannot hold, before it starts."""

import math
import re
import shutil
from contextlib import suppress
from pathlib import Path

from s3dalc.core.errors import InputError
from s3dalc.core.store import ANOTHER_STORE

# Linux kills a process that takes too much. Other systems swap, or raise MemoryError.
MEMINFO = Path("/proc/meminfo")
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_space(folder: Path, needed: int, purpose: str, cure: str = ANOTHER_STORE) -> None:
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if needed > (free := shutil.disk_usage(existing).free):
        raise OSError(
            f"{purpose} needs {_size(needed)} in {folder}, which has {_size(free)} free. "
            f"Make room, or {cure}."
        )


def require_memory(needed: int, purpose: str, cure: str) -> None:
    if needed > (free := free_memory()):
        raise InputError(
            f"{purpose} needs about {_size(needed)} of memory, and {_size(free)} is free. {cure}"
        )


def free_memory() -> float:
    limits = [math.inf]
    with suppress(OSError):
        sizes = re.findall(r"(?:MemAvailable|SwapFree): +(\d+) kB", MEMINFO.read_text())
        limits.append(1024 * sum(map(int, sizes)) or math.inf)
    for file in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # "max" is no limit
            limits.append(int(Path(file).read_text()))
    return min(limits)


def _size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e8 else f"{count / 1e3:,.0f} kB"
