"""Try a download again after a passing fault."""

import time
from collections.abc import Callable

PAUSE_SECONDS = (1, 2, 4, 8)
PASSING_STATUSES = (408, 429, 500, 502, 503, 504)


def with_retries[Result](
    fetch: Callable[[], Result],
    broken_link: tuple[type[Exception], ...],
    progress: Callable[[], int] = lambda: 0,
) -> Result:
    """Pauses grow while nothing arrives. A try that gets further than any before costs none."""
    pauses, furthest = iter(PAUSE_SECONDS), progress()
    while True:
        try:
            return fetch()
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            if not (isinstance(error, broken_link) or status in PASSING_STATUSES):
                raise
            if progress() > furthest:
                pauses, furthest = iter(PAUSE_SECONDS), progress()
            elif (pause := next(pauses, None)) is None:
                raise
            else:
                time.sleep(pause)
