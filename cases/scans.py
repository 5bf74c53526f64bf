"""Running products and maxima, which belong to the family `reduce`."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from conformance import Case, Level, Random, op, tensor
from conformance.dtypes import FLOATS, NUMBERS, Array

from . import forms, integers
from .building import Values
from .covering import pairwise
from .operands import Operands, distinct, one_of, ordinary, sprinkled, within, words

# The shape and the axis. Long rows are scanned in parts.
_AXES = {
    "rows": ((7, 13), 1),
    "columns": ((9, 8), 0),
    "middle": ((3, 5, 4), 1),
    "long": ((2, 1_025), 1),
}
_VIEWS = {"": tensor, "flipped": forms.flipped}


def cases() -> Iterator[Case]:
    for name in ("cumprod", "cummax"):
        for dtype in NUMBERS:
            level: Level = "smoke" if dtype == "float32" else "full"
            yield from _scan(name, "rows", "", dtype, level)
        factors = {"axes": [*_AXES], "view": [*_VIEWS], "dtype": ["float32", "float16", "int32"]}
        for row in pairwise(factors, lambda row: (row["axes"], row["view"]) != ("rows", "")):
            yield from _scan(name, row["axes"], row["view"], row["dtype"], "standard")


def _climbing(random: Random, dtype: str, count: int) -> Array:
    """The maximum keeps changing, to the end of a long row."""
    return (np.arange(count) * 100 // count + random.integers(0, 20, count)).astype(dtype)


def _classes(name: str, dtype: str, length: int) -> dict[str, Values]:
    is_unsigned = dtype.startswith("u")
    if name == "cummax":
        classes: dict[str, Values] = {"exact": distinct, "ordinary": ordinary, "rising": _climbing}
        classes |= {} if is_unsigned else {"negative": within(-9, -1)}
    else:
        signs = one_of(1) if is_unsigned else one_of(1, -1)
        factors = sprinkled(signs, one_of(2, 3), max(length // 3, 4))
        classes = {"exact": factors, "zero": sprinkled(factors, one_of(0), length)}
        classes["ordinary"] = (
            within(1 - 4 / length, 1 + 4 / length) if dtype in FLOATS else ordinary
        )
    if dtype not in FLOATS:
        return classes | {"extremes": integers.extremes}
    needles = partial(sprinkled, classes["ordinary"], one_in=length)
    return classes | {"nan": needles(one_of(np.nan)), "infinite": needles(one_of(np.inf, -np.inf))}


def _scan(name: str, axes: str, view: str, dtype: str, level: Level) -> Iterator[Case]:
    given, (shape, axis) = Operands(dtype), _AXES[axes]
    output = op(name, given.new(shape, form=_VIEWS[view]), axis=axis)
    classes = _classes(name, dtype, shape[axis])
    return given.cases(f"reduce/{name}", words(axes, view), output, classes, level)
