"""Binary ops with a constant operand, which a compiler is tempted to fold or to rewrite."""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from conformance import Case, Level, Node, Random, constant, op, tensor
from conformance.dtypes import FLOATS, FORMATS, ITEMSIZE, Array, integer_range
from conformance.generator import floats, integers
from conformance.generator.builder import Builder
from conformance.generator.sizes import PRIME_LENGTH
from conformance.generator.values import Values, sprinkled
from conformance.ops import ELEMENTWISE, Elementwise

from ..kit.shorthand import standard_if

# Identities and absorbers, a power of two, numbers with no exact reciprocal, and one so near 0
# that a kernel cache with a sloppy key confuses the two.
_FLOATS = {
    "0": 0.0,
    "1e-7": 1e-7,
    "minus-0": -0.0,
    "1": 1.0,
    "minus-1": -1.0,
    "0.5": 0.5,
    "2": 2.0,
    "3": 3.0,
    "41": 41.0,
    "0.1": 0.1,
    "inf": math.inf,
    "minus-inf": -math.inf,
    "nan": math.nan,
}
_INTEGERS = {"0": 0, "1": 1, "minus-1": -1, "2": 2, "7": 7, "minus-3": -3, "8": 8, "41": 41}

# The constants of the standard level, by op. A leading "<" puts one on the left.
_STANDARD_FLOAT32 = {
    "add": "0 1e-7 minus-0 inf 0.1",
    "subtract": "0 <0 <1",
    "multiply": "0 1e-7 1 minus-1 inf nan 0.1",
    "divide": "0 2 3 41 inf <0 <1 <3",
    "floor_divide": "1 2 41 0.1",
    "remainder": "1 minus-1 41",
    "fmod": "2 41",
    "power": "0 1 minus-1 0.5 2 3 <0 <1 <2 <minus-1",
    "maximum": "0 minus-inf nan",
    "minimum": "1 inf nan",
    "equal": "0 0.1 nan",
    "not_equal": "nan",
    "less": "0 inf <minus-inf 0.1",
    "less_equal": "inf nan",
    "greater_equal": "0",
    "copysign": "minus-0 <1",
    "where": "0 <nan",
    "clip": "1",
}
_STANDARD_OTHER_FLOATS = {"add": "1", "multiply": "0.1", "divide": "3", "less": "0.1"}
_STANDARD_INT32 = {
    "add": "max min",
    "subtract": "<0 min",
    "multiply": "0 minus-1 8 41",
    "floor_divide": "1 minus-3 41 min <41",
    "remainder": "1 minus-3 max",
    "fmod": "8 minus-3",
    "power": "0 2 7 <2",
    "maximum": "min",
    "minimum": "0",
    "less": "0 min <max",
    "greater_equal": "min",
    "bitwise_and": "minus-1 0",
    "bitwise_or": "minus-1",
    "bitwise_xor": "minus-1",
    "left_shift": "0 <1",
    "where": "0",
    "clip": "7",
}
# Division by a constant becomes a multiplication and shifts, differently for each width.
_STANDARD_INTEGERS = {
    "floor_divide": "7 8",
    "remainder": "7 8",
    "right_shift": "last-bit",
    "left_shift": "last-bit",
    "equal": "max",
}


def cases() -> Iterator[Case]:
    for record in (record for record in ELEMENTWISE.values() if record.arity > 1):
        for dtype in record.dtypes:
            yield from _of_op(record, dtype)


def _of_op(record: Elementwise, dtype: str) -> Iterator[Case]:
    standard = _standard(record.name, dtype)
    length = 192 if record.needs_mpmath(dtype) else PRIME_LENGTH
    for name, value in _constants(dtype).items():
        for left in (False, True):
            level = standard_if(f"<{name}" in standard if left else name in standard)
            # The full level takes every constant on the commonest dtypes, and one on the rest.
            wanted = level == "standard" or dtype in ("float32", "int32")
            if wanted or (name in ("3", "7", "true") and not left):
                yield from _cases(record, constant(value, dtype), name, left, length, level)


def _standard(name: str, dtype: str) -> list[str]:
    if dtype in FLOATS:
        tables = [_STANDARD_FLOAT32 if dtype == "float32" else _STANDARD_OTHER_FLOATS]
    else:
        tables = [_STANDARD_INTEGERS, _STANDARD_INT32 if dtype == "int32" else {}]
    return [constant for table in tables for constant in table.get(name, "").split()]


def _constants(dtype: str) -> dict[str, float]:
    if dtype in FLOATS:
        return _FLOATS
    if dtype == "bool":
        return {"true": True}
    least, greatest = integer_range(dtype)
    named = _INTEGERS | {"max": greatest, "last-bit": 8 * ITEMSIZE[dtype] - 1}
    named |= {"min": least} if least else {}
    return {name: value for name, value in named.items() if value >= least}


def _cases(
    record: Elementwise, fixed: Node, name: str, left: bool, length: int, level: Level
) -> Iterator[Case]:
    dtype = fixed.dtype
    value = np.array([fixed.attrs["value"]], dtype)
    if record.undefined and _undefined(record, value, left, np.ones(1, dtype)).all():
        return
    operands = [tensor(int(record.name == "where"), (length,), dtype), fixed]
    if left:
        operands.reverse()
    if record.name == "where":
        operands.insert(0, tensor(0, (length,), "bool"))
    elif record.name == "clip":
        operands.insert(1, constant(0, dtype))
    output = op(record.name, *operands)
    classes: dict[str, Values] = {
        kind: partial(_operand, record, value, left, values)
        for kind, values in _classes(dtype, fixed.attrs["value"]).items()
    }
    form = f"{'left-' if left else ''}constant-{name}"
    yield from Builder(dtype).cases(f"binary/{record.name}", form, output, classes, level)


def _classes(dtype: str, value: float) -> dict[str, Values]:
    if dtype == "bool":
        return {"ordinary": integers.ordinary}
    if dtype not in FLOATS:
        return {
            "ordinary": integers.ordinary,
            "extremes": sprinkled(integers.wide, integers.extremes, 2),
        }
    classes: dict[str, Values] = {"ordinary": floats.uniform, "special": _quiet_special}
    if value and math.isfinite(value):
        classes["multiples"] = partial(_multiples, value)
    return classes


def _quiet_special(random: Random, dtype: str, count: int) -> Array:
    return floats.shuffled(random, floats.special_values(dtype, signalling=False), count)


def _multiples(value: float, random: Random, dtype: str, count: int) -> Array:
    most = 2 ** min(FORMATS[dtype].precision // 2, 6)
    return floats.rounded(value * floats.shuffled(random, np.arange(-most, most + 1), count), dtype)


def _undefined(record: Elementwise, value: Array, left: bool, x: Array) -> Array:
    assert record.undefined
    with np.errstate(invalid="ignore"):
        x, y = (array.astype(np.float64) if x.dtype in FLOATS else array for array in (x, value))
        return record.undefined(y, x) if left else record.undefined(x, y)


def _operand(
    record: Elementwise,
    value: Array,
    left: bool,
    values: Values,
    random: Random,
    dtype: str,
    count: int,
) -> Array:
    """Values of the class, but none that is undefined beside the constant."""
    if dtype == "bool":
        return integers.ordinary(random, dtype, count)
    x = values(random, dtype, count)
    if dtype in FLOATS or not record.undefined:
        return x
    if left and record.name in ("left_shift", "right_shift", "power"):
        x = x & (8 * x.itemsize - 1)
    return np.where(_undefined(record, value, left, x), np.ones_like(x), x)
