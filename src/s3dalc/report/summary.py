"""The few numbers that `dvc metrics`, `dvc plots` and `dvc exp show` display."""

from pathlib import Path

import numpy as np

from s3dalc.files import write_json
from s3dalc.report.outcomes import Outcomes
from s3dalc.sheets import write_csv


def write_summary(outcomes: Outcomes, methods: tuple[str, ...], metrics: Path, plots: Path) -> None:
    scored = methods if outcomes.targets else ()
    write_json(metrics, {m: round(float(outcomes.score(m).mean()), 2) for m in scored})
    by_target, by_round = [], []
    for method in scored:
        means = outcomes.score(method).mean(1)
        by_target += [
            (f"{t}: {method}", f"{m:.2f}") for t, m in zip(outcomes.targets, means, strict=True)
        ]
    if adapted := next((method for method in ("s3dalc", *scored) if method in scored), None):
        curves = [run["curve"] for t in outcomes.targets for run in outcomes.runs[adapted, t]]
        for number, points in enumerate(zip(*curves, strict=False)):
            values = (np.mean([p[name] for p in points]) for name in ("accuracy", "selection_rate"))
            by_round.append((number, *(f"{value:.2f}" for value in values)))
    write_csv(plots / "targets.csv", [("target", "accuracy"), *by_target])
    write_csv(plots / "rounds.csv", [("round", "accuracy", "selection_rate"), *by_round])
