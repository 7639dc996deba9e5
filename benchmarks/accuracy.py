"""The default method beside its peers, on the same features: every target, natural and shifted."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers import PEERS, POOLED, Peers
from benchmarks.suite import (
    HELD_OUT,
    SEEDS,
    Case,
    adapt,
    as_arrays,
    natural_cases,
    on_every_core,
    warm_up,
    with_shifts,
)

OURS = "S³DA-LC+"
COLUMNS = [*PEERS, "warm-up", OURS]


def score_target(natural: Case) -> list[dict[str, Any]]:
    peers, rows = Peers(list(map(as_arrays, natural.inputs().sources))), []
    by_target: dict[tuple[str | None, int], dict[str, float]] = {}
    warmed_up = {seed: warm_up(natural.inputs(), seed) for seed in SEEDS}
    for case in (case for seed in SEEDS for case in with_shifts(natural, seed)):
        inputs = case.inputs()
        x, y = as_arrays(inputs.target)
        if (drawn := (case.shift, case.seed if case.shift else 0)) not in by_target:
            by_target[drawn] = {
                peer: 100 * np.mean(got == y) for peer, got in peers.label(x).items()
            }
        metrics = adapt(inputs, warmed_up[case.seed]).metrics
        ours = {"warm-up": metrics["warmup_accuracy"], OURS: metrics["accuracy"]}
        where = {"dataset": case.dataset, "target": inputs.target.name, "shift": case.shift or ""}
        rows.append(where | by_target[drawn] | ours | {"chosen": metrics["rehearsal"]["chosen"]})
    return rows


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    scored = on_every_core(score_target, natural_cases(scratch, options))
    runs = pd.DataFrame([row for rows in scored for row in rows])
    natural = runs[runs["shift"] == ""]
    for name, part in {"natural": natural, "shifted": runs[runs["shift"] != ""]}.items():
        yield f"{name}\n{summary(part).round(1).to_string()}"
    tasks = runs[runs.dataset != "digits"].groupby(["dataset", "target", "shift"])[COLUMNS].mean()
    behind = tasks[tasks[OURS] < tasks[POOLED] - 5][[POOLED, OURS]].round(1)
    yield f"{len(behind)} of {len(tasks)} tasks are over 5 points below {POOLED}\n{behind}"
    spreads = natural.groupby(["dataset", "target"])[OURS].std().groupby("dataset").max()
    yield f"the largest deviation over seeds: {spreads.round(1).to_dict()}"
    yield f"what led the vote\n{pd.crosstab(natural.dataset, natural.chosen).to_string()}"


def summary(runs: pd.DataFrame) -> pd.DataFrame:
    """Each dataset's best peer is picked with its labels. Digits is left out of the means."""
    table = runs.groupby("dataset", sort=False)[COLUMNS].mean()
    table["lead"] = table[OURS] - table[list(PEERS)].max(axis=1)
    real = table.drop("digits")
    held_out = real.index.isin(HELD_OUT)
    for name, part in {
        "tuned on": real[~held_out],
        "held out": real[held_out],
        "all": real,
    }.items():
        table.loc[f"mean, {name}"] = part.mean()
    return table
