"""Turn the results into tables, figures, and the metrics that DVC shows."""

from pathlib import Path

from s3dalc.backbones.index import FeatureIndex
from s3dalc.config.experiment import Experiment
from s3dalc.core.files import read_json
from s3dalc.data.catalogue.manifest import Manifest
from s3dalc.report.outcomes import Outcomes
from s3dalc.report.study import write_report
from s3dalc.report.summary import write_summary
from stages.common import ARTIFACTS, run_stage


def report(experiment: Experiment) -> None:
    manifest, features = Manifest.read(ARTIFACTS.manifest), FeatureIndex.read(ARTIFACTS.features)
    outcomes = Outcomes(experiment.dataset, manifest, features, read_json(ARTIFACTS.results))
    write_report(outcomes, ARTIFACTS.report)
    write_summary(outcomes, experiment.grid.methods, Path("metrics.json"), Path("plots"))


if __name__ == "__main__":
    run_stage(report)
