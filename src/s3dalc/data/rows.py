"""A domain's rows as tensors, held in memory or decoded on demand."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from s3dalc.core.hardware import cores, map_ahead
from s3dalc.data.images import Content, UnreadableError, digest, load_pixels, read_file
from s3dalc.data.index import forget

CHUNK_ROWS, CHUNK_VALUES = 512, 2**22


def joined(parts: Iterable[Tensor], length: int, dim: int) -> Tensor:
    """`torch.cat` that frees each part at once. Holding them all would fragment the heap."""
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
    return slice(None, None, math.ceil(count / most))


@dataclass(frozen=True)
class ImageFiles:
    """Images that are decoded on demand. It stands in for a tensor [N, side, side, 3]."""

    paths: list[str]
    digests: list[str]  # what the files must hold; empty if that does not matter
    side: int
    bit_depth: int | None = None
    resize: str = "bicubic"
    images: Sequence[Content] = ()  # in place of the files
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
        if self.images:
            return load_pixels(path, self.side, self.bit_depth, self.images[row], self.resize)
        content = read_file(path)
        if self.digests and digest(content) != self.digests[row]:
            forget(path)
            raise UnreadableError(path, "it has changed since it was checked")
        return load_pixels(path, self.side, self.bit_depth, content, self.resize)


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

    @property
    def chunk_rows(self) -> int:
        return int(np.clip(CHUNK_VALUES // np.prod(self.data.shape[1:]), 1, CHUNK_ROWS))

    def chunks(self) -> Iterator[Tensor]:
        parts = self.order.to(self.data.device).split(self.chunk_rows)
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


def content_ranks(data: Tensor | ImageFiles, digests: Sequence[str]) -> np.ndarray:
    """Each row's place when sorted by content. Equal rows share one.

    Training goes by this order, so that no file name, and so no target label, can steer it.
    Pixels go by their files' `digests`, which are known whether or not they fit in memory.
    """
    if isinstance(data, ImageFiles) or data.dtype == torch.uint8:
        keys = np.array(digests)
    else:
        direction = np.random.default_rng(0).normal(size=data[0].numel())
        keys = np.einsum("nd,d", data.flatten(1).numpy(), direction)
    return np.unique(keys, return_inverse=True)[1]
