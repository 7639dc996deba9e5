"""Algorithm 1 of the paper: a warm-up on the sources, then adaptation to the target."""

import copy
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import nn

from s3dalc.config.settings import Settings
from s3dalc.core import distributed
from s3dalc.core.errors import InputError
from s3dalc.core.hardware import Hardware, cores, torch_threads
from s3dalc.data.rows import in_given_order
from s3dalc.learning.checkpoint import Checkpoint
from s3dalc.learning.loop import Observer, Phase, train
from s3dalc.learning.method import Method, Round
from s3dalc.learning.model import Model, Shape
from s3dalc.learning.registry import method_class
from s3dalc.learning.scaling import Standardise
from s3dalc.learning.stack import Stack, unstack
from s3dalc.learning.task import Source, Task
from s3dalc.learning.trust.assessment import Assessment, assess
from s3dalc.learning.voting.survey import Survey, shared

WARMUP_ROUNDS = 10  # only to record the loss
ROWS_TO_CENTRE_ON = {"frozen": 4096, "fine-tuned": 128}  # per source


def new_model(
    settings: Settings, task: Task, top: nn.Sequential, width: int, hardware: Hardware
) -> Model:
    heads = method_class(settings.method).heads or len(task.sources)
    shape = Shape(width, settings.neck, settings.neck_width, heads, task.classes)
    with hardware.seeded(settings.seed):
        return Model(shape, top, hardware, settings).with_dropout(settings.dropout)


def warm_up(
    model: Model,
    task: Task,
    settings: Settings,
    checkpoint: Checkpoint,
    observe: Observer | None = None,
) -> list[Round]:
    """Section 3.1. Of the chosen method, only its layout of heads matters here."""
    if settings.batch_size < 2 * distributed.world_size():
        raise InputError(f"batch_size is {settings.batch_size}; each process needs at least 2.")
    with _training(model, settings):
        if len(model.top) and not settings.tune_warmup:
            # The gradients of random heads would spoil the backbone, and its features are cheap.
            task = replace(task, sources=[_features(model, source) for source in task.sources])
            settings = replace(settings, trainable="none", compile=False)
        if isinstance(model.standardise, Standardise):
            most = ROWS_TO_CENTRE_ON["frozen" if settings.trainable == "none" else "fine-tuned"]
            samples = [source.rows.sample(most) for source in task.sources]
            features = [model.map_rows(model.backbone_output, rows) for rows in samples]
            model.standardise.measure(torch.cat(features), task.same_units)
        method = Method(model, task, settings)
        method.reads_target, method.shared_heads = False, method_class(settings.method).shared_heads
        steps = settings.warmup_steps
        phase = Phase("Warm-up", steps, math.ceil(steps / WARMUP_ROUNDS), 1.0, labels_target=False)
        rounds = train(method, phase, checkpoint, observe)
        model.moments = method.optimiser.moments_of(model) if settings.keep_optimiser else {}
        return rounds


@contextmanager
def surveying_meanwhile(model: Model, task: Task) -> Iterator[None]:
    """A survey of frozen features needs no warm-up. `model` must not be one that is trained."""
    has_spare_core = cores() > 1 and distributed.world_size() == 1
    if len(model.top) or model.hardware.device.type != "cpu" or not has_spare_core:
        yield
        return
    survey = shared(Survey, model, task)
    with _training(model, model.settings), ThreadPoolExecutor(1) as thread:
        done = thread.submit(lambda: survey.first)
        try:
            yield
            done.result()
        except BaseException:
            survey.is_cancelled = True
            raise


def _features(model: Model, source: Source) -> Source:
    return Source(in_given_order(model.map_rows(model.backbone_output, source.rows)), source.labels)


def adapt(
    model: Model,
    task: Task,
    runs: Sequence[Settings],
    checkpoint: Checkpoint,
    observe: Callable[[list[list[Round]]], None] = lambda _: None,
) -> list[tuple[Model, list[Round]]]:
    """Go on from a warmed-up model. Several runs train as one `Stack`."""
    settings, kind = runs[0], method_class(runs[0].method)
    steps = 0 if settings.method == "warmup" else settings.adapt_steps
    phase = Phase("Adaptation", steps, settings.round_steps, settings.adapt_lr_factor)
    phase = replace(phase, score_steps=settings.score_steps)

    if isinstance(settings.round_steps, int):
        _settle_within(model.top, settings.round_steps)

    def apart(rounds: list[Round]) -> list[list[Round]]:
        return [unstack(rounds, run) for run in range(len(runs))] if len(runs) > 1 else [rounds]

    with _training(model, settings):
        if len(runs) == 1:
            methods = [kind(model.becoming(kind.network, settings), task, settings)]
        else:
            methods = [kind(copy.deepcopy(model), task, run) for run in runs]
        trained = Stack(methods) if len(runs) > 1 else methods[0]
        rounds = train(trained, phase, checkpoint, lambda rounds: observe(apart(rounds)))
    return list(zip((method.model for method in methods), apart(rounds), strict=True))


def _settle_within(backbone: nn.Module, steps: int) -> None:
    """Batch norm starts with the statistics of other data, and each round labels by them."""
    for norm in backbone.modules():
        if isinstance(norm, nn.BatchNorm2d) and norm.momentum:
            norm.momentum = max(norm.momentum, min(0.5, 3 / steps))


def judge(model: Model, task: Task, settings: Settings) -> Assessment:
    with _training(model, settings):
        return assess(model, task)


@contextmanager
def _training(model: Model, settings: Settings) -> Iterator[None]:
    """Steps on cached features are too small to share. One thread also repeats on any machine."""
    tuned, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    # With the model's own seed, a method's networks would start as copies of the neck.
    seed = settings.seed + 2**31
    threads, hardware = cores() if len(model.top) else 1, model.hardware
    try:
        with torch_threads(threads), hardware.seeded(seed), hardware.without_tf32():
            yield
    finally:
        torch.backends.cudnn.benchmark = tuned
