"""Read `path label` lists and CSV files with `path,label`."""

import csv
import os
import re
from collections.abc import Iterator
from pathlib import Path

from s3dalc.data.domain import Domain
from s3dalc.data.folders import MAX_ITEMS
from s3dalc.data.images import MAX_FILE_BYTES, SUFFIXES, is_image_name
from s3dalc.errors import InputError

LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".list", ".lst")
# Paths and labels may both hold spaces, so a plain line splits where the file name ends.
PLAIN_LINE = re.compile(rf"(.+\.(?:{'|'.join(SUFFIXES)}))(?:\s+(.*))?", re.IGNORECASE)
PATH_HEADERS = ("path", "file", "filename", "filepath", "image")
LABEL_HEADERS = ("label", "class", "category")
MISSING = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL")

Entry = tuple[str, str]


def read_list(file: Path, image_root: Path | None = None) -> Domain:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{file} is over 1 GB, the limit for a list. Split it.")
    try:
        entries = list(_entries(file, file.read_text(encoding="utf-8-sig").split("\n")))
    except (UnicodeDecodeError, csv.Error) as error:
        raise InputError(f"{file} is not a UTF-8 list ({error}). Save it as CSV UTF-8.") from None
    if not 0 < len(entries) <= MAX_ITEMS:
        raise InputError(f"{file} names {len(entries):,} images; expected 1 to {MAX_ITEMS:,}.")
    names = [name.replace("\\", "/") for name, _ in entries]
    # Benchmarks often keep their lists in a subfolder beside the images.
    bases = [image_root] if image_root else [file.parent, file.absolute().parent.parent, Path()]
    base = next((b for b in bases if any((b / n).exists() for n in names[:20])), bases[0])
    paths = [os.path.join(base, name) for name in names]
    labels = [re.sub(r"^(-?\d+)\.0$", r"\1", label) for _, label in entries]
    labels = ["" if label in MISSING else label for label in labels]
    return Domain(file.stem, str(file), paths, labels, aliases=_folder_names(paths, labels))


def _entries(file: Path, lines: list[str]) -> Iterator[Entry]:
    filled = [(n, line) for n, line in enumerate(lines, 1) if line.strip(" \t,;")]
    numbered = [(n, line) for n, line in filled if not _is_comment(line)]
    if not numbered:
        return
    delimiter, columns, start = _layout([line for _, line in numbered[:10]])
    for number, line in numbered[start:]:
        if delimiter:
            cells = _cells(line, delimiter)
            path, label = (cells[c] if 0 <= c < len(cells) else "" for c in columns)
            if not start and any(cells[2:]):
                raise InputError(
                    f"{file}, line {number}: more than two columns. Add a header that names "
                    "`path` and `label`, and quote values that hold the separator."
                )
        else:
            match = PLAIN_LINE.fullmatch(line.strip())
            path, label = match.groups("") if match else ("", "")
        if not is_image_name(path):
            raise InputError(
                f"{file}, line {number}: expected an image path and its label, found "
                f"{line.strip()[:80]!r}. Use `path label` lines, or CSV headed `path,label`."
            )
        yield path, label


def _is_comment(line: str) -> bool:
    return line.startswith("#") and not any(map(is_image_name, re.split(r"[\s,;]", line)))


def _cells(line: str, delimiter: str) -> list[str]:
    return [c.strip() for c in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]


def _layout(lines: list[str]) -> tuple[str, tuple[int, int], int]:
    """The delimiter ("" for plain lines), the path and label columns, and the first data line."""
    for index, line in enumerate(lines):
        for delimiter in ",;\t|":
            cells = [cell.lower() for cell in _cells(line, delimiter)]
            path, label = (
                next((cells.index(name) for name in names if name in cells), -1)
                for names in (PATH_HEADERS, LABEL_HEADERS)
            )
            if path >= 0:
                return (delimiter if len(cells) > 1 else "\t"), (path, label), index + 1
            if is_image_name(cells[0]) and (len(cells) > 1 or line.startswith('"')):
                return delimiter, (0, 1), 0
        if line.lower().split() == ["path", "label"]:
            return "", (0, 1), index + 1
    return "", (0, 1), 0


def _folder_names(paths: list[str], labels: list[str]) -> dict[str, str]:
    """Class numbers differ between lists, so prefer folder names where they pair one to one."""
    pairs = {
        (label, os.path.basename(os.path.dirname(path)))
        for path, label in zip(paths, labels, strict=True)
    }
    names = dict(pairs)
    one_to_one = len(pairs) == len(names) == len(set(names.values())) > 1
    return names if one_to_one and all(map(str.isdecimal, names)) else {}
