"""A frozen network that OpenVINO has compiled for this CPU. It runs without timm or its weights."""

from typing import Any

import torch
from torch import Tensor

from s3dalc.backbones.runtime import core, ov
from s3dalc.core.hardware import cores


def options(floats: str) -> dict[str, Any]:
    """Each core takes its own batches. None is pinned, since it also decodes images."""
    return {
        "INFERENCE_PRECISION_HINT": {"fp32": "f32", "bf16": "bf16"}[floats],
        "NUM_STREAMS": cores(),
        "INFERENCE_NUM_THREADS": cores(),
        "ENABLE_CPU_PINNING": False,
    }


def can_compute(floats: str) -> bool:
    return floats.upper() in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


def describe_runtime() -> list[Any]:
    """What is compiled holds only for one version, and one kind of CPU."""
    facts = ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
    vectors = torch.backends.cpu.get_cpu_capability()
    return [ov.__version__, vectors, *(core().get_property("CPU", fact) for fact in facts)]


class Compiled:
    """From pixels to vectors. Batches have one size, so that a row's bits depend on it alone."""

    def __init__(self, model: ov.CompiledModel, precision: str) -> None:
        self.model, self.precision = model, precision
        self.batch_size, self.width = model.output(0).shape

    def blank_row(self) -> Tensor:
        return torch.zeros(self.width)

    def __call__(self, pixels: Tensor) -> Tensor:
        request, rows = self.model.create_infer_request(), []
        for some in pixels.split(self.batch_size):
            filled = some[torch.arange(self.batch_size) % len(some)]
            rows.append(torch.from_numpy(request.infer(filled.numpy())[0][: len(some)]))
        return torch.cat(rows)
