"""Resize. The usual modes have ops of their own; in the others each axis has a table."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ....graph.dtypes import FLOATS, Array
from ....graph.node import Node
from ....ops import op
from .base import Context, Declined, Ints, axis_of, rule, transpose

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "floor": np.floor,
    "ceil": np.ceil,
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
}


@rule("Upsample")
def upsample(x: Node, scales: Sequence[float], *, context: Context, mode: str = "nearest") -> Node:
    return resize(
        x,
        scales=scales,
        context=Context(11, 1, context.table),
        mode=mode,
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )


@rule("Resize")
def resize(
    x: Node,
    roi: Sequence[float] = (),
    scales: Sequence[float] = (),
    sizes: Ints = (),
    *,
    context: Context,
    mode: str = "nearest",
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
    axes: Ints = (),
    keep_aspect_ratio_policy: str = "stretch",
    antialias: int = 0,
    cubic_coeff_a: float = -0.75,
    exclude_outside: int = 0,
    extrapolation_value: float = 0.0,
) -> Node:
    if context.opset < 11:  # it was Upsample under another name
        return upsample(x, roi, context=context, mode=mode)
    if mode != "nearest" and x.dtype not in FLOATS:
        raise Declined("it interpolates integers")
    axes = [axis_of(x, axis) for axis in axes or range(len(x.shape))]
    scales, sizes = _targets(
        [x.shape[axis] for axis in axes], scales, sizes, keep_aspect_ratio_policy
    )
    sources = {
        axis: _sources(coordinate_transformation_mode, x.shape[axis], size, scale)
        for axis, size, scale in zip(axes, sizes, scales, strict=True)
        if (size, scale) != (x.shape[axis], 1)
    }
    if mode == "nearest":
        rounded = {axis: _ROUNDINGS[nearest_mode](at) for axis, at in sources.items()}
        return _nearest(x, rounded, context)
    if mode == "linear" and not antialias and (own := _linear(x, sources)):
        return own
    for axis, at in sources.items():
        stretch = max(1 / scales[axes.index(axis)], 1) if antialias else 1
        cubic = cubic_coeff_a if mode == "cubic" else None
        weights = _weights(at, x.shape[axis], stretch, cubic, bool(exclude_outside))
        order = list(range(len(x.shape)))
        order[axis], order[-1] = order[-1], order[axis]
        table = context.table(weights.astype(x.dtype))
        x = transpose(op("matmul", transpose(x, order), table), order)
    return x


def _targets(
    lengths: Ints, scales: Sequence[float], sizes: Ints, policy: str
) -> tuple[Sequence[float], Ints]:
    """Each axis's scale and new length, from whichever of them the node gives."""
    if not sizes:
        return scales, [math.floor(n * scale) for n, scale in zip(lengths, scales, strict=True)]
    scales = [size / n for n, size in zip(lengths, sizes, strict=True)]
    if policy == "stretch":
        return scales, sizes
    scale = min(scales) if policy == "not_larger" else max(scales)
    return [scale] * len(lengths), [math.floor(n * scale + 0.5) for n in lengths]


def _sources(mode: str, length: int, size: int, scale: float) -> Array:
    """Where on the input's axis each element of the result lies."""
    at = np.arange(size, dtype=np.float64)
    # A rounded scale would move a whole number to just below it: 33 / 2.2 is 14.999...
    is_ratio = np.float32(scale) == np.float32(size / length)
    new, old = (size, length) if is_ratio else (scale, 1)
    centred = (at + 0.5) * old / new - 0.5
    match mode:
        case "asymmetric":
            return at * old / new
        case "tf_half_pixel_for_nn":
            return centred + 0.5
        case "half_pixel":
            return centred
        case "pytorch_half_pixel":
            return centred if size > 1 else at
        case "half_pixel_symmetric":
            return centred + (length - size * old / new) / 2
        case "align_corners":
            return at * (length - 1) / (size - 1) if size > 1 else at
    raise Declined(f"its rule does not know the mode {mode}")


def _space(x: Node, sources: dict[int, Array]) -> list[int] | None:
    """The new lengths of the space axes, if this project's resize ops can take the tensor."""
    if not sources or min(sources) < 2 or len(x.shape) > 5:
        return None
    return [len(sources[n]) if n in sources else x.shape[n] for n in range(2, len(x.shape))]


def _nearest(x: Node, sources: dict[int, Array], context: Context) -> Node:
    chosen = {axis: at.clip(0, x.shape[axis] - 1).astype(np.int32) for axis, at in sources.items()}
    for half in (False, True):
        same = all(
            np.array_equal(at, (2 * np.arange(len(at)) + half) * x.shape[axis] // (2 * len(at)))
            for axis, at in chosen.items()
        )
        if same and x.dtype in (*FLOATS, "int8", "uint8") and (size := _space(x, sources)):
            return op("resize_nearest", x, size=size, half_pixel=half)
    for axis, at in chosen.items():
        x = op("take", x, context.table(at), axis=axis)
    return x


def _linear(x: Node, sources: dict[int, Array]) -> Node | None:
    for mode in ("half_pixel", "align_corners"):
        same = all(
            np.allclose(at, _sources(mode, x.shape[axis], len(at), len(at) / x.shape[axis]), 1e-9)
            for axis, at in sources.items()
        )
        if same and (size := _space(x, sources)):
            return op("resize_linear", x, size=size, align_corners=mode == "align_corners")
    return None


def _weights(at: Array, length: int, stretch: float, cubic: float | None, inside: bool) -> Array:
    """A row for each input element and a column for each output. The edges repeat outwards."""
    margin = math.ceil(2 * stretch) + 1
    places = np.arange(-margin, length + margin)
    d = np.abs(places[:, None] - at) / stretch
    if cubic is None:
        weights = np.maximum(1 - d, 0)
    else:  # Keys's kernel
        near, far = ((cubic + 2) * d - (cubic + 3)) * d * d + 1, cubic * (((d - 5) * d + 8) * d - 4)
        weights = np.select([d <= 1, d < 2], [near, far])
    if inside:
        weights[(places < 0) | (places >= length)] = 0
    table = np.zeros((length, len(at)))
    np.add.at(table, places.clip(0, length - 1), weights / weights.sum(axis=0))
    return table
