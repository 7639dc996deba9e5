"""Rewrite a transformer's linear layers to multiply in int8, with no images to calibrate on.

Each token has its own scale, so no image can be out of range or affect another. A few columns
hold huge values, which would leave the rest no bits. A Hadamard rotation spreads them out first,
as in QuaRot (Ashkboos et al., 2024).
"""

from functools import reduce
from typing import Any

import numpy as np

from s3dalc.backbones.runtime import ops, ov

ROTATION = reduce(np.kron, [np.array([[1, 1], [1, -1]], np.float32)] * 4) / 4  # its own inverse
BLOCK = len(ROTATION)
# Without VNNI, two products are added in 16 bits, where weights of 8 bits would overflow.
WEIGHT_LEVELS, INPUT_LEVELS, ZERO = 63, 127, 128
FEWEST_TOKENS = 16  # a layer that sees fewer, as in the pooling, takes no time


def quantise(model: ov.Model) -> int:
    """In place. Returns the number of layers that it rewrote."""
    layers = list(filter(_is_linear, model.get_ordered_ops()))
    for layer in layers:
        weights = layer.input_value(1).get_node().data
        product = _product(layer.input_value(0), weights if layer.get_transpose_b() else weights.T)
        layer.output(0).replace(product.output(0))
    model.validate_nodes_and_infer_types()
    return len(layers)


def _is_linear(node: Any) -> bool:
    if node.get_type_name() != "MatMul" or node.get_transpose_a():
        return False
    tokens, weights = node.input_values()
    return (
        weights.get_node().get_type_name() == "Constant"
        and len(weights.shape) == 2
        and tokens.shape[-1] % BLOCK == 0
        and np.prod(list(tokens.shape)[1:-1]) >= FEWEST_TOKENS
    )


def _product(tokens: Any, weights: np.ndarray) -> Any:
    """tokens · weightsᵀ"""
    shape = list(tokens.shape)
    weights = (weights.reshape(-1, BLOCK) @ ROTATION).reshape(weights.shape)
    step = np.abs(weights).max(1, keepdims=True) / WEIGHT_LEVELS + 1e-20
    levels = (weights / step).round()

    rotated = ops.matmul(_reshaped(tokens, -1, BLOCK), _floats(ROTATION), False, False)
    rotated = _reshaped(rotated, *shape)
    largest = ops.reduce_max(ops.abs(rotated), np.array([-1]), keep_dims=True) + _floats(1e-12)
    ranges = map(_floats, (-ZERO / INPUT_LEVELS, 1, 0, 255))
    unsigned = ops.fake_quantize(rotated * (_floats(1) / largest), *ranges, 256)

    # As a 1×1 convolution, because OpenVINO's int8 MatMul is no faster than fp32 without VNNI.
    step, levels = step[..., None, None] / INPUT_LEVELS, levels[..., None, None]
    kernel = ops.convert(ops.constant(levels.astype(np.int8)), np.float32) * _floats(step)
    maps = ops.transpose(_reshaped(unsigned, 1, -1, 1, shape[-1]), np.array([0, 3, 1, 2]))
    maps = ops.convolution(maps, kernel, [1, 1], [0, 0], [0, 0], [1, 1])
    maps += _floats(-ZERO * (levels * step).sum(1)[None])
    return _reshaped(ops.transpose(maps, np.array([0, 2, 3, 1])), *shape[:-1], -1) * largest


def _reshaped(node: Any, *shape: int) -> Any:
    return ops.reshape(node, np.array(shape), special_zero=False)


def _floats(values: Any) -> Any:
    return ops.constant(np.asarray(values, np.float32))
