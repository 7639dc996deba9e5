"""A dataset's record: small, free of machine paths, and changed by any image, name or label."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from s3dalc.config.datasets import Dataset
from s3dalc.core.errors import InputError, listed
from s3dalc.core.files import read_json
from s3dalc.core.store import key_of
from s3dalc.data.catalogue.layout import Contents
from s3dalc.data.classes import label_numbers
from s3dalc.data.domain import Domain
from s3dalc.data.labels import name_key
from s3dalc.data.reading import shared_items


class DomainRecord(TypedDict):
    items: int
    class_counts: list[int]
    hash: str


@dataclass(frozen=True)
class Manifest:
    name: str
    title: str
    classes: list[str]
    domains: dict[str, DomainRecord]
    holdouts: dict[str, DomainRecord]
    shared_items: list[dict[str, Any]]
    skipped: dict[str, str]
    weights_sha256: str | None = None  # of a local backbone, so that a changed file is noticed

    @staticmethod
    def read(file: Path) -> "Manifest":
        return Manifest(**read_json(file))

    @property
    def labelled(self) -> list[str]:
        return [name for name, record in self.domains.items() if any(record["class_counts"])]

    def sources_of(self, target: str) -> tuple[str, ...]:
        return tuple(name for name in self.labelled if name != target)

    def known_classes(self, target: str) -> list[str]:
        """The classes that the sources have. One that only the target has cannot be predicted."""
        counts = (self.domains[name]["class_counts"] for name in self.sources_of(target))
        return [name for name, *column in zip(self.classes, *counts, strict=True) if any(column)]

    def targets(self, wanted: Sequence[str] | None) -> list[str]:
        possible = [name for name in self.domains if len(self.known_classes(name)) > 1]
        return possible if wanted is None else pick_targets(wanted, possible)


def pick_targets(wanted: Sequence[str], possible: Sequence[str]) -> list[str]:
    if unknown := [name for name in wanted if name_key(name) not in map(name_key, possible)]:
        raise InputError(f"unknown target {listed(unknown)}. Choose from: {', '.join(possible)}.")
    return [name for name in possible if name_key(name) in map(name_key, wanted)]


def describe(dataset: Dataset, contents: Contents, downloaded: bool) -> Manifest:
    images = sum(map(len, [*contents.domains, *contents.holdouts])) + len(contents.skipped)
    name, title = dataset.name, dataset.title
    if dataset.images not in (0, images):
        if downloaded and not all("md5" in file for file in dataset.files):
            raise InputError(
                f"the download of {title} holds {images:,} images, not {dataset.images:,}. "
                "Fetch a full copy by hand and give it as -S data_path=/abs/path."
            )
        subset = dataset.subsets.get(images, f"{images} images")
        name, title = f"{name}_{subset.split()[0]}", f"{title} ({subset})"
    return Manifest(
        name,
        title,
        contents.classes,
        {domain.name: _record(domain, contents) for domain in contents.domains},
        {domain.name: _record(domain, contents) for domain in contents.holdouts},
        shared_items(contents.domains),
        {contents.relative(path): why for path, why in contents.skipped.items()},
    )


def _record(domain: Domain, contents: Contents) -> DomainRecord:
    counts = Counter(label_numbers(domain.labels, contents.classes).tolist())
    return {
        "items": len(domain),
        "class_counts": [counts[number] for number in range(len(contents.classes))],
        "hash": key_of(domain.digests, domain.labels, list(map(contents.relative, domain.paths))),
    }
