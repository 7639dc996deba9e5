"""S³DA-LC: self-training with label-specific confidences (Algorithm 1 of the paper)."""

from collections.abc import Sequence

import torch
from torch import Tensor

from s3dalc import equations
from s3dalc.methods.base import Embedded
from s3dalc.methods.warmup import Unadapted
from s3dalc.model import Model, View
from s3dalc.settings import Settings
from s3dalc.task import Task


class S3dalc(Unadapted):
    prior: Tensor  # G, [C]
    thresholds: Tensor  # δ, [R, C]

    def __init__(self, model: Model, task: Task, members: Sequence[Settings]) -> None:
        super().__init__(model, task, members)
        pooled = self.settings.prior == "pooled"
        self.register_buffer("prior", equations.source_prior(task.class_counts(), pooled))
        self.register_buffer("thresholds", torch.zeros(len(members), task.classes))

    def refresh(self, target: View) -> dict[str, Tensor]:
        # α is the previous round's. Before the first round it is 0: nothing is smoothed.
        alpha = (self.pseudo_labels >= 0).float().mean(1, keepdim=True)
        weights = self.model.source_weights
        weights.copy_(equations.smooth(weights, self.measure_weights(target), alpha))
        top, predictions = target.top()
        for member, settings in enumerate(self.members):
            self.select(member, settings, top[member], predictions[member], alpha[member])
        return {"predictions": predictions, "thresholds": self.thresholds}

    def select(
        self, member: int, settings: Settings, top: Tensor, predictions: Tensor, alpha: Tensor
    ) -> None:
        if settings.fixed_threshold is None:
            predicted = equations.predicted_distribution(predictions, len(self.prior))
            measured = equations.label_confidences(
                predicted, self.prior, settings.tau, settings.phi, settings.tukey_lambda
            )
            self.thresholds[member] = equations.smooth(self.thresholds[member], measured, alpha)
        else:
            self.thresholds[member] = settings.fixed_threshold
        thresholds = self.thresholds[member]
        selected = equations.select(top, predictions, thresholds, settings.strict_threshold)
        self.pseudo_labels[member] = torch.where(selected, predictions, -1)

    def target_draws(self) -> Tensor | None:
        return self.pseudo_labels[0] >= 0 if self.settings.target_batches == "selected" else None

    def target_loss(self, batch: Embedded) -> Tensor:
        pseudo_labels = self.pseudo_labels[:, batch.target_rows]
        if self.settings.target_loss == "per_head":
            logits = self.model.heads(batch.target)
            return equations.target_loss(logits, pseudo_labels[:, None]).mean(1)
        return equations.target_loss(self.model.ensemble(batch.target), pseudo_labels)
