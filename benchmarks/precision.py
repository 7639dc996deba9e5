"""What encoding in bf16 costs in accuracy, under the default method."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.suite import Labelled, suite, tasks
from s3dalc import S3DALC
from s3dalc.core.hardware import pick_hardware

SEEDS = range(50)  # with ten, chance moves Digits by half a point


def mean_accuracy(domains: list[Labelled], seed: int) -> float:
    fitted = (S3DALC(seed=seed).fit(*task) for task in tasks(domains))
    return float(np.mean([model.metrics_["accuracy"] for model in fitted]))


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    if pick_hardware().precision != "bf16":
        yield "not measured: this machine has no fast bf16"
        return
    for (name, exact), (_, fast) in zip(suite(options, "fp32"), suite(options), strict=True):
        scores = np.array([[mean_accuracy(d, seed) for seed in SEEDS] for d in (exact, fast)])
        changes = scores[1] - scores[0]
        error = changes.std(ddof=1) / len(SEEDS) ** 0.5
        yield (
            f"{name}: fp32 {scores[0].mean():.2f}, bf16 {scores[1].mean():.2f}; change "
            f"{changes.mean():+.2f} ± {error:.2f} (standard error)"
        )
