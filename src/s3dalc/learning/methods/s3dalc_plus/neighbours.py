"""A nearest-neighbour graph that is built in linear time, and smoothing along it."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, normalize

NEIGHBOURS = 5
BLOCK_ROWS = 4096  # neighbours are sought within a block of similar rows
ONE_WAY_WEIGHT = 0.1  # of a neighbour that does not count this row among its own
OWN_WEIGHT = 2.5  # against at most 1 for each neighbour, so that a rare class holds its ground
HOPS = 4


class Graph(NamedTuple):
    neighbours: Tensor  # [N, k]
    weights: Tensor  # [N, k]; what a row's weights leave of 1 goes to the row itself

    def smooth(self, p: Tensor) -> Tensor:
        own, smoothed = (1 - self.weights.sum(1, keepdim=True)) * p, p
        for _ in range(HOPS):
            smoothed = embedding_bag(
                self.neighbours, smoothed, per_sample_weights=self.weights, mode="sum"
            ).add_(own)
        return smoothed


def build_graph(rows: Tensor) -> Graph:
    """By cosine, for two or more rows."""
    count = min(NEIGHBOURS, len(rows) - 1)
    neighbours, weights = torch.empty(len(rows), count).long(), torch.empty(len(rows), count)
    for block in _blocks(rows, torch.arange(len(rows))):
        unit = normalize(rows[block])
        nearest = (unit @ unit.T).fill_diagonal_(-2).topk(count).indices
        mutual = (nearest[nearest] == torch.arange(len(block))[:, None, None]).any(2)
        neighbours[block] = block[nearest]
        weights[block] = torch.where(mutual, 1, ONE_WAY_WEIGHT)
    return Graph(neighbours, weights / (weights.sum(1, keepdim=True) + OWN_WEIGHT))


def _blocks(rows: Tensor, index: Tensor) -> Iterator[Tensor]:
    """Halve along the main direction of a sample until the parts are small."""
    if len(index) <= BLOCK_ROWS:
        yield index
        return
    sample = rows[index[:: len(index) // 1024]]
    sample = sample - sample.mean(0)
    direction = sample[0]
    for _ in range(8):
        direction = normalize(sample.T @ (sample @ direction), dim=0)
    positions = torch.cat([rows[part] @ direction for part in index.split(BLOCK_ROWS)])
    for half in index[positions.argsort(stable=True)].chunk(2):
        yield from _blocks(rows, half)
