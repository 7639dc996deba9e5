"""The files of a run folder, and tables that are safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from s3dalc.errors import InputError
from s3dalc.store import atomic

DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"
PREDICTIONS, METRICS, REPORT = "predictions.csv", "metrics.json", "report.html"
RUN_FILES = (WEIGHTS, DESCRIPTION, PREDICTIONS, REPORT, METRICS)
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")


def as_text(cell: Any, guard: str = "'") -> str:
    """Stop a spreadsheet from running a cell as a formula."""
    text = str(cell)
    return guard + text if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    with (
        atomic(path) as scratch,
        scratch.open("w", encoding="utf-8", errors="surrogateescape", newline="") as file,
    ):
        csv.writer(file, lineterminator="\n").writerows(map(as_text, row) for row in rows)


def write_predictions(
    path: Path, items: Sequence[str], classes: Sequence[str], numbers: Any, confidence: Any
) -> None:
    rows = zip(items, numbers.tolist(), confidence.tolist(), strict=True)
    # With ./ in front, a path is no formula and still opens.
    cells = [(as_text(item, "./"), classes[number], f"{p:.4f}") for item, number, p in rows]
    write_csv(path, [("path", "label", "confidence"), *cells])


def require_free(folder: Path, overwrite: bool) -> None:
    if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
        raise InputError(f"{folder} cannot be a folder: a file is in the way. Choose another.")
    if not overwrite and (taken := [name for name in RUN_FILES if (folder / name).exists()]):
        raise InputError(
            f"{folder} already holds {', '.join(taken)}. Choose another folder, or ask to "
            "overwrite it (--overwrite; overwrite=True in Python)."
        )


@contextmanager
def new_run(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder. Its files replace the run in `folder` only once all are written."""
    require_free(folder, overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder) as scratch:
        yield Path(scratch)
        require_free(folder, overwrite)
        for name in RUN_FILES:
            if (written := Path(scratch, name)).exists():
                written.replace(folder / name)
            else:
                (folder / name).unlink(missing_ok=True)  # it described the model just replaced
