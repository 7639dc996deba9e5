"""A trained model with its classes and backbone, which labels new data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from s3dalc.backbones.backbone import Backbone
from s3dalc.core.errors import InputError
from s3dalc.data.columns import in_order
from s3dalc.data.domain import Domain
from s3dalc.data.labels import LABEL_FROM_NAME
from s3dalc.data.reading import describe_kind, feature_width
from s3dalc.data.scan import scan_all
from s3dalc.learning.model import Model


@dataclass(frozen=True)
class Classifier:
    model: Model
    backbone: Backbone
    classes: list[str]
    settings: dict[str, Any]  # those that it was trained with
    label_type: str = "str"
    columns: list[str] | None = None

    def labels(self) -> np.ndarray:
        """The classes as the user typed them: numbers stay numbers."""
        return np.array([LABEL_FROM_NAME[self.label_type](name) for name in self.classes])

    def with_bit_depth(self, bit_depth: int | None) -> "Classifier":
        if not (bit_depth and self.backbone.spec):
            return self
        spec = replace(self.backbone.spec, bit_depth=bit_depth)
        return replace(self, backbone=replace(self.backbone, spec=spec))

    def prepare(self, domain: Domain, skip_unreadable: bool) -> tuple[Domain, dict[str, str]]:
        """The domain as the model needs it, and the files that were left out."""
        spec = self.backbone.spec
        domain = in_order(domain, self.columns, "the model")
        needed = None if spec else self.model.shape.width
        if feature_width(domain) != needed:
            raise InputError(
                f"{domain.origin} holds {describe_kind(feature_width(domain))}, but the model was "
                f"trained on {describe_kind(needed)}. Give it the same kind of data."
            )
        if spec is None:
            return domain, {}
        (domain,), skipped = scan_all([domain], skip_unreadable, spec.bit_depth)
        return domain, skipped

    def probabilities(self, domain: Domain) -> Iterator[np.ndarray]:
        """p for a prepared domain, a few rows at a time."""
        self.model.eval()
        for inputs in self.backbone.batches(domain):
            with torch.no_grad():
                p = self.model(inputs.to(self.model.hardware.device))
            yield p.cpu().numpy()

    def predict(self, domain: Domain) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class number and its probability."""
        tops = [(p.argmax(1), p.max(1)) for p in self.probabilities(domain)]
        numbers, confidence = zip(*tops, strict=True)
        return np.concatenate(numbers), np.concatenate(confidence)
