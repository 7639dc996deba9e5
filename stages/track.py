"""Log new runs to MLflow and copy the report to reports/.

It always runs, because a stage that DVC restores from its run cache does not execute.
"""

from pathlib import Path

from s3dalc.files import read_json
from s3dalc.methods import METHODS
from s3dalc.report.shelf import report_folder, shelve
from s3dalc.study.experiment import Experiment
from s3dalc.study.tracking import Tracker
from stages import WORKSPACE
from stages.common import ARTIFACTS, run_stage


def track(experiment: Experiment) -> None:
    manifest, results = read_json(ARTIFACTS.manifest), read_json(ARTIFACTS.results)
    folder = report_folder(Path("reports"), experiment, manifest)
    shelve(ARTIFACTS.report, folder)
    runs = [results["runs"][cell["run"]] for cell in results["cells"] if cell["row"] in METHODS]
    logged = Tracker(WORKSPACE, manifest, read_json(ARTIFACTS.features)).log(runs)
    print(f"Logged {logged} new runs to MLflow (make ui). The report is {folder / 'README.md'}")


if __name__ == "__main__":
    run_stage(track)
