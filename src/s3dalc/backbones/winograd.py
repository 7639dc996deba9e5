"""Frozen 3×3 convolutions with a quarter of the multiplications, for CPUs in fp32.

This is F(4×4, 3×3) of Lavin and Gray (CVPR 2016), which torch's CPU convolutions do not use.
"""

import torch
from torch import Tensor, nn

FEWEST_CHANNELS, MOST_CHANNELS = 128, 256  # outside, copying tiles or weights costs the gain
SMALLEST_SIDE = 12

B_T = torch.tensor([[4.0, 0, -5, 0, 1, 0], [0, -4, -4, 1, 1, 0], [0, 4, -4, -1, 1, 0],
                    [0, -2, -1, 2, 1, 0], [0, 2, -1, -2, 1, 0], [0, 4, 0, -5, 0, 1]])  # fmt: skip
G = torch.tensor([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
A_T = torch.tensor([[1.0, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0],
                    [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]])  # fmt: skip
INTO_TILE, INTO_KERNEL, OUT_OF_TILE = (torch.kron(matrix, matrix) for matrix in (B_T, G, A_T))


class WinogradConv(nn.Conv2d):
    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__(conv.in_channels, conv.out_channels, 3, padding=1, device="meta")
        self.weight, self.bias = conv.weight, conv.bias
        self.kernels = torch.tensordot(INTO_KERNEL, conv.weight.flatten(2).permute(2, 1, 0), 1)

    def forward(self, maps: Tensor) -> Tensor:
        _, channels, height, width = maps.shape
        if torch.compiler.is_exporting() or min(height, width) < SMALLEST_SIDE:
            return super().forward(maps)
        margins = (0, 0, 1, 1 + -width % 4, 1, 1 + -height % 4)
        padded = nn.functional.pad(maps.permute(0, 2, 3, 1), margins)
        tiles = padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3)
        products = (INTO_TILE @ tiles.reshape(36, -1)).view(36, -1, channels) @ self.kernels
        blocks = (OUT_OF_TILE @ products.view(36, -1)).view(4, 4, *tiles.shape[2:5], -1)
        whole = blocks.permute(2, 3, 0, 4, 1, 5).flatten(3, 4).flatten(1, 2)
        return (whole[:, :height, :width] + self.bias).permute(0, 3, 1, 2)


def use_winograd(frozen: nn.Module) -> None:
    for name, conv in list(frozen.named_modules()):
        if type(conv) is nn.Conv2d and _gains(conv):
            frozen.set_submodule(name, WinogradConv(conv))


def _gains(conv: nn.Conv2d) -> bool:
    return (
        (conv.kernel_size, conv.padding_mode, conv.groups) == ((3, 3), "zeros", 1)
        and conv.stride == conv.padding == conv.dilation == (1, 1)
        and conv.bias is not None
        and FEWEST_CHANNELS <= conv.in_channels <= MOST_CHANNELS
    )
