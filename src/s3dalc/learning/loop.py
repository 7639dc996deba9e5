"""The training loop, for the warm-up and every method, frozen or fine-tuned, on any device."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor

from s3dalc.core import distributed
from s3dalc.core.errors import InputError, say
from s3dalc.core.process import keep_large_blocks_too
from s3dalc.core.progress import progress_bar
from s3dalc.learning.batches import Batch, load_batches
from s3dalc.learning.checkpoint import Checkpoint, Progress
from s3dalc.learning.method import Method, Round
from s3dalc.learning.optimiser import Adam, Optimiser
from s3dalc.learning.rates import parameter_groups, rate_factor
from s3dalc.learning.view import View

COMPILE_FROM_STEPS = 5000  # compiling takes a minute or two

Observer = Callable[[list[Round]], None]


@dataclass(frozen=True)
class Phase:
    name: str
    steps: int
    round_steps: int | str
    lr_factor: float
    labels_target: bool = True
    score_steps: int | None = None  # the target is also labelled this often, only for the record


def train(
    method: Method, phase: Phase, checkpoint: Checkpoint, observe: Observer | None
) -> list[Round]:
    """Train `method.model` in place. Returns a record of the start, each round and scoring."""
    prepare(method, phase)
    progress = checkpoint.restore(method)
    distributed.barrier()
    if progress.step:
        say(f"{phase.name}: going on from the checkpoint at step {progress.step}.")
    quiet, start = distributed.rank() > 0, time.monotonic() - progress.seconds

    def keep(record: Round) -> None:
        record = {name: tensor.to("cpu", copy=True) for name, tensor in record.items()}
        when = {"step": progress.step, "seconds": time.monotonic() - start}
        progress.rounds.append(record | {name: torch.tensor(v) for name, v in when.items()})
        if observe and not quiet:
            observe(progress.rounds)

    with progress_bar(phase.name, phase.steps, "step", done=progress.step) as bar:
        while True:
            if progress.step == progress.round_end:
                keep(_end_round(method, phase, progress))
                if progress.step == phase.steps:
                    return progress.rounds
                if not progress.step:
                    bar.unpause()  # a vote says nothing of the time that the steps will take
                progress.round_start, progress.losses = progress.step, 0
                progress.round_end = min(phase.steps, progress.step + _round_steps(method, phase))
            method.train()
            for batch in round_batches(method, progress):
                method.optimiser.factor = rate_factor(method.settings, progress.step, phase.steps)
                progress.losses += method.step(batch).detach()
                if progress.step == progress.round_start and batch.inputs.ndim > 2:
                    keep_large_blocks_too()
                progress.step += 1
                bar.update()
                is_scored = phase.score_steps and progress.step % phase.score_steps == 0
                if is_scored and progress.step < progress.round_end:
                    keep(_labels_within_round(method))
                if (is_due := checkpoint.is_due()) or progress.step == phase.steps:
                    _require_finite(method, progress)
                    progress.seconds = time.monotonic() - start
                    (checkpoint.save if is_due else checkpoint.save_end)(method, progress)


def prepare(method: Method, phase: Phase) -> None:
    """Put the method on its device, give it its optimiser, and compile it if that pays."""
    settings, device = method.settings, method.model.hardware.device
    method.to(device)
    own = [value for value in vars(method).values() if isinstance(value, Optimiser)]
    taken = {p for optimiser in own for group in optimiser.param_groups for p in group["params"]}
    free = [p for p in method.parameters() if p.requires_grad and p not in taken]
    groups = parameter_groups(method, free, settings, phase.lr_factor)
    method.optimiser = Adam(groups, settings.weight_decay)
    for name, moment in method.optimiser.moments_of(method.model).items():
        moment.copy_(method.model.moments.get(name, moment))

    pays = device.type == "cuda" and len(method.model.top) > 0 and phase.steps >= COMPILE_FROM_STEPS
    if device.type == "cuda" and not find_spec("triton"):  # as on Windows
        if settings.compile:
            raise InputError("compiling for a GPU needs Triton. Install it, or set compile=false.")
        pays = False
    if pays if settings.compile is None else settings.compile:
        # torch keeps eight variants of a function, and would then run later models uncompiled.
        torch.compiler.reset()
        method.embed = torch.compile(method.embed, dynamic=False)  # type: ignore[method-assign]


def round_batches(method: Method, progress: Progress) -> Iterator[Batch]:
    settings, task = method.settings, method.task
    rng = np.random.default_rng((settings.seed, method.reads_target, progress.round_start))
    return load_batches(
        task.sources if method.reads_sources else [],
        task.target if method.reads_target else None,
        method.draw(rng, (progress.round_end - progress.round_start, settings.batch_size)),
        rng,
        progress.step - progress.round_start,
        method.model.hardware.device,
    )


@torch.no_grad()
def _end_round(method: Method, phase: Phase, progress: Progress) -> Round:
    record = {}
    if steps := progress.step - progress.round_start:
        # Batch norm's statistics are each rank's own, and all must label the target alike.
        distributed.copy_from_first([progress.losses, *method.buffers()])
        _require_finite(method, progress)
        record["target_loss"], record["source_loss"] = progress.losses / steps
    if phase.labels_target:
        is_last = progress.step == phase.steps
        record |= method.eval().end_round(View.of(method.model, method.task.target), is_last)
    return record


@torch.no_grad()
def _labels_within_round(method: Method) -> Round:
    distributed.copy_from_first(list(method.buffers()))
    record = method.eval().completed({}, View.of(method.model, method.task.target), is_last=False)
    method.train()
    return record


def _round_steps(method: Method, phase: Phase) -> int:
    """The authors' epoch is one pass over the drawn rows for each of their augmentations."""
    if isinstance(phase.round_steps, int):
        return phase.round_steps
    rows = len(method.target_pool()) * max(1, len(method.augment.kinds))
    return math.ceil(rows / method.settings.batch_size)


def _require_finite(method: Method, progress: Progress) -> None:
    tensors: list[Tensor] = [progress.losses, *method.parameters()]
    if not torch.stack([tensor.sum() for tensor in tensors]).isfinite().all():
        raise InputError(
            f"the loss is not finite by step {progress.step}, so training stopped. Lower lr or "
            "backbone_lr."
        )
