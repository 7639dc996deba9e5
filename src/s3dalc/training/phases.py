"""Algorithm 1 of the paper: a warm-up on the sources, then adaptation to the target."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from importlib import import_module

import torch
from torch import nn

from s3dalc import distributed
from s3dalc.errors import InputError
from s3dalc.hardware import Hardware, cores, keep_freed_memory, torch_threads
from s3dalc.methods import METHODS
from s3dalc.methods.base import Method
from s3dalc.methods.warmup import WarmUp
from s3dalc.model import Model, Shape
from s3dalc.room import require_memory
from s3dalc.scaling import Standardise
from s3dalc.settings import Settings
from s3dalc.task import Task
from s3dalc.training.checkpoint import Checkpoint, Round
from s3dalc.training.loop import Observer, Phase, train

WARMUP_ROUNDS = 10  # only to record the loss
ROWS_TO_CENTRE_ON = {"frozen": 4096, "fine-tuned": 128}  # per source


def require_room(method: str, rows: int, classes: int) -> None:
    require_memory(
        method_class(method).memory_needed(rows, classes),
        f"{method} on {rows:,} target items and {classes:,} classes",
        "Fit on part of the target and predict the rest, or set method=s3dalc.",
    )


def new_model(
    settings: Settings, task: Task, top: nn.Sequential, width: int, hardware: Hardware
) -> Model:
    heads = METHODS[settings.method].heads or len(task.sources)
    shape = Shape(width, settings.neck, settings.neck_width, heads, task.classes)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        model = Model(shape, top, hardware)
    model.set_dropout(settings.dropout)
    return model


def warm_up(
    model: Model,
    task: Task,
    settings: Settings,
    checkpoint: Checkpoint,
    observe: Observer | None = None,
) -> list[Round]:
    if settings.batch_size < 2 * distributed.world_size():
        raise InputError(f"batch_size is {settings.batch_size}; each process needs at least 2.")
    with _threads_for(model):
        if isinstance(model.standardise, Standardise):
            most = ROWS_TO_CENTRE_ON["fine-tuned" if len(model.top) else "frozen"]
            samples = [source.rows.sample(most) for source in task.sources]
            features = [model.over(rows, model.backbone_output) for rows in samples]
            model.standardise.measure(torch.cat(features), task.same_units)
        steps = settings.warmup_steps
        phase = Phase("Warm-up", steps, -(-steps // WARMUP_ROUNDS), lr_factor=1.0)
        return train(WarmUp(model, task, [settings]), task, phase, checkpoint, observe)


def adapt(
    model: Model,
    task: Task,
    members: Sequence[Settings],
    checkpoint: Checkpoint,
    observe: Observer | None = None,
) -> tuple[Model, list[Round]]:
    """Go on from a warmed-up model, with one member for each of the settings."""
    settings = members[0]
    steps = 0 if settings.method == "warmup" else settings.adapt_steps
    phase = Phase("Adaptation", steps, settings.round_steps, settings.adapt_lr_factor)
    model = model.with_members(len(members))
    with _threads_for(model):
        method = method_class(settings.method)(model, task, members)
        return method.model, train(method, task, phase, checkpoint, observe)


def method_class(name: str) -> type[Method]:
    module, _, class_name = METHODS[name].location.partition(":")
    return getattr(import_module(f"s3dalc.methods.{module}"), class_name)


def _threads_for(model: Model) -> AbstractContextManager[None]:
    """A step on cached features is too small to share, and one thread repeats on any core count."""
    if len(model.top) or model.shape.members > 1:
        keep_freed_memory()
    return torch_threads(cores() if len(model.top) else 1)
