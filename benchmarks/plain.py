"""Images for a peer's training step: through PIL, torchvision and a DataLoader."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torchvision import transforms

from benchmarks.runtimes import SIDE
from s3dalc.core.hardware import cores

RESIZE = transforms.Resize((SIDE, SIDE), transforms.InterpolationMode.BICUBIC)
TO_INPUT = transforms.Compose(
    [transforms.ToTensor(), transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)


class Images(torch.utils.data.Dataset[Tensor]):
    def __init__(self, paths: Sequence[str], transform: Callable[[Any], Any]) -> None:
        self.paths, self.transform = paths, transform

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Tensor:
        return TO_INPUT(self.transform(Image.open(self.paths[index]).convert("RGB")))


def loader(paths: Sequence[str], transform: Callable[[Any], Any], batch: int) -> Any:
    return torch.utils.data.DataLoader(
        Images(paths, transform),
        batch,
        num_workers=cores(),
        pin_memory=torch.cuda.is_available(),
        multiprocessing_context="fork",
    )
