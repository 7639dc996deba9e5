"""The paper's claims, each judged from the runs."""

from collections.abc import Iterator

import numpy as np
from scipy.special import stdtrit

from s3dalc.report.blocks import Cell, Table
from s3dalc.report.outcomes import Outcomes, pseudo_label_ratios
from s3dalc.study.plan import SWEEP

CONFIDENCE = 0.95


def margin(gains: np.ndarray) -> float:
    """Half the width of the t interval for the mean of paired differences, one per seed."""
    if len(gains) < 2:
        return np.inf
    return stdtrit(len(gains) - 1, (1 + CONFIDENCE) / 2) * gains.std(ddof=1) / len(gains) ** 0.5


def verdict(gains: np.ndarray) -> str:
    if abs(gains.mean()) <= margin(gains):
        return "within noise"
    return "held" if gains.mean() > 0 else "not held"


def claims(outcomes: Outcomes) -> Table:
    rows: list[list[Cell]] = []
    for claim, compared, by_target in _gains(outcomes):
        gains = by_target.mean(0)
        interval = f" ± {margin(gains):.3g}" if len(gains) > 1 else ""
        rows.append([claim, compared, f"{gains.mean():+.3g}{interval}", verdict(gains)])
    return Table("claims", ["Claim", "Measured as", "Difference", "Verdict"], rows)


def _gains(outcomes: Outcomes) -> Iterator[tuple[str, str, np.ndarray]]:
    if not {"warmup", "s3dalc"} <= set(outcomes.rows):
        return
    score, full = outcomes.score, outcomes.score("s3dalc")
    yield "Adaptation helps", "accuracy over the warm-up's", full - score("warmup")
    if "sweeps" in outcomes.studies:
        claim = "Label-specific thresholds beat fixed ones"
        tau, mu = (np.array([score(f"{name}:{v}") for v in SWEEP]) for name in ("tau", "mu"))
        best = mu.mean((1, 2)).argmax()
        yield claim, "accuracy over that of μ = τ, across the sweep", (tau - mu).mean(0)
        yield claim, f"accuracy over that of the best μ ({SWEEP[best]}, an oracle)", full - mu[best]
    if "ablations" in outcomes.studies:
        yield (
            "The fence beats the maximum",
            "accuracy over that of Φ = max",
            full - score("Φ = max"),
        )
        yield "The source weights help", "accuracy over that without w", full - score("without w")
    if "pseudo_labels" in outcomes.studies:
        theirs, ours = (
            outcomes.measure(method, lambda run: float(np.nanvar(pseudo_label_ratios(run))))
            for method in ("simpal", "s3dalc")
        )
        yield "Pseudo-labels are flatter", "variance under SImpAl's", theirs - ours
