"""What users wait for once a study is built. Starts from a copy of the store, if there is one."""

import json
import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.fixtures import copy_project, write_photos
from benchmarks.measure import command

EXP_RUN = ["dvc", "exp", "run", "-S"]


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    store, (image,) = scratch / "store", write_photos(scratch / "photo", 1, (500, 375))
    if (usual := Path(os.environ["S3DALC_STORE"])).exists():
        shutil.copytree(usual, store, symlinks=True)
    datasets = {"digits": "auto"} | ({"pacs": options.pacs} if options.pacs else {})
    projects = {
        name: copy_project(scratch / name, dataset=name, data_path=path)
        for name, path in datasets.items()
    }
    for project in projects.values():
        command(["dvc", "repro"], project, store)
    _forget_other_runs(store, list(projects.values()))
    for name, project in projects.items():
        (project / "mlflow.db").unlink()
        python, model = [sys.executable, "-m"], min(project.glob("artifacts/models/*/*plus-seed0"))
        waits: dict[str, list[Any]] = {
            "logging every run, with their files, to a new MLflow database": [
                *python,
                "stages.track",
            ],
            "dvc repro with nothing to do": ["dvc", "repro"],
            "the report": ["dvc", "repro", "--force", "--single-item", "report"],
            "predict on one image": [*python, "s3dalc", "predict", model, image, "--out", "x.csv"],
            "dvc exp run -S tau=0.7": [*EXP_RUN, "tau=0.7"],
            "the same, without the studies": [*EXP_RUN, "tau=0.65", "-S", "studies=[]"],
        }
        for wait, arguments in waits.items():
            yield f"{name}, {wait}: {command(arguments, project, store)}"


def _forget_other_runs(store: Path, projects: list[Path]) -> None:
    """Or an earlier experiment with the same τ would leave nothing to train."""
    results = [json.loads((p / "artifacts/results.json").read_bytes()) for p in projects]
    for stored in (store / "runs").iterdir():
        if not any(stored.name in result["runs"] for result in results):
            shutil.rmtree(stored)
