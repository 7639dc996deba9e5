"""Match classes between domains by name."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from s3dalc.data.domain import Domain
from s3dalc.errors import InputError, listed

MAX_CLASSES = 20_000
UNLABELLED = -1
UNKNOWN = -2  # a target label that no source has: always counted wrong


def name_key(name: str) -> str:
    """What is left of a name without case, spaces, `_` and `-`. "-1", "1-1" and "11" differ."""
    folded = unicodedata.normalize("NFC", name).casefold().strip()
    sign = "-" if re.match(r"-\d", folded) else ""
    return sign + re.sub(r"[\s_-]+", "", re.sub(r"(?<=\d)[\s_-]+(?=\d)", "/", folded)) or folded


def _keys(domain: Domain) -> set[str]:
    return {name_key(label) for label in set(domain.labels) if label}


def name_sources(sources: Sequence[Domain]) -> list[Domain]:
    """Settle each source's labels, refusing what could be read in two ways."""
    known = set().union(*(_keys(s) | _keys(s.aliased()) for s in sources if s.labelled))
    sources = [s if s.labelled else name_target(s, known) for s in sources]
    renamed = [source.aliased() for source in sources]
    if all(source.aliases for source in sources) or not _connected(sources):
        sources = renamed if _connected(renamed) else sources
    for source in sources:
        _check_labels(source)
    if not _connected(sources):
        examples = "; ".join(f"{s.origin}: {listed(sorted(set(s.labels)), 3)}" for s in sources)
        raise InputError(f"a source shares no class with the others ({examples}). Use one naming.")
    return list(sources)


def _connected(sources: Sequence[Domain]) -> bool:
    keys = [_keys(source) for source in sources]
    return len(keys) == 1 or all(
        any(mine & other for other in keys if other is not mine) for mine in keys
    )


def _check_labels(source: Domain) -> None:
    if source.layout_fault:
        raise InputError(f"source {source.origin}: {source.layout_fault}.")
    if not source.labelled:
        raise InputError(
            f"source {source.origin} has no labels, or a single class. A source needs two or more "
            "class folders, labels in its list, or y in its arrays."
        )
    if loose := [path for path, name in zip(source.paths, source.labels, strict=True) if not name]:
        raise InputError(
            f"source {source.origin} has items with no class: {listed(loose)}. "
            "Give each a class, or remove them."
        )
    spellings: dict[str, str] = {}
    for label in sorted(set(source.labels)):
        if (twin := spellings.setdefault(name_key(label), label)) != label:
            raise InputError(
                f"source {source.origin} has classes {twin!r} and {label!r}, which differ only in "
                "case, spaces, _ or -. Merge them, or rename one."
            )


def class_names(sources: Sequence[Domain]) -> list[str]:
    """Every source class in a fixed order, spelt as the first source that has it spells it."""
    names = {name_key(label): label for s in reversed(sources) for label in set(s.labels)}
    if not 2 <= len(names) <= MAX_CLASSES:
        raise InputError(
            f"the sources have {len(names):,} class(es): {listed(sorted(names.values()))}. "
            f"Give them 2 to {MAX_CLASSES:,}."
        )
    return [names[key] for key in sorted(names, key=_numbers_first)]


def _numbers_first(key: str) -> tuple[float, str]:
    return (float(key) if re.fullmatch(r"-?\d+(\.\d+)?", key) else np.inf), key


def name_target(target: Domain, class_keys: set[str]) -> Domain:
    """Take the reading of the labels that fits the classes. If none does, it is unlabelled."""
    best = max(target.aliased(), target, key=lambda reading: len(_keys(reading) & class_keys))
    labels = best.labels if _keys(best) & class_keys else [""] * len(target)
    return replace(target, labels=labels, aliases={})


def label_numbers(labels: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    numbers = {name_key(name): number for number, name in enumerate(classes)} | {"": UNLABELLED}
    known = {label: numbers.get(name_key(label), UNKNOWN) for label in set(labels)}
    return np.array([known[label] for label in labels], dtype=np.int64)


def unknown_classes(labels: Sequence[str], classes: Sequence[str]) -> list[str]:
    keys = {"", *map(name_key, classes)}
    return sorted(label for label in set(labels) if name_key(label) not in keys)
