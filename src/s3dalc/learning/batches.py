"""The batches of a round.

They are a pure function of the seed and the round's first step. So the sampler's state is just
the step number, and every rank draws the same global batch.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from s3dalc.core import distributed
from s3dalc.core.hardware import cores, map_ahead
from s3dalc.data.rows import ImageFiles, Rows
from s3dalc.learning.task import Source

NOISE_COLUMNS = 6  # one for dropout, five for augmentation
MAX_DECODING_THREADS = 32


class Batch(NamedTuple):
    inputs: Tensor  # [(K + 1) · B, ...]: each source's rows, then the target's
    labels: Tensor  # [K, B]
    target_rows: Tensor  # [B]
    noise: Tensor  # [(K + 1) · B, NOISE_COLUMNS], uniform from 0 to 1


def shuffled_passes(pool: np.ndarray, shape: tuple[int, int], rng: np.random.Generator) -> Tensor:
    """[steps, B] from passes over the pool, end to end, so that every batch is full."""
    needed = math.prod(shape)
    passes = rng.permuted(np.tile(pool, (math.ceil(needed / len(pool)), 1)), axis=1)
    return torch.from_numpy(passes.ravel()[:needed].reshape(shape))


def load_batches(
    sources: Sequence[Source],
    target: Rows | None,
    drawn: list[Tensor],
    rng: np.random.Generator,
    skip: int,
    device: torch.device,
) -> Iterator[Batch]:
    """`drawn` holds each domain's rows, [steps, B]. The first `skip` steps are left out."""
    domains = [source.rows for source in sources] + ([] if target is None else [target])
    count, size = drawn[0].shape
    mine = distributed.my_share(size)
    picks = torch.stack(drawn)[:, :, mine]
    draws = rng.random((count, len(domains), size, NOISE_COLUMNS), dtype=np.float32)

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
    steps = range(skip, count)
    for step, parts in zip(steps, map_ahead(gather, steps, threads), strict=True):
        inputs = torch.cat([part.to(device, non_blocking=device.type == "cuda") for part in parts])
        yield Batch(inputs, labels[step], target_rows[step], noise[step])
