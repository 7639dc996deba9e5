"""The page that `s3dalc fit` leaves. It is useful without target labels."""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from s3dalc.data.classes import UNKNOWN_NAME
from s3dalc.data.reading import Domains
from s3dalc.learning.registry import method_title
from s3dalc.report.check import notes
from s3dalc.report.examples import Examples, embedded
from s3dalc.report.pages import write_page
from s3dalc.run.advice import advise, cautions, describe_estimate
from s3dalc.run.result import Result

MAX_MATRIX_CLASSES = 70  # above this, the confusion matrix is a picture
MAX_PICTURE_CLASSES = 2000


def write_run_page(given: Domains, fit: Result, file: Path) -> None:
    examples = Examples(fit)
    write_page(
        file,
        "run.html",
        given=given,
        metrics=fit.metrics,
        method=method_title(fit.metrics["method"]),
        advice=advise(fit.metrics),
        estimate=describe_estimate(fit.metrics),
        cautions=list(cautions(fit.metrics)),
        notes=list(notes(given)),
        folder=examples.folder,
        to_check=examples.to_check(),
        strangers=examples.strangers(),
        classes=_class_rows(fit),
        changes=_commonest_pairs(fit.warmup_predictions, fit.predictions, given.classes),
        changed=examples.changed(),
        gallery=examples.gallery(),
        confusion=_confusion(fit) if given.target.labelled else None,
    )


def _class_rows(fit: Result) -> list[dict[str, Any]]:
    names, metrics = fit.classifier.classes, fit.metrics
    before = np.bincount(fit.warmup_predictions, minlength=len(names))
    known = fit.predictions >= 0
    after = np.bincount(fit.predictions[known], minlength=len(names))
    confidence = np.bincount(fit.predictions[known], fit.confidence[known], len(names))
    return [
        {
            "name": name,
            "source_share": metrics["source_class_shares"][name],
            "share": metrics["estimated_class_shares"][name],
            "threshold": metrics.get("thresholds", {}).get(name),
            "before": before[n],
            "after": after[n],
            "confidence": confidence[n] / after[n] if after[n] else None,
        }
        for n, name in enumerate(names)
    ]


def _commonest_pairs(first: np.ndarray, second: np.ndarray, names: list[str]) -> list[Any]:
    differ = (first != second) & (first >= 0)
    pairs = Counter(zip(first[differ].tolist(), second[differ].tolist(), strict=True))
    return [
        (names[a], names[b] if b >= 0 else UNKNOWN_NAME, count)
        for (a, b), count in pairs.most_common(10)
    ]


def _confusion(fit: Result) -> dict[str, Any]:
    names, known = fit.classifier.classes, (fit.labels >= 0) & (fit.predictions >= 0)
    confusion: dict[str, Any] = {"pairs": _commonest_pairs(fit.labels, fit.predictions, names)}
    if len(names) <= MAX_PICTURE_CLASSES:
        matrix = np.zeros((len(names), len(names)), dtype=int)
        np.add.at(matrix, (fit.labels[known], fit.predictions[known]), 1)
        shares = matrix / matrix.sum(1, keepdims=True).clip(1)
        if len(names) <= MAX_MATRIX_CLASSES:
            confusion |= {"counts": matrix.tolist(), "shares": shares.round(2).tolist()}
        else:
            confusion["picture"] = embedded((255 * (1 - shares**0.5)).astype(np.uint8), "png")
    return confusion
