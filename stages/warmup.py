"""Train on the sources alone, once for each task, seed and layout of heads."""

from s3dalc.study.experiment import Experiment
from s3dalc.study.results import publish_warmups
from s3dalc.study.runner import due_warmups
from stages.common import ARTIFACTS, is_first_rank, run_stage, spread_over_ranks
from stages.planning import plan_and_runner


def warmup(experiment: Experiment) -> None:
    spread_over_ranks("stages.warmup", experiment)
    plan, runner = plan_and_runner(experiment)
    runner.train("jobs:train_warmup", due_warmups(plan))
    if is_first_rank():
        publish_warmups(plan, ARTIFACTS)


if __name__ == "__main__":
    run_stage(warmup)
