"""Exponentials, logarithms, trigonometric and hyperbolic functions, and the error function."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph.dtypes import Array, FloatFormat
from ..numerics.bounds import (
    OWN,
    RELAXED_EXP,
    RELAXED_LOG,
    RELAXED_SIN,
    VULKAN,
    formula,
    or_absolute,
    ulps,
)
from .derivatives import smooth
from .unary import at, unary

_LN2 = math.log(2)


def _exp2_limits(format: FloatFormat) -> list[float]:
    """Where 2^x overflows, becomes subnormal, underflows, or swamps 1 or is swamped by it."""
    top, digits = format.max_exponent, format.precision
    return [top + 1, -top - 1, 1 - top, 1 - top - digits, digits, -digits]


def exp_limits(format: FloatFormat) -> list[float]:
    """The same for exp(x) and exp(2x), of which many ops are made."""
    return [limit * _LN2 / scale for limit in _exp2_limits(format) for scale in (1, 2)]


def _half_period(start: float) -> Callable[[Array], Array]:
    return lambda x: np.asarray(np.floor((x - start) / math.pi))


def _sinh(lib: Any, x: Any) -> Any:
    return (lib.exp(x) - lib.exp(-x)) * 0.5


def _cosh(lib: Any, x: Any) -> Any:
    return (lib.exp(x) + lib.exp(-x)) * 0.5


def _tanh(lib: Any, x: Any) -> Any:
    # The specifications bound nothing where the formula overflows. A tanh that is NaN there breaks
    # real models, so the bound just before that point goes on holding.
    limit = min(math.log(lib.format.largest / 2) - 0.01, 88)
    x = lib.clip(x, -limit, limit)
    return _sinh(lib, x) / _cosh(lib, x)


def _logit(lib: Any, x: Any) -> Any:
    return lib.log(x / (1 - x))


_TANH_SOURCE = f"{VULKAN}; where the formula overflows, {OWN}"


_LOG: dict[str, Any] = {"strict": ulps(2, 3), "domain": (2**-6, 16), "landmarks": at(1, 2, 0.5)}
# llvmpipe gets the logarithm of only three float32 values wrong, so 0.4972385 has to be named.
_NATURAL_LOG: dict[str, Any] = _LOG | {"landmarks": at(1, 2, 0.5, 0.4972385)}
_EXP: dict[str, Any] = {"strict": ulps(2, 3), "relaxed": RELAXED_EXP}
_PERIODIC: dict[str, Any] = {
    "domain": (-10, 10),
    "landmarks": at(*(k * math.pi / 2 for k in (-7, -4, -3, -2, -1, 1, 2, 3, 4, 6))),
}
_UNIT: dict[str, Any] = {"domain": (-1, 1), "landmarks": at(-1, -0.5, 0.5, 1)}

TRANSCENDENTAL = [
    unary("exp", "e^x", parts="exp2 multiply", landmarks=exp_limits, derivative=np.exp, **_EXP),
    unary(
        "exp2", "2^x", landmarks=_exp2_limits, derivative=lambda x: np.exp2(x) * math.log(2), **_EXP
    ),
    unary(
        "expm1",
        "exp(x) - 1, accurate near 0",
        parts="exp subtract",
        strict=ulps(2, 3),
        relaxed=formula("exp(x) - 1", lambda lib, x: lib.exp(x) - 1),
        landmarks=exp_limits,
        derivative=smooth(np.exp, scale=1),
    ),
    unary(
        "log",
        "the natural logarithm",
        parts="log2 multiply",
        relaxed=RELAXED_LOG,
        derivative=lambda x: 1 / x,
        **_NATURAL_LOG,
    ),
    unary(
        "log2",
        "the logarithm to base 2",
        relaxed=RELAXED_LOG,
        derivative=lambda x: 1 / x / math.log(2),
        **_LOG,
    ),
    unary(
        "log10",
        "the logarithm to base 10",
        parts="log",
        relaxed=formula("log2(x) / log2(10)", lambda lib, x: lib.log2(x) / math.log2(10)),
        derivative=lambda x: 1 / x / math.log(10),
        **_LOG,
    ),
    unary(
        "log1p",
        "log(1 + x), accurate near 0",
        parts="log add",
        strict=ulps(2, 2),
        relaxed=formula("log(1 + x)", lambda lib, x: lib.log(1 + x)),
        domain=(-0.9, 8),
        landmarks=at(-1, 1),
        derivative=lambda x: 1 / (1 + x),
    ),
    unary(
        "sin",
        "of radians",
        strict=ulps(2, 4),
        relaxed=RELAXED_SIN,
        piece=_half_period(math.pi / 2),
        derivative=np.cos,
        **_PERIODIC,
    ),
    unary(
        "cos",
        "of radians",
        parts="sin subtract",
        strict=ulps(2, 4),
        relaxed=RELAXED_SIN,
        piece=_half_period(0),
        derivative=lambda x: -np.sin(x),
        **_PERIODIC,
    ),
    unary(
        "tan",
        "of radians",
        parts="cos divide",
        strict=ulps(2.5, 5),
        relaxed=formula("sin(x) / cos(x)", lambda lib, x: lib.sin(x) / lib.cos(x), VULKAN),
        piece=_half_period(math.pi / 2),
        derivative=lambda x: np.cos(x) ** -2,
        **_PERIODIC,
    ),
    unary(
        "asin",
        "the inverse of sin",
        parts="sqrt subtract multiply sign",
        strict=ulps(2, 4),
        relaxed=or_absolute(
            formula(
                "atan2(x, sqrt(1 - x x))", lambda lib, x: lib.atan2(x, lib.sqrt(1 - x * x)), VULKAN
            ),
            3.91e-3,
            6.81e-5,
        ),
        derivative=lambda x: ((1 - x) * (1 + x)) ** -0.5,
        **_UNIT,
    ),
    unary(
        "acos",
        "the inverse of cos",
        parts="asin",
        strict=ulps(2, 4),
        relaxed=or_absolute(
            formula(
                "atan2(sqrt(1 - x x), x)", lambda lib, x: lib.atan2(lib.sqrt(1 - x * x), x), VULKAN
            ),
            3.91e-3,
            6.77e-5,
        ),
        derivative=lambda x: -(((1 - x) * (1 + x)) ** -0.5),
        **_UNIT,
    ),
    unary(
        "atan",
        "the inverse of tan",
        parts="asin divide",
        strict=ulps(2, 5),
        relaxed=ulps(5, 4096, VULKAN),
        landmarks=at(-1, 1),
        derivative=lambda x: 1 / (1 + x * x),
    ),
    unary(
        "sinh",
        "the hyperbolic sine",
        parts="expm1",
        strict=ulps(2, 4),
        relaxed=formula("(exp(x) - exp(-x)) / 2", _sinh, VULKAN),
        landmarks=exp_limits,
        derivative=np.cosh,
    ),
    unary(
        "cosh",
        "the hyperbolic cosine",
        parts="exp add",
        strict=ulps(2, 4),
        relaxed=formula("(exp(x) + exp(-x)) / 2", _cosh, VULKAN),
        landmarks=exp_limits,
        derivative=smooth(np.sinh, scale=1),
    ),
    unary(
        "tanh",
        "the hyperbolic tangent",
        parts="sigmoid sinh cosh",
        strict=ulps(2, 5),
        relaxed=or_absolute(formula("sinh(x) / cosh(x)", _tanh, _TANH_SOURCE), 1e-5, 1e-5),
        landmarks=exp_limits,
        derivative=smooth(lambda x: np.cosh(x) ** -2, scale=1),
    ),
    unary(
        "asinh",
        "the inverse of sinh",
        parts="sqrt log1p",
        strict=ulps(2, 4),
        relaxed=formula(
            "log(x + sqrt(x x + 1))", lambda lib, x: lib.log(x + lib.sqrt(x * x + 1)), VULKAN
        ),
        landmarks=at(-1, 1),
        derivative=lambda x: 1 / np.hypot(x, 1),
    ),
    unary(
        "acosh",
        "the inverse of cosh",
        parts="sqrt log1p",
        strict=ulps(2, 4),
        relaxed=formula(
            "log(x + sqrt(x x - 1))", lambda lib, x: lib.log(x + lib.sqrt(x * x - 1)), VULKAN
        ),
        domain=(1, 16),
        landmarks=at(1, 2),
        derivative=lambda x: 1 / np.sqrt(x - 1) / np.sqrt(x + 1),
    ),
    unary(
        "atanh",
        "the inverse of tanh",
        parts="log1p divide",
        strict=ulps(2, 5),
        relaxed=formula(
            "log((1 + x) / (1 - x)) / 2", lambda lib, x: lib.log((1 + x) / (1 - x)) * 0.5, VULKAN
        ),
        derivative=lambda x: 1 / ((1 - x) * (1 + x)),
        **_UNIT,
    ),
    unary(
        "erf",
        "the error function",
        parts="exp divide sign",
        strict=ulps(4, 16),
        relaxed=or_absolute(ulps(4, 16, OWN), 1e-5, 1e-5),
        domain=(-4, 4),
        landmarks=at(-4, -1, 1, 4, 6),
        derivative=smooth(lambda x: 2 / math.sqrt(math.pi) * np.exp(-x * x), scale=1),
    ),
    unary(
        "erfc",
        "1 - erf(x), accurate in the tail",
        derivative=smooth(lambda x: -2 / math.sqrt(math.pi) * np.exp(-x * x), scale=1),
        parts="erf subtract",
        strict=ulps(4, 16),
        relaxed=or_absolute(ulps(4, 16, OWN), 1e-5, 1e-5),
        reference=lambda lib, x: lib.erfc(lib.clip(x, -50, 50)),
        domain=(-4, 9),
        landmarks=at(-4, -1, 1, 4, 9, 10, 26.5),
    ),
    unary(
        "logit",
        "log(x / (1 - x))",
        derivative=lambda x: 1 / x / (1 - x),
        parts="log divide subtract",
        strict=formula("log(x / (1 - x))", _logit),
        reference=_logit,
        signed_zero=False,
        domain=(0, 1),
        landmarks=at(0.5, 1),
    ),
]
