"""Sum up a target's rows in a few centres, by k-means on the sphere."""

import math

import torch
from torch import Tensor
from torch.nn.functional import normalize

from s3dalc.data.rows import evenly_spaced
from s3dalc.learning.trust.judge import squared_distances

ROWS_PER_REGION, MOST_REGIONS = 6, 400
ROUNDS = 5
FEWEST_TO_MEASURE = 30
UNUSUAL_SHARE = 0.1  # of the fitted target
SMALLEST = 1e-3  # a smaller squared distance would magnify rounding


def regions_of(rows: Tensor) -> Tensor:
    return k_means(rows, min(MOST_REGIONS, math.ceil(len(rows) / ROWS_PER_REGION)))


def k_means(rows: Tensor, count: int) -> Tensor:
    """At most `count` centres. The rows come in an order that is as good as random."""
    centres = rows[evenly_spaced(len(rows), count)]
    for _ in range(ROUNDS):
        used, region = closest(rows, centres).unique(return_inverse=True)
        centres = normalize(rows.new_zeros(len(used), rows.shape[1]).index_add_(0, region, rows))
    return centres


def closest(rows: Tensor, centres: Tensor) -> Tensor:
    return squared_distances(rows, centres).argmin(1)


def reach_of(rows: Tensor) -> Tensor:
    """`Judge.reach`. A row is close to its own region, so one half is measured from the other."""
    if len(rows) < FEWEST_TO_MEASURE:
        return torch.tensor([0.5, 5.0, 10.0])  # no distance exceeds 4
    distances = squared_distances(rows[1::2], regions_of(rows[::2])).amin(1).clamp(min=SMALLEST)
    usual, unusual, rare = distances.quantile(torch.tensor([0.5, 1 - UNUSUAL_SHARE, 0.99]))
    return torch.stack([usual, unusual + SMALLEST, rare + 0.1 * (rare - usual) + 10 * SMALLEST])
