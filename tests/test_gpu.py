"""Run with `make gpu`. These need neither DVC nor the network."""

import pytest
import torch
from torch.testing import assert_close

from helpers import NO_CHECKPOINT, blobs, warmed_up
from s3dalc.data.reading import read_problem
from s3dalc.extractor import choose_extractor
from s3dalc.fitting import fit
from s3dalc.hardware import pick_hardware
from s3dalc.methods import METHODS
from s3dalc.settings import resolve
from s3dalc.task import Source, Task, in_given_order
from s3dalc.training.batches import draw_batches
from s3dalc.training.loop import Phase, prepare_steps
from s3dalc.training.phases import adapt, method_class, new_model

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
]


@pytest.fixture
def problem(domains):
    return read_problem([domains / "a", domains / "b"], domains / "t", False)


@pytest.mark.parametrize("method", METHODS)
def test_every_method_agrees_with_the_cpu(method):
    labels = []
    for device in ("cpu", "cuda"):
        model, task, settings = warmed_up(blobs(), method=method, device=device)
        labels.append(adapt(model, task, [settings], NO_CHECKPOINT)[1][-1]["predictions"])
    assert (labels[0] == labels[1]).float().mean() > 0.97


@pytest.mark.parametrize("kind", ["resnet", "vit"])
def test_mixed_precision_encoding_agrees_with_the_cpu(problem, quick, weights, kind):
    settings = resolve(quick | {"backbone": weights[kind]})
    exact, fast = (
        choose_extractor(settings, problem.target, hardware).inputs(problem.target)
        for hardware in (pick_hardware("cpu", "fp32"), pick_hardware())
    )
    assert_close(torch.cosine_similarity(exact, fast), torch.ones(24), atol=2e-3, rtol=0)


@pytest.mark.parametrize(
    "given",
    [{"trainable": 1}, {"trainable": "all", "cache_gb": 0}, {"trainable": "all", "compile": True}],
)
def test_fine_tuning(problem, quick, given):
    fitted = fit(problem, resolve(quick | given), pick_hardware())
    assert fitted.classifier.model.heads.weight.is_cuda
    assert fitted.metrics["accuracy"] > 90


def test_a_step_never_waits_for_the_host(problem, quick):
    hardware = pick_hardware()
    settings = resolve(quick | {"recipe": "paper"}).sized([24], 24, 3, 96)
    extractor = choose_extractor(settings, problem.target, hardware)
    pixels = extractor.inputs(problem.target)
    task = Task(
        [Source(in_given_order(pixels), torch.arange(24) % 3)], in_given_order(pixels), 3
    ).to(hardware.device)
    model = new_model(settings, task, extractor.top, extractor.width(problem.target), hardware)
    method = method_class("s3dalc")(model, task, [settings]).to(hardware.device).train()
    take_step, _ = prepare_steps(method, Phase("test", 5, 5, 1))
    batches = draw_batches(task.sources, task.target, None, [0], (5, 8), 0, hardware.device)
    take_step(next(batches))
    torch.cuda.set_sync_debug_mode("error")
    try:
        losses = [take_step(batch) for batch in batches]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert torch.stack(losses).isfinite().all()
