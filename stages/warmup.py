"""Train on the sources alone, once for each task, seed and layout of heads."""

from s3dalc.config.experiment import Experiment
from s3dalc.core import distributed
from s3dalc.study.results import publish_warmups
from s3dalc.study.runner import train_warmups
from stages.common import ARTIFACTS, run_stage
from stages.planning import planned


def warmup(experiment: Experiment) -> None:
    with planned("stages.warmup", experiment) as (plan, jobs):
        train_warmups(plan, jobs)
        if not distributed.rank():
            publish_warmups(plan, ARTIFACTS)


if __name__ == "__main__":
    run_stage(warmup)
