"""Encode every image once, up to the backbone's cut."""

from s3dalc.datasets.fetch import fetch
from s3dalc.datasets.layout import read_contents
from s3dalc.study.experiment import Experiment
from s3dalc.study.features import write_features
from stages.common import ARTIFACTS, run_stage, spread_over_ranks


def features(experiment: Experiment) -> None:
    spread_over_ranks("stages.features", experiment)
    settings = experiment.settings()
    folders = fetch(experiment.dataset, experiment.grid.data_path)
    contents = read_contents(
        experiment.dataset, folders, settings.skip_unreadable, settings.bit_depth
    )
    write_features(contents, settings, ARTIFACTS)


if __name__ == "__main__":
    run_stage(features)
