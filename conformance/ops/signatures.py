"""Shape and dtype rules.

Each takes the argument nodes and the attributes, and returns the result's shape and dtype with the
attributes in their one normal form: axes are never negative, and defaults are filled in.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ..graph.dtypes import FLOAT8, FLOATS, FORMATS, ITEMSIZE, NUMBERS, Shape
from ..graph.node import Node

Signature = tuple[Shape, str, dict[str, Any]]
Axes = int | Sequence[int] | None


def common_dtype(*nodes: Node) -> str:
    if len({node.dtype for node in nodes}) != 1:
        dtypes = ", ".join(node.dtype for node in nodes)
        raise ValueError(f"the operands must have one dtype, not {dtypes}; cast them first")
    return nodes[0].dtype


def _broadcast(*nodes: Node) -> Shape:
    shapes = {node.shape for node in nodes}
    return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)


def _axes(x: Node, axis: Axes) -> tuple[int, ...]:
    rank = len(x.shape)
    return tuple(range(rank) if axis is None else sorted(normalize_axis_tuple(axis, rank)))


def axis_of(x: Node, axis: int) -> int:
    return normalize_axis_index(axis, len(x.shape))


def _per_axis(x: Node, name: str, values: Sequence[int]) -> tuple[int, ...]:
    if len(values) != len(x.shape) or any(value < 0 for value in values):
        raise ValueError(f"{name} needs one value, not negative, for each axis of {x.shape}")
    return tuple(map(int, values))


def unary(x: Node) -> Signature:
    return x.shape, x.dtype, {}


def predicate(x: Node) -> Signature:
    return x.shape, "bool", {}


def binary(x: Node, y: Node) -> Signature:
    return _broadcast(x, y), common_dtype(x, y), {}


def comparison(x: Node, y: Node) -> Signature:
    common_dtype(x, y)
    return _broadcast(x, y), "bool", {}


def where(condition: Node, x: Node, y: Node) -> Signature:
    if condition.dtype != "bool":
        raise ValueError(f"the condition must be bool, not {condition.dtype}")
    return _broadcast(condition, x, y), common_dtype(x, y), {}


def clip(x: Node, low: Node, high: Node) -> Signature:
    return _broadcast(x, low, high), common_dtype(x, low, high), {}


def cast(x: Node, *, dtype: str) -> Signature:
    for one, other in ((x.dtype, dtype), (dtype, x.dtype)):
        if one in FLOAT8 and other not in FLOATS:
            raise ValueError(f"{one} is cast only to and from the wider floats, not {other}")
    return x.shape, dtype, {"dtype": dtype}


def bitcast(x: Node, *, dtype: str) -> Signature:
    if dtype not in NUMBERS + FLOAT8 or ITEMSIZE[dtype] != ITEMSIZE[x.dtype]:
        raise ValueError(f"{dtype} is not a number of the same width as {x.dtype}")
    return x.shape, dtype, {"dtype": dtype}


def reduction(x: Node, *, axis: Axes = None, keepdims: bool = False) -> Signature:
    axes = _axes(x, axis)
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keepdims or i not in axes]
    return tuple(shape), x.dtype, {"axis": axes, "keepdims": keepdims}


def filled_reduction(x: Node, *, axis: Axes = None, keepdims: bool = False) -> Signature:
    if any(x.shape[i] == 0 for i in _axes(x, axis)):
        raise ValueError("there is no answer for an empty axis")
    return reduction(x, axis=axis, keepdims=keepdims)


def logical_reduction(x: Node, *, axis: Axes = None, keepdims: bool = False) -> Signature:
    shape, _, attrs = reduction(x, axis=axis, keepdims=keepdims)
    return shape, "bool", attrs


def variance(x: Node, *, axis: Axes = None, keepdims: bool = False, ddof: int = 0) -> Signature:
    shape, dtype, attrs = reduction(x, axis=axis, keepdims=keepdims)
    if math.prod(x.shape[i] for i in attrs["axis"]) <= ddof:
        raise ValueError(f"it needs more than {ddof} values")
    return shape, dtype, attrs | {"ddof": ddof}


def arg_reduction(x: Node, *, axis: int = -1, keepdims: bool = False) -> Signature:
    shape, _, _ = filled_reduction(x, axis=axis, keepdims=keepdims)
    return shape, "int32", {"axis": axis_of(x, axis), "keepdims": keepdims}


def along_axis(x: Node, *, axis: int = -1) -> Signature:
    return x.shape, x.dtype, {"axis": axis_of(x, axis)}


def normalisation(x: Node, *, axis: int = -1, eps: float = 1e-5) -> Signature:
    return x.shape, x.dtype, {"axis": axis_of(x, axis), "eps": float(eps)}


def matmul(x: Node, y: Node) -> Signature:
    if not x.shape or not y.shape or x.shape[-1] != y.shape[max(len(y.shape) - 2, 0)]:
        raise ValueError(f"the shapes {x.shape} and {y.shape} do not fit")
    batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    columns = y.shape[-1:] if len(y.shape) > 1 else ()
    return (*batch, *x.shape[-2:-1], *columns), common_dtype(x, y), {}


def matmul_wide(x: Node, y: Node, *, dtype: str) -> Signature:
    if ITEMSIZE.get(dtype, 0) <= ITEMSIZE[x.dtype] or (dtype in FORMATS) != (x.dtype in FORMATS):
        raise ValueError(f"{dtype} is not a wider type of the same kind as {x.dtype}")
    return matmul(x, y)[0], dtype, {"dtype": dtype}


def reshape(x: Node, *, shape: Sequence[int]) -> Signature:
    if math.prod(shape) != x.size or any(length < 0 for length in shape):
        raise ValueError(f"{x.shape} cannot become {tuple(shape)}")
    return tuple(shape), x.dtype, {"shape": tuple(shape)}


def transpose(x: Node, *, axes: Sequence[int] | None = None) -> Signature:
    rank = len(x.shape)
    order = tuple(reversed(range(rank))) if axes is None else normalize_axis_tuple(axes, rank)
    return tuple(x.shape[i] for i in _per_axis(x, "axes", order)), x.dtype, {"axes": order}


def broadcast_to(x: Node, *, shape: Sequence[int]) -> Signature:
    if np.broadcast_shapes(x.shape, tuple(shape)) != tuple(shape):
        raise ValueError(f"{x.shape} does not broadcast to {tuple(shape)}")
    return tuple(shape), x.dtype, {"shape": tuple(shape)}


def slice_(
    x: Node, *, start: Sequence[int], stop: Sequence[int], step: Sequence[int] | None = None
) -> Signature:
    start, stop = _per_axis(x, "start", start), _per_axis(x, "stop", stop)
    step = _per_axis(x, "step", step or (1,) * len(x.shape))
    if not all(first <= last <= n for first, last, n in zip(start, stop, x.shape, strict=True)):
        raise ValueError(f"{start} to {stop} is not inside {x.shape}")
    shape = tuple(len(range(*span)) for span in zip(start, stop, step, strict=True))
    return shape, x.dtype, {"start": start, "stop": stop, "step": step}


def flip(x: Node, *, axis: Axes = None) -> Signature:
    return x.shape, x.dtype, {"axis": _axes(x, axis)}


def pad(x: Node, *, pad_width: Sequence[Sequence[int]], value: float = 0) -> Signature:
    before = _per_axis(x, "pad_width", [pair[0] for pair in pad_width])
    after = _per_axis(x, "pad_width", [pair[1] for pair in pad_width])
    widths = tuple(zip(before, after, strict=True))
    shape = tuple(n + sum(pair) for n, pair in zip(x.shape, widths, strict=True))
    return shape, x.dtype, {"pad_width": widths, "value": np.array(value, x.dtype).item()}


def concatenate(*xs: Node, axis: int = 0) -> Signature:
    axis = axis_of(xs[0], axis)
    if len({(len(x.shape), x.shape[:axis], x.shape[axis + 1 :]) for x in xs}) != 1:
        raise ValueError(f"the shapes may differ only on axis {axis}")
    shape = (*xs[0].shape[:axis], sum(x.shape[axis] for x in xs), *xs[0].shape[axis + 1 :])
    return shape, common_dtype(*xs), {"axis": axis}


def stack(*xs: Node, axis: int = 0) -> Signature:
    if len({x.shape for x in xs}) != 1:
        raise ValueError("the shapes must be the same")
    shape = xs[0].shape
    axis = normalize_axis_index(axis, len(shape) + 1)
    return (*shape[:axis], len(xs), *shape[axis:]), common_dtype(*xs), {"axis": axis}


def tile(x: Node, *, reps: Sequence[int]) -> Signature:
    reps = _per_axis(x, "reps", reps)
    return tuple(n * rep for n, rep in zip(x.shape, reps, strict=True)), x.dtype, {"reps": reps}


def roll(x: Node, *, shift: int, axis: int = -1) -> Signature:
    return x.shape, x.dtype, {"shift": int(shift), "axis": axis_of(x, axis)}


def take(x: Node, indices: Node, *, axis: int = 0) -> Signature:
    if indices.dtype != "int32":
        raise ValueError(f"the indices must be int32, not {indices.dtype}")
    axis = axis_of(x, axis)
    return (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]), x.dtype, {"axis": axis}


def triangle(x: Node, *, k: int = 0) -> Signature:
    if len(x.shape) < 2:
        raise ValueError("it needs a matrix")
    return x.shape, x.dtype, {"k": int(k)}


def shard(x: Node, *, axis: int | None, devices: int) -> Signature:
    axis = None if axis is None else axis_of(x, axis)
    if devices < 2 or (axis is not None and x.shape[axis] % devices):
        raise ValueError(f"{x.shape} cannot be split evenly over {devices} devices")
    return x.shape, x.dtype, {"axis": axis, "devices": int(devices)}


def transfer(x: Node, *, device: int) -> Signature:
    if device < 0:
        raise ValueError("devices are numbered from 0")
    return x.shape, x.dtype, {"device": int(device)}


def check_shape(name: str, operand: Node, shape: Shape) -> None:
    if operand.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {operand.shape}")


def check_broadcast(name: str, operand: Node, shape: Shape) -> None:
    if np.broadcast_shapes(operand.shape, shape) != shape:
        raise ValueError(f"{name}, of shape {operand.shape}, must broadcast to {shape}")
