"""Collect finished runs from the store into the stage's outputs."""

import shutil
from collections.abc import Mapping
from typing import Any

import numpy as np

from s3dalc import keys, runfiles
from s3dalc.store import read_json, write_json
from s3dalc.study.artifacts import Artifacts, stored_projection, stored_run, stored_warmup
from s3dalc.study.plan import MAIN_METHODS, Plan, Run
from s3dalc.study.targets import known_classes, labelled_domains


def publish_warmups(plan: Plan, artifacts: Artifacts) -> None:
    artifacts.warmups.mkdir(parents=True, exist_ok=True)
    for file in {stored_warmup(run.warmup_key) for run in plan.runs()}:
        shutil.copyfile(file, artifacts.warmups / file.name)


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
        run.key: describe_run(run) | read_json(stored_run(run.key) / "result.json")
        for run in plan.runs()
    }
    cells = [{"row": row, "run": run.key} for row, run in plan.cells]
    projections = [
        {"method": run.settings.method, "domain": run.target}
        | read_json(stored_projection(run.key))
        for run in projected
    ]
    results = {"studies": plan.studies, "cells": cells, "runs": runs, "projections": projections}
    write_json(artifacts.results, results, indent=None)


def publish_model(run: Run, manifest: Mapping[str, Any], artifacts: Artifacts) -> None:
    """A folder that `s3dalc predict` opens, with the target's predictions."""
    folder = artifacts.models / run.target / f"{run.settings.method}-seed{run.settings.seed}"
    folder.mkdir(parents=True, exist_ok=True)
    for name in (runfiles.WEIGHTS, runfiles.DESCRIPTION):
        shutil.copyfile(stored_run(run.key) / name, folder / name)
    paths = read_json(artifacts.domain_file(run.target, ".json"))["paths"]
    classes = known_classes(run.target, manifest)
    with np.load(stored_run(run.key) / "predictions.npz") as predicted:
        runfiles.write_predictions(folder / runfiles.PREDICTIONS, paths, classes, **predicted)
