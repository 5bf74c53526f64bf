"""Activations. No specification bounds them, so each bound follows from the op's formula."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..graph.dtypes import FLOATS, NUMBERS, Array
from ..numerics.bounds import formula
from ..numerics.idioms import softplus
from ..numerics.precision import DOUBLE
from .derivatives import smooth, stepped
from .kinds.elementwise import Elementwise
from .transcendental import exp_limits
from .unary import at, unary


def _activation(
    name: str,
    meaning: str,
    steps: Callable[..., Any],
    reference: Callable[..., Any] | None = None,
    dip: float | None = None,
    **facts: Any,
) -> Elementwise:
    """`reference` computes `steps` without cancellation. `dip` is the x of the op's minimum."""
    if dip is not None:
        # Those with a dip are x times a gate, which is inf * 0 at minus infinity.
        facts |= {"piece": lambda x: x > dip, "undefined": np.isneginf}
    facts.setdefault("landmarks", exp_limits)
    return unary(
        name,
        meaning,
        reference=reference or steps,
        strict=formula(meaning, steps),
        signed_zero=False,
        **facts,
    )


def _precise_softplus(lib: Any, x: Any) -> Any:
    """Only the relaxed profile lets log(1 + exp(x)) lose the tail."""
    return lib.maximum(x, 0) + lib.log1p(lib.exp(-abs(x)))


def _hardsigmoid(lib: Any, x: Any) -> Any:
    return lib.clip(x / 6 + 0.5, 0, 1)


def _gelu_cubic(x: Any) -> Any:
    return x + 0.044715 * x * x * x


def _gelu_derivative(x: Array) -> Any:
    density = np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return DOUBLE.erfc(np.asarray(-x / math.sqrt(2))) / 2 + x * density


def _gelu_tanh_derivative(x: Array) -> Any:
    x, factor = np.clip(x, -50, 50), 2 * math.sqrt(2 / math.pi)
    z = factor * (x + 0.044715 * x**3)
    return DOUBLE.sigmoid(z) * (1 + x * DOUBLE.sigmoid(-z) * factor * (1 + 3 * 0.044715 * x * x))


def _mish_derivative(x: Array) -> Any:
    inner = np.logaddexp(x, 0)
    return np.tanh(inner) + x * DOUBLE.sigmoid(x) / np.cosh(inner) ** 2


ACTIVATIONS = [
    unary(
        "relu",
        "maximum(x, 0)",
        NUMBERS,
        parts="maximum where",
        reference=lambda lib, x: lib.maximum(x, 0),
        signed_zero=False,
        derivative=stepped(lambda x: x > 0),
    ),
    unary(
        "relu6",
        "clip(x, 0, 6)",
        FLOATS,
        parts="relu clip",
        reference=lambda lib, x: lib.clip(x, 0, 6),
        signed_zero=False,
        landmarks=at(6),
        derivative=stepped(lambda x: (x > 0) & (x < 6)),
    ),
    _activation(
        "leaky_relu",
        "x if x > 0, else 0.01 x",
        lambda lib, x: lib.where(x > 0, x, 0.01 * x),
        parts="relu multiply",
        landmarks=None,
        derivative=lambda x: np.where(x > 0, 1, 0.01),
    ),
    _activation(
        "elu",
        "x if x > 0, else exp(x) - 1",
        lambda lib, x: lib.where(x > 0, x, lib.exp(x) - 1),
        lambda lib, x: lib.where(x > 0, x, lib.expm1(lib.minimum(x, 0))),
        parts="relu expm1",
        derivative=smooth(lambda x: np.exp(np.minimum(x, 0)), scale=1),
    ),
    _activation(
        "sigmoid",
        "1 / (1 + exp(-x))",
        lambda lib, x: lib.sigmoid(x),
        parts="exp add divide",
        derivative=smooth(lambda x: DOUBLE.sigmoid(x) * DOUBLE.sigmoid(-x), scale=1 / 4),
    ),
    _activation(
        "log_sigmoid",
        "-softplus(-x)",
        lambda lib, x: -_precise_softplus(lib, -x),
        relaxed=formula("-softplus(-x), with log(1 + x)", lambda lib, x: softplus(lib, -x)),
        parts="softplus negative",
        derivative=smooth(lambda x: DOUBLE.sigmoid(-x), scale=1),
    ),
    _activation(
        "silu",
        "x sigmoid(x)",
        lambda lib, x: x * lib.sigmoid(x),
        parts="sigmoid",
        dip=-1.2784645427610738,
        derivative=smooth(lambda x: DOUBLE.sigmoid(x) * (1 + x * DOUBLE.sigmoid(-x)), scale=1),
    ),
    _activation(
        "gelu",
        "x (1 + erf(x / sqrt(2))) / 2",
        lambda lib, x: x * (1 + lib.erf(x / math.sqrt(2))) * 0.5,
        lambda lib, x: x / 2 * lib.erfc(lib.clip(-x, -50, 50) / lib.sqrt(2)),
        parts="erf add",
        dip=-0.7517915246935645,
        derivative=smooth(_gelu_derivative, scale=1),
    ),
    _activation(
        "gelu_tanh",
        "x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2",
        lambda lib, x: x * (1 + lib.tanh(math.sqrt(2 / math.pi) * _gelu_cubic(x))) * 0.5,
        lambda lib, x: x * lib.sigmoid(lib.sqrt(8 / lib.pi) * _gelu_cubic(lib.clip(x, -50, 50))),
        parts="tanh",
        dip=-0.7524614220710163,
        derivative=smooth(_gelu_tanh_derivative, scale=1),
    ),
    _activation(
        "softplus",
        "maximum(x, 0) + log1p(exp(-abs(x)))",
        _precise_softplus,
        relaxed=formula("maximum(x, 0) + log1p(exp(-abs(x))), with log(1 + x)", softplus),
        parts="logaddexp",
        derivative=smooth(DOUBLE.sigmoid, scale=1),
    ),
    _activation(
        "softsign",
        "x / (1 + abs(x))",
        lambda lib, x: x / (1 + abs(x)),
        parts="abs add divide",
        undefined=np.isinf,
        landmarks=None,
        derivative=smooth(lambda x: (1 + np.abs(x)) ** -2, scale=1),
    ),
    _activation(
        "mish",
        "x tanh(softplus(x))",
        lambda lib, x: x * lib.tanh(softplus(lib, x)),
        lambda lib, x: x * lib.tanh(_precise_softplus(lib, x)),
        parts="tanh softplus",
        dip=-1.1924312145154952,
        derivative=smooth(_mish_derivative, scale=1),
    ),
    _activation(
        "hardsigmoid",
        "clip(x / 6 + 1 / 2, 0, 1)",
        _hardsigmoid,
        parts="relu6 add multiply",
        landmarks=at(-3, 3),
        derivative=lambda x: (np.abs(x) < 3) / 6,
    ),
    _activation(
        "hardswish",
        "x hardsigmoid(x)",
        lambda lib, x: x * _hardsigmoid(lib, x),
        parts="hardsigmoid",
        dip=-1.5,
        landmarks=at(-3, 3),
        derivative=smooth(lambda x: np.where(np.abs(x) < 3, x / 3 + 0.5, x > 0), scale=1),
    ),
]
