"""What a person's answers say about the accuracy. It needs no torch, so `score` is quick."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from s3dalc.core.errors import InputError
from s3dalc.core.files import read_json
from s3dalc.data.answers import read_answers
from s3dalc.data.classes import label_numbers
from s3dalc.data.lists import labels_of, read_entries
from s3dalc.run import runfiles

Z_95 = 1.96


def score_run(folder: Path, given: Any) -> dict[str, Any]:
    if not runfiles.is_metrics(folder / runfiles.METRICS):
        raise InputError(f"{folder} holds no run. Give a folder that `s3dalc fit` wrote.")
    entries = read_entries(file := folder / runfiles.PREDICTIONS)[0]
    metrics = read_json(folder / runfiles.METRICS)
    classes, corrected = list(metrics["estimated_class_shares"]), metrics.get("corrections", {})
    predicted = label_numbers(labels_of(file, entries), classes)
    return score_answers(given, [entry.name for entry in entries], predicted, classes, corrected)


def score_answers(
    given: Any,
    paths: Sequence[str],
    predicted: np.ndarray,
    classes: list[str],
    corrected: Collection[str],
) -> dict[str, Any]:
    told = set(map(Path, corrected))
    answers = read_answers(given, paths, classes)
    if not (rows := [row for row in answers if Path(paths[row]) not in told]):
        raise InputError("every answer is a correction that was trained on. Label sample.csv.")
    return with_interval(predicted[rows] == label_numbers([answers[r] for r in rows], classes))


def with_interval(hits: np.ndarray) -> dict[str, Any]:
    """The accuracy in percent, and Wilson's 95% interval."""
    count, share = len(hits), float(hits.mean())
    centre = (count * share + Z_95**2 / 2) / (count + Z_95**2)
    reach = Z_95 * math.sqrt(count * share * (1 - share) + Z_95**2 / 4) / (count + Z_95**2)
    interval = [round(100 * bound, 4) for bound in (max(0, centre - reach), centre + reach)]
    return {"accuracy": round(100 * share, 4), "interval": interval, "items": count}


def describe_score(score: dict[str, Any]) -> str:
    low, high = score["interval"]
    return (
        f"{score['accuracy']:.1f}% of {score['items']:,} labelled items are right "
        f"(95% interval: {low:.1f} to {high:.1f}%)"
    )
