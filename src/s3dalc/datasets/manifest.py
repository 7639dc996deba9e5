"""A dataset's record: small, free of machine paths, and changed by any image, name or label."""

import os
from collections import Counter
from typing import Any

from s3dalc.data.classes import label_numbers
from s3dalc.data.domain import Domain
from s3dalc.data.reading import shared_items
from s3dalc.datasets.catalogue import Dataset
from s3dalc.datasets.layout import Contents
from s3dalc.errors import InputError
from s3dalc.store import key_of


def relative_paths(domain: Domain, contents: Contents) -> list[str]:
    prefix = os.path.join(contents.root, "")
    return [path.removeprefix(prefix) for path in domain.paths]


def describe(dataset: Dataset, contents: Contents, downloaded: bool) -> dict[str, Any]:
    parts = [*contents.domains, *contents.holdouts]
    images = sum(map(len, parts)) + len(contents.skipped)
    name, title = dataset.name, dataset.title
    if dataset.images not in (0, images):
        if downloaded and not all("md5" in file for file in dataset.files):
            raise InputError(
                f"the download of {title} holds {images:,} images, not {dataset.images:,}. "
                "Fetch a full copy by hand and give it as -S data_path=/abs/path."
            )
        subset = dataset.subsets.get(images, f"{images} images")
        name, title = f"{name}_{subset.split()[0]}", f"{title} ({subset})"
    prefix = os.path.join(contents.root, "")
    return {
        "name": name,
        "title": title,
        "origin": key_of(str(dataset.folder.resolve())) if dataset.folder else name,
        "classes": contents.classes,
        "domains": {domain.name: _entry(domain, contents) for domain in contents.domains},
        "holdouts": {domain.name: _entry(domain, contents) for domain in contents.holdouts},
        "shared_items": shared_items(contents.domains),
        "skipped": {path.removeprefix(prefix): why for path, why in contents.skipped.items()},
    }


def _entry(domain: Domain, contents: Contents) -> dict[str, Any]:
    counts = Counter(label_numbers(domain.labels, contents.classes).tolist())
    return {
        "items": len(domain),
        "class_counts": [counts[number] for number in range(len(contents.classes))],
        "hash": key_of(domain.digests, domain.labels, relative_paths(domain, contents)),
    }
