"""The page that `s3dalc fit` leaves. It is useful without target labels."""

import io
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from s3dalc.core.hardware import cores, map_ahead
from s3dalc.data.images import UnreadableError, load_pixels
from s3dalc.data.reading import Domains
from s3dalc.learning.registry import method_title
from s3dalc.report.check import notes
from s3dalc.report.pages import data_uri, write_page
from s3dalc.run.result import Result

EXAMPLES_PER_END = 4
MAX_GALLERY_CLASSES = 400
MAX_MATRIX_CLASSES = 70  # above this, the confusion matrix is a picture
MAX_PICTURE_CLASSES = 2000
THUMBNAIL_SIDE = 80


def write_run_page(given: Domains, fit: Result, file: Path) -> None:
    write_page(
        file,
        "run.html",
        given=given,
        metrics=fit.metrics,
        method=method_title(fit.metrics["method"]),
        notes=list(notes(given)),
        classes=_class_rows(fit),
        changes=_commonest_pairs(fit.warmup_predictions, fit.predictions, given.classes),
        gallery=_gallery(fit),
        confusion=_confusion(fit) if given.target.labelled else None,
    )


def _class_rows(fit: Result) -> list[dict[str, Any]]:
    names, metrics = fit.classifier.classes, fit.metrics
    before = np.bincount(fit.warmup_predictions, minlength=len(names))
    after = np.bincount(fit.predictions, minlength=len(names))
    confidence = np.bincount(fit.predictions, fit.confidence, len(names))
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
    return [(names[a], names[b], count) for (a, b), count in pairs.most_common(10)]


def _gallery(fit: Result) -> list[dict[str, Any]]:
    spec = fit.classifier.backbone.spec

    def example(row: int) -> dict[str, Any]:
        path = fit.paths[row]
        image = _thumbnail(path, spec.bit_depth) if spec else None
        return {"path": Path(path).name, "confidence": fit.confidence[row], "image": image}

    def examples(number: int) -> dict[str, Any]:
        rows = np.flatnonzero(fit.predictions == number)
        ranked = rows[np.argsort(-fit.confidence[rows], kind="stable")]
        most = min(EXAMPLES_PER_END, (len(ranked) + 1) // 2)
        return {
            "name": fit.classifier.classes[number],
            "most": [example(row) for row in ranked[:most]],
            "least": [example(row) for row in ranked[most:][-EXAMPLES_PER_END:]],
        }

    commonest = Counter(fit.predictions.tolist()).most_common(MAX_GALLERY_CLASSES)
    return list(map_ahead(examples, sorted(number for number, _ in commonest), cores()))


def _thumbnail(path: str, bit_depth: int | None) -> str | None:
    try:
        return _embedded(load_pixels(path, THUMBNAIL_SIDE, bit_depth), "jpeg")
    except UnreadableError:  # it has gone since it was encoded
        return None


def _embedded(pixels: np.ndarray, kind: str) -> str:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind)
    return data_uri(content.getvalue(), kind)


def _confusion(fit: Result) -> dict[str, Any]:
    names, known = fit.classifier.classes, fit.labels >= 0
    confusion: dict[str, Any] = {"pairs": _commonest_pairs(fit.labels, fit.predictions, names)}
    if len(names) <= MAX_PICTURE_CLASSES:
        matrix = np.zeros((len(names), len(names)), dtype=int)
        np.add.at(matrix, (fit.labels[known], fit.predictions[known]), 1)
        shares = matrix / matrix.sum(1, keepdims=True).clip(1)
        if len(names) <= MAX_MATRIX_CLASSES:
            confusion |= {"counts": matrix.tolist(), "shares": shares.round(2).tolist()}
        else:
            confusion["picture"] = _embedded((255 * (1 - shares**0.5)).astype(np.uint8), "png")
    return confusion
