"""Shift and scale each domain, column by column, without taking other class shares for a move."""

import torch
from torch import Tensor

from s3dalc.learning.methods.s3dalc_plus.clusters import whitening
from s3dalc.learning.methods.s3dalc_plus.pool import TRUSTED_ROWS, Labelled, Pool

ROUNDS = 4


class Alignment:
    def __init__(self, pool: Pool) -> None:
        variances = [_balanced_variance(source) for source in pool.sources]
        self.variance = torch.stack(variances).mean(0)
        parts = zip(pool.sources, variances, strict=True)
        scaled = Pool([Labelled(x * self._scale(v), y) for (x, y), v in parts], pool.classes)
        moves = zip(scaled.sources, scaled.means[1], strict=True)
        self.pool = Pool([Labelled(x - offset, y) for (x, y), offset in moves], pool.classes)
        self.whiten = whitening(self.pool.covariance)

    def move(self, target: Tensor, starts: list[Tensor]) -> Tensor:
        """Put the target's mean where the sources' would be if they had its class shares.

        The shares are estimated from each of `starts`, and the likeliest outcome is kept.
        """
        centred = (target - target.mean(0)) * self._scale(target.var(0, correction=0))
        class_means, outcomes = self.pool.means[0], []
        for shares in starts:
            for _ in range(ROUNDS):
                moved = centred + shares @ class_means
                shares = self.pool.classify(moved).mean(0)
            distances = torch.cdist(moved @ self.whiten, class_means @ self.whiten)
            likelihood = ((shares + 1e-9).log() - distances.square() / 2).logsumexp(1).mean()
            outcomes.append((likelihood, moved))
        return max(outcomes, key=lambda outcome: outcome[0])[1]

    def _scale(self, variance: Tensor) -> Tensor:
        return ((self.variance + 1e-6) / (variance + 0.01 * self.variance + 1e-6)).sqrt()


def _balanced_variance(source: Labelled) -> Tensor:
    weights = 1 / (source.labels.bincount()[source.labels] + TRUSTED_ROWS)
    weights = weights / weights.sum()
    return weights @ (source.rows - weights @ source.rows).square()
