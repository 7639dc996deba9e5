"""A model's outputs on a whole domain. Logits come in chunks, because [K, N, C] may not fit."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from s3dalc.data.rows import Rows, evenly_spaced, joined
from s3dalc.learning.model import Model

LOGITS_PER_CHUNK = 2**19


@dataclass(frozen=True)
class View:
    embeddings: Tensor  # [N, H]
    model: Model

    @staticmethod
    def of(model: Model, rows: Rows) -> "View":
        return View(model.map_rows(model.embed, rows), model)

    def keep(self, rows: slice) -> "View":
        return View(self.embeddings[rows], self.model)

    def sample(self, most: int) -> "View":
        return self.keep(evenly_spaced(len(self.embeddings), most))

    def map_heads(self, compute: Callable[[Tensor], Tensor]) -> Tensor:
        """`compute` takes each head's logits, [K, n, C], and leaves the rows last."""
        weight, bias = self.model.heads.weight, self.model.heads.bias

        def logits(chunk: Tensor) -> Tensor:
            """This equals `heads(chunk)`. It is twice as fast, as no head copies the rows."""
            return torch.einsum("khc,nh->kcn", weight, chunk).mT + bias

        return self._map(lambda chunk: compute(logits(chunk)), bias.numel(), rows_dim=-1)

    def probabilities(self) -> Tensor:
        """p of Eq. 5, [N, C]."""
        return self._map(self.model.classify, self.model.shape.classes, rows_dim=0)

    def predict(self) -> tuple[Tensor, Tensor]:
        """max p and argmax p, each [N]."""

        def likeliest(chunk: Tensor) -> Tensor:
            return torch.stack(self.model.classify(chunk).max(1))

        confidence, labels = self._map(likeliest, self.model.shape.classes, rows_dim=1)
        return confidence, labels.long()

    @torch.no_grad()
    def _map(self, compute: Callable[[Tensor], Tensor], logits: int, rows_dim: int) -> Tensor:
        chunks = self.embeddings.split(max(1, LOGITS_PER_CHUNK // logits))
        return joined(map(compute, chunks), len(self.embeddings), rows_dim)
