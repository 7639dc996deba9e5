"""The authors' seven augmentations, one per image, on a whole batch and on its device.

Each is an affine map of the coordinates or of the colours, so a batch needs one resampling and
one matrix product, and no branch on data.
"""

import math

import torch
from torch import Tensor, nn

KINDS = {
    "none": (),
    "light": ("none", "grey", "crop", "jitter"),
    "paper": ("none", "grey", "y_shear", "x_shear", "flip", "crop", "jitter"),
}
CROP = 224 / 256
BRIGHTNESS, CONTRAST, SATURATION, HUE = 0.25, 0.4, 0.3, 0.5
RGB_TO_YIQ = ((0.299, 0.587, 0.114), (0.596, -0.274, -0.322), (0.211, -0.523, 0.312))


class Augment(nn.Module):
    to_yiq: Tensor
    to_rgb: Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        self.kinds = KINDS[name]
        self.register_buffer("to_yiq", torch.tensor(RGB_TO_YIQ), persistent=False)
        self.register_buffer("to_rgb", self.to_yiq.inverse().contiguous(), persistent=False)

    def forward(self, pixels: Tensor, noise: Tensor) -> Tensor:
        """Pixels are [N, H, W, 3] from 0 to 255. Columns 1 to 5 of `noise` decide everything."""
        if not self.kinds:
            return pixels
        drawn = (noise[:, 1] * len(self.kinds)).long()
        chosen = {
            kind: (drawn == (self.kinds.index(kind) if kind in self.kinds else -1)).float()
            for kind in KINDS["paper"]
        }
        amounts = 2 * noise[:, 2:6].T - 1
        return self._recolour(_warp(pixels.float(), chosen, amounts), chosen, amounts)

    def _recolour(self, pixels: Tensor, chosen: dict[str, Tensor], amounts: Tensor) -> Tensor:
        jitter = chosen["jitter"] * amounts
        brightness, contrast = 1 + BRIGHTNESS * jitter[0], 1 + CONTRAST * jitter[1]
        saturation = (1 + SATURATION * jitter[2]) * (1 - chosen["grey"])
        angle = 2 * math.pi * HUE * jitter[3]
        cos, sin = saturation * angle.cos(), saturation * angle.sin()
        one, zero = torch.ones_like(cos), torch.zeros_like(cos)
        in_yiq = torch.stack([one, zero, zero, zero, cos, -sin, zero, sin, cos], 1).view(-1, 3, 3)
        matrix = (brightness * contrast)[:, None, None] * (self.to_rgb @ in_yiq @ self.to_yiq)
        flat = pixels.flatten(1, 2)
        offset = brightness * (1 - contrast) * (flat.mean(1) @ self.to_yiq[0])
        return (flat @ matrix.mT + offset[:, None, None]).clamp(0, 255).view(pixels.shape)


def _warp(pixels: Tensor, chosen: dict[str, Tensor], amounts: Tensor) -> Tensor:
    first, second = amounts[:2]
    zoom = 1 - (1 - CROP) * chosen["crop"]
    x_scale = zoom * (1 - 2 * chosen["flip"] * (first < 0))
    y_scale = zoom * (1 - 2 * chosen["flip"] * (first >= 0))
    x_shear = chosen["x_shear"] * (first * math.pi / 2).tan()
    y_shear = chosen["y_shear"] * ((first + 1) * math.pi / 8).tan()
    x_row = [x_scale, x_shear, (1 - zoom) * first]
    y_row = [y_shear, y_scale, (1 - zoom) * second]
    images = pixels.permute(0, 3, 1, 2)
    maps = torch.stack([*x_row, *y_row], 1).view(-1, 2, 3)
    grid = nn.functional.affine_grid(maps, list(images.shape), align_corners=False)
    return nn.functional.grid_sample(images, grid, align_corners=False).permute(0, 2, 3, 1)
