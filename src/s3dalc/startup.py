"""For our own processes only: a library must not change its host's garbage collector."""

import atexit
import gc
from functools import cache


@cache
def collect_less_often() -> None:
    """Importing torch makes a million lasting objects. Sweeping them costs a second a command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
