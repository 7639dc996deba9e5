"""S³DA-LC+ against its warm-up, on targets whose class shares are far from the sources'."""

from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.suite import suite, tasks
from s3dalc import S3DALC

SEEDS = (0, 1)
# The share of a class's rows that is kept, by the class's place in a random order.
KEPT: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "one class": lambda place: place == 0,
    "two classes": lambda place: place < 2,
    "one dominant class": lambda place: np.where(place == 0, 1, 0.1),
    "a 100:1 tail": lambda place: 0.01 ** (place / place.max()),
}


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    changes, rng = defaultdict(list), np.random.default_rng(0)
    for _, domains in suite(options):
        for sources, (x, y) in tasks(domains):
            for shift, kept in KEPT.items():
                for seed in SEEDS:
                    rows = rng.random(len(y)) < kept(rng.permutation(y.max() + 1))[y]
                    metrics = S3DALC(seed=seed).fit(sources, (x[rows], y[rows])).metrics_
                    changes[shift].append(metrics["accuracy"] - metrics["warmup_accuracy"])
    for shift, values in changes.items():
        yield f"{shift} ({len(values)}): mean {np.mean(values):+.1f}, worst {min(values):+.1f}"
