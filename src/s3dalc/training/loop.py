"""The training loop, for the warm-up and every method, frozen or fine-tuned, on any device."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec

import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel
from tqdm import tqdm

from s3dalc import distributed
from s3dalc.equations import adaptation_loss
from s3dalc.errors import InputError, say
from s3dalc.methods.base import Method
from s3dalc.task import Task
from s3dalc.tensorfile import nest
from s3dalc.training.batches import Batch, draw_batches
from s3dalc.training.checkpoint import Checkpoint, Progress, Round
from s3dalc.training.optimiser import Adam

COMPILE_FROM_STEPS = 5000  # compiling takes a minute or two

Observer = Callable[[list[Round]], None]


@dataclass(frozen=True)
class Phase:
    name: str
    steps: int
    round_steps: int | str
    lr_factor: float


def train(
    method: Method, task: Task, phase: Phase, checkpoint: Checkpoint, observe: Observer | None
) -> list[Round]:
    """Train `method.model` in place. Returns a record from before each round and after the last."""
    settings, device = method.settings, method.model.hardware.device
    take_step, optimiser = prepare_steps(method.to(device), phase)
    losses = torch.zeros(2, len(method.members), device=device)  # summed over the round
    state = {"losses": losses, **method.state_dict(), **nest("adam.", optimiser.tensors())}
    progress = checkpoint.restore(state)
    distributed.barrier()
    if progress.step:
        say(f"{phase.name}: going on from the checkpoint at step {progress.step}.")
    quiet = distributed.rank() > 0
    with tqdm(None, phase.name, phase.steps, leave=False, mininterval=1, delay=10, unit="step",
              initial=progress.step, disable=quiet) as bar:  # fmt: skip
        while True:
            if progress.step == progress.round_end:
                progress.rounds.append(_end_round(method, task, phase, progress, losses))
                if observe and not quiet:
                    observe(progress.rounds)
                if progress.step == phase.steps:
                    return progress.rounds
                progress.round_start = progress.step
                progress.round_end = min(phase.steps, progress.step + _round_steps(method, phase))
            method.train()
            for batch in draw_batches(
                task.sources if method.reads_sources else [],
                task.target if method.reads_target else None,
                method.target_draws(),
                seed=(settings.seed, method.reads_target, progress.round_start),
                shape=(progress.round_end - progress.round_start, settings.batch_size),
                skip=progress.step - progress.round_start,
                device=device,
            ):
                losses += take_step(batch)
                progress.step += 1
                bar.update()
                if checkpoint.is_due():
                    _require_finite(method, losses, progress.step)
                    checkpoint.save(state, progress)
                elif progress.step == phase.steps:
                    _require_finite(method, losses, progress.step)
                    checkpoint.save_end(state, progress)


def prepare_steps(method: Method, phase: Phase) -> tuple[Callable[[Batch], Tensor], Adam]:
    """A function that takes one step and returns its losses, and the optimiser that it uses."""
    settings = method.settings
    top = list(method.model.top.parameters())
    in_top = set(map(id, top))
    rest = [p for p in method.parameters() if p.requires_grad and id(p) not in in_top]
    rates = [(top, phase.lr_factor * settings.backbone_lr), (rest, phase.lr_factor * settings.lr)]
    optimiser = Adam(rates, settings.weight_decay)

    forward: Callable[[Batch], tuple[Tensor, Tensor]] = method
    if distributed.world_size() > 1:
        forward = DistributedDataParallel(method, broadcast_buffers=False)
    on_gpu = method.model.hardware.device.type == "cuda"
    if on_gpu:
        torch.backends.cudnn.benchmark = True
    pays = on_gpu and bool(top) and phase.steps >= COMPILE_FROM_STEPS
    if on_gpu and not find_spec("triton"):  # as on Windows
        if settings.compile:
            raise InputError("compiling for a GPU needs Triton. Install it, or set compile=false.")
        pays = False
    if pays if settings.compile is None else settings.compile:
        forward = torch.compile(forward, dynamic=False)

    # DDP averages over ranks, whose shares of a batch may differ in size.
    mine = distributed.my_share(settings.batch_size)
    scale = (mine.stop - mine.start) * distributed.world_size() / settings.batch_size

    def take_step(batch: Batch) -> Tensor:
        on_target, on_sources = forward(batch)
        (scale * adaptation_loss(on_target, on_sources).sum()).backward()
        optimiser.step()
        return torch.stack([on_target.detach(), on_sources.detach()])

    return take_step, optimiser


@torch.no_grad()
def _end_round(
    method: Method, task: Task, phase: Phase, progress: Progress, losses: Tensor
) -> Round:
    model, steps = method.model, progress.step - progress.round_start
    record = {"step": torch.full([len(method.members)], progress.step)}
    # Batch norm's statistics are each rank's own; all must label the target with the same ones.
    distributed.copy_from_first([losses, *model.buffers()])
    _require_finite(method, losses, progress.step)
    if steps:
        record |= {"target_loss": losses[0] / steps, "source_loss": losses[1] / steps}
        losses.zero_()
    if method.reads_target:
        target = model.view(task.target)
        record |= method.refresh(target)
        record |= {"pseudo_labels": method.pseudo_labels, "source_weights": model.source_weights}
        if progress.step == phase.steps:
            record["confidence"] = target.top()[0]
        if task.holdout is not None:
            held_out = model.view(task.holdout).top()
            record["holdout_confidence"], record["holdout_predictions"] = held_out
    return {name: tensor.to("cpu", copy=True) for name, tensor in record.items()}


def _round_steps(method: Method, phase: Phase) -> int:
    """The authors' epoch is one pass over the drawn rows for each of their augmentations."""
    if isinstance(phase.round_steps, int):
        return phase.round_steps
    draws, settings = method.target_draws(), method.settings
    rows = int(draws.sum()) if draws is not None and draws.any() else method.pseudo_labels.shape[1]
    return -(-rows * max(1, len(method.augment.kinds)) // settings.batch_size)


def _require_finite(method: Method, losses: Tensor, step: int) -> None:
    if not torch.stack([t.sum() for t in (losses, *method.parameters())]).isfinite().all():
        raise InputError(
            f"the loss is not finite by step {step}, so training stopped. Lower lr or backbone_lr."
        )
