"""The trained part: the backbone above its cut, a neck, and the heads.

A model holds R independent *members*, usually one. Runs that differ only in their thresholds
train as members of one model, sharing batches and turning many small products into one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from s3dalc import distributed
from s3dalc.equations import ensemble_logits
from s3dalc.hardware import Hardware
from s3dalc.layers import ELU, Linear
from s3dalc.scaling import KNEE, SLACK, Standardise
from s3dalc.task import Rows, evenly_spaced, joined

DROPOUT_MASKS = 2**16
LOGITS_PER_CHUNK = 2**19


@dataclass(frozen=True)
class Shape:
    width: int  # of the backbone's output
    neck: str
    neck_width: int
    heads: int
    classes: int
    members: int = 1
    knee: float | None = KNEE
    slack: float | None = SLACK


def make_neck(shape: Shape) -> nn.Sequential:
    wide = shape.members * shape.neck_width
    if shape.neck == "simple":
        return nn.Sequential(Linear(shape.width, wide, bias=False), nn.BatchNorm1d(wide), ELU())
    return nn.Sequential(
        *(nn.Linear(shape.width, 1024), nn.ELU()),
        *(nn.Linear(1024, 1024), nn.BatchNorm1d(1024), nn.ELU()),
        *(nn.Linear(1024, wide), nn.ELU()),
        *(nn.Linear(wide, wide), nn.BatchNorm1d(wide), nn.ELU()),
    )


class Heads(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        bound = shape.neck_width**-0.5  # as nn.Linear
        weight = torch.empty(shape.members, shape.heads, shape.neck_width, shape.classes)
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(shape.members, shape.heads, 1, shape.classes))

    def forward(self, embeddings: Tensor) -> Tensor:
        """Every head on [R, 1, N, H], or head k on part k of [R, K, N, H], gives [R, K, N, C]."""
        return embeddings @ self.weight + self.bias

    def merged(self, source_weights: Tensor) -> tuple[Tensor, Tensor]:
        """Heads are linear, so the ensemble of Eq. 5 is one head: its weight and its bias."""
        weight, bias = (ensemble_logits(part, source_weights) for part in (self.weight, self.bias))
        return weight[:, None], bias[:, None]


class Model(nn.Module):
    source_weights: Tensor  # w of Eq. 4, [R, K]
    masks: Tensor

    def __init__(self, shape: Shape, top: nn.Sequential, hardware: Hardware) -> None:
        super().__init__()
        self.shape, self.top, self.hardware = shape, top, hardware
        self.standardise = (
            Standardise(shape.width, shape.knee, shape.slack)
            if shape.neck == "simple"
            else nn.Identity()
        )
        self.neck, self.heads = make_neck(shape), Heads(shape)
        self.register_buffer("source_weights", torch.ones(shape.members, shape.heads))
        self.register_buffer("masks", torch.empty(0), persistent=False)
        self.to(hardware.device)

    def set_dropout(self, rate: float) -> None:
        """Masks are windows on one random strip: far cheaper than drawing each afresh."""
        draws = torch.Generator().manual_seed(0)
        kept = torch.rand(DROPOUT_MASKS + self.shape.width, generator=draws) >= rate
        self.masks = (kept / (1 - rate)).to(self.hardware.device)

    def backbone_output(self, inputs: Tensor) -> Tensor:
        if len(self.top):
            if inputs.ndim == 4 and inputs.dtype == torch.float16:  # cached ResNet activations
                inputs = inputs.contiguous(memory_format=self.hardware.memory_format)
            with self.hardware.autocast():
                inputs = self.top(inputs.float()).float()
        return inputs

    def features(self, inputs: Tensor) -> Tensor:
        return self.standardise(self.backbone_output(inputs))

    def embed(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        """g(x) as [R, 1, N, H]. In training, `noise` from 0 to 1 picks each row's dropout mask."""
        features = self.features(inputs)
        if noise is not None:
            windows = self.masks.unfold(0, self.shape.width, 1)
            features = features * windows[(noise * DROPOUT_MASKS).long()]
        side_by_side = self.neck(features)
        return side_by_side.view(-1, self.shape.members, 1, self.shape.neck_width).movedim(0, 2)

    def ensemble(self, embeddings: Tensor) -> Tensor:
        """The logits of Eq. 5, [R, N, C]."""
        weight, bias = self.heads.merged(self.source_weights)
        return (embeddings @ weight + bias)[:, 0]

    def forward(self, inputs: Tensor) -> Tensor:
        """p of Eq. 5 for the first member, [N, C]."""
        return self.ensemble(self.embed(inputs))[0].softmax(-1)

    @torch.no_grad()
    def over(self, rows: Rows, compute: Callable[[Tensor], Tensor]) -> Tensor:
        """`compute` [..., n, H] on all rows in evaluation mode, shared out between the ranks."""
        self.eval()
        # A rank with no share of its own still needs the result's shape.
        mine = rows.keep(distributed.my_share(len(rows))) or rows.keep(slice(1))
        parts = (compute(chunk.to(self.hardware.device)) for chunk in mine.chunks())
        return distributed.all_shares(joined(parts, len(mine), dim=-2), len(rows))

    def view(self, rows: Rows) -> "View":
        return View(self.over(rows, self.embed), self)

    def with_members(self, count: int) -> "Model":
        """`count` copies of a single member. Every tensor's first dimension runs over members."""
        return self._reshaped(count, lambda tensor: torch.cat([tensor] * count))

    def member(self, index: int) -> "Model":
        return self._reshaped(1, lambda tensor: tensor.chunk(self.shape.members)[index])

    def _reshaped(self, members: int, change: Callable[[Tensor], Tensor]) -> "Model":
        if members == self.shape.members:
            return self
        with torch.random.fork_rng(devices=[]):
            model = Model(replace(self.shape, members=members), self.top, self.hardware)
        state = {
            name: change(tensor) if tensor.ndim and not name.startswith("standardise") else tensor
            for name, tensor in self.state_dict().items()
        }
        model.load_state_dict(state)
        model.masks = self.masks
        return model.train(self.training)


@dataclass(frozen=True)
class View:
    """A model's outputs on a whole domain. Logits come in chunks: [K, N, C] may not fit."""

    embeddings: Tensor
    model: Model

    def keep(self, rows: slice) -> "View":
        return View(self.embeddings[:, :, rows], self.model)

    def sample(self, most: int) -> "View":
        return self.keep(evenly_spaced(self.embeddings.shape[2], most))

    def map_logits(self, compute: Callable[[Tensor], Tensor]) -> Tensor:
        """`compute` takes each head's logits, [R, K, n, C], and leaves the rows last."""
        return self._map(compute, self.model.heads.weight, self.model.heads.bias, rows_dim=-1)

    def map_ensemble(self, compute: Callable[[Tensor], Tensor], rows_dim: int = -1) -> Tensor:
        """`compute` takes the logits of Eq. 5, [R, n, C]."""
        weight, bias = self.model.heads.merged(self.model.source_weights)
        return self._map(lambda logits: compute(logits[:, 0]), weight, bias, rows_dim)

    @torch.no_grad()
    def _map(
        self, compute: Callable[[Tensor], Tensor], weight: Tensor, bias: Tensor, rows_dim: int
    ) -> Tensor:
        chunks = self.embeddings.split(max(1, LOGITS_PER_CHUNK // bias.numel()), 2)
        # chunk @ weight, twice as fast: no head copies the rows, and BLAS runs along them.
        logits = (torch.einsum("rkhc,rknh->rkcn", weight, chunk).mT + bias for chunk in chunks)
        return joined(map(compute, logits), self.embeddings.shape[2], rows_dim)

    def top(self) -> tuple[Tensor, Tensor]:
        """max p and argmax p of Eq. 5, each [R, N]."""
        both = self.map_ensemble(lambda logits: torch.stack(logits.softmax(-1).max(-1)))
        return both[0], both[1].long()
