"""CSV that is safe to open in a spreadsheet."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from s3dalc.core.outputs import write_output

FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
NUMBER = re.compile(r"[-+]?\d+(\.\d+)?")
# The csv module leaves a lone carriage return unquoted, and many locales split cells at ";".
NEEDS_QUOTES = re.compile('[",;\x00-\x1f\x85\u2028\u2029]')
CHANCE = re.compile(r"[01]\.\d{4}")
ANSWER = "answer"  # the column that users fill in


def as_text(cell: Any, guard: str = "'") -> str:
    """Stop a spreadsheet from running a cell as a formula."""
    text = str(cell)
    return guard + text if FORMULA.match(text) and not NUMBER.fullmatch(text) else text


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


def write_csv(path: Path, rows: Iterable[Sequence[Any]]) -> None:
    lines = (",".join(_quoted(as_text(cell)) for cell in row) + "\n" for row in rows)
    write_output(path, "".join(lines).encode(errors="surrogateescape"))


def write_items(path: Path, items: Sequence[str], columns: Mapping[str, Sequence[Any]]) -> None:
    """A row for each item. Chances have four decimals."""
    # With ./ in front, a path is no formula and still opens.
    rows = zip((as_text(item, "./") for item in items), *columns.values(), strict=True)
    cells = ([f"{cell:.4f}" if type(cell) is float else cell for cell in row] for row in rows)
    write_csv(path, [["path", *columns], *cells])


def prediction_header(top: int) -> list[str]:
    further = (f"{name}_{place}" for place in range(2, top + 1) for name in ("label", "confidence"))
    return ["label", "confidence", *further]


def predictions_size(items: Sequence[str]) -> int:
    return sum(len(item) + 30 for item in items)


def holds_predictions(path: Path) -> bool:
    """As we write them: a spreadsheet that saves the file changes its line ends or its digits."""

    def fits(header: list[str], row: list[str]) -> bool:
        return len(row) == len(header) and all(map(CHANCE.fullmatch, row[2::2]))

    return _holds(path, lambda header: header[1:] == prediction_header(len(header) // 2), fits)


def holds_questions(path: Path) -> bool:
    """A review or a sample, with no answers but the corrections that its run was given."""

    def fits(header: list[str], row: list[str]) -> bool:
        return len(row) == len(header) and (not row[1] or row[2:4] == [row[1], "1.0000"])

    return _holds(path, lambda header: header[1:2] == [ANSWER], fits)


def _holds(
    path: Path, is_header: Callable[[list[str]], bool], fits: Callable[[list[str], list[str]], bool]
) -> bool:
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        header = file.readline(10**6).removesuffix("\n").split(",")
        try:
            is_ours = header[0] == "path" and is_header(header)
            return is_ours and all(fits(header, row) for row in csv.reader(file))
        except csv.Error:
            return False
