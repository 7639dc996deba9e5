"""The labels that a user gives to some of the target's items, after a look at them."""

import os
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

from s3dalc.core.errors import InputError, listed
from s3dalc.data.classes import MAX_CLASSES, UNKNOWN_NAME
from s3dalc.data.domain import Domain
from s3dalc.data.labels import LABEL_FROM_NAME, name_key, read_labels, without_missing
from s3dalc.data.lists import labels_of, read_entries
from s3dalc.data.reading import Domains


def read_answers(given: Any, paths: Sequence[str], classes: Sequence[str]) -> dict[int, str]:
    """From a list file or a mapping of items to labels, each answer by its place in `paths`."""
    answers = without_missing(_as_domain(given), set(map(name_key, classes)))[0]
    find, found = _finder(paths), dict[int, str]()
    for item, label in zip(answers.paths, answers.labels, strict=True):
        if not label:
            continue
        if len(rows := find(item, os.path.dirname(answers.origin))) != 1:
            raise InputError(
                f"{answers.origin}: {item[:200]!r} names {len(rows)} of the target's items. Write "
                f"it as predictions.csv does, such as {paths[0]!r}."
            )
        if name_key(found.setdefault(rows[0], label)) != name_key(label):
            raise InputError(f"{answers.origin} gives {item} two different labels. Keep one.")
    if not found:
        raise InputError(
            f"{answers.origin} holds no answer. Fill in its column `answer` or, if it has none, "
            "`label`."
        )
    return found


def with_corrections(given: Domains, corrections: Any) -> Domains:
    """Corrected items lose any label that they came with, so that they are never scored."""
    target, found = given.target, read_answers(corrections, given.target.paths, given.classes)
    known = {name_key(name): name for name in (UNKNOWN_NAME, *given.classes)}
    names = {name_key(label): label for label in sorted(found.values())} | known
    new = [names[key] for key in sorted(names.keys() - known.keys())]
    _require_usable(new, given)
    answers: dict[str, str] = {}
    for row, label in found.items():
        if answers.setdefault(target.digests[row], name := names[name_key(label)]) != name:
            raise InputError(f"{target.paths[row]} has a copy with another correction. Keep one.")
    pairs = zip(target.digests, target.labels, strict=True)
    target = replace(target, labels=["" if item in answers else label for item, label in pairs])
    if new:
        counts = Counter(answers.values())
        added = listed([f"{name} ({counts[name]})" for name in new], 50)
        target = target.noting(f"New classes from the corrections: {added}.")
    return replace(given, target=target, classes=given.classes + new, answers=answers)


def _require_usable(new: list[str], given: Domains) -> None:
    if len(given.classes) + len(new) > MAX_CLASSES:
        raise InputError(f"the corrections make over {MAX_CLASSES:,} classes, the limit.")
    kind = given.sources[0].label_type
    for name in new:
        try:
            fits = kind != "bool" and LABEL_FROM_NAME[kind](name) is not None
        except ValueError:
            fits = False
        if not fits:
            raise InputError(f"the new class {name!r} must be of the sources' type, {kind}.")


def _as_domain(given: Any) -> Domain:
    if hasattr(given, "keys") and not hasattr(given, "columns"):
        items, labels = list(map(str, dict(given))), list(dict(given).values())
        return Domain("", "the answers", items, read_labels(labels, len(items), "the answers")[0])
    if not isinstance(given, str | os.PathLike):
        raise InputError("give the answers as a CSV file, or as a dict from items to labels.")
    if not (file := Path(given).expanduser()).is_file():
        raise InputError(f"{file} is not a file. Give a CSV file headed `path,label`.")
    entries, fault = read_entries(file, answers_first=True)
    if fault:
        raise InputError(f"{file}: {fault}.")
    return Domain("", str(file), [entry.name for entry in entries], labels_of(file, entries))


def _finder(paths: Sequence[str]) -> Callable[[str, str], list[int]]:
    """An item is named by its path from the working folder or the list's, or by its path's end."""

    def plain(path: str) -> str:
        return normalize("NFC", os.path.normpath(path).replace("\\", "/"))

    by_end = defaultdict(list)
    for row, path in enumerate(paths):
        by_end[plain(path).rpartition("/")[2]].append(row)

    def find(item: str, folder: str) -> list[int]:
        item = plain(item)
        named = {row: plain(os.path.abspath(paths[row])) for row in by_end[item.rpartition("/")[2]]}
        for root in ("", folder):
            whole = plain(os.path.abspath(os.path.join(root, item)))
            if rows := [row for row, path in named.items() if path == whole]:
                return rows[:1]
        return [row for row, path in named.items() if path.endswith(f"/{item}")]

    return find
