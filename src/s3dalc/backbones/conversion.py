"""Compile a frozen network with OpenVINO, and check that it still computes what torch does."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from s3dalc.backbones.compiled import Compiled, options
from s3dalc.backbones.int8 import quantise
from s3dalc.backbones.runtime import core, ov

FLOPS_PER_BATCH, MOST_IMAGES = 30e9, 32  # enough to fill a core, and little to wait for one image
TOLERANCES = {"fp32": 1e-3, "bf16": 0.15, "int8": 0.25}  # of the features' length


@torch.no_grad()
def compile_network(frozen: nn.Module, side: int, floats: str, int8: bool) -> Compiled:
    """`floats` is the precision of all that is not int8. Raises an error if it does not convert."""
    probe = _made_up_image(side)
    with FlopCounterMode(display=False) as counter:
        expected = frozen(probe)
    batch = min(MOST_IMAGES, math.ceil(FLOPS_PER_BATCH / counter.get_total_flops()))
    model = _converted(frozen, probe.repeat(batch, 1, 1, 1))
    if int8 and not quantise(model):
        raise ValueError("it has no layers that int8 would speed up")
    precision = "int8" if int8 else floats
    compiled = Compiled(core().compile_model(model, "CPU", options(floats)), precision)
    error = (compiled(probe) - expected).norm() / expected.norm()
    if not error <= TOLERANCES[precision]:
        raise ValueError(f"its features would be {error:.1%} off")
    return compiled


def _converted(frozen: nn.Module, example: Tensor) -> Any:
    """Not by `convert_model`, which sends usage data if the host has imported OpenVINO first."""
    from openvino.frontend.pytorch.fx_decoder import TorchFXPythonDecoder
    from openvino.passes import ConstantFolding

    program = torch.export.export(frozen, (example,))
    frontend = ov.frontend.FrontEndManager().load_by_framework("pytorch")
    decoder = TorchFXPythonDecoder.from_exported_program(program, dynamic_shapes=False)
    model = frontend.convert(frontend.load(decoder))
    ConstantFolding().run_on_model(model)
    return model


def _made_up_image(side: int) -> Tensor:
    coarse = torch.rand(1, 3, 7, 7, generator=torch.Generator().manual_seed(0))
    image = nn.functional.interpolate(coarse, side, mode="bilinear")
    return (255 * image).byte().permute(0, 2, 3, 1).contiguous()
