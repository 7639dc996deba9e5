"""The baselines' shared parts: images through PIL and a DataLoader, into eager fp32 timm."""

from collections.abc import Callable, Sequence
from typing import Any

import timm
import torch
from PIL import Image
from torch import Tensor, nn
from torchvision import transforms

from s3dalc.core.hardware import cores, pick_hardware

SIDE = 224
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


def network(name: str) -> nn.Module:
    size: dict[str, Any] = {"img_size": SIDE} if name.startswith("vit") else {}
    return timm.create_model(name, pretrained=True, num_classes=0, **size).to(
        pick_hardware().device
    )
