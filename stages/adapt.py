"""Adapt to each target with each method, and score the last model."""

from dataclasses import replace

from s3dalc.files import read_json
from s3dalc.store import find_entry
from s3dalc.study.artifacts import Artifacts, projection_slot
from s3dalc.study.experiment import Experiment
from s3dalc.study.results import projected_runs, publish_model, publish_results
from s3dalc.study.runner import due_runs
from stages import WORKSPACE
from stages.common import ARTIFACTS, is_first_rank, run_stage, spread_over_ranks
from stages.planning import plan_and_runner


def adapt(experiment: Experiment) -> None:
    spread_over_ranks("stages.adapt", experiment)
    plan, runner = plan_and_runner(experiment)
    manifest = read_json(ARTIFACTS.manifest)
    runner.train("jobs:train_runs", due_runs(plan, manifest))
    if not is_first_rank():
        return
    projected = projected_runs(plan, manifest)
    due = [[run] for run in projected if not find_entry(projection_slot(run.key))]
    replace(runner, ranks=1).train("projection:project", due, "t-SNE")
    publish_results(plan, projected, ARTIFACTS)
    for row, run in plan.cells:
        if row in experiment.grid.methods:
            publish_model(run, manifest, ARTIFACTS, Artifacts(WORKSPACE / "artifacts"))


if __name__ == "__main__":
    run_stage(adapt)
