"""Shift and scale each domain, column by column, without taking other class shares for a move."""

import torch
from torch import Tensor

from s3dalc.learning.voting.pool import TRUSTED_ROWS, Labelled, Pool

ROUNDS = 3


class Alignment:
    def __init__(self, pool: Pool) -> None:
        variances = [_balanced_variance(source) for source in pool.sources]
        self.variance = torch.stack(variances).mean(0)
        parts = zip(pool.sources, variances, strict=True)
        scaled = Pool([Labelled(x * self._scale(v), y) for (x, y), v in parts], pool.classes)
        moves = zip(scaled.sources, scaled.means[1], strict=True)
        self.pool = Pool([Labelled(x - offset, y) for (x, y), offset in moves], pool.classes)

    def move(self, target: Tensor) -> Tensor:
        """Put the target's mean where the sources' would be if they had its class shares."""
        centred = (target - target.mean(0)) * self._scale(target.var(0, correction=0))
        class_means = self.pool.means[0]
        moved = centred + class_means.mean(0)
        for _ in range(ROUNDS):
            moved = centred + self.pool.classify(moved).mean(0) @ class_means
        return moved

    def _scale(self, variance: Tensor) -> Tensor:
        return ((self.variance + 1e-6) / (variance + 0.01 * self.variance + 1e-6)).sqrt()


def _balanced_variance(source: Labelled) -> Tensor:
    weights = 1 / (source.labels.bincount()[source.labels] + TRUSTED_ROWS)
    weights = weights / weights.sum()
    return weights @ (source.rows - weights @ source.rows).square()
