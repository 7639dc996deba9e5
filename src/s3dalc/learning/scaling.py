"""Bring features to one scale, by one rule for any width, so that no single row can upset it."""

import numpy as np
import torch
from torch import Tensor, nn

KNEE = 3.0  # in standard deviations; beyond it, values grow only as their fourth root
FURTHEST = 1e6
SLACK = 64.0  # rows much narrower than this keep their length, and much wider ones lose it
EXTREME_SHARE = 0.005  # of the rows, at each end of each column
COLUMNS_PER_BLOCK = 64
IGNORED = 1e30  # the spread of a column that never varies


class Standardise(nn.Module):
    """Centre and scale as the sources are, tame far values, and pull each row towards one length.

    `knee` or `slack` is None where a model of format 1 has no such step.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, width: int, knee: float | None, slack: float | None) -> None:
        super().__init__()
        self.knee, self.slack = knee, slack
        self.register_buffer("centre", torch.zeros(width))
        self.register_buffer("spread", torch.ones(width))

    def measure(self, features: Tensor, same_units: bool) -> None:
        blocks = features.cpu().split(COLUMNS_PER_BLOCK, 1)
        centre, spread = torch.cat([_centre_and_spread(block) for block in blocks], 1)
        if same_units:
            spread = spread.square().mean().sqrt()
        self.centre.copy_(centre)
        self.spread.copy_(torch.where(spread > 0, spread, IGNORED))

    def forward(self, features: Tensor) -> Tensor:
        scaled = (features - self.centre).div_(self.spread)
        if self.knee:
            scaled = scaled.clamp_(-FURTHEST, FURTHEST)
            shrink = scaled.abs().div_(self.knee).clamp_(min=1).rsqrt_()
            scaled = (scaled * shrink).mul_(shrink.sqrt())  # several times as fast as pow
        if self.slack is None:
            return scaled
        squares = scaled.square().sum(1, keepdim=True) + (self.slack + 1e-12)
        return scaled * ((len(self.centre) + self.slack) / squares).sqrt()


def _centre_and_spread(features: Tensor) -> Tensor:
    """Each column's few most extreme values are clamped first, unless they are all that it has."""
    count = min(max(1, int(EXTREME_SHARE * len(features))), (len(features) - 1) // 2)
    columns = np.sort(features.T.contiguous().numpy()).astype(float)  # faster than torch's sort
    low, high = columns[:, [count]], columns[:, [-1 - count]]
    columns = np.where(low < high, columns.clip(low, high), columns)
    varies = columns[:, 0] < columns[:, -1]
    return torch.from_numpy(np.stack([columns.mean(1), varies * columns.std(1)])).float()
