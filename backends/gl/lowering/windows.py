"""Convolution, pooling, resizing and the norms of channels. `x` is [batch, channels, *space]."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from conformance import Node, Unsupported

from .. import primitives as p
from ..lengths import Number, Shape, derive, floor_divide
from ..primitives import apply, reshape, widened
from ..representation import lowest
from ..schedule import LONGEST
from .layout import flip, take
from .matmul import matmul
from .reductions import layernorm

Padding = Sequence[tuple[Number, Number]]


def _windows(x: Node, window: Shape, stride: Shape, dilation: Shape) -> Node:
    """A view of the shape [batch, channels, *window, *places]."""
    steps = p.strides(x.shape)
    places, within, between = [], [], []
    for length, step, size, jump, gap in zip(
        x.shape[2:], steps[2:], window, stride, dilation, strict=True
    ):
        places.append(floor_divide(length - gap * (size - 1) - 1, jump) + 1)
        within.append(step * gap)
        between.append(step * jump)
    return p.view(x, [*x.shape[:2], *window, *places], [*steps[:2], *within, *between])


def _padded(x: Node, padding: Padding, value: float = 0) -> Node:
    return p.pad(x, [(0, 0), (0, 0), *padding], value)


def _per_channel(values: Node, x: Node) -> Node:
    return reshape(widened(values), (values.size, *[1] * len(x.shape[2:])))


def _conv(
    x: Node,
    weight: Node,
    bias: Node | None = None,
    *,
    stride: Shape,
    dilation: Shape,
    padding: Padding,
    groups: int,
) -> Node:
    """Each group's filters times a matrix that has a window in each column."""
    filters, depth = weight.shape[0], math.prod(weight.shape[1:])
    windows = _windows(_padded(x, padding), weight.shape[2:], stride, dilation)
    places = windows.shape[len(x.shape) :]
    products = matmul(
        reshape(weight, (groups, floor_divide(filters, groups), depth)),
        reshape(windows, (x.shape[0], groups, depth, math.prod(places))),
    )
    products = reshape(products, (x.shape[0], filters, *places))
    return products if bias is None else apply("add", products, _per_channel(bias, x))


def _conv_transpose(
    x: Node,
    weight: Node,
    bias: Node | None = None,
    *,
    stride: Shape,
    dilation: Shape,
    padding: Padding,
    output_padding: Shape,
    groups: int,
) -> Node:
    """A plain convolution, with mirrored filters, of the input spread out with zeros."""
    space = tuple(range(2, len(x.shape)))
    for axis, jump, gap, (before, after), extra in zip(
        space, stride, dilation, padding, output_padding, strict=True
    ):
        length, reach = x.shape[axis], gap * (weight.shape[axis] - 1)
        lines = reshape(x, (math.prod(x.shape[: axis + 1]), 1, math.prod(x.shape[axis + 1 :])))
        spread = reshape(
            p.pad(lines, [(0, 0), (0, jump - 1)]), p.resized(x.shape, axis, length * jump)
        )
        x = p.pad(spread, [*[(0, 0)] * axis, (reach, reach + extra)])
        x = p.narrow(x, axis, before, (length - 1) * jump + 1 + 2 * reach + extra - after)
    channels, filters = floor_divide(weight.shape[0], groups), weight.shape[1]
    grouped = reshape(flip(weight, space), (groups, channels, filters, math.prod(weight.shape[2:])))
    weight = reshape(
        p.transpose(grouped, (0, 2, 1, 3)), (groups * filters, channels, *weight.shape[2:])
    )
    ones, none = (1,) * len(space), [(0, 0)] * len(space)
    return _conv(x, weight, bias, stride=ones, dilation=dilation, padding=none, groups=groups)


def _overhang(length: int, before: int, after: int, reach: int, stride: int) -> int:
    """How far ceiling mode's last window passes the padding. It must start before the end of x."""
    last_start = before + length + after - reach
    return -last_start % stride if last_start + -last_start % stride < before + length else 0


def _pool(
    reduction: str,
    x: Node,
    fill: float,
    window: Shape,
    stride: Shape,
    padding: Padding,
    dilation: Shape,
    ceil_mode: bool = False,
) -> Node:
    """`fill` stands in the padding."""
    padded = _padded(x, padding, fill)
    if ceil_mode:
        axes = zip(x.shape[2:], padding, window, dilation, stride, strict=True)
        extra = [(0, derive(_overhang, n, *pair, d * (k - 1) + 1, s)) for n, pair, k, d, s in axes]
        padded = _padded(padded, extra, fill if reduction == "max" else 0)
    windows = _windows(widened(padded), window, stride, dilation)
    totals = p.reduce_rows(reduction, p.as_rows(windows, range(2, len(x.shape))))
    return reshape(totals, (*x.shape[:2], *windows.shape[len(x.shape) :]))


def _max_pool(x: Node, **geometry: Any) -> Node:
    return _pool("max", x, lowest(x.dtype), **geometry)


def _avg_pool(x: Node, count_padding: bool, **geometry: Any) -> Node:
    geometry["dilation"] = (1,) * len(x.shape[2:])
    sums = _pool("sum", x, 0, **geometry)
    if count_padding and "ceil_mode" not in geometry:
        return apply("divide", sums, p.uniform(math.prod(geometry["window"]), sums.dtype))
    ones = p.full((1, 1, *x.shape[2:]), 1, sums.dtype)
    return apply("divide", sums, _pool("sum", ones, int(count_padding), **geometry))


def _sources(count: Number, step: Number, first: Number, denominator: Number) -> tuple[Node, Node]:
    """For each i, the quotient and remainder of `max(first + i * step, 0) / denominator`.

    Integers keep a position exact, where a float could round it into the next element.
    """
    step = derive(_checked_step, count, step)
    numerators = apply("maximum", p.offsets([count], [step], first), p.full((), 0, "int32"))
    divisor = p.uniform(denominator, "int32")
    return apply("floor_divide", numerators, divisor), apply("remainder", numerators, divisor)


def _checked_step(count: int, step: int) -> int:
    if count * step > LONGEST:
        raise Unsupported("a resize whose positions do not fit in an int32")
    return step


def _resize_nearest(x: Node, size: Shape, half_pixel: bool) -> Node:
    for axis, count in enumerate(size, 2):
        length = x.shape[axis]
        sources, _ = _sources(count, 2 * length, length * half_pixel, 2 * count)
        x = take(x, sources, axis)
    return x


def _resize_linear(x: Node, size: Shape, align_corners: bool) -> Node:
    x = widened(x)
    for axis, count in enumerate(size, 2):
        length = x.shape[axis]
        if align_corners:
            step, first, denominator = length - 1, 0, derive(max, count - 1, 1)
        else:
            step, first, denominator = 2 * length, length - count, 2 * count
        below, rest = _sources(count, step, first, denominator)
        after = apply("add", below, p.full((), 1, "int32"))
        above = apply("minimum", after, p.uniform(length - 1, "int32"))
        whole = p.uniform(denominator, x.dtype)
        part = reshape(p.cast(rest, x.dtype), (count, *[1] * len(x.shape[axis + 1 :])))
        terms = [
            apply("multiply", take(x, sources, axis), apply("divide", share, whole))
            for sources, share in ((below, apply("subtract", whole, part)), (above, part))
        ]
        x = apply("add", *terms)
    return x


def _scaled(x: Node, scale: Node, bias: Node) -> Node:
    return apply("add", apply("multiply", x, _per_channel(scale, x)), _per_channel(bias, x))


def _batch_norm(x: Node, mean: Node, variance: Node, scale: Node, bias: Node, eps: float) -> Node:
    x = widened(x)
    spread = apply("add", _per_channel(variance, x), p.uniform(eps, x.dtype))
    centred = apply("subtract", x, _per_channel(mean, x))
    return _scaled(apply("multiply", centred, apply("rsqrt", spread)), scale, bias)


def _group_norm(x: Node, scale: Node, bias: Node, groups: int, eps: float) -> Node:
    rows = reshape(widened(x), (x.shape[0] * groups, floor_divide(math.prod(x.shape[1:]), groups)))
    return _scaled(reshape(layernorm(rows, eps), x.shape), scale, bias)


RULES: dict[str, Callable[..., Node]] = {
    "conv": _conv,
    "conv_transpose": _conv_transpose,
    "max_pool": _max_pool,
    "avg_pool": _avg_pool,
    "resize_nearest": _resize_nearest,
    "resize_linear": _resize_linear,
    "batch_norm": _batch_norm,
    "group_norm": _group_norm,
}
