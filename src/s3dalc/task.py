"""What training is handed: labelled sources, and a target that has no labels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from s3dalc.data.images import UnreadableError, digest, load_pixels, read_file
from s3dalc.data.index import forget
from s3dalc.hardware import cores, map_ahead

CHUNK_ROWS, CHUNK_VALUES = 512, 2**22


def joined(parts: Iterable[Tensor], length: int, dim: int) -> Tensor:
    """`torch.cat` that keeps no part. Kept parts would pin the freed memory between them."""
    start = 0
    for part in parts:
        if not start:
            shape = list(part.shape)
            shape[dim] = length
            whole = part.new_empty(shape)
        whole.narrow(dim, start, part.shape[dim]).copy_(part)
        start += part.shape[dim]
    return whole


def evenly_spaced(count: int, most: int) -> slice:
    return slice(None, None, -(-count // most))


@dataclass(frozen=True)
class ImageFiles:
    """Images that are decoded on demand. It stands in for a tensor [N, side, side, 3]."""

    paths: list[str]
    digests: list[str]  # what the files must hold; empty if that does not matter
    side: int
    bit_depth: int | None = None
    device = torch.device("cpu")

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def shape(self) -> tuple[int, ...]:
        return len(self), self.side, self.side, 3

    def keep(self, rows: Sequence[int]) -> "ImageFiles":
        paths, digests = ([part[row] for row in rows] for part in (self.paths, self.digests))
        return replace(self, paths=paths, digests=digests)

    def index_select(self, dim: int, index: Tensor) -> Tensor:
        return torch.from_numpy(np.stack([self._pixels(row) for row in index.tolist()]))

    def _pixels(self, row: int) -> np.ndarray:
        path = self.paths[row]
        content = read_file(path)
        if self.digests and digest(content) != self.digests[row]:
            forget(path)
            raise UnreadableError(path, "it has changed since it was checked")
        return load_pixels(path, self.side, self.bit_depth, content)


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
        return self.keep(evenly_spaced(len(self), most))

    def chunks(self) -> Iterator[Tensor]:
        size = int(np.clip(CHUNK_VALUES // np.prod(self.data.shape[1:]), 1, CHUNK_ROWS))
        parts = self.order.to(self.data.device).split(size)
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


def in_content_order(
    data: Tensor | ImageFiles, ties: Tensor | None = None, digests: Sequence[str] = ()
) -> Rows:
    """Sort by content, so that no file name, and so no target label, can steer training.

    Pixels go by their files' `digests`, which are known whether or not they fit in memory.
    """
    if isinstance(data, ImageFiles) or data.dtype == torch.uint8:
        keys = np.array(digests)
    else:
        direction = np.random.default_rng(0).normal(size=data[0].numel())
        keys = np.einsum("nd,d", data.flatten(1).numpy(), direction)
    order = np.lexsort([keys] if ties is None else [ties.numpy(), keys])
    return Rows(data, torch.from_numpy(order))


@dataclass(frozen=True)
class Source:
    rows: Rows
    labels: Tensor

    @staticmethod
    def of(data: Tensor | ImageFiles, labels: Tensor, digests: Sequence[str] = ()) -> "Source":
        rows = in_content_order(data, labels, digests)
        return Source(rows, labels[rows.order])


@dataclass(frozen=True)
class Task:
    sources: list[Source]
    target: Rows
    classes: int
    holdout: Rows | None = None  # more of the target's domain: predicted, never trained on
    same_units: bool = False  # true of a backbone's features, but not of a user's columns

    def class_counts(self) -> Tensor:
        """[K, C]"""
        return torch.stack([s.labels.bincount(minlength=self.classes) for s in self.sources])

    def to(self, device: torch.device) -> "Task":
        sources = [Source(source.rows.to(device), source.labels) for source in self.sources]
        return replace(self, sources=sources, target=self.target.to(device))
