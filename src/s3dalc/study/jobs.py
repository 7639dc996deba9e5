"""Train a warm-up, or a stack of runs, on the packed features, and store the result."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import torch

from s3dalc.backbones.backbone import Backbone, Encoded, load_backbone
from s3dalc.backbones.index import FeatureIndex
from s3dalc.backbones.packed import unpack
from s3dalc.config.artifacts import Artifacts
from s3dalc.config.datasets import HOLDOUT
from s3dalc.core import distributed
from s3dalc.core.errors import InputError
from s3dalc.core.files import write_json
from s3dalc.core.hardware import Hardware
from s3dalc.core.store import key_of, new_entry, recall, remember, require_entry, slot_for
from s3dalc.core.tensorfile import load_tensors, save_tensors
from s3dalc.data.catalogue.manifest import Manifest
from s3dalc.learning import equations
from s3dalc.run import evaluation
from s3dalc.run.evaluation import Curve, rounded
from s3dalc.run.inputs import Inputs
from s3dalc.run.result import Result
from s3dalc.run.training import Training, require_feasible
from s3dalc.study.plan import StudyRun
from s3dalc.study.results import RECORD
from s3dalc.study.shifts import shifted_rows

LONG_RUN_STEPS = 5000
MOMENTS = "(Adam)."  # before their names in a warm-up's file

_unpacked = cache(unpack)  # each process maps a domain once
_latest: dict[str, Inputs] = {}  # so that runs on one task share its survey


@dataclass(frozen=True)
class Jobs:
    artifacts: Artifacts
    manifest: Manifest
    features: FeatureIndex
    hardware: Hardware  # this host's, whichever made the features
    image_root: Path | None
    log_progress: Callable[[dict[str, Any]], None]  # told a long run's record after each round

    def inputs(self, run: StudyRun) -> Inputs:
        def domain(name: str) -> Encoded:
            packed = _unpacked(self.artifacts.features, name, self.image_root)
            return packed.renumbered(self.manifest.classes, classes)

        classes, index = self.manifest.known_classes(run.target), self.features
        target, holdout = domain(run.target), None
        if run.shift:
            target = target.keep(shifted_rows(target.labels, run.shift, run.settings.seed))
        elif self.manifest.holdouts:
            holdout = domain(HOLDOUT.format(run.target))
        backbone = Backbone(index.backbone)  # a frozen network has done its work
        if run.settings.trainable != "none":
            backbone = load_backbone(index.backbone, run.settings.trainable, self.hardware)
        sources, how = list(map(domain, run.sources)), (backbone, index.width, self.hardware)
        return Inputs(sources, target, classes, *how, index.label_type, holdout=holdout)

    def _shared_inputs(self, run: StudyRun) -> Inputs:
        if run.settings.trainable != "none":
            return self.inputs(run)
        key = key_of(run.sources_key, run.target_key, run.shift and run.settings.seed)
        if key not in _latest:
            _latest.clear()
            _latest[key] = replace(self.inputs(run), key=key)
        return _latest[key]

    def warm_up(self, runs: Sequence[StudyRun]) -> None:
        training = self._training(runs, lambda curve: {"warmup_curve": curve})
        model, curve, seconds = training.warm_up()
        if not distributed.rank():
            remember(slot_for("seconds", runs[0].warmup_key), seconds)
            with new_entry(slot_for("warmups", runs[0].warmup_key)) as file:
                moments = {MOMENTS + name: tensor for name, tensor in model.moments.items()}
                save_tensors(file, model.state_dict() | moments, curve)
        training.finish()

    def adapt(self, runs: Sequence[StudyRun]) -> None:
        first = runs[0]
        state, warmup = load_tensors(require_entry(slot_for("warmups", first.warmup_key)))
        training = self._training(runs, lambda curve: {"warmup_curve": warmup, "curve": curve})
        inputs = training.inputs
        require_feasible(first.settings, len(inputs.target.rows), inputs.classes)
        model = inputs.new_model(first.settings)
        kept = [name for name in state if name.startswith(MOMENTS)]
        model.moments = {name.removeprefix(MOMENTS): state.pop(name) for name in kept}
        model.load_state_dict(state)
        results = training.adapt(model)
        if distributed.rank():
            return
        before = recall(slot_for("seconds", first.warmup_key)) or 0
        for run, result in zip(runs, results, strict=True):
            # Times are kept apart, so that the same run always gives the same files.
            remember(slot_for("seconds", run.key), before + result.seconds / len(runs))
            record = run.describe() | _record(run, inputs, result) | {"warmup_curve": warmup}
            with new_entry(slot_for("runs", run.key)) as folder:
                write_json(folder / RECORD, record, indent=None)
                if run.keeps_model:
                    result.save(folder, folder)
        training.finish()

    def _training(self, runs: Sequence[StudyRun], named: Callable[[Curve], Any]) -> Training:
        if replace(runs[0]).key != runs[0].key:  # the copy hashes the code that this process has
            raise InputError("the source code changed during training. Run the command again.")
        settings = runs[0].settings
        training = Training(self._shared_inputs(runs[0]), runs, judges=runs[0].keeps_model)
        steps = max(settings.warmup_steps, settings.adapt_steps)
        if settings.trainable == "none" and steps < LONG_RUN_STEPS:
            return training

        def watch(run: Any, curve: Curve) -> None:
            self.log_progress(run.describe() | named(curve))

        return replace(training, watch=watch)


def _record(run: StudyRun, inputs: Inputs, result: Result) -> dict[str, Any]:
    oracle = {}
    if result.scores:
        best = evaluation.oracle_accuracy(result.curve, run.settings.score_steps)
        oracle = {"oracle_accuracy": best}
    counted = {
        "true": result.labels,
        "predicted": result.predictions,
        "pseudo_labels": result.pseudo_labels,
    }
    counts = {name: evaluation.class_counts(v, len(inputs.classes)) for name, v in counted.items()}
    estimate = {name: v for name, v in result.metrics.items() if name == "estimated_accuracy"}
    scores = result.scores | oracle | estimate
    record = {"scores": scores, "curve": result.curve, "counts": counts}
    if "rehearsal" in result.metrics:
        record["rehearsal"] = result.metrics["rehearsal"]
    if run.settings.method == "s3dalc":
        record["first_round"] = _first_thresholds(run.settings, inputs, result)
    return record


def _first_thresholds(settings: Any, inputs: Inputs, result: Result) -> dict[str, Any]:
    """The paper's Figure 2: V/G after the warm-up, and δ under each Φ."""
    prior = equations.source_prior(inputs.task.class_counts(), settings.prior == "pooled")
    shares = equations.predicted_distribution(torch.tensor(result.warmup_predictions), len(prior))
    values = {
        phi: equations.label_confidences(shares, prior, settings.tau, phi, settings.tukey_lambda)
        for phi in ("fence", "max")
    }
    return {name: rounded(v.numpy()) for name, v in (values | {"ratios": shares / prior}).items()}
