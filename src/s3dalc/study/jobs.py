"""Train a warm-up, or a stack of runs, and put the result in the store."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from s3dalc import distributed, equations, evaluation, keys
from s3dalc.classifier import Classifier
from s3dalc.evaluation import Record, rounded
from s3dalc.extractor import Extractor
from s3dalc.files import write_json
from s3dalc.saving import save_classifier
from s3dalc.store import key_of, new_entry
from s3dalc.study.artifacts import run_slot, warmup_slot
from s3dalc.study.inputs import Answers, Inputs
from s3dalc.study.plan import Run
from s3dalc.study.targets import known_classes
from s3dalc.task import Task
from s3dalc.tensorfile import load_tensors, save_tensors
from s3dalc.training.checkpoint import Checkpoint, Round
from s3dalc.training.phases import adapt, require_room, warm_up

Live = Callable[[Run, dict[str, Any]], None] | None  # told a run's curves so far


def train_warmup(runs: Sequence[Run], inputs: Inputs, live: Live) -> None:
    run = runs[0]
    task, _ = inputs.task(run)
    model, checkpoint = inputs.new_model(run, task), Checkpoint.named(run.warmup_key, run.settings)

    def curve(rounds: list[Round]) -> list[dict[str, float]]:
        return evaluation.curves(evaluation.member_records(rounds), np.empty(0))

    observe = (lambda rounds: live(run, {"warmup_curve": curve(rounds)})) if live else None
    rounds = warm_up(model, task, run.settings, checkpoint, observe)
    if not distributed.rank():
        with new_entry(warmup_slot(run.warmup_key)) as file:
            save_tensors(file, model.state_dict(), curve(rounds))
    checkpoint.discard()


def train_runs(runs: Sequence[Run], inputs: Inputs, live: Live) -> None:
    """The runs share a warm-up and their batches, and train as members of one model."""
    task, answers = inputs.task(runs[0])
    require_room(runs[0].settings.method, len(task.target), task.classes)
    model = inputs.new_model(runs[0], task)
    state, warmup_curve = load_tensors(inputs.artifacts.warmup_file(runs[0].warmup_key))
    model.load_state_dict(state)

    def observe(rounds: list[Round]) -> None:
        for member, run in enumerate(runs if live else []):
            records = evaluation.member_records(rounds, member)
            curve = evaluation.curves(records, answers.target, answers.holdout)
            live(run, {"warmup_curve": warmup_curve, "curve": curve})  # type: ignore[misc]

    checkpoint = Checkpoint.named(key_of([run.key for run in runs]), runs[0].settings)
    model, rounds = adapt(model, task, [run.settings for run in runs], checkpoint, observe)
    if distributed.rank():
        return
    for member, run in enumerate(runs):
        records = evaluation.member_records(rounds, member)
        result = _result(run, task, answers, records)
        with new_entry(run_slot(run.key)) as folder:
            write_json(folder / "result.json", result | {"warmup_curve": warmup_curve}, indent=None)
            if run.keeps_model:
                used, label_type = keys.run_settings(run.settings), inputs.index["label_type"]
                classes = known_classes(run.target, inputs.manifest)
                extractor = Extractor(inputs.spec, None, model.top)
                classifier = Classifier(model.member(member), extractor, classes, used, label_type)
                save_classifier(classifier, folder, folder)
                back = task.target.order.argsort().numpy()
                numbers, confidence = (records[-1][n][back] for n in ("predictions", "confidence"))
                np.savez(folder / "predictions.npz", numbers=numbers, confidence=confidence)
    checkpoint.discard()


def _result(run: Run, task: Task, answers: Answers, records: Sequence[Record]) -> dict[str, Any]:
    last, curve = records[-1], evaluation.curves(records, answers.target, answers.holdout)
    if answers.holdout is None:
        scores = evaluation.scores(last["predictions"], last["confidence"], answers.target)
    else:
        held_out = last["holdout_predictions"], last["holdout_confidence"]
        scores = evaluation.scores(*held_out, answers.holdout)
    if scores:
        scores["oracle_accuracy"] = evaluation.oracle_accuracy(curve)
    counted = {
        "true": answers.target,
        "predicted": last["predictions"],
        "pseudo_labels": last["pseudo_labels"],
    }
    result = {
        "scores": scores,
        "curve": curve,
        "counts": {k: evaluation.class_counts(v, task.classes) for k, v in counted.items()},
    }
    if run.settings.method == "s3dalc":
        result["first_round"] = _first_thresholds(run, task, records[0]["predictions"])
    return result


def _first_thresholds(run: Run, task: Task, predictions: np.ndarray) -> dict[str, Any]:
    """The paper's Figure 2: V/G after the warm-up, and δ under each Φ."""
    settings = run.settings
    prior = equations.source_prior(task.class_counts(), settings.prior == "pooled")
    predicted = equations.predicted_distribution(torch.from_numpy(predictions), task.classes)
    values = {
        phi: equations.label_confidences(predicted, prior, settings.tau, phi, settings.tukey_lambda)
        for phi in ("fence", "max")
    }
    return {
        name: rounded(v.numpy()) for name, v in (values | {"ratios": predicted / prior}).items()
    }
