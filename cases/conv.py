"""Convolutions and their transposes, with every two options together. See also `pooling`."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from conformance import Case, Level, Node, op, tensor
from conformance.dtypes import FLOATS, Shape

from . import forms, pooling
from .covering import Row, pairwise
from .operands import Operands, by_level, exact, one_of, ordinary, sprinkled, words
from .pooling import PADDINGS, SPACES, channels_last

_WINDOWS = {"k1": (1, 1, 1), "k3": (3, 3, 3), "k423": (4, 2, 3)}
_STRIDES = {"": (1, 1, 1), "s2": (2, 2, 2), "s312": (3, 1, 2)}
_DILATIONS = {"": (1, 1, 1), "dilated": (2, 3, 1)}
# The groups, and each group's channels in the operand and in the result.
_CHANNELS = {"": (1, 3, 4), "grouped": (2, 2, 3), "depthwise": (4, 1, 1), "multiplier": (3, 1, 2)}
_VIEWS = {"": tensor, "nhwc": channels_last, "offset": forms.offset}
_FACTORS: dict[str, list[Any]] = {
    "rank": [1, 2, 3],
    "window": list(_WINDOWS),
    "stride": list(_STRIDES),
    "dilation": list(_DILATIONS),
    "channels": list(_CHANNELS),
    "padding": list(PADDINGS),
    "bias": ["", "bias"],
    "view": list(_VIEWS),
}
# Layers of real models, at which libraries choose other kernels: the operand, weight and options.
_LAYERS: dict[str, tuple[Level, str, Shape, Shape, dict[str, Any]]] = {
    "stem": ("standard", "conv", (1, 3, 32, 32), (16, 3, 7, 7), {"stride": 2, "padding": 3}),
    "residual": ("standard", "conv", (2, 32, 14, 14), (32, 32, 3, 3), {"padding": 1}),
    "pointwise": ("standard", "conv", (1, 64, 7, 7), (128, 64, 1, 1), {}),
    "mobile": ("standard", "conv", (1, 32, 28, 28), (32, 1, 3, 3), {"padding": 1, "groups": 32}),
    "whole-image": ("standard", "conv", (3, 5, 4, 6), (1, 5, 4, 6), {}),
    "wide-padding": ("standard", "conv", (1, 2, 2, 3), (3, 2, 3, 2), {"padding": 4}),
    "patches": ("full", "conv", (2, 3, 64, 64), (96, 3, 16, 16), {"stride": 16}),
    "audio": ("full", "conv", (1, 2, 70_001), (3, 2, 10), {"stride": 5}),
    "deep": ("full", "conv", (1, 256, 7, 7), (256, 256, 3, 3), {"padding": 1}),
    "upsample": ("standard", "conv_transpose", (2, 16, 8, 8), (16, 8, 4, 4), {"stride": 2}),
}
_CLASSES = {"exact": exact, "ordinary": ordinary, "nan": sprinkled(exact, one_of(np.nan), 10**9)}
_FINITE = {"nan": exact}


def cases() -> Iterator[Case]:
    for name in ("conv", "conv_transpose"):
        yield from _layer(name, "", (2, 4, 6, 7), (4, 4, 3, 3), {"padding": 1}, "smoke")
    for level, dtypes in by_level(("float32", "float16"), FLOATS):
        factors = _FACTORS | {"dtype": list(dtypes)}
        if level == "full":
            factors |= {"rank": [2], "view": [""], "window": ["k3", "k423"]}
        for row in pairwise(factors):
            yield from _combination("conv", row, level)
            yield from _combination("conv_transpose", row, level)
    for form, (level, name, shape, weight, attrs) in _LAYERS.items():
        yield from _layer(name, form, shape, weight, attrs, level)
    yield from pooling.cases()


def _layer(
    name: str, form: str, shape: Shape, weight: Shape, attrs: dict[str, Any], level: Level
) -> Iterator[Case]:
    given = Operands("float32")
    output = op(name, given.new(shape), given.new(weight, _FINITE), **attrs)
    return given.cases(f"conv/{name}", form, output, _CLASSES, level)


def convolution(name: str, row: Row, given: Operands) -> Node:
    rank, (groups, sources, results) = row["rank"], _CHANNELS[row["channels"]]
    window, stride = _WINDOWS[row["window"]][:rank], _STRIDES[row["stride"]][:rank]
    attrs = {
        "stride": stride,
        "dilation": _DILATIONS[row["dilation"]][:rank],
        "padding": PADDINGS[row["padding"]][:rank],
        "groups": groups,
    }
    space, channels = SPACES[rank], (groups * results, sources)
    if name == "conv_transpose":
        space, channels = tuple(n // 2 + 2 for n in space), (groups * sources, results)
        if row["padding"] == "uneven":
            attrs["output_padding"] = [each - 1 for each in stride]
    x = given.new((2, groups * sources, *space), form=_VIEWS[row["view"]])
    weight = given.new((*channels, *window), _FINITE)
    bias = [given.new((groups * results,), _FINITE)] if row["bias"] else []
    return op(name, x, weight, *bias, **attrs)


def _combination(name: str, row: Row, level: Level) -> Iterator[Case]:
    given = Operands(row["dtype"])
    form = words(f"{row['rank']}d", *(row[factor] for factor in list(_FACTORS)[1:]))
    return given.cases(f"conv/{name}", form, convolution(name, row, given), _CLASSES, level)
