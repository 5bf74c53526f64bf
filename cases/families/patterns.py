"""Layers written out in simple ops, which an optimiser recognises and replaces with one kernel.

Each is written as models have it, and then with one change at a time, which a careless matcher
overlooks. The last two axes are equally long, so that the wrong one would fit too.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial

from conformance import Case, Graph, Level, Node, constant, op
from conformance.generator.builder import Builder, words
from conformance.generator.values import exact, one_of, ordinary, whole, within
from conformance.ops import OPS

from ..kit.applied import EPILOGUES
from ..kit.chains import side_by_side
from ..kit.shorthand import add, fused, multiply, part, subtract, with_constant

_SHAPE = (2, 8, 8)
_EPSILON = 0.25  # large enough to show where it is added

# Of a builder and a change: the result, and a value inside the layer.
Layer = Callable[[Builder, str], tuple[Node, Node]]


def _axes(change: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Of a layer's first reduction and of its second."""
    first = {"middle-axis": (1,), "two-axes": (1, 2)}.get(change, (2,))
    return first, (1,) if change == "axes-differ" else first


def _divided_by_rms(new: Builder, x: Node, change: str) -> Node:
    powers = with_constant("power", x, 4 if change == "fourth-power" else 2)
    mean = op("mean", powers, axis=_axes(change)[1], keepdims=True)
    is_outside = change == "epsilon-outside"
    rms = add(op("sqrt", mean), _EPSILON) if is_outside else op("sqrt", add(mean, _EPSILON))
    numerator = new.new(_SHAPE) if change == "other-numerator" else x
    scale = new.known({"column-scale": (8, 1), "wider-scale": (2, 1, 1, 8)}.get(change, (8,)))
    return multiply(op("divide", numerator, rms), scale)


def _rms_norm(new: Builder, change: str) -> tuple[Node, Node]:
    # The relaxed profile leaves the power of a negative number open.
    x = add(*(new.new(_SHAPE, within(0.1, 2)) for _ in range(2)))
    return _divided_by_rms(new, x, change), x


def _layer_norm(new: Builder, change: str) -> tuple[Node, Node]:
    x = add(new.new(_SHAPE), new.new((2, 1, 8) if change == "broadcast-residual" else _SHAPE))
    mean = op("mean", x, axis=_axes(change)[0], keepdims=True)
    centred = subtract(mean, x) if change == "reversed" else subtract(x, mean)
    return add(_divided_by_rms(new, centred, change), new.known((8,))), centred


def _softmax(new: Builder, change: str) -> tuple[Node, Node]:
    x, (first, second) = new.new(_SHAPE), _axes(change)
    weights = op("exp", subtract(x, op("max", x, axis=first, keepdims=True)))
    return op("divide", weights, op("sum", weights, axis=second, keepdims=True)), weights


def _gelu(new: Builder, change: str) -> tuple[Node, Node]:
    x = add(new.new(_SHAPE), new.known((8, 1) if change == "column-bias" else (8,)))
    slope = 1.25 if change.endswith("steeper") else 1
    if change.startswith("tanh"):
        cubic = add(x, multiply(with_constant("power", x, 3), 0.044715))
        curve = op("tanh", multiply(cubic, slope * math.sqrt(2 / math.pi)))
    else:
        curve = op("erf", with_constant("divide", x, math.sqrt(2) / slope))
    factor = new.new(_SHAPE) if change == "other-factor" else x
    return multiply(multiply(factor, add(curve, 1)), 0.5), curve


def _swish(new: Builder, change: str) -> tuple[Node, Node]:
    x = new.new(_SHAPE)
    if change.startswith("hard"):
        limits = (constant(each, x.dtype) for each in (0, 4 if change == "hard-lower" else 6))
        gate = with_constant("divide", op("clip", add(x, 3), *limits), 6)
    else:
        gate = op("sigmoid", multiply(x, 1.702) if change == "steeper" else x)
    return multiply(new.new(_SHAPE) if change == "other-factor" else x, gate), gate


def _attention(new: Builder, change: str) -> tuple[Node, Node]:
    stored, axes = (2, *_SHAPE), (0, 1, 3, 2)
    if change == "heads-inside":
        stored, axes = (2, 8, 2, 8), (0, 2, 3, 1)
    q, k, v = (new.new(shape, within(-1, 1)) for shape in ((2, *_SHAPE), stored, (2, *_SHAPE)))
    keys = k if change == "untransposed" else op("transpose", k, axes=axes)
    scores, mask = op("matmul", q, keys), new.new((2, 1, 1, 8))
    if change == "scaled-mask":
        scores = multiply(add(scores, mask), 0.75)
    else:
        scaling = "divide" if change == "divided" else "multiply"
        scores = add(with_constant(scaling, scores, 0.75), mask)
    weights = op("softmax", scores, axis=2 if change == "middle-axis" else 3)
    return op("matmul", weights, v), weights


_NORM_CHANGES = (
    "middle-axis two-axes fourth-power epsilon-outside other-numerator column-scale wider-scale"
)
_LAYERS: dict[str, tuple[Layer, str]] = {
    "layernorm": (_layer_norm, f"{_NORM_CHANGES} axes-differ reversed broadcast-residual"),
    "rms_norm": (_rms_norm, _NORM_CHANGES),
    "softmax": (_softmax, "middle-axis axes-differ"),
    "gelu": (_gelu, "steeper other-factor column-bias tanh tanh-steeper"),
    "silu": (_swish, "steeper other-factor hard hard-lower"),
    "attention": (_attention, "divided scaled-mask untransposed middle-axis heads-inside"),
}


def _layers() -> Iterator[Case]:
    for name, (layer, changes) in _LAYERS.items():
        for position, change in enumerate(("", *changes.split(), "inside-read", "inside-returned")):
            new = Builder()
            result, inside = layer(new, change)
            outputs = {
                "inside-read": [side_by_side(result, inside)],
                "inside-returned": [result, inside],
            }
            graph, form = Graph(outputs.get(change, [result])), words("written-out", change)
            level: Level = "quick" if position < 2 else "standard"
            yield from new.cases(f"fused/{name}", form, graph, {"ordinary": ordinary}, level)


# What a matmul's or a convolution's kernel can do to its result. The order matters.
_STEPS: dict[str, Callable[[Builder, Node], Node]] = {
    "bias": EPILOGUES["plus-table"],
    "scale": lambda _, x: multiply(x, -2),
    "residual": EPILOGUES["plus-tensor"],
    "relu": EPILOGUES["relu"],
}
_PRODUCTS = {"matmul": ((5, 12), (12, 16)), "conv": ((1, 16, 5, 6), (16, 16, 3, 3))}


def _epilogues() -> Iterator[Case]:
    """Every two steps come first once, with the other two after them."""
    for name, first in itertools.product(_PRODUCTS, itertools.permutations(_STEPS, 2)):
        new, (shape, weight) = Builder(), _PRODUCTS[name]
        x = op(name, new.new(shape), new.known(weight))
        steps = [*first, *(step for step in _STEPS if step not in first)]
        for step in steps:
            x = _STEPS[step](new, x)
        level: Level = "quick" if steps == list(_STEPS) else "standard"
        yield from fused(new, x, {"exact": exact}, words(*steps), level, name)


def _in_other_dtypes() -> Iterator[Case]:
    """The kernel that replaces a pattern may exist only for float32."""
    for dtype in ("float16", "float64"):
        for name, (layer, _) in _LAYERS.items():
            new = Builder(dtype)
            result, _ = layer(new, "")
            yield from fused(new, result, {"ordinary": ordinary}, "written-out", name=name)
    for dtype, name in itertools.product(("float16", "bfloat16", "float64", "int32"), _PRODUCTS):
        if dtype in OPS[name].dtypes:
            new, (shape, weight) = Builder(dtype, one_of(-1, 1)), _PRODUCTS[name]
            x = op(name, new.new(shape), new.known(weight))
            for step in _STEPS.values():
                x = step(new, x)
            yield from fused(new, x, {"exact": one_of(-1, 1)}, words(*_STEPS), name=name)


def _clip(low: float, high: float, x: Node) -> Node:
    return op("clip", x, constant(low, x.dtype), constant(high, x.dtype))


# Any two of them are one clip. Their limits lie inside, across and wholly outside each other's.
_LIMITS: list[Callable[[Node], Node]] = [
    partial(op, "relu"),
    partial(_clip, -2, 3),
    partial(_clip, -4, -1),
    lambda x: with_constant("minimum", x, 2),
    lambda x: with_constant("maximum", x, 4),
]


def _limits() -> Iterator[Case]:
    for dtype in ("float32", "float16", "float64", "int32", "int64", "int8"):
        new = Builder(dtype)
        # An optimiser merges two ops only if nothing else reads the first, so each has its own row.
        x, pairs = new.new((len(_LIMITS) ** 2, 13)), itertools.product(_LIMITS, repeat=2)
        rows = [then(first(part(x, (at, at + 1)))) for at, (first, then) in enumerate(pairs)]
        output, classes = op("concatenate", *rows), {"exact": whole(-6, 6)}
        yield from fused(new, output, classes, "every-two-limits", name="clip")


def cases() -> Iterator[Case]:
    for group in (_layers, _epilogues, _in_other_dtypes, _limits):
        yield from group()
