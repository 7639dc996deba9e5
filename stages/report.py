"""Turn the results into tables, figures, and the metrics that DVC shows."""

from pathlib import Path

from s3dalc.files import read_json
from s3dalc.report.outcomes import Outcomes
from s3dalc.report.study import write_report
from s3dalc.report.summary import write_summary
from s3dalc.study.experiment import Experiment
from stages.common import ARTIFACTS, run_stage


def report(experiment: Experiment) -> None:
    inputs = map(read_json, (ARTIFACTS.manifest, ARTIFACTS.features, ARTIFACTS.results))
    outcomes = Outcomes(experiment.dataset, *inputs)
    write_report(outcomes, ARTIFACTS.report)
    write_summary(outcomes, experiment.grid.methods, Path("metrics.json"), Path("plots"))


if __name__ == "__main__":
    run_stage(report)
