"""Adapt to each target with each method, and score the last model."""

from s3dalc.config.artifacts import Artifacts
from s3dalc.config.experiment import Experiment
from s3dalc.core import distributed
from s3dalc.study.results import publish_results
from s3dalc.study.runner import project_runs, train_runs
from stages import WORKSPACE
from stages.common import ARTIFACTS, run_stage
from stages.planning import planned


def adapt(experiment: Experiment) -> None:
    with planned("stages.adapt", experiment) as (plan, jobs):
        train_runs(plan, jobs)
        project_runs(plan, jobs)
        if not distributed.rank():
            publish_results(plan, ARTIFACTS, meant_for=Artifacts(WORKSPACE / "artifacts"))


if __name__ == "__main__":
    run_stage(adapt)
