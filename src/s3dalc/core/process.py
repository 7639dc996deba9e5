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

M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from glibc's malloc.h

_is_ours = False


def own_process() -> None:
    """Importing torch makes a million lasting objects. Collecting less often saves a second."""
    global _is_ours
    if not _is_ours:
        gc.set_threshold(100_000)
        atexit.register(_skip_the_last_collection)
        _is_ours = True


def _skip_the_last_collection() -> None:
    """Triton would then print every uncollected object as a leak, so stderr ends here."""
    gc.freeze()
    sys.stderr.flush()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


def keep_freed_memory() -> None:
    """Stop glibc from handing activations back to the kernel, since each batch needs them again."""
    if _is_ours and platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_MAX, 0)
        mallopt(M_TRIM_THRESHOLD, -1)


@contextmanager
def log_level(name: str, level: int) -> Iterator[logging.Logger]:
    logger = logging.getLogger(name)
    before = logger.level
    logger.setLevel(level)
    try:
        yield logger
    finally:
        logger.setLevel(before)
