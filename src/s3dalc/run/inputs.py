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
    answers: np.ndarray | None = None  # the user's corrections, in the order of the target's rows
    key: str | None = None  # see `Task.key`

    @cached_property
    def sorted_sources(self) -> list[Encoded]:
        """By their content, so that the order in which they were given cannot matter."""
        return sorted(self.sources, key=_content)

    @cached_property
    def task(self) -> Task:
        sources = list(map(_as_source, self.sorted_sources))
        holdout = self.holdout.rows if self.holdout else None
        same_units = self.backbone.spec is not None
        answers = None if self.answers is None else torch.from_numpy(self.answers)
        rest = holdout, same_units, answers, self.key
        return Task(sources, self.target.rows, len(self.classes), *rest).to(self.hardware.device)

    def new_model(self, settings: Settings) -> Model:
        return new_model(settings, self.task, self.backbone.top, self.width, self.hardware)


def _content(domain: Encoded) -> tuple[bytes, bytes]:
    """The labels, in the order of their rows' content, tell nearly any two sources apart."""
    source = _as_source(domain)
    first_row = next(source.rows.keep(slice(1)).chunks())
    return source.labels.numpy().tobytes(), first_row.numpy().tobytes()


def _as_source(domain: Encoded) -> Source:
    """Equal rows go by their labels, so that the order in which they were given cannot matter."""
    ordered = domain.keep(np.lexsort([domain.labels, domain.ranks]))
    return Source(ordered.rows, torch.from_numpy(ordered.labels))
