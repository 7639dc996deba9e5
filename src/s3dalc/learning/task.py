"""What training is handed: labelled sources, and a target that has no labels."""

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from s3dalc.data.rows import Rows


@dataclass(frozen=True)
class Source:
    rows: Rows
    labels: Tensor


@dataclass(frozen=True)
class Task:
    sources: list[Source]
    target: Rows
    classes: int
    holdout: Rows | None = None  # more of the target's domain: predicted, never trained on
    same_units: bool = False  # true of a backbone's features, but not of a user's columns
    answers: Tensor | None = None  # the user's corrections: a class, UNKNOWN or UNLABELLED, [N]
    key: str | None = None  # a hash of the data and the code, if shared work may be stored
    # Work that any run on this task can reuse. A changed copy of the task starts without it.
    shared: dict[object, Any] = field(default_factory=dict, init=False)

    def class_counts(self) -> Tensor:
        """[K, C]"""
        return torch.stack([s.labels.bincount(minlength=self.classes) for s in self.sources])

    def to(self, device: torch.device) -> "Task":
        sources = [Source(source.rows.to(device), source.labels) for source in self.sources]
        return replace(self, sources=sources, target=self.target.to(device))
