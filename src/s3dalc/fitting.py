"""One fit, from checked data to a classifier and its metrics. For the CLI and the estimator."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from s3dalc import distributed, evaluation, keys
from s3dalc.classifier import Classifier
from s3dalc.data.classes import UNLABELLED, label_numbers, unknown_classes
from s3dalc.data.images import UnreadableError
from s3dalc.data.reading import Problem, scan_problem
from s3dalc.equations import source_prior
from s3dalc.evaluation import Record, rounded
from s3dalc.extractor import Extractor, choose_extractor
from s3dalc.hardware import Hardware
from s3dalc.settings import Settings
from s3dalc.store import key_of, sweep_store
from s3dalc.task import Source, Task, in_content_order
from s3dalc.training.checkpoint import Checkpoint
from s3dalc.training.phases import adapt, new_model, require_room, warm_up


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


def fit(
    problem: Problem,
    settings: Settings,
    hardware: Hardware,
    deliver: Callable[[Fit], None] | None = None,
) -> Fit:
    """If `deliver` fails to write the result, the same fit will finish without training."""
    require_room(settings.method, len(problem.target), len(problem.classes))
    extractor = choose_extractor(settings, problem.target, hardware)
    if extractor.spec or deliver:
        sweep_store()
    cached = extractor.fits_in_cache(problem.domains, settings.cache_gb)
    try:
        task = _task(problem, extractor, cached)
    except UnreadableError:  # a file has changed since the scan
        if distributed.world_size() > 1:  # the other ranks would not come along
            raise
        again = scan_problem(problem.domains, settings.skip_unreadable, settings.bit_depth)
        problem = replace(again, skipped=problem.skipped | again.skipped)
        task = _task(problem, extractor, cached)
    task, target = task.to(hardware.device), task.target
    width = extractor.width(problem.target)
    settings = settings.sized(list(map(len, problem.sources)), len(target), task.classes, width)

    setup = [extractor.key(), hardware.device.type, distributed.world_size()]
    data = key_of(setup, [(source.digests, source.labels) for source in problem.sources])
    warmup_key = keys.warmup_key(settings, data)
    run_key = keys.run_key(settings, warmup_key, problem.target.digests)
    checkpoints = [Checkpoint.named(key, settings, bool(deliver)) for key in (warmup_key, run_key)]
    model = new_model(settings, task, extractor.top, width, hardware)
    warm_up(model, task, settings, checkpoints[0])
    model, rounds = adapt(model, task, [settings], checkpoints[1])

    used, label_type = keys.run_settings(settings), problem.sources[0].label_type
    classifier = Classifier(model, extractor, problem.classes, used, label_type, problem.columns)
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
    fitted = Fit(
        problem, classifier, predictions[back], confidence[back], before[back], labels, metrics
    )
    if deliver and not distributed.rank():
        deliver(fitted)
    for checkpoint in checkpoints:
        checkpoint.discard()
    return fitted


def _task(problem: Problem, extractor: Extractor, cached: bool) -> Task:
    sources = [
        Source.of(
            extractor.inputs(source, cached),
            torch.from_numpy(label_numbers(source.labels, problem.classes)),
            source.digests,
        )
        for source in problem.sources
    ]
    inputs = extractor.inputs(problem.target, cached)
    target = in_content_order(inputs, digests=problem.target.digests)
    return Task(sources, target, len(problem.classes), same_units=extractor.spec is not None)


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
        "scored_items": int((labels != UNLABELLED).sum()) or None,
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
