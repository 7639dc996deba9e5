"""A trained model with its classes and backbone: predict with it, save it, load it."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from s3dalc.data.domain import Domain
from s3dalc.data.reading import describe_kind, feature_width
from s3dalc.errors import InputError
from s3dalc.extractor import Extractor, build_extractor
from s3dalc.hardware import Hardware
from s3dalc.model import Model, Shape
from s3dalc.runfiles import DESCRIPTION, WEIGHTS
from s3dalc.spec import BackboneSpec
from s3dalc.store import file_digest, read_json, write_json
from s3dalc.task import in_given_order
from s3dalc.tensorfile import load_tensors, save_tensors

FORMAT_VERSION = 1
LABEL_FROM_NAME: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": lambda name: name == "True",
}


@dataclass(frozen=True)
class Classifier:
    model: Model
    extractor: Extractor
    classes: list[str]
    settings: dict[str, Any]  # those that it was trained with
    label_type: str = "str"

    def labels(self) -> np.ndarray:
        """The classes as the user typed them: numbers stay numbers."""
        return np.array([LABEL_FROM_NAME[self.label_type](name) for name in self.classes])

    def require_kind(self, domain: Domain) -> None:
        needed = None if self.extractor.spec else self.model.shape.width
        if feature_width(domain) != needed:
            raise InputError(
                f"{domain.origin} holds {describe_kind(feature_width(domain))}, but the model was "
                f"trained on {describe_kind(needed)}. Give it the same kind of data."
            )

    def probabilities(self, domain: Domain) -> Iterator[np.ndarray]:
        """p for a scanned domain, a few rows at a time."""
        self.model.eval()
        for inputs in self._inputs(domain):
            with torch.no_grad():
                p = self.model(inputs.to(self.model.hardware.device))
            yield p.cpu().numpy()

    def predict(self, domain: Domain) -> tuple[np.ndarray, np.ndarray]:
        """Each row's class number and its probability."""
        tops = [(p.argmax(1), p.max(1)) for p in self.probabilities(domain)]
        numbers, confidence = zip(*tops, strict=True)
        return np.concatenate(numbers), np.concatenate(confidence)

    def _inputs(self, domain: Domain) -> Iterator[Tensor]:
        encoder = self.extractor.encoder
        if encoder is None or not len(self.model.top):
            yield from in_given_order(self.extractor.inputs(domain)).chunks()
            return
        with tqdm(total=len(domain), desc="Predicting", unit="image", delay=1) as bar:
            for batch in encoder.stream(domain.paths):  # too large to keep
                yield batch
                bar.update(len(batch))

    def save(self, folder: Path) -> None:
        save_model(
            folder, self.model, self.extractor.spec, self.classes, self.settings, self.label_type
        )


def save_model(
    folder: Path,
    model: Model,
    spec: BackboneSpec | None,
    classes: list[str],
    settings: dict[str, Any],
    label_type: str,
) -> None:
    save_tensors(folder / WEIGHTS, model.state_dict())
    description = {
        "format_version": FORMAT_VERSION,
        "weights_sha256": file_digest(folder / WEIGHTS),
        "backbone": asdict(spec) if spec else None,
        "shape": asdict(model.shape),
        "classes": classes,
        "label_type": label_type,
        "settings": settings,
    }
    write_json(folder / DESCRIPTION, description)


def load_classifier(folder: Path, hardware: Hardware, backbone: str | None = None) -> Classifier:
    """`backbone` says where the backbone's weights are now, if not where they were."""
    described = _description(folder)
    spec = BackboneSpec(**described["backbone"]) if described["backbone"] else None
    if spec and backbone:
        spec = replace(spec, name=backbone)
    trainable = described["settings"]["trainable"]
    try:
        extractor = build_extractor(spec, trainable, hardware, pretrained=trainable != "all")
    except InputError as error:
        raise InputError(f"{error} The model needs {described['backbone']}.") from None
    with torch.random.fork_rng(devices=[]):
        model = Model(Shape(**described["shape"]), extractor.top, hardware)
    model.load_state_dict(load_tensors(folder / WEIGHTS)[0])
    return Classifier(
        model.eval(),
        extractor,
        described["classes"],
        described["settings"],
        described["label_type"],
    )


def _description(folder: Path) -> dict[str, Any]:
    try:
        described = read_json(folder / DESCRIPTION)
        version = described["format_version"]
        intact = version != FORMAT_VERSION or (
            file_digest(folder / WEIGHTS) == described["weights_sha256"]
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder} does not hold a saved model ({error}). Give a folder with {DESCRIPTION} "
            f"and {WEIGHTS}, as `s3dalc fit --out` writes."
        ) from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{folder} has model format {version}, not {FORMAT_VERSION}. Upgrade s3dalc."
        )
    if not intact:
        raise InputError(f"{folder / WEIGHTS} is damaged, or from another run. Restore it.")
    return described
