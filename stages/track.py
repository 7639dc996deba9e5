"""Copy the report to reports/, and log new runs to MLflow.

It always runs, because a stage that DVC restores from its run cache does not execute.
"""

import os

from s3dalc.backbones.index import FeatureIndex
from s3dalc.config.experiment import Experiment
from s3dalc.core.errors import printable
from s3dalc.core.files import read_json
from s3dalc.data.catalogue.manifest import Manifest
from s3dalc.report.shelf import report_folder, shelve
from s3dalc.tracking.entries import Entries
from s3dalc.tracking.tracker import Tracker
from stages import CHECKOUT, WORKSPACE
from stages.common import ARTIFACTS, run_stage


def track(experiment: Experiment) -> None:
    manifest, results = Manifest.read(ARTIFACTS.manifest), read_json(ARTIFACTS.results)
    differences = results["differences"]
    if not CHECKOUT.samefile(WORKSPACE):  # a copy may run other code, and must replace no report
        differences = differences | {"exp": os.environ.get("DVC_EXP_NAME", "temp")}
    folder = report_folder(WORKSPACE / "reports", experiment.dataset, manifest.name, differences)
    shelve(ARTIFACTS.report, folder)
    print(printable(f"The report is {folder.relative_to(WORKSPACE) / 'README.md'}"), flush=True)
    entries = Entries(manifest, FeatureIndex.read(ARTIFACTS.features), results["differences"])
    logged = Tracker(WORKSPACE, entries).log_study(results, ARTIFACTS)
    print(f"Logged {logged} new runs and summaries to MLflow. `make ui` shows them.")


if __name__ == "__main__":
    run_stage(track)
