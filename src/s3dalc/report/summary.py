"""The few numbers that `dvc metrics`, `dvc plots` and `dvc exp show` display."""

from pathlib import Path

import numpy as np

from s3dalc.core.files import write_json
from s3dalc.core.sheets import write_csv
from s3dalc.report.outcomes import Outcomes


def write_summary(outcomes: Outcomes, methods: tuple[str, ...], metrics: Path, plots: Path) -> None:
    scored = methods if outcomes.targets else ()
    write_json(metrics, {m: round(float(outcomes.score(m).mean()), 2) for m in scored})
    by_target, by_round = [], []
    curves = {
        m: [r["curve"] for t in outcomes.targets for r in outcomes.runs[m, t]] for m in scored
    }
    longest = max((len(curve) for some in curves.values() for curve in some), default=0)
    for method in scored:
        means = zip(outcomes.targets, outcomes.score(method).mean(1), strict=True)
        by_target += [(f"{target}: {method}", f"{mean:.2f}") for target, mean in means]
        for number in range(longest):  # a run that has ended keeps its last value
            points = [curve[min(number, len(curve) - 1)] for curve in curves[method]]
            values = (np.mean([p[name] for p in points]) for name in ("accuracy", "selection_rate"))
            by_round.append((method, number, *(f"{value:.2f}" for value in values)))
    write_csv(plots / "targets.csv", [("target", "accuracy"), *by_target])
    write_csv(plots / "rounds.csv", [("method", "round", "accuracy", "selection_rate"), *by_round])
