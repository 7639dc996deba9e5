"""The batches of a round.

They are a pure function of the seed and the round's first step. So the random state and the
sampler's position are both just the step number, and every rank draws the same global batch.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from s3dalc import distributed
from s3dalc.hardware import cores, map_ahead
from s3dalc.task import ImageFiles, Rows, Source

NOISE_COLUMNS = 6  # one for dropout, five for augmentation
MAX_DECODING_THREADS = 32


class Batch(NamedTuple):
    inputs: Tensor  # [(K + 1) · B, ...]: each source's rows, then the target's
    labels: Tensor  # [K, B]
    target_rows: Tensor  # [B]
    noise: Tensor  # [(K + 1) · B, NOISE_COLUMNS], uniform from 0 to 1


def draw_batches(
    sources: Sequence[Source],
    target: Rows | None,
    target_draws: Tensor | None,
    seed: Sequence[int],
    shape: tuple[int, int],
    skip: int,
    device: torch.device,
) -> Iterator[Batch]:
    """`shape` is (steps, rows per domain). The first `skip` steps are left out."""
    rng = np.random.default_rng(seed)
    domains = [source.rows for source in sources]
    pools = [np.arange(len(rows)) for rows in domains]
    if target is not None:
        domains.append(target)
        pools.append(_target_pool(len(target), target_draws))
    mine = distributed.my_share(shape[1])
    picks = torch.stack([_epochs(pool, shape, rng) for pool in pools])[:, :, mine]
    draws = rng.random((shape[0], len(pools), shape[1], NOISE_COLUMNS), dtype=np.float32)

    # One transfer per round, so that a step never waits for the host.
    noise = torch.from_numpy(draws)[:, :, mine].flatten(1, 2).to(device)
    labels = picks[: len(sources)].clone()
    for index, source in enumerate(sources):
        labels[index] = source.labels[picks[index]]
    labels, target_rows = labels.movedim(1, 0).contiguous().to(device), picks[-1].to(device)
    places = [rows.order[p].to(rows.data.device) for rows, p in zip(domains, picks, strict=True)]

    def gather(step: int) -> list[Tensor]:
        parts = [d.data.index_select(0, at[step]) for d, at in zip(domains, places, strict=True)]
        return [p.pin_memory() if device.type == "cuda" and p.is_cpu else p for p in parts]

    from_files = any(isinstance(rows.data, ImageFiles) for rows in domains)
    threads = min(cores(), MAX_DECODING_THREADS) if from_files else 0
    steps = range(skip, shape[0])
    for step, parts in zip(steps, map_ahead(gather, steps, threads), strict=True):
        inputs = torch.cat([part.to(device, non_blocking=device.type == "cuda") for part in parts])
        yield Batch(inputs, labels[step], target_rows[step], noise[step])


def _target_pool(rows: int, draws: Tensor | None) -> np.ndarray:
    """With nothing selected, any rows will do: the loss masks them all."""
    if draws is None or not draws.any():
        return np.arange(rows)
    return np.arange(rows).repeat(draws.long().cpu().numpy())


def _epochs(pool: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> Tensor:
    """Shuffled passes over the pool, end to end, so that every batch is full."""
    needed = shape[0] * shape[1]
    passes = rng.permuted(np.tile(pool, (-(-needed // len(pool)), 1)), axis=1)
    return torch.from_numpy(passes.ravel()[:needed].reshape(shape))
