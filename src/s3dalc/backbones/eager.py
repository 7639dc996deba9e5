"""A frozen network that torch runs: on a GPU, below trained blocks, or where none is compiled."""

import torch
from torch import Tensor, nn

from s3dalc.core.hardware import Hardware

# On a CPU, a batch's activations should stay in the cache; a GPU wants to be filled.
IMAGES_PER_BATCH = {"cpu": 4, "mps": 32, "cuda": 128}  # at 224 pixels


class Eager:
    """Gives vectors in fp32, activations in fp16, or pixels if nothing is frozen."""

    def __init__(self, frozen: nn.Sequential, side: int, hardware: Hardware) -> None:
        self.frozen, self.hardware = frozen.to(hardware.device), hardware
        self.side, self.precision = side, hardware.precision
        self.batch_size = max(1, IMAGES_PER_BATCH[hardware.device.type] * 224**2 // side**2)
        # The stem stays in fp32: it takes little time, and would double a ResNet's error in bf16.
        self.stem, self.rest = frozen[:1], frozen[1:]
        if hardware.precision == "bf16":  # autocast would convert frozen weights for every batch
            for layer in self.rest.modules():
                if type(layer) in (nn.Linear, nn.Conv2d):
                    layer.bfloat16()

    def blank_row(self) -> Tensor:
        return self(torch.zeros(1, self.side, self.side, 3, dtype=torch.uint8))[0]

    @torch.no_grad()
    def __call__(self, pixels: Tensor) -> Tensor:
        if not len(self.frozen):
            return pixels
        with self.hardware.without_tf32():
            maps = self.stem(pixels.to(self.hardware.device))
            with self.hardware.autocast():
                encoded = self.rest(maps)
        return encoded.to(torch.float32 if encoded.ndim == 2 else torch.float16).cpu().contiguous()
