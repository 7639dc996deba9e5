"""Lists number their classes, and not always alike. The images' folders show what is meant."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from s3dalc.core.errors import InputError, listed
from s3dalc.data.domain import Domain
from s3dalc.data.labels import label_keys, name_key

FOLDER_LEVELS = 3  # above the file, as in cat/images/1.jpg
# The share of rows whose folder must follow their number.
SHARE_TO_SUSPECT, SHARE_TO_TRUST = 2 / 3, 0.9
STRAY_SHARE = 0.1  # of an average class's rows


@dataclass(frozen=True)
class Pairing:
    folders: dict[str, str] = field(default_factory=dict)  # by class number
    share: float = 0.0
    level: int = 1


@dataclass(frozen=True)
class Numbering:
    """The sources' label for each key of a number, if they share those, and of a folder's name."""

    by_number: dict[str, str]
    by_folder: dict[str, str]


def is_numbered(domain: Domain) -> bool:
    all_numbers = domain.labelled and all(key.isdecimal() for key in label_keys(domain))
    return all_numbers or bool(stray_words(domain))


def stray_words(domain: Domain) -> list[str]:
    """The few labels that are not numbers in a column of class numbers, such as a letter O."""
    counts = Counter(filter(None, domain.labels))
    words = [label for label in counts if not re.fullmatch(r"-?[\d.]+", name_key(label))]
    numbers, rows = len(counts) - len(words), sum(counts[word] for word in words)
    if domain.labels_from == "folders" or numbers < 2:
        return []
    usual = (counts.total() - rows) / numbers
    is_rare = rows <= STRAY_SHARE * usual or len(words) == rows < min(numbers, usual)
    return sorted(words) if is_rare else []


def pair_with_folders(domain: Domain) -> Pairing:
    """A number and a folder pair up if each holds most of the other's rows."""
    if domain.labels_from == "folders":
        return Pairing({label: label for label in set(domain.labels) if label}, 1)
    if domain.features is not None:
        return Pairing()
    rows = zip(domain.labels, domain.paths, strict=True)
    counts = Counter((label, os.path.dirname(path)) for label, path in rows if label)
    for level in range(1, FOLDER_LEVELS + 1):
        pairs: Counter[tuple[str, str]] = Counter()
        of_number: Counter[str] = Counter()
        of_folder: Counter[str] = Counter()
        for (label, path), count in counts.items():
            folder = ([""] * level + path.replace(os.sep, "/").split("/"))[-level]
            pairs[label, folder] += count
            of_number[label] += count
            of_folder[folder] += count
        folders = {
            label: folder
            for (label, folder), count in pairs.items()
            if folder and 2 * count > max(of_number[label], of_folder[folder])
        }
        share = sum(pairs[pair] for pair in folders.items()) / counts.total()
        if len(folders) >= min(2, len(of_number)) and share >= SHARE_TO_SUSPECT:
            return Pairing(folders, share, level)
    return Pairing()


def _pairings(sources: Sequence[Domain], named: set[str]) -> dict[int, Pairing]:
    """For each numbered source. A lone folder counts only if it is a class elsewhere."""
    found = {n: pair_with_folders(s) for n, s in enumerate(sources) if is_numbered(s)}
    keys = {n: set(map(name_key, pairing.folders.values())) for n, pairing in found.items()}
    classes = named.union(*(folders for folders in keys.values() if len(folders) > 1))
    return {n: pairing if keys[n] & classes else Pairing() for n, pairing in found.items()}


def settle_numbers(sources: Sequence[Domain]) -> tuple[list[Domain], Numbering]:
    """Give the same label to the same class, by number unless the folders contradict that."""
    named = {key for source in sources if not is_numbered(source) for key in label_keys(source)}
    pairings = _pairings(sources, named)
    numbers_of: dict[str, dict[str, str]] = defaultdict(dict)  # by folder: where each number is
    folders_of: dict[str, dict[str, str]] = defaultdict(dict)  # by number: each folder's spelling
    for n, pairing in pairings.items():
        for number, folder in sorted(pairing.folders.items()):
            numbers_of[name_key(folder)].setdefault(name_key(number), sources[n].origin)
            folders_of[name_key(number)].setdefault(name_key(folder), folder)

    clashes = [
        f"{folder} is " + " and ".join(f"{number} in {origin}" for number, origin in uses.items())
        for folder, uses in numbers_of.items()
        if len(uses) > 1
    ] + [f"{n} is {' and '.join(f)}" for n, f in folders_of.items() if len(f.keys() & named) > 1]
    if clashes:
        return _by_own_folders(sources, pairings, clashes[0]), Numbering({}, {})

    several = [f"{n} ({', '.join(f.values())})" for n, f in folders_of.items() if len(f) > 1]
    all_exact = len(pairings) == len(sources) and all(
        (sources[n].labels_from, p.share, p.level) == ("list", 1, 1) for n, p in pairings.items()
    )
    by_number = {name_key(x): x for n in pairings for x in sorted(set(sources[n].labels)) if x}
    # Folders' names replace the numbers where named sources need that, or nothing speaks against.
    if named & numbers_of.keys() or (all_exact and not several):
        by_number |= {n: f[max(f, key=named.__contains__)] for n, f in folders_of.items()}
        sources = [
            s.renamed({x: by_number[name_key(x)] for x in set(s.labels) if x})
            if n in pairings
            else s
            for n, s in enumerate(sources)
        ]
    if several:
        sources = [sources[0].noting(_one_class_each(several)), *sources[1:]]
    by_folder = {folder: by_number[min(uses)] for folder, uses in numbers_of.items()}
    return list(sources), Numbering(by_number, by_folder)


def _by_own_folders(
    sources: Sequence[Domain], pairings: dict[int, Pairing], clash: str
) -> list[Domain]:
    for n, pairing in pairings.items():
        if pairing.share < SHARE_TO_TRUST or set(sources[n].labels) - {"", *pairing.folders}:
            raise InputError(
                f"the sources number their classes differently ({clash}), and the folders of "
                f"{sources[n].origin} do not show what its numbers mean. Use class names, or "
                "one numbering."
            )
    return [s.renamed(pairings.get(n, Pairing()).folders) for n, s in enumerate(sources)]


def translate_target(target: Domain, numbering: Numbering, classes: set[str]) -> Domain:
    """Put the target's labels in the sources' terms. `classes` holds the keys of theirs."""
    by_folder = {key: key for key in classes} | numbering.by_folder
    keys = {label: name_key(label) for label in set(target.labels) if label}
    if not is_numbered(target):
        return target.renamed({x: by_folder.get(k, x) for x, k in keys.items() if k not in classes})
    folders = pair_with_folders(target).folders
    known = {x: by_folder[name_key(f)] for x, f in folders.items() if name_key(f) in by_folder}
    numbered = {x: numbering.by_number[k] for x, k in keys.items() if k in numbering.by_number}
    if any(name_key(label) != name_key(numbered.get(x, "")) for x, label in known.items()):
        return target.renamed(dict.fromkeys(keys, "") | folders | known)
    paired = set(numbering.by_folder.values())
    several = [
        f"{x} ({numbered[x]}, {folders[x]})"
        for x in sorted(folders.keys() - known.keys())
        if numbered.get(x) in paired and len(folders) > 1 and folders[x] != x
    ]
    return target.renamed(numbered).noting(*([_one_class_each(several)] if several else []))


def _one_class_each(numbers: list[str]) -> str:
    return (
        f"Each of these numbers is read as one class, though its folders differ: {listed(numbers)}."
        " If they are different classes, label them by name."
    )
