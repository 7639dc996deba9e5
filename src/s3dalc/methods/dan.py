"""DAN (Long et al., 2015): a multi-kernel maximum mean discrepancy between the domains."""

import torch
from torch import Tensor

from s3dalc.methods.base import Embedded, Method

BANDWIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)  # times the mean squared distance


def squared_mmd(source: Tensor, target: Tensor) -> Tensor:
    """The unbiased estimate for rows [n, H] and [m, H], under a mean of Gaussian kernels."""
    both, n = torch.cat([source, target]), len(source)
    squares = both.square().sum(1)
    distances = squares[:, None] + squares - 2 * both @ both.T
    scale = distances.detach().sum() / (len(both) * (len(both) - 1)) + 1e-12
    kernel = torch.stack([(distances / (-scale * width)).exp() for width in BANDWIDTHS]).mean(0)
    within = _off_diagonal_mean(kernel[:n, :n]) + _off_diagonal_mean(kernel[n:, n:])
    return within - 2 * kernel[:n, n:].mean()


def _off_diagonal_mean(square: Tensor) -> Tensor:
    return (square.sum() - square.diagonal().sum()) / (len(square) * (len(square) - 1))


class Dan(Method):
    default_weight = 0.3

    def target_loss(self, batch: Embedded) -> Tensor:
        return self.weight * squared_mmd(batch.sources.flatten(0, 2), batch.target[0, 0])[None]
