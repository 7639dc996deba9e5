"""A classifier as one ONNX file, with its class names and preprocessing in the metadata."""

import json
import logging
import warnings
from pathlib import Path

import torch
from torch import nn

from s3dalc.classifier import Classifier
from s3dalc.store import atomic


def export_onnx(classifier: Classifier, path: Path) -> None:
    encoder = classifier.extractor.encoder
    if encoder is None:
        name, graph = "features", nn.Sequential(classifier.model)
        example = torch.zeros(2, classifier.model.shape.width)
        steps: dict[str, object] = {}
    else:
        name, graph = "pixels", nn.Sequential(encoder.frozen, classifier.model)
        example = torch.zeros(2, encoder.side, encoder.side, 3, dtype=torch.uint8)
        steps = {
            "colour": "RGB from 0 to 255, EXIF rotation applied, transparency over white",
            "resize": "the whole image, with Pillow's bicubic filter and no crop",
            "image_size": encoder.side,
            "normalisation": "inside the model",
        }
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # deprecations inside the exporter
        program = torch.onnx.export(
            graph.eval(),
            (example,),
            input_names=[name],
            output_names=["probabilities"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    dtype = str(example.dtype).removeprefix("torch.")
    preprocessing = {"input": name, "dtype": dtype, "shape": ["batch", *example.shape[1:]], **steps}
    program.model.metadata_props["classes"] = json.dumps(classifier.classes)
    program.model.metadata_props["preprocessing"] = json.dumps(preprocessing)
    with atomic(path) as scratch:
        scratch.write_bytes(program.model_proto.SerializeToString())
