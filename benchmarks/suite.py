"""Cached features of the real datasets, and runs on them. Each but Digits needs a local copy."""

import copy
import multiprocessing
import shutil
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from benchmarks.datasets import read_dataset
from s3dalc.backbones.backbone import Backbone, Encoded, choose_backbone
from s3dalc.backbones.spec import BackboneSpec
from s3dalc.core.hardware import cores, pick_hardware
from s3dalc.learning.model import Model
from s3dalc.learning.registry import resolve
from s3dalc.run.inputs import Inputs
from s3dalc.run.result import Result
from s3dalc.run.run import Run
from s3dalc.run.training import Training
from s3dalc.study.shifts import shifted_rows
from s3dalc.study.variants import SHIFTS

WIDE_SUITE = ("aerial", "blood", "gas", "music", "reviews", "waste", "cells", "surf")
HELD_OUT = ("waste", "cells", "surf")  # no choice of method or constant has looked at these
SEEDS = (0, 1, 2)

Labelled = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Features:
    domains: list[Encoded]
    classes: list[str]
    spec: BackboneSpec | None


@dataclass(frozen=True)
class Case:
    """One domain as the target, with the others as its sources."""

    dataset: str
    file: Path  # of the dataset's `Features`
    target: int
    seed: int = 0
    shift: str | None = None

    def inputs(self) -> Inputs:
        features = _load(self.file)
        sources = list(features.domains)
        target = sources.pop(self.target)
        if self.shift in SHIFTS:
            target = target.keep(shifted_rows(target.labels, self.shift, self.seed))
        how = Backbone(features.spec), target.rows.data.shape[1], pick_hardware("cpu")
        return Inputs(sources, target, features.classes, *how, "str")


def encoded(name: str, path: str | None, **settings: Any) -> Features:
    dataset, contents = read_dataset(name, path)
    chosen = resolve(dataset.defaults | settings)
    backbone = choose_backbone(chosen, contents.domains[0], pick_hardware("auto", chosen.precision))
    domains = [backbone.encode(domain, contents.classes) for domain in contents.domains]
    return Features(domains, contents.classes, backbone.spec)


def named_datasets(options: Namespace) -> Iterator[tuple[str, str | None]]:
    for name, path in {"digits": None, "office31": options.office31, "pacs": options.pacs}.items():
        if name == "digits" or path:
            yield name, path
        else:
            print(f"{name}: not measured; give --{name}")


def suite(options: Namespace) -> Iterator[tuple[str, list[Labelled]]]:
    """Digits, Office-31 and PACS as plain arrays."""
    for name, path in named_datasets(options):
        yield name, list(map(as_arrays, encoded(name, path).domains))


def unpacked_suite(scratch: Path, given: str) -> Path:
    if (root := Path(given).absolute()).is_file():
        shutil.unpack_archive(root, root := scratch / "suite", filter="data")
    return root


def natural_cases(scratch: Path, options: Namespace, **settings: Any) -> list[Case]:
    """Every target of every dataset, the wide suite's included."""
    scratch.mkdir(exist_ok=True)
    found = list(named_datasets(options))
    if options.suite:
        root = unpacked_suite(scratch, options.suite)
        for name in WIDE_SUITE:
            if (root / name).is_dir():
                found.append((str(root / name), None))
            else:
                print(f"{name}: not measured; it is not in {options.suite}")
    else:
        print("the wide suite: not measured; give --suite")
    cases = []
    for place, path in found:
        name, other = Path(place).name, options.backbone and place != "digits"
        features = encoded(
            place, path, **settings | ({"backbone": options.backbone} if other else {})
        )
        torch.save(features, file := scratch / f"{name}.pt")
        cases += [Case(name, file, target) for target in range(len(features.domains))]
    return cases


def with_shifts(case: Case, seed: int) -> list[Case]:
    """With two classes, half absent would leave one, which counts as an extreme shift."""
    shifts = SHIFTS if len(_load(case.file).classes) > 2 else SHIFTS[:1]
    return [replace(case, seed=seed, shift=shift) for shift in (None, *shifts)]


def warm_up(inputs: Inputs, seed: int) -> Model:
    """It sees no target, so it serves every shift of one."""
    return _training(inputs, seed).warm_up()[0]


def adapt(inputs: Inputs, warmed_up: Model, judges: bool = False) -> Result:
    """A run, by the path that the command and the pipeline take."""
    training = replace(_training(inputs, warmed_up.settings.seed), judges=judges)
    return training.adapt(copy.deepcopy(warmed_up))[0]


def on_every_core[Job, Answer](work: Callable[[Job], Answer], cases: Sequence[Job]) -> list[Answer]:
    with ProcessPoolExecutor(cores(), multiprocessing.get_context("spawn")) as pool:
        return list(tqdm(pool.map(partial(_on_one_thread, work), cases), total=len(cases)))


def as_arrays(domain: Encoded) -> Labelled:
    return torch.cat(list(domain.rows.chunks())).numpy(), domain.labels


def tasks(domains: list[Labelled]) -> Iterator[tuple[list[Labelled], Labelled]]:
    """Each domain as the target, after the others as its sources."""
    for number, target in enumerate(domains):
        yield domains[:number] + domains[number + 1 :], target


def _training(inputs: Inputs, seed: int) -> Training:
    sizes = [len(source.rows) for source in inputs.sources], len(inputs.target.rows)
    chosen = resolve({"checkpoint_seconds": 10**6, "seed": seed})
    sized = chosen.sized(*sizes, len(inputs.classes), inputs.width)
    return Training(inputs, [Run(sized, "benchmark", "benchmark")])


def _on_one_thread[Job, Answer](work: Callable[[Job], Answer], case: Job) -> Answer:
    torch.set_num_threads(1)
    with threadpool_limits(1):
        return work(case)


@cache
def _load(file: Path) -> Features:
    return torch.load(file, weights_only=False)
