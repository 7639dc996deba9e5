"""Collect finished runs from the store into the stage's outputs."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from s3dalc import keys, runfiles, sheets
from s3dalc.files import read_json, write_json
from s3dalc.spec import BackboneSpec, describe_backbone
from s3dalc.store import require_entry
from s3dalc.study.artifacts import Artifacts, projection_slot, run_slot, warmup_slot
from s3dalc.study.plan import MAIN_METHODS, Plan, Run
from s3dalc.study.targets import known_classes, labelled_domains


def publish_warmups(plan: Plan, artifacts: Artifacts) -> None:
    artifacts.warmups.mkdir(parents=True, exist_ok=True)
    for key in {run.warmup_key for run in plan.runs()}:
        shutil.copyfile(require_entry(warmup_slot(key)), artifacts.warmup_file(key))


def describe_run(run: Run) -> dict[str, Any]:
    settings = keys.run_settings(run.settings)
    return {"key": run.key, "target": run.target, "sources": run.sources, "settings": settings}


def projected_runs(plan: Plan, manifest: Mapping[str, Any]) -> list[Run]:
    """The main methods' runs on the first labelled target and seed."""
    first: dict[str, Run] = {}
    for row, run in plan.cells if "tsne" in plan.studies else []:
        if row in MAIN_METHODS and run.target in labelled_domains(manifest):
            first.setdefault(row, run)
    return list(first.values())


def publish_results(plan: Plan, projected: list[Run], artifacts: Artifacts) -> None:
    runs = {
        run.key: describe_run(run) | read_json(require_entry(run_slot(run.key)) / "result.json")
        for run in plan.runs()
    }
    cells = [{"row": row, "run": run.key} for row, run in plan.cells]
    projections = [
        {"method": run.settings.method, "domain": run.target}
        | read_json(require_entry(projection_slot(run.key)))
        for run in projected
    ]
    results = {"studies": plan.studies, "cells": cells, "runs": runs, "projections": projections}
    write_json(artifacts.results, results, indent=None)


def publish_model(
    run: Run, manifest: Mapping[str, Any], artifacts: Artifacts, meant_for: Artifacts
) -> None:
    """A folder that `s3dalc predict` opens, with the target's predictions."""
    name = Path(run.target, f"{run.settings.method}-seed{run.settings.seed}")
    folder, stored = artifacts.models / name, require_entry(run_slot(run.key))
    described = read_json(stored / runfiles.DESCRIPTION)
    if spec := read_json(artifacts.features)["backbone"]:
        described["backbone"] = describe_backbone(BackboneSpec(**spec), meant_for.models / name)
    write_json(folder / runfiles.DESCRIPTION, described)
    shutil.copyfile(stored / runfiles.WEIGHTS, folder / runfiles.WEIGHTS)
    paths = read_json(artifacts.domain_file(run.target, ".json"))["paths"]
    classes = known_classes(run.target, manifest)
    with np.load(stored / "predictions.npz") as predicted:
        sheets.write_predictions(folder / runfiles.PREDICTIONS, paths, classes, **predicted)
