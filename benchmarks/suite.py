"""Cached features of Digits, and of Office-31 and PACS where a copy is given."""

from argparse import Namespace
from collections.abc import Iterator

import numpy as np

from benchmarks.measure import CHECKOUT
from s3dalc.backbones.backbone import choose_backbone
from s3dalc.config.datasets import find_dataset
from s3dalc.core.hardware import pick_hardware
from s3dalc.data.catalogue.fetch import fetch
from s3dalc.data.catalogue.layout import read_contents
from s3dalc.data.classes import label_numbers
from s3dalc.learning.registry import resolve

Labelled = tuple[np.ndarray, np.ndarray]


def suite(options: Namespace, precision: str = "auto") -> Iterator[tuple[str, list[Labelled]]]:
    for name, path in {"digits": None, "office31": options.office31, "pacs": options.pacs}.items():
        if name != "digits" and not path:
            print(f"{name}: not measured; give --{name}")
            continue
        dataset = find_dataset(name, CHECKOUT / "datasets")
        contents = read_contents(dataset, fetch(dataset, path), skip_unreadable=False)
        settings = resolve(dataset.defaults)
        loaded = choose_backbone(settings, contents.domains[0], pick_hardware(precision=precision))
        inputs = [np.asarray(loaded.inputs(domain)) for domain in contents.domains]
        labels = [label_numbers(domain.labels, contents.classes) for domain in contents.domains]
        yield name, list(zip(inputs, labels, strict=True))


def tasks(domains: list[Labelled]) -> Iterator[tuple[list[Labelled], Labelled]]:
    """Each domain as the target, after the others as its sources."""
    for number, target in enumerate(domains):
        yield domains[:number] + domains[number + 1 :], target
