"""Run image files through the frozen part of a backbone."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from s3dalc.data.images import load_pixels
from s3dalc.hardware import Hardware, cores, keep_freed_memory, map_ahead, torch_threads

# On a CPU, a batch's activations should stay in the cache; a GPU wants to be filled.
IMAGES_PER_BATCH = {"cpu": 2, "mps": 32, "cuda": 64}  # at 224 pixels in fp32; twice that in bf16


def decode(paths: Sequence[str], side: int) -> Tensor:
    return torch.from_numpy(np.stack([load_pixels(path, side) for path in paths]))


class Encoder:
    """Gives vectors in fp32, activations in fp16, or pixels if nothing is frozen."""

    def __init__(self, frozen: nn.Sequential, side: int, hardware: Hardware) -> None:
        self.frozen, self.side, self.hardware = frozen.to(hardware.device), side, hardware
        if hardware.precision == "bf16":  # autocast would convert frozen weights for every batch
            for layer in frozen.modules():
                if type(layer) in (nn.Linear, nn.Conv2d):
                    layer.bfloat16()

    def encode(self, pixels: Tensor) -> Tensor:
        if not len(self.frozen):
            return pixels
        with torch.no_grad(), self.hardware.autocast():
            encoded = self.frozen(pixels.to(self.hardware.device))
        return encoded.to(torch.float32 if encoded.ndim == 2 else torch.float16).cpu().contiguous()

    def blank_row(self) -> Tensor:
        return self.encode(torch.zeros(1, self.side, self.side, 3, dtype=torch.uint8))[0]

    def stream(self, paths: Sequence[str]) -> Iterator[Tensor]:
        """Each core decodes and encodes its own batches, so that none waits for another."""
        keep_freed_memory()
        usual = IMAGES_PER_BATCH[self.hardware.device.type] * (
            1 + (self.hardware.precision == "bf16")
        )
        size = max(1, usual * 224**2 // self.side**2)
        batches = (paths[start : start + size] for start in range(0, len(paths), size))
        with torch_threads(1):
            yield from map_ahead(
                lambda some: self.encode(decode(some, self.side)), batches, cores()
            )
