"""Read `path label` lists and CSV files."""

import re
import unicodedata
from pathlib import Path

from s3dalc.core.errors import InputError
from s3dalc.data.domain import MAX_ITEMS, Domain
from s3dalc.data.folders import SPLIT
from s3dalc.data.formats import SUFFIXES
from s3dalc.data.images import MAX_FILE_BYTES
from s3dalc.data.labels import name_key
from s3dalc.data.locating import locate
from s3dalc.data.tables import (
    LABEL_HEADERS,
    PATH_HEADERS,
    Entry,
    find_layout,
    is_comment,
    read_table,
)

LIST_SUFFIXES = (".txt", ".csv", ".tsv", ".list", ".lst")
# Paths and labels may both hold spaces, so a plain line splits where the file name ends.
PLAIN_LINE = re.compile(rf"(.+\.(?:{'|'.join(SUFFIXES)}))(?:\s+(.*))?", re.IGNORECASE)
NUMBER_AND_MORE = re.compile(r"(-?\d+)[\s,;]+(.+)")


def read_entries(file: Path, answers_first: bool = False) -> tuple[list[Entry], str]:
    """The lines of a list, and why there are no labels if other columns might hold them."""
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{file} is over 1 GB, the limit for a list. Split it.")
    try:
        text = file.read_bytes().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{file} is not a UTF-8 list ({error}). Save it as CSV UTF-8.") from None
    if layout := find_layout(text):
        return read_table(file, text, layout.with_answers() if answers_first else layout)
    return _plain_entries(text), ""


def read_list(file: Path, image_root: Path | None = None) -> Domain:
    entries, fault = read_entries(file)
    if not 0 < len(entries) <= MAX_ITEMS:
        raise InputError(f"{file} names {len(entries):,} images; expected 1 to {MAX_ITEMS:,}.")
    found = locate([entry.name.replace("\\", "/") for entry in entries], file, image_root)
    bad_lines = {
        f"{file}, line {entry.line}": f"{entry.name[:80]!r} names no image, or several"
        for entry, path in zip(entries, found, strict=True)
        if not path
    }
    entries = [entry for entry, path in zip(entries, found, strict=True) if path]
    return Domain(
        file.stem,
        str(file),
        list(filter(None, found)),
        labels_of(file, entries),
        labels_from="list",
        layout_fault=fault,
        bad_lines=bad_lines,
    )


def _plain_entries(text: str) -> list[Entry]:
    entries = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        if is_comment(line):
            continue
        if match := PLAIN_LINE.fullmatch(line.strip()):
            entries.append(Entry(number, match[1], match[2] or ""))
        elif line.strip(" \t,;") and (entries or not _is_header(line)):
            name, label = [*line.split(maxsplit=1), "", ""][:2]
            entries.append(Entry(number, name, label.strip()))
    return entries


def _is_header(line: str) -> bool:
    keys = list(map(name_key, line.split()))
    return len(keys) == 2 and keys[0] in PATH_HEADERS and keys[1] in LABEL_HEADERS


def labels_of(file: Path, entries: list[Entry]) -> list[str]:
    lines = {entry.label: entry.line for entry in reversed(entries)}
    for label, line in sorted(lines.items(), key=lambda item: item[1]):
        more = NUMBER_AND_MORE.fullmatch(label)
        if re.search(r"[\x00-\x1f]", label) or (
            more
            and (
                more[1] in lines or SPLIT.fullmatch(more[2]) or not re.search(r"[^\d\s.,;-]", label)
            )
        ):
            raise InputError(
                f"{file}, line {line}: {label[:80]!r} is not a single label. Keep one for each "
                "image, or use CSV with a header that names `path` and `label`."
            )
    names = {label: _tidied(label) for label in lines}
    return [names[entry.label] for entry in entries]


def _tidied(label: str) -> str:
    """Without the apostrophe that guards a formula, or the .0 of a column with gaps."""
    return unicodedata.normalize("NFC", re.sub(r"^'(?=[=+\-@])|^(-?\d+)\.0$", r"\1", label))
