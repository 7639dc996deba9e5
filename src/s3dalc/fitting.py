"""One fit, from checked data to a classifier and its metrics. For the CLI and the estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from s3dalc import distributed, evaluation, keys
from s3dalc.classifier import Classifier
from s3dalc.data.classes import label_numbers, unknown_classes
from s3dalc.data.reading import Problem
from s3dalc.equations import source_prior
from s3dalc.evaluation import Record, rounded
from s3dalc.extractor import choose_extractor
from s3dalc.hardware import Hardware
from s3dalc.settings import Settings
from s3dalc.store import key_of
from s3dalc.task import Source, Task, in_content_order
from s3dalc.training.checkpoint import Checkpoint
from s3dalc.training.phases import adapt, new_model, warm_up


@dataclass(frozen=True)
class Fit:
    """The arrays have one entry per target item, in the order that the items were given."""

    problem: Problem
    classifier: Classifier
    predictions: np.ndarray
    confidence: np.ndarray
    warmup_predictions: np.ndarray
    labels: np.ndarray
    metrics: dict[str, Any]


def fit(problem: Problem, settings: Settings, hardware: Hardware) -> Fit:
    extractor = choose_extractor(settings, problem.target, hardware)
    cached = extractor.fits_in_cache(problem.domains, settings.cache_gb)
    sources = [
        Source.of(
            extractor.inputs(source, cached),
            torch.from_numpy(label_numbers(source.labels, problem.classes)),
        )
        for source in problem.sources
    ]
    target = in_content_order(extractor.inputs(problem.target, cached))
    task = Task(sources, target, len(problem.classes)).to(hardware.device)
    width = extractor.width(problem.target)
    settings = settings.sized(list(map(len, problem.sources)), len(target), task.classes, width)

    setup = [extractor.key(), hardware.device.type, distributed.world_size()]
    data = key_of(setup, [(source.digests, source.labels) for source in problem.sources])
    warmup_key = keys.warmup_key(settings, data)
    run_key = keys.run_key(settings, warmup_key, problem.target.digests)
    checkpoints = [Checkpoint.named(key, settings) for key in (warmup_key, run_key)]
    model = new_model(settings, task, extractor.top, width, hardware)
    warm_up(model, task, settings, checkpoints[0])
    model, rounds = adapt(model, task, [settings], checkpoints[1])
    for checkpoint in checkpoints:
        checkpoint.discard()

    label_types = {source.label_type for source in problem.sources}
    label_type = label_types.pop() if len(label_types) == 1 else "str"
    used = keys.run_settings(settings)
    classifier = Classifier(model, extractor, problem.classes, used, label_type)
    records = evaluation.member_records(rounds)
    predictions, confidence = records[-1]["predictions"], records[-1]["confidence"]
    labels = label_numbers(problem.target.labels, problem.classes)
    order = target.order.numpy()
    metrics = {
        "method": settings.method,
        "backbone": extractor.spec.title if extractor.spec else None,
        **evaluation.scores(predictions, confidence, labels[order]),
        **_findings(problem, task, records, labels[order]),
        "settings": used,
    }
    back = order.argsort()
    before = records[0]["predictions"]
    return Fit(
        problem, classifier, predictions[back], confidence[back], before[back], labels, metrics
    )


def _findings(
    problem: Problem,
    task: Task,
    records: Sequence[Record],
    labels: np.ndarray,
) -> dict[str, Any]:
    def by_class(values: np.ndarray) -> dict[str, float]:
        return dict(zip(problem.classes, rounded(values), strict=True))

    first, last = records[0], records[-1]
    counts = np.array(evaluation.class_counts(last["predictions"], task.classes))
    weights = rounded(last["source_weights"])
    names = [source.name for source in problem.sources]
    found = {
        "warmup_accuracy": evaluation.accuracy(first["predictions"], labels),
        "mean_confidence": evaluation.percent(last["confidence"]),
        "changed_by_adaptation": evaluation.percent(first["predictions"] != last["predictions"]),
        "items": {domain.name: len(domain) for domain in problem.domains},
        "source_weights": dict(zip(names, weights, strict=True))
        if len(names) == len(weights)
        else None,
        "estimated_class_shares": by_class(counts / counts.sum()),
        "source_class_shares": by_class(source_prior(task.class_counts()).numpy()),
        "thresholds": by_class(last["thresholds"]) if "thresholds" in last else None,
        "unknown_classes": unknown_classes(problem.target.labels, problem.classes),
        "shared_items": problem.shared,
        "skipped": problem.skipped,
    }
    return {name: value for name, value in found.items() if value is not None}
