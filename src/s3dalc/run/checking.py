"""What a person should look at."""

from pathlib import Path
from typing import Any

import numpy as np

from s3dalc.core.sheets import ANSWER, write_items
from s3dalc.run import runfiles
from s3dalc.run.labels import named
from s3dalc.run.result import Result

SAMPLE_SIZE = 100  # its interval is within 10 points either way
STRANGERS_WORTH = 0.4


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
