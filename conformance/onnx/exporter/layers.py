"""Convolutions, pooling, attention, indexing and quantization as ONNX's own operators."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...graph.exceptions import Unsupported
from ...graph.node import Node
from ..tensors import element_type
from .writer import Rule, Writer

_WINDOW_ATTRIBUTES = {
    "stride": "strides",
    "dilation": "dilations",
    "groups": "group",
    "window": "kernel_shape",
    "count_padding": "count_include_pad",
    "output_padding": "output_padding",
    "ceil_mode": "ceil_mode",
}


def flat_pads(pairs: Sequence[tuple[int, int]]) -> list[int]:
    return [pair[side] for side in (0, 1) for pair in pairs]


def _windowed(name: str, write: Writer, node: Node, *xs: str, padding: Any, **attrs: Any) -> str:
    if attrs.get("ceil_mode") and write.opset < 22:
        raise Unsupported("before opset 22, ONNX's ceil_mode lets a window start in the padding")
    renamed = {_WINDOW_ATTRIBUTES[key]: value for key, value in attrs.items()}
    return write(name, *xs, pads=flat_pads(padding), **renamed)


def _resize(write: Writer, node: Node, x: str, coordinates: str, **attrs: Any) -> str:
    size = write("Concat", write("Shape", x, end=2), write.integers(node.attrs["size"]), axis=0)
    return write("Resize", x, "", "", size, coordinate_transformation_mode=coordinates, **attrs)


def _resize_nearest(write: Writer, node: Node, x: str, size: Any, half_pixel: bool) -> str:
    if half_pixel:
        return _resize(write, node, x, "half_pixel", nearest_mode="round_prefer_ceil")
    return _resize(write, node, x, "asymmetric", nearest_mode="floor")


def _attention(write: Writer, node: Node, *xs: str, causal: bool, scale: float) -> str:
    operands = list(xs)
    if len(xs) == 4 and node.args[3].shape[-2:] != (node.shape[2], node.args[1].shape[2]):
        # ONNX would take a short last axis for a mask that hides the other keys.
        scores = write.integers([node.shape[2], node.args[1].shape[2]])
        operands[3] = write("Expand", xs[3], scores)
    return write("Attention", *operands, is_causal=causal, scale=_float_attribute(node, "scale"))


def _rotary(write: Writer, node: Node, x: str, cos: str, sin: str, interleaved: bool) -> str:
    """Each row becomes a position in one sequence with one head."""
    length = node.shape[-1]
    halves = write.integers([*node.shape[:-1], length // 2])
    rows = node.size // max(length, 1)
    angles = [write.reshape(write("Expand", y, halves), [1, rows, length // 2]) for y in (cos, sin)]
    x = write.reshape(x, [1, 1, rows, length])
    return write.reshape(write("RotaryEmbedding", x, *angles, interleaved=interleaved), node.shape)


def _scatter(reduction: str, write: Writer, node: Node, *xs: str, axis: int) -> str:
    return write("ScatterElements", *xs, axis=axis, reduction=reduction)


def _index(write: Writer, node: Node, x: str, *indices: str, axes: Sequence[int]) -> str:
    """As exporters write it: the indexed axes go to the front, for a GatherND."""
    if len(axes) == 1:
        return write("Gather", x, *indices, axis=axes[0])
    shape = np.broadcast_shapes(*(each.shape for each in node.args[1:]))
    others = [axis for axis in range(len(node.args[0].shape)) if axis not in axes]
    spread = (write("Expand", write.cast(i, "int64"), write.integers(shape)) for i in indices)
    columns = [write.reshape(each, [*shape, 1]) for each in spread]
    front = write("Transpose", x, perm=[*axes, *others])
    y = write("GatherND", front, write("Concat", *columns, axis=-1))
    first, order = axes[0], list(range(len(node.shape)))
    if first and list(axes) == list(range(first, first + len(axes))):  # their place is kept
        rank = len(shape)
        y = write(
            "Transpose", y, perm=order[rank : rank + first] + order[:rank] + order[rank + first :]
        )
    return y


def _topk(output: int, write: Writer, node: Node, x: str, k: int, axis: int, largest: bool) -> str:
    found = write.several(2, "TopK", x, write.integers([k]), axis=axis, largest=largest)
    return write.cast(found[1], node.dtype) if output else found[0]


def _sort(output: int, write: Writer, node: Node, x: str, axis: int, descending: bool) -> str:
    length = write("Shape", x, start=axis, end=axis + 1)
    found = write.several(2, "TopK", x, length, axis=axis, largest=descending)
    return write.cast(found[1], node.dtype) if output else found[0]


def _quantization(name: str, write: Writer, node: Node, x: str, *parameters: str) -> str:
    shape, blocks = node.shape, node.args[1].shape
    varying = [axis for axis, count in enumerate(blocks) if count > 1]
    if not varying:
        return write(name, x, *(write.reshape(each, []) for each in parameters))
    if len(varying) == 1 and blocks[varying[0]] == shape[varying[0]]:
        vectors = (write.reshape(each, [shape[varying[0]]]) for each in parameters)
        return write(name, x, *vectors, axis=varying[0])
    axis, *others = [axis for axis, count in enumerate(blocks) if count != shape[axis]] or [0]
    if others:
        raise Unsupported("ONNX's blocks lie along one axis")
    return write(name, x, *parameters, axis=axis, block_size=shape[axis] // blocks[axis])


def _group_norm(write: Writer, node: Node, *xs: str, groups: int, eps: float) -> str:
    return write("GroupNormalization", *xs, num_groups=groups, **norm_attributes(node))


def _float_attribute(node: Node, name: str) -> float:
    value = float(node.attrs[name])
    if node.dtype == "float64" and float(np.float32(value)) != value:
        raise Unsupported(f"ONNX stores {name} as a float32, which is another number")
    return value


def norm_attributes(node: Node) -> dict[str, float]:
    """A normalisation's epsilon, and the dtype in which it computes its mean and variance."""
    stash_type = element_type("float64" if node.dtype == "float64" else "float32")
    return {"epsilon": _float_attribute(node, "eps"), "stash_type": stash_type}


LAYERS: dict[str, Rule] = {
    "conv": partial(_windowed, "Conv"),
    "conv_transpose": partial(_windowed, "ConvTranspose"),
    "max_pool": partial(_windowed, "MaxPool"),
    "avg_pool": partial(_windowed, "AveragePool"),
    "resize_nearest": _resize_nearest,
    "resize_linear": lambda write, node, x, size, align_corners: _resize(
        write, node, x, "align_corners" if align_corners else "half_pixel", mode="linear"
    ),
    "batch_norm": lambda write, node, x, mean, variance, scale, bias, eps: write(
        "BatchNormalization", x, scale, bias, mean, variance, epsilon=_float_attribute(node, "eps")
    ),
    "group_norm": _group_norm,
    "attention": _attention,
    "rotary": _rotary,
    "gather": lambda write, node, x, indices, axis: write("GatherElements", x, indices, axis=axis),
    "index": _index,
    "embedding": lambda write, node, table, indices: write("Gather", table, indices),
    "scatter": partial(_scatter, "none"),
    "scatter_add": partial(_scatter, "add"),
    "scatter_max": partial(_scatter, "max"),
    "sort": partial(_sort, 0),
    "argsort": partial(_sort, 1),
    "topk": partial(_topk, 0),
    "argtopk": partial(_topk, 1),
    "quantize": partial(_quantization, "QuantizeLinear"),
    "dequantize": partial(_quantization, "DequantizeLinear"),
}
