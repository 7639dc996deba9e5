"""DECISION (Ahmed et al., 2021): frozen heads, learnt source weights, and no source data."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from s3dalc import equations
from s3dalc.methods.base import Embedded, Method
from s3dalc.model import Model, View
from s3dalc.settings import Settings
from s3dalc.task import Task


def information_loss(logits: Tensor) -> Tensor:
    """Low when each row of [R, N, C] is confident and the rows differ."""
    mean_p = logits.softmax(-1).mean(1)
    return equations.entropy(logits).mean(1) - equations.entropy((mean_p + 1e-8).log())


def cluster_labels(embeddings: Tensor, p: Tensor) -> Tensor:
    """The nearest class centroid by cosine: centroids weighted by p, then once more by label."""
    unit = normalize(embeddings)
    labels = (unit @ normalize(p.T @ unit).T).argmax(1)
    centroids = unit.new_zeros(p.shape[1], unit.shape[1]).index_add(0, labels, unit)
    return (unit @ normalize(centroids).T).argmax(1)


class Decision(Method):
    reads_sources = False
    default_weight = 0.3

    def __init__(self, model: Model, task: Task, members: Sequence[Settings]) -> None:
        super().__init__(model, task, members)
        model.heads.requires_grad_(False)
        self.mixture = nn.Parameter(torch.zeros(model.source_weights.shape))

    @staticmethod
    def memory_needed(rows: int, classes: int) -> int:
        return 8 * rows * classes

    def source_weights(self) -> Tensor:
        """On the simplex, times K because Eq. 5 takes a mean."""
        positive = self.mixture.sigmoid()
        return positive / positive.mean(1, keepdim=True)

    def refresh(self, target: View) -> dict[str, Tensor]:
        self.model.source_weights.copy_(self.source_weights())
        p = target.map_ensemble(lambda logits: logits[0].softmax(-1), rows_dim=0)
        self.pseudo_labels[0] = cluster_labels(target.embeddings[0, 0], p)
        return super().refresh(target)

    def target_loss(self, batch: Embedded) -> Tensor:
        logits = equations.ensemble_logits(self.model.heads(batch.target), self.source_weights())
        on_labels = equations.target_loss(logits, self.pseudo_labels[:, batch.target_rows])
        return information_loss(logits) + self.weight * on_labels
