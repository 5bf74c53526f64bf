"""The elementwise ops of two operands. Operands broadcast as in NumPy."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph.dtypes import BOOL, DTYPES, FLOATS, INTEGERS, NUMBERS, Array
from ..graph.node import Node
from ..numerics import rounding
from ..numerics.bounds import (
    OWN,
    RELAXED_ATAN2,
    RELAXED_DIVIDE,
    RELAXED_EXTREME,
    ROUNDED,
    VULKAN,
    Bound,
    everywhere,
    formula,
    ulps,
    ulps_unless_representable,
)
from ..numerics.precision import DOUBLE
from . import signatures
from .derivatives import Pullback, smooth, stepped
from .gradients.tape import Tape
from .kinds.elementwise import Elementwise
from .nodes import op


def _binary(
    name: str,
    meaning: str,
    dtypes: tuple[str, ...],
    signature: Callable[..., signatures.Signature] = signatures.binary,
    **facts: Any,
) -> Elementwise:
    return Elementwise(name, "binary", meaning, dtypes, signature, **facts)


def _comparison(name: str, meaning: str, **facts: Any) -> Elementwise:
    return _binary(name, meaning, DTYPES, signatures.comparison, **facts)


def _traps(x: Array, y: Array) -> Array:
    if x.dtype.kind == "f":
        return np.zeros((), bool)
    overflows = (x == np.iinfo(x.dtype).min) & (y == -1)
    return np.asarray((y == 0) | overflows)


def _shifts_too_far(x: Array, y: Array) -> Array:
    return (y < 0) | (y >= 8 * x.itemsize)


def _ieee_floor_at_infinity(x: Array, y: Array) -> Array:
    """The Array API standard prefers floor(x / y) there, and allows Python's answers too."""
    return np.where(np.isinf(x) | np.isinf(y), np.floor(x / y), np.nan)


def _side(x: Array, y: Array) -> Array:
    return np.asarray((x > y).astype(int) - (x < y))


def _power(lib: Any, x: Any, y: Any) -> Any:
    return lib.power(x, np.maximum(y, 0) if y.dtype.kind == "i" else y)


def _relaxed_power(lib: Any, x: Any, y: Any) -> Any:
    return lib.exp2(y * lib.log2(x))


def _floor_divide_tolerance(model: Any, answer: Array, *_: Array) -> Array:
    # NumPy's algorithm rounds twice, which changes the result only if it is this large.
    return np.where(np.abs(answer) < 2.0 ** (model.format.precision - 2), 0, 3 * model.ulp(answer))


def _share(x: Array, y: Array) -> Array:
    """1 where x is the greater, and a half at a tie."""
    return np.asarray((np.sign(x - y) + 1) / 2)


def _subtract_pullback(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    return op("negative", cotangent) if position else cotangent


def _multiply_pullback(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    return op("multiply", cotangent, node.args[1 - position])


_DIVISION: dict[str, Any] = {"undefined": _traps, "piece": np.floor_divide, "jumps": True}


_AS_NUMPY = f"{OWN}, after NumPy"

BINARY = [
    _binary(
        "add",
        "x + y; integers wrap",
        NUMBERS,
        residual=rounding.sum_residual,
        adds=True,
        wraps=True,
        strict=ROUNDED,
        derivative=Pullback(lambda tape, node, position, cotangent: cotangent),
    ),
    _binary(
        "subtract",
        "x - y; integers wrap",
        NUMBERS,
        residual=lambda x, y: rounding.sum_residual(x, -y),
        adds=True,
        wraps=True,
        parts="add negative",
        strict=ROUNDED,
        derivative=Pullback(_subtract_pullback),
    ),
    _binary(
        "multiply",
        "x * y; integers wrap",
        NUMBERS,
        residual=rounding.product_residual,
        is_product=True,
        wraps=True,
        strict=ROUNDED,
        derivative=Pullback(_multiply_pullback),
    ),
    _binary(
        "divide",
        "x / y",
        FLOATS,
        residual=rounding.quotient_residual,
        parts="multiply reciprocal",
        strict=ulps_unless_representable(1, 2.5),
        relaxed=RELAXED_DIVIDE,
        derivative=smooth(lambda x, y: 1 / y, lambda x, y: -x / y / y),
    ),
    _binary(
        "floor_divide",
        "the exact quotient, rounded down",
        NUMBERS,
        parts="divide floor",
        jumps=True,
        alternative=_ieee_floor_at_infinity,
        strict=everywhere(
            Bound("exact, or 3 ULP for the largest quotients", _AS_NUMPY, _floor_divide_tolerance)
        ),
        relaxed=formula(
            "floor(x / y)", lambda lib, x, y: lib.floor(x / y), f"{OWN}, after {VULKAN} for x / y"
        ),
        undefined=_traps,
        derivative=stepped(lambda x, y: 0, lambda x, y: 0),
    ),
    _binary(
        "remainder",
        "what floor_divide leaves, with the sign of y",
        NUMBERS,
        adds=True,
        parts="fmod",
        strict=everywhere(Bound("correctly rounded", _AS_NUMPY)),
        relaxed=formula("x - y floor(x / y)", lambda lib, x, y: x - y * lib.floor(x / y), VULKAN),
        derivative=smooth(lambda x, y: 1, lambda x, y: -np.floor(x / y)),
        **_DIVISION,
    ),
    _binary(
        "fmod",
        "C's remainder, with the sign of x",
        NUMBERS,
        adds=True,
        parts="floor_divide subtract",
        relaxed=formula("x - y trunc(x / y)", lambda lib, x, y: x - y * lib.trunc(x / y), VULKAN),
        derivative=smooth(lambda x, y: 1, lambda x, y: -np.trunc(x / y)),
        **_DIVISION,
    ),
    _binary(
        "power",
        "x^y; integers wrap, and a negative integer exponent is undefined",
        NUMBERS,
        wraps=True,
        parts="exp log",
        reference=_power,
        strict=ulps(4, 16),
        relaxed=formula("exp2(y log2(x))", _relaxed_power, VULKAN),
        undefined=lambda x, y: (y < 0) & (y.dtype.kind == "i"),
        piece=lambda x, y: np.where((x < 0) & (y != np.trunc(y)), y, 0),
        derivative=smooth(
            lambda x, y: np.where(y == 0, 0, y * np.power(x, y - 1)),
            lambda x, y: np.power(x, y) * np.log(x),
        ),
    ),
    _binary(
        "copysign",
        "x with the sign of y; undefined if y is NaN",
        FLOATS,
        parts="abs signbit where",
        jumps=True,
        undefined=lambda x, y: np.isnan(y),
        derivative=stepped(lambda x, y: np.sign(x) * np.copysign(1, y), lambda x, y: 0),
    ),
    _binary(
        "logaddexp",
        "log(exp(x) + exp(y)), without overflow",
        FLOATS,
        adds=True,
        parts="exp log1p maximum",
        strict=formula(
            "maximum(x, y) + log(1 + exp(-abs(x - y)))",
            lambda lib, x, y: lib.maximum(x, y) + lib.log(1 + lib.exp(-abs(x - y))),
        ),
        signed_zero=False,
        derivative=smooth(
            lambda x, y: DOUBLE.sigmoid(x - y), lambda x, y: DOUBLE.sigmoid(y - x), scale=1
        ),
    ),
    _binary(
        "atan2",
        "the angle of the point (y, x)",
        FLOATS,
        parts="atan",
        jumps=True,
        strict=ulps(2, 6),
        relaxed=RELAXED_ATAN2,
        derivative=smooth(lambda y, x: x / (x * x + y * y), lambda y, x: -y / (x * x + y * y)),
    ),
    _binary(
        "hypot",
        "sqrt(x^2 + y^2), without overflow",
        FLOATS,
        parts="sqrt square add",
        strict=ulps(2, 4),
        relaxed=formula("length(x, y)", lambda lib, x, y: lib.sqrt(x * x + y * y), VULKAN),
        derivative=smooth(lambda x, y: x / np.hypot(x, y), lambda x, y: y / np.hypot(x, y)),
    ),
    _binary(
        "minimum",
        "the lesser; NaN if either is",
        DTYPES,
        parts="maximum",
        relaxed=RELAXED_EXTREME,
        signed_zero=False,
        derivative=stepped(lambda x, y: _share(y, x), _share),
    ),
    _binary(
        "maximum",
        "the greater; NaN if either is",
        DTYPES,
        parts="less",
        relaxed=RELAXED_EXTREME,
        signed_zero=False,
        derivative=stepped(_share, lambda x, y: _share(y, x)),
    ),
    _comparison("equal", "x == y", parts="not_equal", piece=_side),
    _comparison("not_equal", "x != y", piece=_side),
    _comparison("less", "x < y"),
    _comparison("less_equal", "x <= y", parts="less equal"),
    _comparison("greater", "x > y", parts="less"),
    _comparison("greater_equal", "x >= y", parts="less_equal"),
    _comparison("logical_and", "whether neither is zero", parts="not_equal bitwise_and"),
    _comparison("logical_or", "whether either is not zero", parts="not_equal bitwise_or"),
    _comparison("logical_xor", "whether exactly one is zero", parts="not_equal bitwise_xor"),
    _binary("bitwise_and", "x & y", BOOL + INTEGERS),
    _binary("bitwise_or", "the bits set in either", BOOL + INTEGERS),
    _binary("bitwise_xor", "x ^ y", BOOL + INTEGERS),
    _binary("left_shift", "x << y, for y below the width", INTEGERS, undefined=_shifts_too_far),
    _binary(
        "right_shift",
        "x >> y, for y below the width; arithmetic if signed",
        INTEGERS,
        undefined=_shifts_too_far,
    ),
]
