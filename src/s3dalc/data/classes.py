"""Match classes between domains by name."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from s3dalc.core.errors import InputError, listed
from s3dalc.data.domain import Domain
from s3dalc.data.labels import label_keys, name_key, real_classes, shared_type, without_missing
from s3dalc.data.numbering import settle_numbers, stray_words, translate_target

MAX_CLASSES = 20_000
UNLABELLED = -1
UNKNOWN = -2  # of no class that the sources have
UNKNOWN_NAME = "unknown"


def settle_labels(
    sources: Sequence[Domain], targets: Sequence[Domain]
) -> tuple[list[Domain], list[Domain]]:
    """Give every domain the same names for the same classes. Refuse what could mean two things."""
    real = real_classes(sources)
    checked = [_checked(_unwrapped(source, real), real) for source in sources]
    _refuse_stray_words(checked)
    named, numbering = settle_numbers(checked)
    if not _connected(named):
        examples = "; ".join(f"{s.origin}: {listed(sorted(set(s.labels)), 3)}" for s in named)
        raise InputError(f"a source shares no class with the others ({examples}). Use one naming.")
    classes = class_names(named)
    keys = set(map(name_key, classes))
    label_type = shared_type({s.label_type for s in named} if keys == real else set(), classes)

    def settle(target: Domain) -> Domain:
        target = _unwrapped(without_missing(target, keys)[0], keys | numbering.by_folder.keys())
        target = translate_target(target, numbering, keys)
        if target.layout_fault:
            target = target.noting(f"{target.name}: {target.layout_fault}.")
        elif target.labelled and not label_keys(target) & keys:
            note = f"No folder or label in {target.name} names a source class: read as unlabelled."
            target = target.noting(note)
        return target if label_keys(target) & keys else replace(target, labels=[""] * len(target))

    return [replace(s, label_type=label_type) for s in named], list(map(settle, targets))


def _unwrapped(domain: Domain, classes: set[str]) -> Domain:
    """A lone subfolder is a wrapper, unless it bears the name of a class."""
    is_class = domain.wrapper and name_key(domain.wrapper) in classes
    return domain.renamed({"": domain.wrapper}) if is_class else domain


def _connected(sources: Sequence[Domain]) -> bool:
    keys = [label_keys(source) for source in sources]
    return len(keys) == 1 or all(
        any(mine & other for other in keys if other is not mine) for mine in keys
    )


def _checked(source: Domain, classes: set[str]) -> Domain:
    if source.layout_fault:
        raise InputError(f"source {source.origin}: {source.layout_fault}.")
    if not source.labelled:
        raise InputError(
            f"source {source.origin} has no labels, or a single class. A source needs two or more "
            "class folders, a list file with labels, or y in its arrays."
        )
    source, marks = without_missing(source, classes)
    if loose := [path for path, name in zip(source.paths, source.labels, strict=True) if not name]:
        why = (
            f" {listed(list(map(repr, marks)))} means a missing label; if it is a class, rename it."
        )
        raise InputError(
            f"source {source.origin} has items with no class: {listed(loose)}. "
            "Give each a class, or remove them." + why * bool(marks)
        )
    spellings: dict[str, str] = {}
    for label in sorted(set(source.labels)):
        if (twin := spellings.setdefault(name_key(label), label)) != label:
            raise InputError(
                f"source {source.origin} has classes {twin!r} and {label!r}, which differ only in "
                "case, spaces, _, - or zeros. Merge them, or rename one."
            )
    return source


def _refuse_stray_words(sources: Sequence[Domain]) -> None:
    """A rare word among class numbers is a class only if another source has it too."""
    uses = Counter(key for source in sources for key in label_keys(source))
    for source in sources:
        for word in (word for word in stray_words(source) if uses[name_key(word)] == 1):
            raise InputError(
                f"source {source.origin} numbers its classes, but item "
                f"{source.paths[source.labels.index(word)]} has the label {word[:80]!r}. Correct "
                "it; if it is a class of its own, give it a number."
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


def label_numbers(labels: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    numbers = {name_key(name): number for number, name in enumerate(classes)} | {"": UNLABELLED}
    known = {label: numbers.get(name_key(label), UNKNOWN) for label in set(labels)}
    return np.array([known[label] for label in labels], dtype=np.int64)


def labels_to_score(domain: Domain, classes: Sequence[str]) -> np.ndarray:
    """As for a target: if no label names a class, the domain is read as unlabelled."""
    keys = set(map(name_key, classes))
    numbers = label_numbers(_unwrapped(without_missing(domain, keys)[0], keys).labels, classes)
    return numbers if (numbers >= 0).any() else np.full(len(numbers), UNLABELLED)


def refuse_unknown_class(classes: Sequence[str]) -> None:
    if UNKNOWN_NAME in map(name_key, classes):
        raise InputError(
            f"a class is named {UNKNOWN_NAME}, which reject=true keeps for items of no known "
            "class. Rename it, or set reject=false."
        )


def unknown_classes(labels: Sequence[str], classes: Sequence[str]) -> list[str]:
    keys = {"", *map(name_key, classes)}
    return sorted(label for label in set(labels) if name_key(label) not in keys)
