"""Work out which warm-ups and runs are due, and train them, side by side where that pays."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from s3dalc import keys
from s3dalc.errors import say
from s3dalc.methods import THRESHOLD_SETTINGS
from s3dalc.startup import collect_less_often
from s3dalc.store import find_entry, key_of
from s3dalc.study.artifacts import Artifacts, run_slot, warmup_slot
from s3dalc.study.plan import Plan, Run
from s3dalc.study.tracking import Tracker

MAX_MEMBERS = 13
MAX_STACKED_VALUES = 2**27  # members × target rows × neck width, held at each round's end
LONG_RUN_STEPS = 5000
WORKER_BYTES = 1_500_000_000  # on a target of DomainNet's size


@dataclass(frozen=True)
class Runner:
    artifacts: Artifacts
    image_root: Path | None
    tracker: Tracker
    device: str
    workers: int | None
    ranks: int

    def train(self, job: str, stacks: Sequence[list[Run]], title: str = "Training") -> None:
        """`job` is module:function, so that only the processes that train import torch."""
        if not stacks:
            return
        say(f"Device: {self.device}.")
        from joblib import Parallel, delayed
        from tqdm import tqdm

        light = self.device == "cpu" and stacks[0][0].settings.trainable == "none"
        workers = min(len(stacks), self.workers or (workers_that_fit() if light else 1))
        if self.ranks > 1:
            self._train_together(job, stacks)
            return
        pool = Parallel(workers, return_as="generator_unordered", batch_size=1)
        with tqdm(total=sum(map(len, stacks)), desc=title, unit="run", mininterval=2) as bar:
            for done in pool(delayed(self._train_one)(job, runs) for runs in stacks):
                bar.update(done)

    def _train_together(self, job: str, stacks: Sequence[list[Run]]) -> None:
        from s3dalc import distributed

        with distributed.process_group(_inputs(self.artifacts, self.image_root).hardware.device):
            distributed.barrier()  # every rank has listed the same work before any is stored
            for runs in stacks:
                self._train_one(job, runs)
            distributed.barrier()

    def _train_one(self, job: str, runs: list[Run]) -> int:
        collect_less_often()
        module, _, function = job.partition(":")
        settings = runs[0].settings
        steps = max(settings.warmup_steps, settings.adapt_steps)
        is_long = settings.trainable != "none" or steps >= LONG_RUN_STEPS
        live = self.tracker.log_progress if is_long else None
        train = getattr(import_module(f"s3dalc.study.{module}"), function)
        train(runs, _inputs(self.artifacts, self.image_root), live)
        return len(runs)


def workers_that_fit() -> int:
    from joblib import cpu_count
    from psutil import virtual_memory

    return max(1, min(cpu_count(), virtual_memory().available // WORKER_BYTES))


@cache
def _inputs(artifacts: Artifacts, image_root: Path | None) -> Any:
    from s3dalc.study.inputs import Inputs

    return Inputs(artifacts, image_root)


def due_warmups(plan: Plan) -> list[list[Run]]:
    first_users = {run.warmup_key: run for run in reversed(plan.runs())}
    due = [[run] for key, run in sorted(first_users.items()) if not find_entry(warmup_slot(key))]
    say(f"{len(due)} of {len(first_users)} warm-ups are due.")
    return due


def due_runs(plan: Plan, manifest: dict[str, Any]) -> list[list[Run]]:
    """In stacks that can train as one model, the largest first."""
    runs = plan.runs()
    due = [run for run in runs if not find_entry(run_slot(run.key))]
    say(f"{len(due)} of {len(runs)} runs are due.")
    groups = defaultdict(list)
    for run in due:
        groups[_stack_key(run)].append(run)
    stacks = []
    for group in groups.values():
        values = manifest["domains"][group[0].target]["items"] * group[0].settings.neck_width
        size = max(1, min(MAX_MEMBERS, MAX_STACKED_VALUES // values))
        stacks += [group[start : start + size] for start in range(0, len(group), size)]
    return sorted(stacks, key=len, reverse=True)


def _stack_key(run: Run) -> str:
    settings = run.settings
    same_batches = settings.target_batches == "all" and settings.round_steps != "epoch"
    simple = settings.trainable == "none" and settings.neck == "simple"
    if not (settings.method == "s3dalc" and same_batches and simple):
        return run.key
    used = keys.run_settings(settings)
    shared = {k: v for k, v in used.items() if k not in THRESHOLD_SETTINGS or k == "prior"}
    return key_of(run.warmup_key, run.target, run.shift, shared)
