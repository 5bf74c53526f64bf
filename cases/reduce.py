"""Reductions: every op on every dtype, then over each axis, at awkward lengths, and of views."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from conformance import Case, Level, Node, Random, op, tensor
from conformance.dtypes import FLOATS, FORMATS, ITEMSIZE, UNSIGNED, Array, integer_range
from conformance.ops import FIRST_OPS, OPS

from . import floats, forms, integers, middle_sizes, of_views, rows
from .building import Inputs, on_graph, shape_name, standard_if
from .rows import Rows

_ONE_AXIS = ("argmin", "argmax", "cumsum")
_BY_FORMULA = ("var", "std", "logsumexp")  # whose float64 references need mpmath
_AXES: dict[str, dict[str, Any]] = {
    "axis0": {"axis": 0},
    "axis1": {"axis": 1},
    "axis2": {"axis": 2},
    "axes01": {"axis": (0, 1)},
    "axes02": {"axis": (0, 2)},
    "all-axes": {"axis": None},
    "axis1-keepdims": {"axis": 1, "keepdims": True},
}


def cases() -> Iterator[Case]:
    for name, record in OPS.items():
        if record.family == "reduce" and name in FIRST_OPS:
            for dtype in record.dtypes:
                yield from _of_rows(name, dtype)
                yield from _over_axes(name, dtype)
                yield from _at_lengths(name, dtype)
                yield from _of_views(name, dtype)
    yield from _large_sums()
    yield from _combinations()


def _cases(
    output: Node,
    form: str,
    level: Level,
    only: int | None = None,
    lay_out: Callable[[Node, dict[str, Rows]], dict[str, Inputs]] = rows.laid_out,
) -> Iterator[Case]:
    """`only` keeps the first few classes. The first three find a misplaced element."""
    operand = output.args[0]
    length = operand.size // output.size if output.size else 0
    if output.op == "cumsum":
        length = operand.shape[output.attrs["axis"]]
    classes = dict(list(_classes(output.op, operand.dtype, length).items())[:only])
    if output.op == "sum" and operand.dtype in FLOATS and operand.size > 1_000 and length:
        classes["full-width"] = rows.full_width
    prefix, inputs = f"reduce/{output.op}/{operand.dtype}", lay_out(output, classes)
    for position, case in enumerate(on_graph(prefix, form, output, inputs, level)):
        # A long odd row is often one thread's work, which is slow on a GPU and slower emulated.
        slow = length > 2**15 and length % 2 and position >= 3
        yield replace(case, level="full") if slow else case


def _of_rows(name: str, dtype: str) -> Iterator[Case]:
    count = 12 if dtype == "float64" and name in _BY_FORMULA else 96
    x = tensor(0, (count, 33), dtype)
    yield from _cases(op(name, x, axis=1), "rows", "smoke" if dtype == "float32" else "standard")
    if name in ("var", "std"):
        level = standard_if(dtype == "float32")
        yield from _cases(op(name, x, axis=1, ddof=1), "rows-ddof1", level)


def _over_axes(name: str, dtype: str) -> Iterator[Case]:
    if dtype not in ("bool", "int32", "uint8", "float16", "float32"):
        return
    usual = dtype == "float32" or (name, dtype) in (("sum", "int32"), ("any", "bool"))
    for form, attrs in _AXES.items():
        one_axis = isinstance(attrs["axis"], int)
        if (name in _ONE_AXIS and not one_axis) or (name == "cumsum" and "keepdims" in attrs):
            continue
        output = op(name, tensor(0, (6, 11, 16), dtype), **attrs)
        yield from _cases(output, form, standard_if(usual), only=3)


def _standard_lengths(name: str, dtype: str) -> tuple[int, ...]:
    if dtype == "float32":
        return (0, *forms.LENGTHS) if name in ("sum", "max") else (0, 1, 257, 1_024, 65_537)
    if name == "sum":
        return (33, 4_096, 65_537) if dtype in (*FLOATS, "int8", "int32", "uint64") else ()
    if name in ("min", "max"):
        return (33, 1_024) if dtype in (*FLOATS, "int8", "uint8", "int64") else ()
    if name in ("mean", "cumsum", "var") and dtype in ("float16", "bfloat16"):
        return (4_096,)
    return (1_025,) if (name, dtype) in (("argmax", "int8"), ("cumsum", "int32")) else ()


def _at_lengths(name: str, dtype: str) -> Iterator[Case]:
    standard = _standard_lengths(name, dtype)
    for length in sorted({*standard, 1, 33, 256, 1_025}):
        if length or name in ("sum", "prod", "any", "all", "cumsum"):
            output = op(name, tensor(0, (length,), dtype))
            only = None if length > 1 else 1
            yield from _cases(output, str(length), standard_if(length in standard), only)
    if name in ("sum", "max") and dtype == "float32":
        yield from _cases(op(name, tensor(0, (), dtype)), "scalar", "standard", only=1)
        # Many short rows, few long ones, and no rows or no columns at all.
        shapes = [(65_537, 3), (3, 65_537), (256, 256), (0, 5)] + [(5, 0)] * (name == "sum")
        for shape in shapes:
            output = op(name, tensor(0, shape, dtype), axis=1)
            yield from _cases(output, f"{shape_name(shape)}-axis1", "standard", only=3)


def _of_views(name: str, dtype: str) -> Iterator[Case]:
    if dtype in ("float32", "int32"):
        level = standard_if(name in ("sum", "argmax") and dtype == "float32")
        for form, view in forms.VIEWS.items():
            yield from _cases(op(name, view(0, (12, 20), dtype), axis=1), form, level, only=2)


def _large_sums() -> Iterator[Case]:
    """2^24 terms, for which only the exact classes say anything."""
    x = tensor(0, (4_096, 4_096), "float32")
    classes = {name: made for name, made in _sum_classes("float32", 0).items() if "exact" in name}
    for form, axis in {"4096x4096": None, "4096x4096-axis0": 0, "4096x4096-axis1": 1}.items():
        output = op("sum", x, axis=axis)
        inputs = rows.laid_out(output, classes)
        yield from on_graph("reduce/sum/float32", form, output, inputs, standard_if(axis is None))


def _combinations() -> Iterator[Case]:
    for output, form, level in of_views.along_axes(of_views.REDUCE):
        yield from _cases(output, form, level, only=2, lay_out=rows.through_view)
    for output, form, level in middle_sizes.along_axes(middle_sizes.REDUCE):
        yield from _cases(output, form, level, only=2 if output.op in _BY_FORMULA else 3)


def _classes(name: str, dtype: str, length: int) -> dict[str, Rows]:
    if name in ("any", "all"):
        return _truth_classes(name, dtype)
    if name in ("min", "max", "argmin", "argmax"):
        return _order_classes(name.endswith("max"), dtype)
    if dtype not in FLOATS:
        return _wrapping_classes(name, dtype)
    if name == "prod":
        return _product_classes()
    if name in _BY_FORMULA:
        return _formula_classes(name, dtype)
    return _sum_classes(dtype, length)


def _non_finite(background: Rows) -> dict[str, Rows]:
    return {
        "nan": rows.planted(background, rows.one_of(math.nan)),
        "infinite": rows.planted(background, rows.one_of(math.inf, -math.inf)),
    }


def _sum_classes(dtype: str, length: int) -> dict[str, Rows]:
    ordinary = rows.within(-8, 8)
    classes: dict[str, Rows] = {
        "ordinary": ordinary,
        "exact": partial(rows.whole, signs=True),
        "exact-positive": partial(rows.whole, signs=False),
        "subnormal": rows.of(floats.subnormal),
        "identity": rows.filled(lambda _: 0),
        **_non_finite(ordinary),
    }
    if 8 * length > FORMATS[dtype].largest:  # the answer is to be finite
        classes["ordinary"] = rows.of(partial(floats.uniform, low=-0.5, high=0.5))
    if length > FORMATS[dtype].largest:
        del classes["exact-positive"]
    return classes


def _wrapping_classes(name: str, dtype: str) -> dict[str, Rows]:
    def odd(random: Random, dtype: str, count: int) -> Array:
        """A product of enough even numbers wraps to zero, whatever else is wrong."""
        return integers.anything(random, dtype, count) | 1

    if name == "prod":
        classes = {"ordinary": _few_factors, "wrapping": rows.of(odd)}
        return classes | _past_float64(_few_factors, dtype)
    return {
        "ordinary": rows.within(-3, 3),
        "positive": rows.within(1, 3),
        "wrapping": rows.of(integers.anything),
        "extremes": rows.of(integers.extremes),
        **_past_float64(rows.within(-3, 3), dtype),
    }


def _past_float64(background: Rows, dtype: str) -> dict[str, Rows]:
    """Nothing overflows, so a detour through float64 has no excuse."""
    planted = rows.planted(background, integers.past_float64)
    return {"past-float64": planted} if ITEMSIZE[dtype] == 8 else {}


def _few_factors(random: Random, dtype: str, count: int, length: int) -> Array:
    """Ones of either sign, with a 3 at each end and a 2 between: the product is exact."""
    data = random.choice(np.array([1] if dtype in UNSIGNED else [1, -1]), (count, length))
    data[:, [0, -1]] *= 3
    data[np.arange(count), random.integers(0, length - 1, count)] *= 2
    return data.astype(dtype)


def _near_one(random: Random, dtype: str, count: int, length: int) -> Array:
    """Factors that neither overflow nor underflow, in any order."""
    spread = min(0.5, 8 / length)
    values = floats.uniform(random, dtype, count * length, 1 - spread, 1 + spread)
    return floats.signed(random, values).reshape(count, length)


def _product_classes() -> dict[str, Rows]:
    return {
        "exact": _few_factors,
        "ordinary": _near_one,
        "zero": rows.planted(_few_factors, rows.one_of(0.0)),
        "identity": rows.filled(lambda _: 1),
        **_non_finite(_few_factors),
    }


def _formula_classes(name: str, dtype: str) -> dict[str, Rows]:
    ordinary = rows.within(-8, 8)
    far = 1_000 if ITEMSIZE[dtype] > 2 else 40
    classes = {
        "ordinary": ordinary,
        "outlier": rows.planted(rows.within(-1, 1), rows.one_of(100)),
        # A one-pass variance cancels here, and an unshifted exponential overflows.
        "far-above": rows.within(far - 2, far + 2),
        "far-below": rows.within(-far - 2, -far + 2),
        "equal": rows.equal,
        **_non_finite(ordinary),
    }
    return classes | ({"identity": rows.filled(lambda _: -math.inf)} if name == "logsumexp" else {})


def _order_classes(greatest: bool, dtype: str) -> dict[str, Rows]:
    if dtype == "bool":
        return _truth_classes("any" if greatest else "all", dtype)
    least, most = (-math.inf, math.inf) if dtype in FLOATS else integer_range(dtype)
    background, winner = rows.within(10, 100), rows.one_of(120 if greatest else 5)
    classes = {
        "ordinary": rows.within(-100, 100),
        "last": rows.planted(background, winner),
        "first": rows.planted(background, winner, first=True),
        # An unused lane that holds zero wins only against one-signed data.
        "positive": rows.within(1, 100),
        "ties": rows.of(rows.one_of(1, 2, 3)),
        "identity": rows.filled(lambda _: least if greatest else most),
    }
    if dtype not in UNSIGNED:
        classes["negative"] = rows.within(-100, -1)
    if dtype in FLOATS:
        extra = {"subnormal": rows.of(floats.subnormal), "huge": rows.of(floats.huge)}
        extra |= {"all-nan": rows.filled(lambda _: math.nan)}
        # Read as an integer, -0 is the least of all values.
        losers = rows.within(-100, -1) if greatest else rows.within(1, 100)
        zeros = {
            "minus-zero": rows.planted(losers, rows.one_of(-0.0)),
            "both-zeros": rows.of(rows.one_of(0.0, -0.0, -1 if greatest else 1)),
        }
        return classes | extra | _non_finite(background) | zeros
    if ITEMSIZE[dtype] == 8:
        classes["past-float64"] = rows.of(integers.past_float64)
    return classes | {"wide": rows.of(integers.anything), "extremes": rows.of(integers.extremes)}


def _non_zero(random: Random, dtype: str, count: int) -> Array:
    """Values that a narrower or a careless test for zero would miss."""
    if dtype in FLOATS:
        return floats.signed(random, floats.between(random, dtype, count, 2**-12, 2**12))
    if dtype == "bool":
        return np.ones(count, bool)
    return np.asarray(1 << random.integers(0, 8 * ITEMSIZE[dtype] - 1, count, dtype))


def _truth_classes(name: str, dtype: str) -> dict[str, Rows]:
    zero = rows.one_of(0.0, -0.0) if dtype in FLOATS else rows.one_of(0)
    usual, decisive = (zero, _non_zero) if name == "any" else (_non_zero, zero)
    classes = {
        "last": rows.planted(rows.of(usual), decisive),
        "identity": rows.of(usual),
        "first": rows.planted(rows.of(usual), decisive, first=True),
    }
    if dtype in FLOATS:
        classes["nan"] = rows.planted(rows.of(usual), rows.one_of(math.nan))
        classes["subnormal"] = rows.planted(rows.of(usual), floats.subnormal)
    return classes
