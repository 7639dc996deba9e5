"""S³DA-LC+ against its warm-up, on extreme class shares and on sources of 100:1."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.distortions import EXTREME_TARGETS, UNEVEN_SOURCES
from benchmarks.suite import Case, adapt, natural_cases, on_every_core, warm_up

SEEDS = (0, 1)
HARM = 3  # points


def changes(case: Case) -> list[dict[str, Any]]:
    rows = []
    for seed in SEEDS:
        rng, usual = np.random.default_rng([seed, case.target]), warm_up(case.inputs(), seed)
        for kind, distort in (EXTREME_TARGETS | UNEVEN_SOURCES).items():
            inputs = distort(case.inputs(), rng)
            metrics = adapt(
                inputs, warm_up(inputs, seed) if kind in UNEVEN_SOURCES else usual
            ).metrics
            change = metrics["accuracy"] - metrics["warmup_accuracy"]
            rows.append({"dataset": case.dataset, "kind": kind, "change": change})
    return rows


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    found = on_every_core(changes, natural_cases(scratch, options))
    runs = pd.DataFrame([row for rows in found for row in rows])
    for by in ("kind", "dataset"):
        table = runs.groupby(by, sort=False).change.agg(
            runs="size", mean="mean", worst="min", harmed=lambda change: (change < -HARM).sum()
        )
        yield f"points gained over the warm-up, by {by}\n{table.round(1).to_string()}"
