"""The fastest ways to run a timm network that install here, each set up as its docs advise."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import timm
import torch
from PIL import Image
from torch import Tensor, nn

from s3dalc.core.hardware import cores, map_ahead, pick_hardware, torch_threads

SIDE = 224
ON_CPU = pick_hardware().device.type == "cpu"
BATCH = 4 if ON_CPU else 128

Encode = Callable[[Tensor], Any]


def network(name: str) -> nn.Module:
    """timm's own, which reads any other repository's weights from their file."""
    from s3dalc.backbones.weights import identify, weights_file

    spec = identify(name, SIDE)
    size: dict[str, Any] = {"img_size": SIDE} if spec.architecture.startswith("vit") else {}
    file = {"file": str(weights_file(name, (spec.hub_file,))), **(spec.normalisation or {})}
    net = timm.create_model(spec.architecture, True, None, file, num_classes=0, **size)
    return net.to(pick_hardware().device).eval()


def _example() -> Tensor:
    return torch.zeros(BATCH, 3, SIDE, SIDE)


def openvino(net: nn.Module, precision: str) -> Encode:
    from s3dalc.backbones.runtime import ov

    model = ov.convert_model(torch.export.export(net, (_example(),)))
    model.reshape(list(_example().shape))
    hints = {"INFERENCE_PRECISION_HINT": precision.replace("fp", "f"), "NUM_STREAMS": cores()}
    compiled = ov.Core().compile_model(model, "CPU", hints)
    return lambda images: compiled.create_infer_request().infer(images.contiguous().numpy())[0]


def onnx_runtime(net: nn.Module, precision: str) -> Encode:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    program: Any = torch.onnx.export(net, (_example(),), input_names=["x"], verbose=False)
    model = program.model_proto
    with TemporaryDirectory() as folder:
        file = Path(folder, "model.onnx")
        if precision == "int8":
            del model.graph.value_info[:]
            layers = ["MatMul"]
            quantize_dynamic(model, file, layers, per_channel=True, reduce_range=True)
        else:
            file.write_bytes(model.SerializeToString())
        session = onnxruntime.InferenceSession(file, options)
    return lambda images: session.run(None, {"x": images.contiguous().numpy()})[0]


def torch_compile(net: nn.Module, precision: str) -> Encode:
    hardware = pick_hardware(precision=precision)
    net = net.to(memory_format=torch.channels_last)
    compiled = torch.compile(net, dynamic=False, options={"freezing": True})

    def encode(images: Tensor) -> Tensor:
        with torch.no_grad(), hardware.autocast():
            return compiled(images.to(hardware.device)).float().cpu()

    return encode


# Each with the precisions that it has on a CPU. OpenVINO's int8 needs NNCF and calibration.
RUNTIMES = {
    "OpenVINO": (openvino, ("fp32", "bf16")),
    "ONNX Runtime": (onnx_runtime, ("fp32", "int8")),
    "torch.compile": (torch_compile, ("fp32", "bf16")),
}


def runtimes_with(precision: str) -> list[str]:
    return [n for n, (_, has) in RUNTIMES.items() if precision in has and (ON_CPU or "torch" in n)]


def file_encoder(runtime: str, backbone: str, precision: str) -> Callable[[Sequence[str]], Any]:
    """Each core decodes its own batches, at reduced size, and on a CPU also encodes them."""
    net: Any = network(backbone)
    mean, std = (255 * torch.tensor(net.pretrained_cfg[name]) for name in ("mean", "std"))
    encode = RUNTIMES[runtime][0](net, precision)

    def read(paths: Sequence[str], start: int) -> Tensor:
        pixels = np.stack([_pixels(paths[(start + n) % len(paths)]) for n in range(BATCH)])
        return ((torch.from_numpy(pixels) - mean) / std).permute(0, 3, 1, 2)

    def encode_files(paths: Sequence[str]) -> np.ndarray:
        starts = range(0, len(paths), BATCH)
        with torch_threads(1):
            if ON_CPU:
                rows = map_ahead(lambda start: encode(read(paths, start)), starts, cores())
            else:
                rows = map(encode, map_ahead(partial(read, paths), starts, cores()))
            return np.concatenate(list(rows))[: len(paths)]

    with torch_threads(1):
        encode(_example().contiguous(memory_format=torch.channels_last))
    return encode_files


def _pixels(path: str) -> np.ndarray:
    image = Image.open(path)
    image.draft("RGB", (SIDE * 3 // 2,) * 2)
    return np.asarray(image.convert("RGB").resize((SIDE, SIDE), Image.Resampling.BICUBIC))
