"""Backbone weights that are the same bytes on every machine, for the stored models."""

import numpy as np
import timm
from safetensors.numpy import save_file


def write_stock_weights(architecture, folder):
    draws = np.random.RandomState(0)  # NumPy promises never to change this stream
    weights = {}
    for name, tensor in sorted(timm.create_model(architecture).state_dict().items()):
        values = draws.randint(-128, 128, tensor.shape) / 1024
        if tensor.ndim == 1 and name.endswith(("weight", "var")):
            values += 1
        weights[name] = np.asarray(values, tensor.numpy().dtype)
    file = folder / f"{architecture}.safetensors"
    save_file(weights, file)
    return file
