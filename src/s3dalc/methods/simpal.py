"""SImpAl (Venkat et al., 2020): self-train on the rows on which all heads agree."""

import torch
from torch import Tensor

from s3dalc import equations
from s3dalc.methods.base import Embedded, Method
from s3dalc.model import View


def agreed_labels(logits: Tensor) -> Tensor:
    """From [R, K, N, C], the label that every head gives each row, or -1."""
    votes = logits.argmax(-1)
    return torch.where((votes == votes[:, :1]).all(1), votes[:, 0], -1)


class Simpal(Method):
    def refresh(self, target: View) -> dict[str, Tensor]:
        self.pseudo_labels.copy_(target.map_logits(agreed_labels))
        return super().refresh(target)

    def target_draws(self) -> Tensor:
        return self.pseudo_labels[0] >= 0

    def target_loss(self, batch: Embedded) -> Tensor:
        pseudo_labels = self.pseudo_labels[:, None, batch.target_rows]
        on_heads = equations.target_loss(self.model.heads(batch.target), pseudo_labels)
        return self.weight * on_heads.mean(1)
