"""What users wait for once Digits is built. Starts from a copy of the store, if there is one."""

import os
import shutil
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from benchmarks.fixtures import copy_project, write_photos
from benchmarks.measure import command


def run(scratch: Path, options: Namespace) -> Iterator[str]:
    project, store = copy_project(scratch / "project"), scratch / "store"
    if (usual := Path(os.environ["S3DALC_STORE"])).exists():
        shutil.copytree(usual, store, symlinks=True)
    command(["dvc", "repro"], project, store)
    (project / "mlflow.db").unlink()
    (image,) = write_photos(scratch / "photo", 1, (500, 375))
    python, model = [sys.executable, "-m"], "artifacts/models/mnist/s3dalc_plus-seed0"
    waits = {
        "logging 96 runs to a new MLflow database": [*python, "stages.track"],
        "dvc repro with nothing to do": ["dvc", "repro"],
        "the report": ["dvc", "repro", "--force", "--single-item", "report"],
        "predict on one image": [*python, "s3dalc", "predict", model, image, "--out", "x.csv"],
        "s3dalc --help": [*python, "s3dalc", "--help"],
        "dvc exp run -S tau=0.7": ["dvc", "exp", "run", "-S", "tau=0.7"],
    }
    for name, arguments in waits.items():
        yield f"{name}: {command(arguments, project, store)}"
