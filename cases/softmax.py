"""Softmax, log-softmax and the normalisations."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from conformance import Case, Level, Node, Random, op, tensor
from conformance.dtypes import FLOATS, ITEMSIZE, Array, Shape
from conformance.ops import FIRST_OPS, OPS

from . import floats, forms, middle_sizes, of_views, rows
from .building import on_graph, standard_if
from .rows import Rows

_SHAPES: dict[str, tuple[Shape, int]] = {
    "rows": ((40, 33), 1),
    "64x256": ((64, 256), 1),
    "axis0": ((31, 24), 0),
    "axis1": ((5, 12, 8), 1),
    "4x1": ((4, 1), 1),
    "3x1025": ((3, 1_025), 1),
    "70000": ((70_000,), 0),  # a 16-bit sum of this many ones overflows
    "65537x2": ((65_537, 2), 1),
    "0x5": ((0, 5), 1),
}
_STANDARD_ELSEWHERE = ("rows", "64x256", "70000")
_PRECISE_VALUES = 500  # float64 references come from mpmath


def cases() -> Iterator[Case]:
    for name, record in OPS.items():
        if record.family == "softmax" and name in FIRST_OPS:
            for dtype in FLOATS:
                yield from _of_shapes(name, dtype)
                for form, view in forms.VIEWS.items():
                    usual = dtype == "float32" and (name == "softmax" or form == "transposed")
                    output = op(name, view(0, (12, 20), dtype))
                    yield from _cases(output, form, standard_if(usual), only=1)
    for name in ("layernorm", "rms_norm"):
        output = op(name, tensor(0, (40, 33), "float32"), eps=0.25)
        yield from _cases(output, "large-eps", "standard", only=1)
    for output, form, level in of_views.along_axes(of_views.SOFTMAX):
        yield from _cases(output, form, level, only=1)
    for output, form, level in middle_sizes.along_axes(middle_sizes.SOFTMAX):
        yield from _cases(output, form, level, only=3)


def _of_shapes(name: str, dtype: str) -> Iterator[Case]:
    for form, (shape, axis) in _SHAPES.items():
        if dtype == "float64" and form == "rows":
            shape = (6, 33)
        elif dtype == "float64" and math.prod(shape) > _PRECISE_VALUES:
            continue
        level: Level = standard_if(dtype == "float32" or form in _STANDARD_ELSEWHERE)
        if (dtype, form) == ("float32", "rows"):
            level = "smoke"
        only = None if form in ("rows", "64x256") else 3 if math.prod(shape) else 1
        yield from _cases(op(name, tensor(0, shape, dtype), axis=axis), form, level, only)


def _cases(output: Node, form: str, level: Level, only: int | None) -> Iterator[Case]:
    classes = dict(list(_classes(output.op, output.dtype).items())[:only])
    prefix = f"softmax/{output.op}/{output.dtype}"
    return on_graph(prefix, form, output, rows.laid_out(output, classes), level)


def _classes(name: str, dtype: str) -> dict[str, Rows]:
    ordinary = rows.within(-4, 4)
    far = 1_000 if ITEMSIZE[dtype] > 2 else 40
    classes = {
        "ordinary": ordinary,
        "equal": rows.equal,
        "outlier": rows.planted(rows.within(-1, 1), rows.one_of(20)),
        # An unshifted exponential overflows or vanishes here, and a one-pass variance cancels.
        "far-above": rows.within(far - 2, far + 2),
        "far-below": rows.within(-far - 2, -far + 2),
        "nan": rows.planted(ordinary, rows.one_of(math.nan)),
        "infinite": rows.planted(ordinary, rows.one_of(math.inf)),
    }
    if name in ("softmax", "log_softmax"):
        return classes | {"spread": rows.within(-100, 100), "masked": _masked}
    return classes | {
        "below-eps": rows.of(partial(floats.uniform, low=-(2**-8), high=2**-8)),
        "zeros": rows.filled(lambda _: 0),
    }


def _masked(random: Random, dtype: str, count: int, length: int) -> Array:
    """As in attention: about half of each row is minus infinity, but never all of it."""
    data = rows.within(-4, 4)(random, dtype, count, length)
    hidden = random.integers(0, 1, (count, length), "bool")
    hidden[np.arange(count), random.integers(0, length - 1, count)] = False
    data[hidden] = -np.inf
    return data
