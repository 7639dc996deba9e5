"""What a person should look at, and what their answers say about the accuracy."""

import math
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from s3dalc.core.errors import InputError
from s3dalc.core.files import read_json
from s3dalc.core.sheets import ANSWER, write_items
from s3dalc.data.answers import read_answers
from s3dalc.data.classes import label_numbers
from s3dalc.data.lists import labels_of, read_entries
from s3dalc.run import runfiles
from s3dalc.run.labels import named
from s3dalc.run.result import Result

SAMPLE_SIZE = 100  # its interval is within 10 points either way
STRANGERS_WORTH = 0.4
Z_95 = 1.96


def review(fit: Result) -> dict[str, list[Any]]:
    """The columns of review.csv. The corrected items come last."""
    names, labels = np.array(fit.classifier.classes, object), fit.given
    label, second = named(labels.numbers, names).T
    columns = {
        "path": np.array(fit.paths, object),
        ANSWER: np.where(fit.is_corrected, label, ""),
        "label": label,
        "confidence": labels.confidence[:, 0],
        "label_2": second,
        "confidence_2": labels.confidence[:, 1],
        "label_before": named(fit.warmup_predictions, names),
        "chance_unknown": labels.stranger,
        "group": np.where(fit.groups > 0, fit.groups.astype(object), ""),
    }
    order = review_order(fit)
    return {name: column[order].tolist() for name, column in columns.items()}


def review_order(fit: Result) -> np.ndarray:
    """A look at a stranger is worth less than one at a doubtful label, as it settles a group."""
    numbers, confidence, stranger, _ = fit.given
    of_a_class = np.where(numbers[:, 0] >= 0, confidence[:, 0], confidence[:, 1])
    if_known = of_a_class / (1 - stranger).clip(1e-12)
    return np.lexsort([if_known * (1 - STRANGERS_WORTH * stranger), fit.is_corrected])


def sample(fit: Result) -> list[str]:
    """The same items in every fit of one target, so that they need checking only once."""
    shuffled = np.random.default_rng(0).permutation(len(fit.paths))
    return [fit.paths[row] for row in shuffled[~fit.is_corrected[shuffled]][:SAMPLE_SIZE]]


def write_questions(fit: Result, folder: Path) -> None:
    columns, drawn = review(fit), sample(fit)
    write_items(folder / runfiles.REVIEW, columns.pop("path"), columns)
    write_items(folder / runfiles.SAMPLE, drawn, {ANSWER: [""] * len(drawn)})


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
