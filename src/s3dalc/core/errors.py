"""The one kind of error that users are shown without a traceback."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
OUT_OF_MEMORY = re.compile(
    "allocate memory|out of memory|not enough memory|bad_alloc|excessive memory"
)


class InputError(ValueError):
    """Something the user can put right. The message names the cause and the cure."""


def listed(items: Sequence[object], most: int = 10) -> str:
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def printable(text: str) -> str:
    """A terminal would obey the control characters in a file's name."""
    return CONTROL.sub(lambda found: repr(found[0])[1:-1], text)


def say(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@contextmanager
def plain_errors(resumes: bool = True) -> Iterator[None]:
    """End a command with one message for whatever is not a bug."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(printable(f"error: {error}"))
    except (MemoryError, RuntimeError) as error:  # torch raises the second
        if isinstance(error, RuntimeError) and not OUT_OF_MEMORY.search(str(error)):
            raise
        sys.exit("error: out of memory. Use fewer items at a time, or a lower batch_size.")
    except KeyboardInterrupt:
        say("Interrupted." + " The same command goes on from the last checkpoint." * resumes)
        sys.exit(130)
