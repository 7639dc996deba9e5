"""Load a run's task from the features stage's files, with the target's labels set apart."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from s3dalc.data.classes import UNKNOWN, UNLABELLED
from s3dalc.datasets.catalogue import HOLDOUT
from s3dalc.extractor import build_extractor
from s3dalc.files import read_json
from s3dalc.hardware import Hardware, pick_hardware
from s3dalc.model import Model
from s3dalc.spec import BackboneSpec
from s3dalc.study.artifacts import Artifacts
from s3dalc.study.plan import Run
from s3dalc.study.shifts import shifted_rows
from s3dalc.study.targets import class_numbers
from s3dalc.task import ImageFiles, Rows, Source, Task, in_content_order
from s3dalc.tensorfile import load_tensors
from s3dalc.training.phases import new_model


@dataclass(frozen=True)
class Answers:
    """For evaluation only. In the order of the task's rows."""

    target: np.ndarray
    holdout: np.ndarray | None


@dataclass
class Inputs:
    artifacts: Artifacts
    image_root: Path | None  # needed only when the pixels did not fit in the cache
    loaded: dict[tuple[str, bool], tuple[Rows, np.ndarray]] = field(default_factory=dict)

    @cached_property
    def manifest(self) -> dict[str, Any]:
        return read_json(self.artifacts.manifest)

    @cached_property
    def index(self) -> dict[str, Any]:
        return read_json(self.artifacts.features)

    @cached_property
    def spec(self) -> BackboneSpec | None:
        return BackboneSpec(**self.index["backbone"]) if self.index["backbone"] else None

    @cached_property
    def hardware(self) -> Hardware:
        return pick_hardware(self.index["device"], self.index["precision"])

    def new_model(self, run: Run, task: Task) -> Model:
        trainable, top = run.settings.trainable, nn.Sequential()
        if trainable != "none":
            top = build_extractor(self.spec, trainable, self.hardware).top
        return new_model(run.settings, task, top, self.index["width"], self.hardware)

    def task(self, run: Run) -> tuple[Task, Answers]:
        numbers = class_numbers(run.target, self.manifest)
        renumber = np.full(len(self.manifest["classes"]) + 2, UNKNOWN)
        renumber[numbers], renumber[UNLABELLED] = range(len(numbers)), UNLABELLED
        sources = []
        for name in run.sources:
            rows, labels = self._domain(name, is_source=True)
            sources.append(Source(rows, torch.from_numpy(renumber[labels])))
        target, labels = self._domain(run.target, is_source=False)
        holdout, answers = None, None
        if run.shift:
            kept = shifted_rows(labels, run.shift, run.settings.seed)
            target, labels = target.keep(torch.from_numpy(kept)), labels[kept]
        elif self.manifest["holdouts"]:
            holdout, held = self._domain(HOLDOUT.format(run.target), is_source=False)
            answers = renumber[held]
        task = Task(sources, target, len(numbers), holdout, same_units=self.spec is not None)
        return task.to(self.hardware.device), Answers(renumber[labels], answers)

    def _domain(self, name: str, is_source: bool) -> tuple[Rows, np.ndarray]:
        if (name, is_source) not in self.loaded:
            tensors, _ = load_tensors(self.artifacts.domain_file(name, ".safetensors"))
            items = read_json(self.artifacts.domain_file(name, ".json"))
            data = tensors["inputs"] if self.index["cached"] else self._files(items)
            ties = tensors["labels"] if is_source else None
            rows = in_content_order(data, ties, items["digests"])
            self.loaded[name, is_source] = rows, tensors["labels"][rows.order].numpy()
        return self.loaded[name, is_source]

    def _files(self, items: dict[str, list[str]]) -> ImageFiles:
        assert self.spec and self.image_root
        paths = [os.path.join(self.image_root, path) for path in items["paths"]]
        return ImageFiles(paths, items["digests"], self.spec.image_size, self.spec.bit_depth)
