"""SImpAl (Venkat et al., 2020): self-train on the rows on which all heads agree."""

import torch
from torch import Tensor

from s3dalc.config.parsing import number, setting
from s3dalc.learning import equations
from s3dalc.learning.method import Embedded, Method
from s3dalc.learning.view import View


def agreed_labels(logits: Tensor) -> Tensor:
    """From [K, N, C], the label that every head gives each row, or -1."""
    votes = logits.argmax(-1)
    return torch.where((votes == votes[0]).all(0), votes[0], -1)


class Simpal(Method):
    title = "SImpAl"
    shared_heads = True

    class Settings(Method.Settings):
        baseline_weight: float = setting(1.0, number(0, 1e6))  # of the loss on agreed labels

    settings: Settings

    def refresh(self, target: View) -> None:
        self.pseudo_labels = target.map_heads(agreed_labels)

    def target_draws(self) -> Tensor:
        return self.pseudo_labels >= 0

    def target_loss(self, batch: Embedded) -> Tensor:
        pseudo_labels = self.pseudo_labels[batch.target_rows]
        on_heads = equations.target_loss(self.model.heads(batch.target), pseudo_labels)
        return self.settings.baseline_weight * on_heads.mean()
