"""Resizing the space axes of a (batch, channel, *space) tensor."""

import numpy as np

from ..graph.dtypes import FLOATS, FORMATS, Array, Shape
from ..graph.node import Node
from . import sliding
from .constants import tensor_constant
from .kinds.composite import Composite
from .kinds.movement import Movement
from .nodes import op
from .options import Domain, flag
from .signatures import Signature
from .steps import as_dtype


def _nearest_signature(x: Node, *, size: sliding.PerAxis, half_pixel: bool = False) -> Signature:
    size = sliding.per_axis(x, "size", size)
    return (*x.shape[:2], *size), x.dtype, {"size": size, "half_pixel": bool(half_pixel)}


def _linear_signature(x: Node, *, size: sliding.PerAxis, align_corners: bool = False) -> Signature:
    size = sliding.per_axis(x, "size", size)
    return (*x.shape[:2], *size), x.dtype, {"size": size, "align_corners": bool(align_corners)}


def _nearest(x: Array, size: Shape, half_pixel: bool) -> Array:
    for axis, length in enumerate(size, 2):
        x = np.take(x, (2 * np.arange(length) + half_pixel) * x.shape[axis] // (2 * length), axis)
    return x


def _linear(x: Node, size: Shape, align_corners: bool) -> Node:
    """Each pass resizes the first space axis, and moves it to the end."""
    for length in size:
        old, places = x.shape[2], np.arange(length)
        if align_corners:
            at = places * (old - 1) / max(length - 1, 1)
        else:
            at = np.clip((places + 0.5) * old / length - 0.5, 0, old - 1)
        weights = tensor_constant(np.maximum(1 - np.abs(np.arange(old)[:, None] - at), 0))
        x = op("transpose", x, axes=(0, 1, *range(3, len(x.shape)), 2))
        x = op("matmul", x, as_dtype(weights, x.dtype))
    return x


def _largest_in_channel(x: Array) -> Array:
    return np.asarray(np.abs(x).max(axis=tuple(range(2, x.ndim)), keepdims=True))


def _weight_errors(node: Node, x: Array) -> Array:
    """Coordinates are computed in the dtype, or float32 for 16 bits. Each may be 2 ULP off."""
    own = FORMATS[node.dtype].epsilon
    of_coordinates = min(own, FORMATS["float32"].epsilon)
    errors = sum(4 * length * of_coordinates + 2 * own for length in x.shape[2:])
    return errors * _largest_in_channel(x)


# With other ratios, a coordinate may fall on a boundary, and a float one on either side of it.
# Along a long axis, only a ratio of two keeps the coordinates exact in float32.
_SIZES: Domain = {
    "": lambda x, _: [2 ** n.bit_length() if n % 2 and n < 1_024 else 2 * n for n in x.shape[2:]],
    "down": lambda x, _: [2 ** (n // 2).bit_length() if n % 2 else n // 2 for n in x.shape[2:]],
    "double": lambda x, _: [2 * n for n in x.shape[2:]],
    "unit": lambda x, _: [1, *(5 if n == 1 else n for n in x.shape[3:])],
}
_SHAPES = {"": (2, 3, 5, 7), "1d": (2, 3, 11), "even": (2, 3, 4, 6), "3d": (1, 2, 7, 1, 3)}

RESIZES = [
    Movement(
        "resize_nearest",
        "conv",
        "element i of m is element floor(i n / m) of n; with half_pixel, floor((i + 1/2) n / m)",
        ("int8", "uint8", *FLOATS),
        _nearest_signature,
        move=_nearest,
        options={"size": _SIZES, "half_pixel": flag("half_pixel")},
        shapes=_SHAPES,
        crop=sliding.crop_outside_space,
        is_view=True,
        bound_text="bit for bit",
        parts="gather",
    ),
    Composite(
        "resize_linear",
        "conv",
        "interpolated at (i + 1/2) n / m - 1/2, or with align_corners at i (n - 1) / (m - 1)",
        FLOATS,
        _linear_signature,
        definition=_linear,
        slack=_weight_errors,
        undefined=lambda node, x: ~np.isfinite(_largest_in_channel(x)),
        options={"size": _SIZES, "align_corners": flag("align_corners")},
        shapes=_SHAPES,
        crop=sliding.crop_outside_space,
        adds=True,
        bound_text="as matmul on each axis, with coordinates in the dtype and at least in float32",
        parts="gather multiply add",
    ),
]
