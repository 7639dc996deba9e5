"""From what a user gives to checked sources, a target and their shared classes."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

from s3dalc.data.arrays import from_arrays, read_npz
from s3dalc.data.classes import class_names, name_key, name_sources, name_target
from s3dalc.data.domain import Domain
from s3dalc.data.folders import read_folder
from s3dalc.data.images import is_image_name
from s3dalc.data.lists import LIST_SUFFIXES, read_list
from s3dalc.data.scan import scan_all
from s3dalc.errors import InputError, say

MAX_SOURCES = 100


@dataclass(frozen=True)
class Problem:
    sources: list[Domain]
    target: Domain
    classes: list[str]
    skipped: dict[str, str]

    @property
    def domains(self) -> list[Domain]:
        return [*self.sources, self.target]

    @cached_property
    def shared(self) -> list[dict[str, Any]]:
        return shared_items(self.domains)


def read_domain(given: Any, name: str = "data") -> Domain:
    """Read a folder, list file, `.npz`, image, list of images, array, or pair `(x, y)`."""
    if isinstance(given, tuple) and len(given) == 2 and not _is_path(given[0]):
        return from_arrays(given[0], given[1], name, name)
    if isinstance(given, list | tuple) and given and all(map(_is_path, given)):
        return Domain(name, name, list(map(os.fspath, given)), [""] * len(given))
    if not _is_path(given):
        return from_arrays(given, None, name, name)
    path = Path(given).expanduser()
    if not path.exists():
        raise InputError(f"{path} does not exist. Give a folder, a list file or an .npz.")
    if path.is_dir():
        return read_folder(path)
    if path.suffix.lower() == ".npz":
        return read_npz(path)
    if path.suffix.lower() in LIST_SUFFIXES:
        return read_list(path)
    if is_image_name(path.name):
        return Domain(path.stem, str(path), [str(path)], [""])
    raise InputError(f"cannot read {path}. Give a folder, a .txt or .csv list, or an .npz.")


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def read_for_prediction(given: Any, skip_unreadable: bool) -> tuple[Domain, dict[str, str]]:
    domain = read_domain(given)
    if domain.features is not None:  # already checked, and only training needs their digests
        return domain, {}
    (domain,), skipped = scan_all([domain], skip_unreadable)
    return domain, skipped


def read_problem(sources: Sequence[Any], target: Any, skip_unreadable: bool) -> Problem:
    if not 1 <= len(sources) <= MAX_SOURCES:
        raise InputError(f"got {len(sources)} sources; give 1 to {MAX_SOURCES}.")
    given = [read_domain(source, f"source {n}") for n, source in enumerate(sources, 1)]
    given.append(read_domain(target, "target"))
    check_same_kind(given)
    class_names(name_sources(given[:-1]))  # fail on the layout before the slower scan
    domains, skipped = scan_all(_named_apart(given), skip_unreadable)
    check_distinct(domains)
    labelled = name_sources(domains[:-1])
    classes = class_names(labelled)
    return Problem(labelled, settle_target(domains[-1], classes), classes, skipped)


def settle_target(target: Domain, classes: Sequence[str]) -> Domain:
    named = name_target(target, set(map(name_key, classes)))
    if target.labelled and not named.labelled:
        say(f"No folder or label in {target.origin} names a source class: read as unlabelled.")
    return named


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
