"""A bar with the time left, which appears only once some work has proved long."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm

from s3dalc.core import distributed

SILENT_SECONDS = 5


def progress_bar(
    title: str, total: int, unit: str, items: Iterable[Any] | None = None, done: int = 0
) -> Any:
    """The time left goes by the mean rate so far, as some steps take far longer than others."""
    how = {"unit": unit, "initial": done, "delay": SILENT_SECONDS, "smoothing": 0, "mininterval": 1}
    return tqdm(items, title, total, leave=False, disable=distributed.rank() > 0, **how)
