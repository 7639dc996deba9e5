"""From what a user gives to checked sources, a target and their shared classes."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from s3dalc.core.errors import InputError, say
from s3dalc.data.arrays import from_arrays, read_npz
from s3dalc.data.classes import class_names, settle_labels
from s3dalc.data.columns import in_one_order
from s3dalc.data.domain import MAX_ITEMS, Domain
from s3dalc.data.folders import read_folder
from s3dalc.data.formats import is_image_file
from s3dalc.data.labels import read_labels
from s3dalc.data.lists import LIST_SUFFIXES, read_list
from s3dalc.data.scan import scan_all

MAX_SOURCES = 100


@dataclass(frozen=True)
class Domains:
    """Checked sources, a target, and the classes that they share."""

    sources: list[Domain]
    target: Domain
    classes: list[str]
    skipped: dict[str, str]
    answers: dict[str, str] = field(default_factory=dict)  # the user's labels, by item's digest

    @property
    def all(self) -> list[Domain]:
        return [*self.sources, self.target]

    @property
    def columns(self) -> list[str] | None:
        return next((domain.columns for domain in self.all if domain.columns), None)

    @cached_property
    def shared(self) -> list[dict[str, Any]]:
        return shared_items(self.all)


def read_domain(given: Any, name: str = "data") -> Domain:
    """Read a folder, list file, `.npz` or image; or paths or features, alone or as `(x, y)`."""
    if not _is_path(given):
        is_pair = isinstance(given, tuple) and len(given) == 2 and not _is_path(given[0])
        x, y = given if is_pair else (given, None)
        return _from_paths(x, y, name) if _holds_paths(x) else from_arrays(x, y, name, name)
    path = Path(os.path.expanduser(given))
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a folder, a list file or an .npz.")
    if path.is_dir():
        return read_folder(path)
    if path.suffix.lower() == ".npz":
        return read_npz(path)
    if path.suffix.lower() in LIST_SUFFIXES:
        return read_list(path)
    if is_image_file(str(path)):
        return Domain(path.stem, str(path), [str(path)], [""])
    raise InputError(f"cannot read {path}. Give a folder, a .txt or .csv list, or an .npz.")


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _holds_paths(given: Any) -> bool:
    is_column = isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 1
    return is_column and len(given) > 0 and all(map(_is_path, given))


def _from_paths(paths: Any, y: Any, name: str) -> Domain:
    if len(paths) > MAX_ITEMS:
        raise InputError(f"{name} has over {MAX_ITEMS:,} images, the limit. Split it.")
    labels, kind = read_labels(y, len(paths), name)
    return Domain(name, name, [str(os.fspath(path)) for path in paths], labels, label_type=kind)


def say_notes(domains: Sequence[Domain]) -> None:
    for domain in domains:
        for note in domain.notes:
            say(note)


def read_domains(
    sources: Sequence[Any], target: Any, skip_unreadable: bool, bit_depth: int | None = None
) -> Domains:
    if not 1 <= len(sources) <= MAX_SOURCES:
        raise InputError(f"got {len(sources)} sources; give 1 to {MAX_SOURCES}.")
    given = [read_domain(source, f"source {n}") for n, source in enumerate(sources, 1)]
    given = in_one_order(_named_apart([*given, read_domain(target, "target")]))
    check_same_kind(given)
    labelled, targets = settle_labels(given[:-1], given[-1:])  # it fails sooner than the scan
    return scan_domains([*labelled, *targets], skip_unreadable, bit_depth)


def scan_domains(given: Sequence[Domain], skip_unreadable: bool, bit_depth: int | None) -> Domains:
    """The last domain is the target."""
    domains, skipped = scan_all(given, skip_unreadable, bit_depth)
    check_distinct(domains)
    return Domains(domains[:-1], domains[-1], class_names(domains[:-1]), skipped)


def _named_apart(domains: list[Domain]) -> list[Domain]:
    uses = Counter(domain.name for domain in domains)
    return [
        domain if uses[domain.name] == 1 else replace(domain, name=f"{domain.name} ({number})")
        for number, domain in enumerate(domains, 1)
    ]


def describe_kind(width: int | None) -> str:
    return "images" if width is None else f"features of width {width}"


def feature_width(domain: Domain) -> int | None:
    return None if domain.features is None else domain.features.shape[1]


def check_same_kind(domains: Sequence[Domain]) -> None:
    if len({feature_width(domain) for domain in domains}) > 1:
        kinds = "; ".join(f"{d.origin}: {describe_kind(feature_width(d))}" for d in domains)
        raise InputError(f"domains must be all images, or all features of one width ({kinds}).")


def check_distinct(domains: Sequence[Domain]) -> None:
    contents = [(domain, set(domain.digests)) for domain in domains]
    for (first, its_items), (second, other_items) in combinations(contents, 2):
        if its_items == other_items:
            raise InputError(
                f"{first.origin} and {second.origin} hold the same data. Give each domain once: "
                "the target cannot also be a source."
            )


def shared_items(domains: Sequence[Domain]) -> list[dict[str, Any]]:
    """For each pair of domains with any in common, how many of the second's the first holds."""
    contents = [(domain, set(domain.digests)) for domain in domains]
    counts = [
        (first.name, second.name, sum(item in items for item in second.digests))
        for (first, items), (second, _) in combinations(contents, 2)
    ]
    return [{"domain": b, "also_in": a, "items": count} for a, b, count in counts if count]


def describe_shared(shared: Sequence[dict[str, Any]]) -> list[str]:
    return ["{items} item(s) of {domain} are also in {also_in}.".format(**pair) for pair in shared]
