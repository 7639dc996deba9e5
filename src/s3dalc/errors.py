"""The one kind of error that users are shown without a traceback."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user can put right. The message names the cause and the cure."""


def listed(items: Sequence[object], most: int = 10) -> str:
    shown = ", ".join(map(str, items[:most]))
    return shown if len(items) <= most else f"{shown} and {len(items) - most} more"


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def plain_errors() -> Iterator[None]:
    """End a command with one message for whatever is not a bug."""
    try:
        yield
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        say("Interrupted. The same command goes on from the last checkpoint.")
        sys.exit(130)
