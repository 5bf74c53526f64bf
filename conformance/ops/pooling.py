"""The greatest element and the mean of each window."""

import math
from typing import Any

import numpy as np

from ..graph.dtypes import FLOATS, Array, Shape
from ..graph.node import Node
from . import sliding
from .building import op
from .constants import tensor_constant
from .gradients.rules import Decomposition
from .gradients.tape import Tape
from .kinds.composite import Composite
from .options import Options, flag
from .signatures import Signature
from .sliding import Padding, PerAxis
from .steps import (
    as_dtype,
    reshaped,
    widened,
)
from .windows import Box, Crop, Windows


def _signature(
    x: Node, window: PerAxis, stride: PerAxis | None, padding: Padding, **more: Any
) -> Signature:
    attrs = {
        "window": sliding.per_axis(x, "window", window),
        "stride": sliding.per_axis(x, "stride", window if stride is None else stride),
        **more,
        "padding": sliding.pairs(x, padding),
    }
    along_each = sliding.coordinates(x.shape[2:], **attrs)
    for length, at in zip(x.shape[2:], along_each, strict=True):
        if not ((at >= 0) & (at < length)).any(axis=0).all():
            raise ValueError("a window holds nothing but padding")
    return (*x.shape[:2], *sliding.counts(along_each)), x.dtype, attrs


def _max_signature(
    x: Node,
    *,
    window: PerAxis,
    stride: PerAxis | None = None,
    dilation: PerAxis = 1,
    padding: Padding = 0,
) -> Signature:
    dilation = sliding.per_axis(x, "dilation", dilation)
    return _signature(x, window, stride, padding, dilation=dilation)


def _average_signature(
    x: Node,
    *,
    window: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    count_padding: bool = True,
) -> Signature:
    shape, dtype, attrs = _signature(x, window, stride, padding)
    return shape, dtype, attrs | {"count_padding": bool(count_padding)}


def windows_of(x: Node, **geometry: Any) -> tuple[Array, Shape]:
    """The table of `sliding.sources`, and the shape of the result."""
    along_each = sliding.coordinates(x.shape[2:], **geometry)
    return sliding.sources(x.shape[2:], along_each), (*x.shape[:2], *sliding.counts(along_each))


def _max_pool(x: Node, **geometry: Any) -> Node:
    table, shape = windows_of(x, **geometry)
    # Padding repeats one of the window's elements, since a profile may leave out infinities.
    patches = sliding.patches(x, np.where(table < 0, table.max(axis=0), table))
    return reshaped(op("max", patches, axis=2), shape)


def _max_pool_graph(tape: Tape, x: Node, **geometry: Any) -> Node:
    table, shape = windows_of(x, **geometry)
    return reshaped(op("max", sliding.patches(x, table, -math.inf), axis=2), shape)


def _average_pool(x: Node, count_padding: bool, **geometry: Any) -> list[Node]:
    table, shape = windows_of(x, **geometry)
    counts = tensor_constant(((table >= 0) | count_padding).sum(axis=0).astype(np.int32))
    forms = []
    for operand in (widened(x), x):
        total = op("sum", sliding.patches(operand, table), axis=2)
        count = as_dtype(counts, total.dtype)
        forms += [op("divide", total, count), op("multiply", total, op("reciprocal", count))]
    return [reshaped(as_dtype(form, x.dtype), shape) for form in forms]


_OPTIONS: Options = {
    "window": {**sliding.WINDOWS, "global": lambda x, _: x.shape[2:]},
    "stride": {**sliding.STRIDES, "tiled": None},
    "padding": sliding.PADDINGS,
}


def _crop(node: Node, box: Box, inner: Windows) -> Crop:
    space, changes = sliding.crop_space(node, node.attrs["window"], box)
    return [(*box[:2], *space)], changes


POOLS = [
    Composite(
        "max_pool",
        "conv",
        "the greatest of each window, leaving out padding; NaN if any element is",
        ("int8", "uint8", *FLOATS),
        _max_signature,
        definition=_max_pool,
        options={**_OPTIONS, "dilation": sliding.DILATIONS},
        shapes=sliding.SHAPES,
        crop=_crop,
        held_to="exact",
        parts="max pad",
        derivative=Decomposition(
            _max_pool_graph, exact=True, tied_axes=lambda node: tuple(range(2, len(node.shape)))
        ),
    ),
    Composite(
        "avg_pool",
        "conv",
        "the mean of each window, in which padding counts as zeros or not at all",
        FLOATS,
        _average_signature,
        definition=_average_pool,
        options={**_OPTIONS, "count_padding": flag("uncounted", usual=True)},
        shapes=sliding.SHAPES,
        crop=_crop,
        adds=True,
        held_to="as a sum, then a division or a product with the reciprocal",
        parts="mean pad",
    ),
]
