"""What a method is: a loss, and what it refreshes each round."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from s3dalc import equations
from s3dalc.methods import METHODS
from s3dalc.model import Model, View
from s3dalc.settings import Settings
from s3dalc.task import Task
from s3dalc.training.augment import Augment
from s3dalc.training.batches import Batch


@dataclass(frozen=True)
class Embedded:
    sources: Tensor  # [R, K, B, H]
    labels: Tensor  # [K, B]
    target: Tensor  # [R, 1, B, H]
    target_rows: Tensor  # [B], which rows of the target these are


class Method(nn.Module):
    """All that changes from round to round is a buffer, so checkpoints hold it."""

    reads_sources = True
    reads_target = True
    default_weight = 1.0  # of a baseline's target term
    pseudo_labels: Tensor  # [R, N], -1 where a row is not selected

    def __init__(self, model: Model, task: Task, members: Sequence[Settings]) -> None:
        super().__init__()
        self.model, self.members, self.settings = model, members, members[0]
        self.augment = Augment(
            self.settings.augment if self.settings.trainable == "all" else "none"
        )
        chosen = self.settings.baseline_weight
        self.weight = self.default_weight if chosen is None else chosen
        rows = len(task.target) if self.reads_target else 0
        self.register_buffer("pseudo_labels", torch.full((len(members), rows), -1))

    @staticmethod
    def memory_needed(rows: int, classes: int) -> int:
        """In bytes, for what grows as the target's rows times the classes."""
        return 0

    def refresh(self, target: View) -> dict[str, Tensor]:
        """Update before a round, and after the last. Returns what to record, each [R, ...]."""
        return {"predictions": target.top()[1]}

    def target_draws(self) -> Tensor | None:
        """How often an epoch holds each target row. None means once."""
        return None

    def target_loss(self, batch: Embedded) -> Tensor:
        """[R]"""
        raise NotImplementedError

    def source_loss(self, batch: Embedded) -> Tensor:
        """[R]"""
        if METHODS[self.settings.method].shared_heads:
            pooled = batch.sources.flatten(1, 2).unsqueeze(1)
            return equations.source_loss(self.model.heads(pooled), batch.labels.flatten())
        return equations.source_loss(self.model.heads(batch.sources), batch.labels)

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """The losses on the target and on the sources, from one pass over all domains."""
        embeddings = self.model.embed(self.augment(batch.inputs, batch.noise), batch.noise[:, 0])
        sources, size = batch.labels.shape
        groups = embeddings[:, 0].unflatten(1, (-1, size))
        of_sources, of_target = groups.split([sources, groups.shape[1] - sources], 1)
        embedded = Embedded(of_sources, batch.labels, of_target, batch.target_rows)
        nothing = embeddings.new_zeros(len(embeddings))
        return (
            self.target_loss(embedded) if self.reads_target else nothing,
            self.source_loss(embedded) if self.reads_sources else nothing,
        )
