"""The trained part: the backbone above its cut, a neck, and the heads."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn

from s3dalc.config.settings import Settings
from s3dalc.core import distributed
from s3dalc.core.hardware import Hardware
from s3dalc.core.progress import progress_bar
from s3dalc.data.rows import Rows, joined
from s3dalc.learning.equations import ensemble_logits
from s3dalc.learning.layers import ELU, Linear
from s3dalc.learning.scaling import KNEE, SLACK, Standardise

DROPOUT_MASKS = 2**16


@dataclass(frozen=True)
class Shape:
    width: int  # of the backbone's output
    neck: str
    neck_width: int
    heads: int
    classes: int
    knee: float | None = KNEE
    slack: float | None = SLACK


def make_neck(shape: Shape) -> nn.Sequential:
    wide = shape.neck_width
    if shape.neck == "simple":
        return nn.Sequential(Linear(shape.width, wide, bias=False), nn.BatchNorm1d(wide), ELU())
    return nn.Sequential(
        *(nn.Linear(shape.width, 1024), nn.ELU()),
        *(nn.Linear(1024, 1024), nn.BatchNorm1d(1024), nn.ELU()),
        *(nn.Linear(1024, wide), nn.ELU()),
        *(nn.Linear(wide, wide), nn.BatchNorm1d(wide), nn.ELU()),
    )


class Heads(nn.Module):
    """K linear classifiers, held as one tensor."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        bound = shape.neck_width**-0.5  # as nn.Linear
        weight = torch.empty(shape.heads, shape.neck_width, shape.classes)
        self.weight = nn.Parameter(weight.uniform_(-bound, bound))
        self.bias = nn.Parameter(torch.zeros(shape.heads, 1, shape.classes))

    def forward(self, embeddings: Tensor) -> Tensor:
        """Every head on the same rows: [N, H] gives [K, N, C]."""
        return self.one_each(embeddings.unsqueeze(-3))

    def one_each(self, embeddings: Tensor) -> Tensor:
        """Head k on the rows of source k: [K, N, H] gives [K, N, C]."""
        return embeddings @ self.weight + self.bias


class Model(nn.Module):
    """A method's own `network` may add layers in `extend`, and replace `embed` or `logits`."""

    source_weights: Tensor  # w of Eq. 4, [K]
    masks: Tensor

    def __init__(
        self, shape: Shape, top: nn.Sequential, hardware: Hardware, settings: Settings
    ) -> None:
        super().__init__()
        self.shape, self.top, self.hardware, self.settings = shape, top, hardware, settings
        self.standardise = (
            Standardise(shape.width, shape.knee, shape.slack)
            if shape.neck == "simple"
            else nn.Identity()
        )
        self.neck, self.heads = make_neck(shape), Heads(shape)
        self.register_buffer("source_weights", torch.ones(shape.heads))
        self.register_buffer("masks", torch.empty(0), persistent=False)
        self.moments: dict[str, Tensor] = {}  # the warm-up's Adam state, if `keep_optimiser`
        self.extend()
        self.to(hardware.device)

    def extend(self) -> None:
        """Add further layers. They are saved with the model."""

    def becoming(self, network: type["Model"], settings: Settings) -> "Model":
        """This warmed-up model as a method's own network."""
        if network is type(self):
            return self
        model = network(self.shape, self.top, self.hardware, settings)
        model.load_state_dict(self.state_dict(), strict=False)
        model.moments = self.moments
        return model.with_dropout(settings.dropout)

    def with_dropout(self, rate: float) -> Self:
        """Each mask is a window on one random strip, which is far cheaper than a fresh draw."""
        draws = torch.Generator().manual_seed(0)
        kept = torch.rand(DROPOUT_MASKS + self.shape.width, generator=draws) >= rate
        self.masks = (kept / (1 - rate)).to(self.hardware.device)
        return self

    def backbone_output(self, inputs: Tensor) -> Tensor:
        """It leaves its own output as it is."""
        if inputs.ndim > 2:
            if inputs.ndim == 4 and inputs.dtype == torch.float16:  # cached ResNet activations
                inputs = inputs.contiguous(memory_format=self.hardware.memory_format)
            with self.hardware.autocast():
                inputs = self.top(inputs.float()).float()
        return inputs

    def features(self, inputs: Tensor) -> Tensor:
        return self.standardise(self.backbone_output(inputs))

    def embed(self, inputs: Tensor, noise: Tensor | None = None) -> Tensor:
        """g(x), [N, H]. In training, `noise` from 0 to 1 picks each row's dropout mask."""
        features = self.features(inputs)
        if noise is not None:
            windows = self.masks.unfold(0, self.shape.width, 1)
            features = features * windows[(noise * DROPOUT_MASKS).long()]
        return self.neck(features)

    def logits(self, embeddings: Tensor) -> Tensor:
        """Eq. 5 before its softmax, [N, C]. Heads are linear, so their ensemble is one head."""
        parts = self.heads.weight, self.heads.bias
        weight, bias = (ensemble_logits(part, self.source_weights) for part in parts)
        return embeddings @ weight + bias

    def classify(self, embeddings: Tensor) -> Tensor:
        return self.logits(embeddings).softmax(-1)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.classify(self.embed(inputs))

    @torch.no_grad()
    def map_rows(self, compute: Callable[[Tensor], Tensor], rows: Rows) -> Tensor:
        """`compute` on all rows, in evaluation mode. The ranks each do a share, and join them."""
        self.eval()
        # A rank with no share of its own still needs the result's shape.
        mine = rows.keep(distributed.my_share(len(rows))) or rows.keep(slice(1))
        chunks = mine.chunks()
        if len(mine.data.shape) > 2:  # they have the backbone still ahead of them
            count = math.ceil(len(mine) / mine.chunk_rows)
            chunks = progress_bar("Passing through the backbone", count, "batch", chunks)
        parts = (compute(chunk.to(self.hardware.device)) for chunk in chunks)
        with self.hardware.without_tf32():
            return distributed.all_shares(joined(parts, len(mine), dim=-2), len(rows))
