"""A finished run: its classifier, its labels for the target, and how they score."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from s3dalc.config.settings import Settings
from s3dalc.core.files import write_json
from s3dalc.core.sheets import write_predictions
from s3dalc.data.classes import UNLABELLED
from s3dalc.learning.equations import source_prior
from s3dalc.learning.method import Round
from s3dalc.learning.model import Model
from s3dalc.learning.registry import method_class
from s3dalc.run import evaluation, runfiles
from s3dalc.run.classifier import Classifier
from s3dalc.run.evaluation import Curve, percent, rounded
from s3dalc.run.inputs import Inputs
from s3dalc.run.saving import save_classifier


@dataclass(frozen=True)
class Result:
    """`paths` and the arrays have an entry for each target item, in the order that was given."""

    classifier: Classifier
    paths: list[str]
    predictions: np.ndarray
    confidence: np.ndarray
    warmup_predictions: np.ndarray
    pseudo_labels: np.ndarray
    labels: np.ndarray
    scores: dict[str, float]
    metrics: dict[str, Any]  # the scores, and all else that metrics.json holds
    curve: Curve
    seconds: float

    def save(self, scratch: Path, folder: Path) -> None:
        """The files are written in `scratch`, and are meant for `folder`."""
        save_classifier(self.classifier, scratch, folder)
        predicted = self.classifier.classes, self.predictions, self.confidence
        write_predictions(scratch / runfiles.PREDICTIONS, self.paths, *predicted)
        write_json(scratch / runfiles.METRICS, self.metrics)


def adaptation_curve(inputs: Inputs, settings: Settings, rounds: list[Round]) -> Curve:
    held_out = inputs.holdout.labels if inputs.holdout else None
    return evaluation.curve_of(rounds, inputs.target.labels, held_out, _heads(inputs, settings))


def result_of(inputs: Inputs, settings: Settings, model: Model, rounds: list[Round]) -> Result:
    def by_class(values: np.ndarray) -> dict[str, float]:
        return dict(zip(inputs.classes, rounded(values), strict=True))

    before = rounds[0]["predictions"].numpy()
    last = {name: tensor.numpy() for name, tensor in rounds[-1].items()}
    scored, part = (inputs.holdout, "holdout_") if inputs.holdout else (inputs.target, "")
    scores = evaluation.scores(last[f"{part}predictions"], last[f"{part}confidence"], scored.labels)
    curve = adaptation_curve(inputs, settings, rounds)
    counts = np.bincount(last["predictions"], minlength=len(inputs.classes))
    weights = dict(zip(_heads(inputs, settings), rounded(last["source_weights"]), strict=False))
    names = [source.name for source in inputs.sorted_sources]
    spec, used = inputs.backbone.spec, settings.of_run()
    findings = {
        "warmup_accuracy": curve[0].get("accuracy"),
        "mean_confidence": percent(last["confidence"]),
        "changed_by_adaptation": percent(before != last["predictions"]),
        "scored_items": int((scored.labels != UNLABELLED).sum()) or None,
        "items": {domain.name: len(domain.rows) for domain in (*inputs.sources, inputs.target)},
        "source_weights": {s.name: weights[s.name] for s in inputs.sources} if weights else None,
        "estimated_class_shares": by_class(counts / counts.sum()),
        "source_class_shares": by_class(source_prior(inputs.task.class_counts()).numpy()),
        "thresholds": by_class(last["thresholds"]) if "thresholds" in last else None,
        **method_class(settings.method).findings(rounds[-1], names),
        "settings": used,
    }
    metrics = {"method": settings.method, "backbone": spec.title if spec else None, **scores}
    metrics |= {name: value for name, value in findings.items() if value is not None}

    places, back = inputs.target.rows.order.sort()
    by_row = last["predictions"], last["confidence"], before, last["pseudo_labels"]
    predictions, confidence, before, pseudo_labels = (rows[back.numpy()] for rows in by_row)
    return Result(
        Classifier(model, inputs.backbone, inputs.classes, used, inputs.label_type, inputs.columns),
        [inputs.target.paths[place] for place in places.tolist()],
        *(predictions, confidence, before, pseudo_labels, inputs.target.labels[back.numpy()]),
        *(scores, metrics, curve, float(last["seconds"])),
    )


def _heads(inputs: Inputs, settings: Settings) -> list[str]:
    """The heads' names, if each belongs to a source."""
    return [] if method_class(settings.method).heads else [s.name for s in inputs.sorted_sources]
