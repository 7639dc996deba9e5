"""What this machine's usual precision costs against fp32, and if a model can move between them."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.suite import SEEDS, Case, adapt, as_arrays, natural_cases, on_every_core, warm_up


def compare(cases: tuple[Case, Case]) -> dict[str, Any]:
    """Each model labels the target's features of both precisions."""
    row: dict[str, Any] = {"dataset": cases[0].dataset}
    both = [case.inputs() for case in cases]
    for name, inputs, other in zip(("fp32", "usual"), both, reversed(both), strict=True):
        result = adapt(inputs, warm_up(inputs, cases[0].seed))
        with torch.no_grad():
            moved = result.classifier.model.eval()(other.target.rows.data).argmax(1).numpy()
        row[f"fitted in {name}"] = result.metrics["accuracy"]
        row[f"{name}, moved"] = 100 * np.mean(moved == result.labels)
        row[f"{name}, same labels"] = 100 * np.mean(moved == result.predictions)
    return row


def _target(case: Case) -> np.ndarray:
    return as_arrays(case.inputs().target)[0]


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    exact, usual = (natural_cases(scratch / p, options, precision=p) for p in ("fp32", "auto"))
    pairs = [
        (replace(first, seed=seed), second)
        for first, second in zip(exact, usual, strict=True)
        if not np.array_equal(_target(first), _target(second))
        for seed in SEEDS
    ]
    if not pairs:
        yield "not measured: these features are in fp32 on this machine"
        return
    runs = pd.DataFrame(on_every_core(compare, pairs))
    yield f"in %\n{runs.groupby('dataset', sort=False).mean().round(1).to_string()}"
