"""Find a dataset's domains in its folders, and read them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from s3dalc.config.datasets import HOLDOUT, Dataset
from s3dalc.core.errors import InputError, listed
from s3dalc.data.classes import class_names, settle_labels
from s3dalc.data.domain import Domain
from s3dalc.data.folders import is_clutter, walk_files
from s3dalc.data.formats import is_image_file
from s3dalc.data.labels import name_key, real_classes, without_missing
from s3dalc.data.lists import LIST_SUFFIXES, PLAIN_LINE, read_list
from s3dalc.data.reading import MAX_SOURCES, check_distinct, check_same_kind, read_domain
from s3dalc.data.scan import scan_all
from s3dalc.data.tables import find_layout

WRAPPER_DEPTH = 3


@dataclass(frozen=True)
class Contents:
    domains: list[Domain]
    holdouts: list[Domain]  # one per domain, or none
    classes: list[str]
    skipped: dict[str, str]
    root: Path

    def relative(self, path: str) -> str:
        return path.removeprefix(os.path.join(self.root, ""))


def read_contents(
    dataset: Dataset, folders: Sequence[Path], skip_unreadable: bool, bit_depth: int | None = None
) -> Contents:
    holdouts: list[Domain] = []
    if dataset.folder:
        root, domains = _own_domains(dataset.folder)
    else:
        root, places = _benchmark_folders(dataset, folders[0])
        if dataset.lists:
            domains, holdouts = _listed_domains(dataset, root, folders)
        else:
            domains = [replace(read_domain(places[name]), name=name) for name in dataset.domains]
    check_same_kind(domains)
    named = _named(domains, holdouts, root)  # it fails sooner than the scan
    scanned, skipped = scan_all(named, skip_unreadable, bit_depth)
    check_distinct(scanned)
    domains, holdouts = scanned[: len(domains)], scanned[len(domains) :]
    classes = class_names([domain for domain in domains if domain.labelled])
    return Contents(domains, holdouts, classes, skipped, root)


def _named(domains: list[Domain], holdouts: list[Domain], root: Path) -> list[Domain]:
    """A domain with labels, or with splits where its classes should be, must do as a source."""
    classes = real_classes(domains)
    labelled = [
        domain
        for domain in domains
        if without_missing(domain, classes)[0].labelled
        or (domain.layout_fault and domain.labels_from == "folders")
    ]
    if not labelled:
        faults = "".join(f" {d.origin}: {d.layout_fault}." for d in domains if d.layout_fault)
        raise InputError(
            f"no domain in {root} has labels. Expected <domain>/<class>/<image>.{faults}"
        )
    sources = {domain.name for domain in labelled}
    others = [domain for domain in domains if domain.name not in sources]
    settled = {d.name: d for part in settle_labels(labelled, others + holdouts) for d in part}
    return [settled[domain.name] for domain in domains + holdouts]


def _subfolders(folder: Path) -> list[Path]:
    return sorted(p for p in folder.iterdir() if p.is_dir() and not is_clutter(p.name))


def _folders_below(folder: Path) -> Iterator[Path]:
    level = [folder]
    for _ in range(WRAPPER_DEPTH):
        yield from level
        level = [child for parent in level for child in _subfolders(parent)]
    yield from level


def _benchmark_folders(dataset: Dataset, top: Path) -> tuple[Path, dict[str, Path]]:
    for root in _folders_below(top):
        found = {name_key(folder.name): folder for folder in _subfolders(root)}
        if all(name_key(name) in found for name in dataset.domains):
            return root, {name: found[name_key(name)] for name in dataset.domains}
    raise InputError(
        f"data_path does not hold {dataset.title}'s folders {listed(list(dataset.domains))}. "
        "Check that dataset and data_path belong together."
    )


def _listed_domains(
    dataset: Dataset, root: Path, folders: Sequence[Path]
) -> tuple[list[Domain], list[Domain]]:
    def read(domain: str, split: str, name: str) -> Domain:
        file = f"{domain}_{split}.txt"
        places = (place / file for top in folders for place in _folders_below(top))
        if not (found := next((place for place in places if place.is_file()), None)):
            raise InputError(f"{file} is missing. Put {dataset.title}'s lists in data_path.")
        return replace(read_list(found, root), name=name)

    parts = [read(name, "train", name) for name in dataset.domains]
    parts += [read(name, "test", HOLDOUT.format(name)) for name in dataset.domains]
    return parts[: len(dataset.domains)], parts[len(dataset.domains) :]


def _own_domains(root: Path) -> tuple[Path, list[Domain]]:
    """Each `.npz`, or else each subfolder. A list named like a subfolder gives its labels."""
    files = sorted(p for p in root.iterdir() if p.is_file() and not is_clutter(p.name))
    if arrays := [file for file in files if file.suffix.lower() == ".npz"]:
        places = {file.stem: file for file in arrays}
    else:
        folders = _subfolders(root)
        lists = {file.stem: file for file in files if _names_images(file)}
        if len(folders) == 1 and len(lists) < 2 and not _has_loose_images(folders[0]):
            return _own_domains(folders[0])
        named = {f.name: lists.get(f.name, f) for f in folders}
        places = lists if len(lists) > 1 and not named.keys() & lists.keys() else named
    if not 2 <= len(places) <= MAX_SOURCES:
        raise InputError(
            f"{root} holds {len(places)} domain(s); give 2 to {MAX_SOURCES}, as "
            "<domain>/<class>/<image>, <domain>.csv or <domain>.npz."
        )
    return root, [replace(read_domain(place), name=name) for name, place in places.items()]


def _has_loose_images(folder: Path) -> bool:
    images = (
        parts for parts in walk_files(str(folder)) if is_image_file(os.path.join(folder, *parts))
    )
    return len(next(images, ())) == 1


def _names_images(file: Path) -> bool:
    if file.suffix.lower() not in LIST_SUFFIXES or file.stem.lower().startswith("readme"):
        return False
    with file.open("rb") as opened:
        start = opened.read(4096).decode("ascii", "ignore")
    # A table of ids with no suffix counts if a subfolder bears its name.
    return bool(PLAIN_LINE.search(start) or (file.with_suffix("").is_dir() and find_layout(start)))
