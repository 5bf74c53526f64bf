"""Each op as ONNX's own operator.

Where ONNX has no operator, the op is left out, unless exporters all write it in one way, as
they write `not_equal` as Not(Equal).
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...graph.dtypes import FLOATS, UNSIGNED
from ...graph.exceptions import Unsupported
from ...graph.node import Node
from ..conventions import EQUIVALENTS
from ..tensors import element_type
from .layers import LAYERS, flat_pads, norm_attributes
from .writer import Rule, Writer

_OPERATORS = {
    **{ours: theirs for theirs, ours in EQUIVALENTS.items()},
    **{name: name.capitalize() for name in ("elu", "gelu", "softmax", "einsum")},
    "isinf": "IsInf",
    "leaky_relu": "LeakyRelu",
    "divide": "Div",
    "power": "Pow",
    "minimum": "Min",
    "maximum": "Max",
    "matmul": "MatMul",
    "log_softmax": "LogSoftmax",
    "contiguous": "Identity",
    "concatenate": "Concat",
    "take": "Gather",
}
_REDUCTIONS = {
    "sum": "ReduceSum",
    "prod": "ReduceProd",
    "min": "ReduceMin",
    "max": "ReduceMax",
    "mean": "ReduceMean",
    "logsumexp": "ReduceLogSumExp",
}


def _operator(name: str, write: Writer, node: Node, *xs: str, **attrs: Any) -> str:
    return write(name, *xs, **attrs)


def _logical(name: str, write: Writer, node: Node, *xs: str) -> str:
    return write(name, *(write.cast(x, "bool") for x in xs))


def _bitwise(name: str, write: Writer, node: Node, *xs: str) -> str:
    return write(name if node.dtype == "bool" else f"Bitwise{name}", *xs)


def _reduction(name: str, write: Writer, node: Node, x: str, axis: Any, keepdims: bool) -> str:
    return write(name, x, write.integers(axis), keepdims=int(keepdims), noop_with_empty_axes=1)


def _logical_reduction(name: str, write: Writer, node: Node, x: str, **attrs: Any) -> str:
    return _reduction(name, write, node, write.cast(x, "bool"), **attrs)


def _arg_reduction(name: str, write: Writer, node: Node, x: str, axis: int, keepdims: bool) -> str:
    return write.cast(write(name, x, axis=axis, keepdims=int(keepdims)), node.dtype)


def _normalisation(name: str, write: Writer, node: Node, x: str, axis: int, eps: float) -> str:
    """ONNX normalises all the axes from one on, so the axis is swapped with the last."""
    order = list(range(len(node.shape)))
    order[axis], order[-1] = order[-1], order[axis]
    x = write("Transpose", x, perm=order)
    scale = write("Expand", write.constant(1, node.dtype), write("Shape", x, start=-1))
    return write("Transpose", write(name, x, scale, **norm_attributes(node)), perm=order)


def _square(write: Writer, node: Node, x: str) -> str:
    """Only Mul must round correctly, but a runtime looks for Pow when it fuses a normalisation."""
    if node.dtype in FLOATS and node in write.averaged:
        return write("Pow", x, write.constant(2, node.dtype))
    return write("Mul", x, x)


def _remainder(write: Writer, node: Node, x: str, y: str) -> str:
    if node.dtype in FLOATS:
        raise Unsupported("ONNX's Mod of floats has only the sign of the dividend")
    return write("Mod", x, y)


def _floor_divide(write: Writer, node: Node, x: str, y: str) -> str:
    if node.dtype not in UNSIGNED:
        raise Unsupported("ONNX's Div rounds down only for unsigned integers")
    return write("Div", x, y)


def _clip(write: Writer, node: Node, x: str, low: str, high: str) -> str:
    if any(limit.shape for limit in node.args[1:]):
        raise Unsupported("ONNX's Clip takes only scalar limits")
    return write("Clip", x, low, high)


def _matmul_wide(write: Writer, node: Node, x: str, y: str, dtype: str) -> str:
    if dtype != "int32":
        raise Unsupported("ONNX's only widening product is MatMulInteger, which gives int32")
    return write("MatMulInteger", x, y)


def _slice(write: Writer, node: Node, x: str, **spans: Sequence[int]) -> str:
    lists = (spans["start"], spans["stop"], range(len(node.shape)), spans["step"])
    return write("Slice", x, *map(write.integers, lists)) if node.shape else x


def _flip(write: Writer, node: Node, x: str, axis: Sequence[int]) -> str:
    lists = ([-1] * len(axis), [-(2**63)] * len(axis), axis, [-1] * len(axis))
    return write("Slice", x, *map(write.integers, lists)) if axis else x


def _pad(write: Writer, node: Node, x: str, pad_width: Any, value: float) -> str:
    pads = flat_pads(pad_width)
    return write("Pad", x, write.integers(pads), write.constant(value, node.dtype)) if pads else x


def _stack(write: Writer, node: Node, *xs: str, axis: int) -> str:
    return write("Concat", *(write("Unsqueeze", x, write.integers([axis])) for x in xs), axis=axis)


def _arange(write: Writer, node: Node, dtype: str, **limits: Any) -> str:
    scalars = (write.reshape(write.integers([limits[n]]), []) for n in ("start", "stop", "step"))
    return write("Range", *(write.cast(each, dtype) for each in scalars))


def _triangle(upper: int, write: Writer, node: Node, x: str, k: int) -> str:
    return write("Trilu", x, write.integers([k]), upper=upper)


RULES: dict[str, Rule] = {
    **LAYERS,
    **{name: partial(_operator, operator) for name, operator in _OPERATORS.items()},
    **{name: partial(_reduction, operator) for name, operator in _REDUCTIONS.items()},
    **{f"logical_{name.lower()}": partial(_logical, name) for name in ("Not", "And", "Or", "Xor")},
    **{f"bitwise_{name.lower()}": partial(_bitwise, name) for name in ("Not", "And", "Or", "Xor")},
    "square": _square,
    "relu6": lambda write, node, x: write(
        "Clip", x, write.constant(0, node.dtype), write.constant(6, node.dtype)
    ),
    "silu": lambda write, node, x: write("Mul", x, write("Sigmoid", x)),
    "gelu_tanh": partial(_operator, "Gelu", approximate="tanh"),
    "hardsigmoid": partial(_operator, "HardSigmoid", alpha=1 / 6, beta=0.5),
    "floor_divide": _floor_divide,
    "remainder": _remainder,
    "fmod": partial(_operator, "Mod", fmod=1),
    "not_equal": lambda write, node, x, y: write("Not", write("Equal", x, y)),
    "left_shift": partial(_operator, "BitShift", direction="LEFT"),
    "right_shift": partial(_operator, "BitShift", direction="RIGHT"),
    "clip": _clip,
    "any": partial(_logical_reduction, "ReduceMax"),
    "all": partial(_logical_reduction, "ReduceMin"),
    "argmin": partial(_arg_reduction, "ArgMin"),
    "argmax": partial(_arg_reduction, "ArgMax"),
    "cumsum": lambda write, node, x, axis: write("CumSum", x, write.constant(axis, "int64")),
    "cumprod": lambda write, node, x, axis: write("CumProd", x, write.constant(axis, "int64")),
    "tensor_constant": lambda write, node, data, shape, dtype: write.constant(
        np.frombuffer(data, dtype).reshape(shape), dtype
    ),
    "arange": _arange,
    "matmul_wide": _matmul_wide,
    "layernorm": partial(_normalisation, "LayerNormalization"),
    "rms_norm": partial(_normalisation, "RMSNormalization"),
    "cast": lambda write, node, x, dtype: write.cast(x, dtype),
    "bitcast": lambda write, node, x, dtype: write("BitCast", x, to=element_type(dtype)),
    "reshape": lambda write, node, x, shape: write.reshape(x, shape),
    "transpose": lambda write, node, x, axes: write("Transpose", x, perm=axes) if axes else x,
    "broadcast_to": lambda write, node, x, shape: write("Expand", x, write.integers(shape)),
    "slice": _slice,
    "flip": _flip,
    "pad": _pad,
    "stack": _stack,
    "tile": lambda write, node, x, reps: write("Tile", x, write.integers(reps)),
    "triu": partial(_triangle, 1),
    "tril": partial(_triangle, 0),
}
