"""A function and its inverse, which do not cancel where the first overflows or turns back."""

from collections.abc import Iterator
from functools import partial

from conformance import Case, Random, op
from conformance.dtypes import FORMATS, Array
from conformance.ops import ELEMENTWISE

from . import floats
from .building import Values, standard_if
from .compound import Operands

# `fused` has square and sqrt, and reciprocal twice.
_INVERSES = [
    ("exp", "log"),
    ("exp2", "log2"),
    ("expm1", "log1p"),
    ("sin", "asin"),
    ("cos", "acos"),
    ("tan", "atan"),
    ("sinh", "asinh"),
    ("cosh", "acosh"),
    ("tanh", "atanh"),
    ("square", "rsqrt"),
    ("sigmoid", "log"),
]
_STANDARD = ("exp", "exp2", "expm1", "sin", "tanh", "square")


def cases() -> Iterator[Case]:
    for dtype in ("float32", "float16"):
        for function, inverse in _INVERSES:
            for first, second in ((function, inverse), (inverse, function)):
                operands = Operands()
                output = op(second, op(first, operands.new((512,), dtype)))
                low, high = ELEMENTWISE[first].domain
                classes: dict[str, Values] = {
                    "ordinary": partial(floats.uniform, low=low, high=high),
                    "beyond": _beyond_root if first == "square" else _beyond,
                }
                level = standard_if(dtype == "float32" and function in _STANDARD)
                yield from operands.cases(output, "inverse", classes, level)


def _beyond(random: Random, dtype: str, count: int) -> Array:
    """Of both signs: outside every inverse's domain, and on both sides of exp's overflow."""
    return floats.signed(random, floats.between(random, dtype, count, 2, 256))


def _beyond_root(random: Random, dtype: str, count: int) -> Array:
    """On both sides of where a square overflows."""
    root = 2.0 ** ((FORMATS[dtype].max_exponent + 1) // 2)
    return floats.signed(random, floats.between(random, dtype, count, root / 8, root * 8))
