"""Settings of the whole process. A library leaves its host's alone, so only our commands tune."""

import atexit
import ctypes
import gc
import logging
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from s3dalc.core.room import free_memory

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h
SMALL_BYTES = 2**25  # the largest threshold that glibc takes

_is_ours = False


def own_process() -> None:
    """Importing torch makes a million lasting objects. Collecting less often saves a second."""
    global _is_ours
    if not _is_ours:
        gc.set_threshold(100_000)
        atexit.register(_skip_the_last_collection)
        # By default, glibc hands freed tensors back to the kernel, and the next step needs them.
        _tune_malloc({M_MMAP_THRESHOLD: SMALL_BYTES, M_TRIM_THRESHOLD: 2 * SMALL_BYTES})
        _is_ours = True


def _skip_the_last_collection() -> None:
    """Triton would then print every uncollected object as a leak, so stderr ends here."""
    gc.freeze()
    sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def keep_large_blocks_too() -> None:
    """That makes fine-tuning quicker, but can double its peak. So call it after a first step."""
    if _is_ours and sys.platform == "linux":
        import resource

        if 2 * 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < free_memory():
            _tune_malloc({M_MMAP_MAX: 0, M_TRIM_THRESHOLD: -1})


def _tune_malloc(values: dict[int, int]) -> None:
    if platform.libc_ver()[0] == "glibc":
        for option, value in values.items():
            ctypes.CDLL(None).mallopt(option, value)


@contextmanager
def log_level(name: str, level: int) -> Iterator[logging.Logger]:
    logger = logging.getLogger(name)
    before = logger.level
    logger.setLevel(level)
    try:
        yield logger
    finally:
        logger.setLevel(before)
