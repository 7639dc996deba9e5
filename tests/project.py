"""A copy of the project, for real DVC and MLflow on tiny data."""

import json
import re
import shutil
import subprocess

import numpy as np
import yaml
from mlflow import MlflowClient

from helpers import ROOT, blobs, environment

TINY = {"seeds": [0], "warmup_steps": 20, "adapt_steps": 10, "round_steps": 5, "workers": 1}
FILES = ("dvc.yaml", "params.yaml", "Makefile", ".gitignore", ".dvcignore", ".dvc/config",
         ".dvc/.gitignore")  # fmt: skip


class Project:
    def __init__(self, folder):
        self.folder, self.variables = folder, {}

    @staticmethod
    def new(folder, **params):
        for name in ("src", "stages", "datasets", ".dvc/plots"):
            shutil.copytree(ROOT / name, folder / name)
        for name in FILES:
            shutil.copy(ROOT / name, folder / name)
        project = Project(folder)
        project.set(**TINY | params)
        project.run("git", "init")
        project.commit()
        return project

    def environment(self):
        outside = ("S3DALC_STORE", "PYTHONPATH", "MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME")
        variables = {k: v for k, v in environment().items() if k not in outside}
        for role in ("AUTHOR", "COMMITTER"):
            variables |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.com"}
        return variables | self.variables

    def run(self, *command, succeeds=True):
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment(), capture_output=True, text=True
        )
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done.stdout + done.stderr

    def commit(self):
        self.run("git", "add", "--all")
        self.run("git", "commit", "--message", "test")

    def set(self, **params):
        file = self.folder / "params.yaml"
        file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | params))

    def edit(self, name, old, new):
        text = self.read(name)
        assert text.count(old) == 1
        (self.folder / name).write_text(text.replace(old, new))

    def read(self, name):
        return (self.folder / name).read_text()

    def json(self, name):
        return json.loads(self.read(name))

    def report(self, output):
        """The folder that a run says it wrote."""
        return self.folder / re.search(r"The report is (.*)/README.md", output)[1]

    def client(self):
        local = f"sqlite:///{self.folder / 'mlflow.db'}"
        return MlflowClient(self.variables.get("MLFLOW_TRACKING_URI", local))

    def tracked(self, kind="run"):
        client = self.client()
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        return client.search_runs(experiments, f"tags.kind = '{kind}'")


def write_arrays(folder, names=None, **shape):
    folder.mkdir()
    for name, (x, y) in zip("abt", blobs(**shape), strict=True):
        np.savez(folder / f"{name}.npz", x=x, y=y if names is None else np.array(names)[y])
    return str(folder)
