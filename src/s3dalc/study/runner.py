"""Work out which warm-ups and runs are due, and train them, side by side where that pays."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from tqdm import tqdm

from s3dalc.core import distributed
from s3dalc.core.errors import say
from s3dalc.core.store import find_entry, key_of, slot_for
from s3dalc.learning.registry import method_class
from s3dalc.study.jobs import Jobs
from s3dalc.study.plan import Plan, StudyRun
from s3dalc.study.projection import project
from s3dalc.study.results import stored_run
from s3dalc.study.workers import side_by_side, workers_that_fit

MAX_STACKED_RUNS = 13
MAX_STACKED_VALUES = 2**27  # runs × target rows × neck width, held at each round's end

Job = Callable[[Jobs, Sequence[StudyRun]], None]


def train_warmups(plan: Plan, jobs: Jobs) -> None:
    due = _without_warmup(plan.runs())
    say(f"{len(due)} of {len({run.warmup_key for run in plan.runs()})} warm-ups are due.")
    _work(Jobs.warm_up, due, plan, jobs)


def train_runs(plan: Plan, jobs: Jobs) -> None:
    runs = plan.runs()
    due = [run for run in runs if not stored_run(run.key, run.key in plan.with_models)]
    say(f"{len(due)} of {len(runs)} runs are due.")
    _work(Jobs.warm_up, _without_warmup(due), plan, jobs, "Lost warm-ups")
    _work(Jobs.adapt, _stacks(due, plan), plan, jobs)


def project_runs(plan: Plan, jobs: Jobs) -> None:
    due = [[run] for run in plan.projected() if not find_entry(slot_for("projections", run.key))]
    _work(project, due, plan, jobs, "t-SNE")


def _without_warmup(runs: Sequence[StudyRun]) -> list[list[StudyRun]]:
    one_each = {run.warmup_key: run for run in reversed(runs)}
    return [[run] for key, run in one_each.items() if not find_entry(slot_for("warmups", key))]


def _stacks(runs: Sequence[StudyRun], plan: Plan) -> list[list[StudyRun]]:
    """Runs that can train as one model go together. Those that share a survey come in a row."""
    groups = defaultdict(list)
    for run in runs:
        groups[_stack_key(run)].append(run)
    stacks = []
    for group in groups.values():
        values = plan.manifest.domains[group[0].target]["items"] * group[0].settings.neck_width
        size = max(1, min(MAX_STACKED_RUNS, MAX_STACKED_VALUES // values))
        stacks += [group[start : start + size] for start in range(0, len(group), size)]
    return sorted(stacks, key=lambda runs: (runs[0].target, not runs[0].keeps_model, -len(runs)))


def _stack_key(run: StudyRun) -> str:
    settings = run.settings
    is_plain = settings.trainable == "none" and settings.neck == "simple"
    if (
        not is_plain
        or settings.round_steps == "epoch"
        or settings.score_steps
        or settings.keep_optimiser
    ):
        return run.key
    free = dict.fromkeys(method_class(settings.method).stacks_over(settings))
    return key_of(run.warmup_key, run.target_key, settings.of_run() | free)


def _work(
    job: Job, stacks: list[list[StudyRun]], plan: Plan, jobs: Jobs, title: str = "Training"
) -> None:
    distributed.barrier()  # every rank has listed the same work before any is stored
    if stacks:
        light = replace(jobs.hardware, int8=False).announced().device.type == "cpu"
        light &= stacks[0][0].settings.trainable == "none"
        workers = plan.experiment.grid.workers or (workers_that_fit() if light else 1)
        workers = min(len(stacks), workers) if distributed.world_size() == 1 else 1
        with tqdm(total=sum(map(len, stacks)), desc=title, unit="run", mininterval=2) as bar:
            side_by_side(partial(job, jobs), stacks, workers, lambda runs: bar.update(len(runs)))
    distributed.barrier()
