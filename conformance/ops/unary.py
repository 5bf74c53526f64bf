"""Signs, rounding, roots and predicates: the algebraic ops of one operand."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..graph.dtypes import BOOL, DTYPES, FLOATS, INTEGERS, NUMBERS, FloatFormat
from ..graph.node import Node
from ..numerics import rounding
from ..numerics.bounds import (
    RELAXED_DIVIDE,
    ROUNDED,
    VULKAN,
    formula,
    ulps,
    ulps_unless_representable,
)
from . import signatures
from .derivatives import Pullback, stepped
from .gradients.tape import Tape
from .kinds.elementwise import Elementwise
from .nodes import op
from .steps import with_scalar


def unary(name: str, meaning: str, dtypes: tuple[str, ...] = FLOATS, **facts: Any) -> Elementwise:
    return Elementwise(name, "unary", meaning, dtypes, signatures.unary, **facts)


def _predicate(
    name: str, meaning: str, dtypes: tuple[str, ...] = FLOATS, **facts: Any
) -> Elementwise:
    return Elementwise(name, "unary", meaning, dtypes, signatures.predicate, **facts)


def at(*points: float) -> Callable[[FloatFormat], list[float]]:
    """Landmarks that are the same in every dtype."""
    return lambda _: list(points)


def _integer_limits(format: FloatFormat) -> list[float]:
    """Where fractions end, and where a detour through an integer would overflow."""
    limits = [0.5, 1, 2, 2.0 ** (format.precision - 1), 2.0**format.precision, 2.0**31, 2.0**63]
    return [sign * limit for limit in limits if limit < format.largest for sign in (1, -1)]


def _square_pullback(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    return with_scalar("multiply", op("multiply", cotangent, node.args[0]), 2)


_rounding = partial(
    unary,
    domain=(-100, 100),
    landmarks=_integer_limits,
    jumps=True,
    derivative=stepped(np.zeros_like),
)

UNARY = [
    unary(
        "negative",
        "-x; integers wrap",
        NUMBERS,
        wraps=True,
        keeps_values=True,
        derivative=Pullback(lambda tape, node, position, cotangent: op("negative", cotangent)),
    ),
    unary(
        "abs",
        "the magnitude; integers wrap",
        NUMBERS,
        wraps=True,
        parts="negative less",
        derivative=stepped(np.sign),
    ),
    unary(
        "sign",
        "-1, 0 or 1; NaN for NaN",
        NUMBERS,
        jumps=True,
        parts="less where",
        signed_zero=False,
        derivative=stepped(np.zeros_like),
    ),
    unary(
        "square",
        "x * x",
        NUMBERS,
        residual=lambda x: rounding.product_residual(x, x),
        is_product=True,
        wraps=True,
        parts="multiply",
        strict=ROUNDED,
        derivative=Pullback(_square_pullback),
    ),
    unary("bitwise_not", "~x", BOOL + INTEGERS, parts="bitwise_xor"),
    _rounding("floor", "rounded down", parts="trunc"),
    _rounding("ceil", "rounded up", parts="floor"),
    _rounding("trunc", "rounded toward zero"),
    _rounding("rint", "rounded to nearest, ties to even", parts="ceil"),
    unary(
        "reciprocal",
        "1 / x",
        residual=lambda x: rounding.quotient_residual(np.ones(()), x),
        strict=ulps_unless_representable(1, 2.5),
        relaxed=RELAXED_DIVIDE,
        derivative=lambda x: -1 / x / x,
    ),
    unary(
        "sqrt",
        "the square root",
        residual=rounding.root_residual,
        strict=ulps_unless_representable(1.5, 3),
        relaxed=formula("1 / rsqrt(x)", lambda lib, x: 1 / lib.rsqrt(x), VULKAN),
        domain=(0, 100),
        landmarks=at(1, 2, 4),
        derivative=lambda x: 0.5 / np.sqrt(x),
    ),
    unary(
        "rsqrt",
        "1 / sqrt(x)",
        parts="sqrt divide",
        reference=lambda lib, x: 1 / lib.sqrt(x),
        strict=ulps(1, 2),
        relaxed=ulps(2, 2, VULKAN),
        domain=(2**-6, 100),
        landmarks=at(1, 2, 4),
        derivative=lambda x: -0.5 / np.sqrt(x) / x,
    ),
    unary(
        "cbrt",
        "the real cube root",
        parts="power copysign",
        strict=ulps(2, 2),
        relaxed=formula("exp2(log2(abs(x)) / 3)", lambda lib, x: lib.exp2(lib.log2(abs(x)) / 3)),
        landmarks=at(-1, 1, 8),
        derivative=lambda x: np.cbrt(x) / x / 3,
    ),
]

PREDICATES = [
    _predicate("isnan", "whether x is NaN", parts="not_equal"),
    _predicate("isinf", "whether x is an infinity", parts="equal"),
    _predicate("isfinite", "whether x is neither", parts="isnan isinf"),
    _predicate("signbit", "whether the sign bit is set; undefined for NaN", undefined=np.isnan),
    _predicate("logical_not", "x == 0", DTYPES, parts="equal"),
]
