"""A run's encoded domains. Training sees only their `task`, which has no target labels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from s3dalc.backbones.backbone import Backbone, Encoded
from s3dalc.config.settings import Settings
from s3dalc.core.hardware import Hardware
from s3dalc.learning.model import Model
from s3dalc.learning.phases import new_model
from s3dalc.learning.task import Source, Task


@dataclass(frozen=True)
class Inputs:
    sources: list[Encoded]
    target: Encoded
    classes: list[str]
    backbone: Backbone
    width: int  # of the backbone's output
    hardware: Hardware
    label_type: str
    columns: list[str] | None = None
    holdout: Encoded | None = None  # a test list, on which the run is then scored

    @cached_property
    def task(self) -> Task:
        sources = list(map(_as_source, self.sources))
        holdout = self.holdout.rows if self.holdout else None
        same_units = self.backbone.spec is not None
        task = Task(sources, self.target.rows, len(self.classes), holdout, same_units)
        return task.to(self.hardware.device)

    def new_model(self, settings: Settings) -> Model:
        return new_model(settings, self.task, self.backbone.top, self.width, self.hardware)


def _as_source(domain: Encoded) -> Source:
    """Equal rows go by their labels, so that the order in which they were given cannot matter."""
    ordered = domain.keep(np.lexsort([domain.labels, domain.ranks]))
    return Source(ordered.rows, torch.from_numpy(ordered.labels))
