"""A classifier as one ONNX file, with its class names and preprocessing in the metadata."""

import json
import logging
import warnings
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from s3dalc.core.outputs import write_output
from s3dalc.core.process import log_level
from s3dalc.data.classes import UNKNOWN
from s3dalc.learning.trust.judge import chances_of
from s3dalc.run.classifier import Classifier
from s3dalc.run.labels import ranked

IR_VERSION, OPSET = 8, 18  # old enough for onnxruntime 1.17
OUTPUTS = ["probabilities", "confidence", "unknown"]


class Outputs(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.model, self.judge = classifier.model, classifier.judge
        self.rejects = classifier.rejects

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        chances = chances_of(self.model, self.judge, inputs, self.rejects)
        if not self.rejects:
            return (chances.probabilities(),)
        label, confidence, *_ = ranked(chances, 1, reject=True).unbind(1)
        return chances.probabilities(), confidence, label == UNKNOWN


def export_onnx(classifier: Classifier, path: Path) -> None:
    spec, encoder = classifier.backbone.spec, classifier.backbone.encoder
    if spec is None or encoder is None:
        name, graph = "features", nn.Sequential(Outputs(classifier))
        example = torch.zeros(2, classifier.model.shape.width)
        steps: dict[str, object] = {"columns": classifier.columns} if classifier.columns else {}
    else:
        name, graph = "pixels", nn.Sequential(encoder.frozen(), Outputs(classifier))
        example = torch.zeros(2, spec.image_size, spec.image_size, 3, dtype=torch.uint8)
        steps = {
            "colour": "RGB from 0 to 255, EXIF rotation applied, transparency over white",
            "resize": f"the whole image, with Pillow's {spec.resize} filter and no crop",
            "image_size": spec.image_size,
            "normalisation": "inside the model",
        }
        if spec.bit_depth:
            steps["bit_depth"] = spec.bit_depth
    # The exporter warns of its own deprecations.
    with log_level("torch.onnx", logging.ERROR), warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph.eval(),
            (example,),
            input_names=[name],
            output_names=OUTPUTS if classifier.rejects else OUTPUTS[:1],
            dynamic_shapes=({0: "batch"},),
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    dtype = str(example.dtype).removeprefix("torch.")
    preprocessing = {"input": name, "dtype": dtype, "shape": ["batch", *example.shape[1:]], **steps}
    program.model.metadata_props["classes"] = json.dumps(classifier.classes)
    program.model.metadata_props["preprocessing"] = json.dumps(preprocessing)
    program.model.ir_version = IR_VERSION
    model = program.model_proto
    _drop_origins(model)
    write_output(path, model.SerializeToString())


def _drop_origins(part: Any) -> None:
    """The exporter notes where each node came from, with the paths of this installation."""
    for field, value in part.ListFields():
        is_own = part.DESCRIPTOR.name == "ModelProto"
        if field.name in ("metadata_props", "doc_string") and not is_own:
            part.ClearField(field.name)
        elif field.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                _drop_origins(child)
