"""What training is handed: labelled sources, and a target that has no labels."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from s3dalc.data.images import load_pixels
from s3dalc.hardware import cores, map_ahead

CHUNK_VALUES = 2**22


@dataclass(frozen=True)
class ImageFiles:
    """Images too many to hold decoded. It stands in for a tensor [N, side, side, 3]."""

    paths: list[str]
    digests: list[str]
    side: int
    device = torch.device("cpu")

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self.paths), self.side, self.side, 3

    def index_select(self, dim: int, index: Tensor) -> Tensor:
        pixels = [load_pixels(self.paths[row], self.side) for row in index.tolist()]
        return torch.from_numpy(np.stack(pixels))


@dataclass(frozen=True)
class Rows:
    """Cached inputs, seen through `order`, so that sorting and subsetting copy nothing."""

    data: Tensor | ImageFiles
    order: Tensor

    def __len__(self) -> int:
        return len(self.order)

    def keep(self, index: Tensor | slice) -> "Rows":
        return replace(self, order=self.order[index])

    def sample(self, most: int) -> "Rows":
        """At most so many rows, evenly spaced."""
        return self.keep(slice(None, None, -(-len(self) // most)))

    def chunks(self) -> Iterator[Tensor]:
        size = max(1, CHUNK_VALUES // int(np.prod(self.data.shape[1:])))
        parts = self.order.to(self.data.device).split(size) if len(self) else ()
        threads = cores() if isinstance(self.data, ImageFiles) else 0
        return map_ahead(lambda index: self.data.index_select(0, index), parts, threads)

    def to(self, device: torch.device) -> "Rows":
        """Move to a GPU while it keeps most of its memory for training."""
        if device.type != "cuda" or isinstance(self.data, ImageFiles):
            return self
        free, capacity = torch.cuda.mem_get_info(device)
        fits = free - self.data.nbytes > 0.6 * capacity
        return replace(self, data=self.data.to(device)) if fits else self


def in_given_order(data: Tensor | ImageFiles) -> Rows:
    return Rows(data, torch.arange(data.shape[0]))


def in_content_order(data: Tensor | ImageFiles, ties: Tensor | None = None) -> Rows:
    """Sort by content, so that no file name, and so no target label, can steer training."""
    if isinstance(data, ImageFiles):
        keys = np.array(data.digests)
    else:
        direction = np.random.default_rng(0).normal(size=data[0].numel())
        chunks = in_given_order(data).chunks()
        keys = np.concatenate([np.einsum("nd,d", c.flatten(1).numpy(), direction) for c in chunks])
    order = np.lexsort([keys] if ties is None else [ties.numpy(), keys])
    return Rows(data, torch.from_numpy(order))


@dataclass(frozen=True)
class Source:
    rows: Rows
    labels: Tensor

    @staticmethod
    def of(data: Tensor | ImageFiles, labels: Tensor) -> "Source":
        rows = in_content_order(data, ties=labels)
        return Source(rows, labels[rows.order])


@dataclass(frozen=True)
class Task:
    sources: list[Source]
    target: Rows
    classes: int
    holdout: Rows | None = None  # more of the target's domain: predicted, never trained on

    def class_counts(self) -> Tensor:
        """[K, C]"""
        return torch.stack([s.labels.bincount(minlength=self.classes) for s in self.sources])

    def to(self, device: torch.device) -> "Task":
        sources = [Source(source.rows.to(device), source.labels) for source in self.sources]
        return replace(self, sources=sources, target=self.target.to(device))
