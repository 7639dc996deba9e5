"""The items that a run's page shows, each with its picture, name, label and confidence."""

import io
import os
from collections import Counter
from itertools import takewhile
from typing import Any

import numpy as np
from PIL import Image

from s3dalc.core.hardware import cores, map_ahead
from s3dalc.data.images import UnreadableError, load_pixels
from s3dalc.data.rows import evenly_spaced
from s3dalc.report.pages import data_uri
from s3dalc.run.checking import review_order
from s3dalc.run.labels import named
from s3dalc.run.result import Result

TO_CHECK, PER_GROUP, CHANGED, PER_END = 30, 12, 12, 4
MAX_GALLERY_CLASSES = 400
THUMBNAIL_SIDE = 80

Shown = list[dict[str, Any]]


class Examples:
    def __init__(self, fit: Result) -> None:
        self.fit, self.spec = fit, fit.classifier.backbone.spec
        self.labels = named(fit.predictions, np.array(fit.classifier.classes, object))
        self.folder = _shared_folder(fit.paths)

    def to_check(self) -> Shown:
        rows = review_order(self.fit)[:TO_CHECK]
        return self._shown(rows[~self.fit.is_corrected[rows]])

    def strangers(self) -> Shown:
        groups = (np.flatnonzero(self.fit.groups == n + 1) for n in range(self.fit.groups.max()))
        return [{"size": len(g), "examples": self._shown(_spread(g, PER_GROUP))} for g in groups]

    def changed(self) -> Shown:
        before, classes = self.fit.warmup_predictions, self.fit.classifier.classes
        rows = _spread(np.flatnonzero(before != self.fit.predictions), CHANGED)
        pairs = zip(rows, self._shown(rows), strict=True)
        return [item | {"before": classes[before[row]]} for row, item in pairs]

    def gallery(self) -> Shown:
        """Each class's most and least confident items."""
        predictions, shown = self.fit.predictions, []
        for number, _ in sorted(Counter(predictions.tolist()).most_common(MAX_GALLERY_CLASSES)):
            rows = np.flatnonzero(predictions == number)
            ranked = rows[np.argsort(-self.fit.confidence[rows], kind="stable")]
            most = min(PER_END, (len(ranked) + 1) // 2)
            ends = {"most": ranked[:most], "least": ranked[most:][-PER_END:]}
            shown.append(
                {"name": self.labels[rows[0]]} | {k: self._shown(v) for k, v in ends.items()}
            )
        return shown

    def _shown(self, rows: np.ndarray) -> Shown:
        return list(map_ahead(self._example, rows.tolist(), cores() if self.spec else 0))

    def _example(self, row: int) -> dict[str, Any]:
        path = self.fit.paths[row]
        return {
            "path": path,
            "name": path.removeprefix(self.folder),
            "label": self.labels[row],
            "confidence": self.fit.confidence[row],
            "image": _thumbnail(path, self.spec.bit_depth) if self.spec else None,
            "before": None,
        }


def _shared_folder(paths: list[str]) -> str:
    """As the paths spell it, with its last separator."""
    first, last = (path.split(os.sep)[:-1] for path in (min(paths), max(paths)))
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
    return "".join(name + os.sep for name, _ in shared)


def _spread(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[evenly_spaced(max(1, len(rows)), most)]


def _thumbnail(path: str, bit_depth: int | None) -> str | None:
    try:
        return embedded(load_pixels(path, THUMBNAIL_SIDE, bit_depth), "jpeg")
    except UnreadableError:  # it has gone since it was encoded
        return None


def embedded(pixels: np.ndarray, kind: str) -> str:
    content = io.BytesIO()
    Image.fromarray(pixels).save(content, kind)
    return data_uri(content.getvalue(), kind)
