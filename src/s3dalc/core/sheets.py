"""CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from s3dalc.core.outputs import write_output

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
# The csv module leaves a lone carriage return unquoted, and many locales split cells at ";".
NEEDS_QUOTES = re.compile('[",;\x00-\x1f\x85\u2028\u2029]')
PREDICTION_COLUMNS = ["path", "label", "confidence"]


def as_text(cell: Any, guard: str = "'") -> str:
    """Stop a spreadsheet from running a cell as a formula."""
    text = str(cell)
    return guard + text if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    lines = (",".join(_quoted(as_text(cell)) for cell in row) + "\n" for row in rows)
    write_output(path, "".join(lines).encode(errors="surrogateescape"))


def write_predictions(
    path: Path, items: Sequence[str], classes: Sequence[str], numbers: Any, confidence: Any
) -> None:
    rows = zip(items, numbers.tolist(), confidence.tolist(), strict=True)
    # With ./ in front, a path is no formula and still opens.
    cells = [(as_text(item, "./"), classes[number], f"{p:.4f}") for item, number, p in rows]
    write_csv(path, [PREDICTION_COLUMNS, *cells])


def predictions_size(items: Sequence[str]) -> int:
    return sum(len(item) + 30 for item in items)


def holds_predictions(path: Path) -> bool:
    """As we write them: a spreadsheet that saves the file changes its line ends or its digits."""
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        if file.readline(100) != ",".join(PREDICTION_COLUMNS) + "\n":
            return False
        try:
            return all(len(r) == 3 and re.fullmatch(r"[01]\.\d{4}", r[2]) for r in csv.reader(file))
        except csv.Error:
            return False
