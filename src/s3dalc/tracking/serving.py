"""Log a saved model to MLflow, so that it can be registered and served."""

import os
from importlib.metadata import requires
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import numpy as np
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.pyfunc import PythonModel
from mlflow.types import ColSpec, Schema, TensorSpec

from s3dalc.core.code import PACKAGE
from s3dalc.core.hardware import pick_hardware, plain_cpu, torch_defaults
from s3dalc.data.memory import read_images
from s3dalc.data.reading import read_domain
from s3dalc.run.classifier import Classifier
from s3dalc.run.labels import named
from s3dalc.run.saving import load_classifier, save_classifier


class Served(PythonModel):
    """A request holds the data itself. It cannot name a file, which would be the server's."""

    @torch_defaults()
    def load_context(self, context: Any) -> None:
        folder, backbone = Path(context.artifacts["model"]), context.artifacts.get("backbone")
        self.classifier = load_classifier(folder, pick_hardware(), backbone)

    @torch_defaults()
    def predict(self, context, model_input, params=None):  # type: ignore[no-untyped-def]
        # MLflow would take type hints here for the schema.
        if self.classifier.backbone.spec:
            domain = read_images(model_input["image"].tolist())
        else:
            domain = read_domain((model_input, None))
        if domain is None:
            raise ValueError("the request holds no image.")
        labels = self.classifier.predict(self.classifier.prepare(domain, False)[0])
        names = named(labels.numbers[:, 0], np.array(self.classifier.classes, object))
        return pd.DataFrame({"label": names, "confidence": labels.confidence[:, 0].astype(float)})


@torch_defaults()
def log_model(folder: str | os.PathLike[str], name: str, backbone: str | None = None) -> Any:
    """Register a saved model under `name`, with its backbone's weights. Returns MLflow's record."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    classifier = load_classifier(Path(folder).expanduser(), plain_cpu(), backbone)
    files = [] if classifier.settings["trainable"] == "all" else classifier.backbone.files()
    weights = {"backbone": str(files[0])} if files else {}
    with TemporaryDirectory() as scratch:  # a run's folder also holds the target's names and images
        (model := Path(scratch) / "model").mkdir()
        save_classifier(classifier, model, model)
        return mlflow.pyfunc.log_model(
            name="model",
            python_model=Served(),
            artifacts={"model": str(model), **weights},
            signature=_signature(classifier),
            registered_model_name=name,
            code_paths=[str(PACKAGE)],
            pip_requirements=[need for need in requires("s3dalc") or [] if "extra ==" not in need],
        )


def _signature(classifier: Classifier) -> ModelSignature:
    given: list[Any] = [TensorSpec(np.dtype(float), (-1, classifier.model.shape.width))]
    if classifier.backbone.spec:
        given = [ColSpec("binary", "image")]
    elif classifier.columns:
        given = [ColSpec("double", name) for name in classifier.columns]
    answered: list[Any] = [ColSpec("string", "label"), ColSpec("double", "confidence")]
    return ModelSignature(Schema(given), Schema(answered))
