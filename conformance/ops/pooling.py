"""The greatest element and the mean of each window."""

import math
from typing import Any

import numpy as np

from ..graph.dtypes import FLOATS, Array, Shape
from ..graph.node import Node
from . import sliding
from .constants import tensor_constant
from .crops import Box, Crop, InnerRanges
from .derivatives import Decomposition
from .gradients.tape import Tape
from .kinds.composite import Composite
from .nodes import op
from .options import Options, flag
from .signatures import Signature
from .sliding import Padding, Pairs, PerAxis
from .steps import as_dtype, reshaped, widened


def _coordinates(x: Node, ceil_mode: bool = False, **geometry: Any) -> list[Array]:
    """As `sliding.coordinates`. Ceiling mode adds a window that hangs over the padding's end."""
    if ceil_mode:
        geometry["padding"] = _with_overhang(x, **geometry)
    return sliding.coordinates(x.shape[2:], **geometry)


def _with_overhang(
    x: Node, window: Shape, stride: Shape, padding: Pairs, dilation: Shape | None = None
) -> Pairs:
    widths = []
    axes = zip(x.shape[2:], window, stride, padding, dilation or (1,) * len(window), strict=True)
    for n, k, s, (before, after), d in axes:
        reach = d * (k - 1) + 1
        steps = math.ceil((before + n + after - reach) / s)
        steps -= steps * s >= before + n  # the last window may not start in the padding at the end
        widths.append((before, max(after, steps * s + reach - before - n)))
    return tuple(widths)


def _signature(
    x: Node, window: PerAxis, stride: PerAxis | None, padding: Padding, ceil_mode: bool, **more: Any
) -> Signature:
    attrs = {
        "window": sliding.per_axis(x, "window", window),
        "stride": sliding.per_axis(x, "stride", window if stride is None else stride),
        **more,
        "padding": sliding.pairs(x, padding),
        # Only adapters that claim the feature know this attribute, so it is left out if false.
        **({"ceil_mode": True} if ceil_mode else {}),
    }
    along_each = _coordinates(x, **attrs)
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
    ceil_mode: bool = False,
) -> Signature:
    dilation = sliding.per_axis(x, "dilation", dilation)
    return _signature(x, window, stride, padding, ceil_mode, dilation=dilation)


def _average_signature(
    x: Node,
    *,
    window: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    count_padding: bool = True,
    ceil_mode: bool = False,
) -> Signature:
    shape, dtype, attrs = _signature(x, window, stride, padding, ceil_mode)
    return shape, dtype, attrs | {"count_padding": bool(count_padding)}


def _windows_of(x: Node, **geometry: Any) -> tuple[Array, Shape]:
    """The table of `sliding.sources`, and the shape of the result."""
    along_each = _coordinates(x, **geometry)
    return sliding.sources(x.shape[2:], along_each), (*x.shape[:2], *sliding.counts(along_each))


def _max_pool(x: Node, **geometry: Any) -> Node:
    table, shape = _windows_of(x, **geometry)
    # Padding repeats one of the window's elements, since a profile may leave out infinities.
    patches = sliding.patches(x, np.where(table < 0, table.max(axis=0), table))
    return reshaped(op("max", patches, axis=2), shape)


def _max_pool_graph(tape: Tape, x: Node, **geometry: Any) -> Node:
    table, shape = _windows_of(x, **geometry)
    return reshaped(op("max", sliding.patches(x, table, -math.inf), axis=2), shape)


def _average_pool(x: Node, count_padding: bool, **geometry: Any) -> list[Node]:
    table, shape = _windows_of(x, **geometry)
    counted = table >= 0
    if count_padding:  # but never the overhang of ceiling mode
        axes = list(zip(x.shape[2:], geometry["padding"], _coordinates(x, **geometry), strict=True))
        padded = tuple(n + sum(pair) for n, pair, _ in axes)
        counted = sliding.sources(padded, [at + pair[0] for _, pair, at in axes]) >= 0
    counts = tensor_constant(counted.sum(axis=0).astype(np.int32))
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
    "ceil_mode": flag("ceil"),
}


def _crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    if "ceil_mode" in node.attrs:
        return sliding.crop_outside_space(node, box, inner)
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
        bound_text="exact",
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
        bound_text="as a sum, then a division or a product with the reciprocal",
        parts="mean pad",
    ),
]
