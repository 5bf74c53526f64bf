"""Activations. No specification bounds them, so each bound follows from the op's formula."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ..model.dtypes import FLOATS, NUMBERS
from ..numerics.bounds import formula
from .record import Elementwise
from .unary import at, exp_limits, unary


def _activation(
    name: str,
    meaning: str,
    steps: Callable[..., Any],
    reference: Callable[..., Any] | None = None,
    dip: float | None = None,
    **facts: Any,
) -> Elementwise:
    """`reference` is a form of `steps` that does not cancel. `dip` is where the op is least."""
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


def _softplus(m: Any, x: Any) -> Any:
    return m.maximum(x, 0) + m.log(1 + m.exp(-abs(x)))


def _precise_softplus(m: Any, x: Any) -> Any:
    return m.maximum(x, 0) + m.log1p(m.exp(-abs(x)))


def _hardsigmoid(m: Any, x: Any) -> Any:
    return m.clip(x / 6 + 0.5, 0, 1)


def _gelu_argument(x: Any) -> Any:
    return math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)


ACTIVATIONS = [
    unary(
        "relu",
        "maximum(x, 0)",
        NUMBERS,
        reference=lambda m, x: m.maximum(x, 0),
        signed_zero=False,
    ),
    unary(
        "relu6",
        "clip(x, 0, 6)",
        FLOATS,
        reference=lambda m, x: m.clip(x, 0, 6),
        signed_zero=False,
        landmarks=at(6),
    ),
    _activation(
        "leaky_relu",
        "x if x > 0, else 0.01 x",
        lambda m, x: m.where(x > 0, x, 0.01 * x),
        landmarks=None,
    ),
    _activation(
        "elu",
        "x if x > 0, else exp(x) - 1",
        lambda m, x: m.where(x > 0, x, m.exp(x) - 1),
        lambda m, x: m.where(x > 0, x, m.expm1(m.minimum(x, 0))),
    ),
    _activation("sigmoid", "1 / (1 + exp(-x))", lambda m, x: m.sigmoid(x)),
    _activation(
        "log_sigmoid",
        "-softplus(-x)",
        lambda m, x: -_softplus(m, -x),
        lambda m, x: -_precise_softplus(m, -x),
    ),
    _activation("silu", "x sigmoid(x)", lambda m, x: x * m.sigmoid(x), dip=-1.2784645427610738),
    _activation(
        "gelu",
        "x (1 + erf(x / sqrt(2))) / 2",
        lambda m, x: x * (1 + m.erf(x / math.sqrt(2))) * 0.5,
        lambda m, x: x / 2 * m.erfc(m.clip(-x, -50, 50) / m.sqrt(2)),
        dip=-0.7517915246935645,
    ),
    _activation(
        "gelu_tanh",
        "x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2",
        lambda m, x: x * (1 + m.tanh(_gelu_argument(x))) * 0.5,
        lambda m, x: x * m.sigmoid(2 * _gelu_argument(m.clip(x, -50, 50))),
        dip=-0.7524614220710163,
    ),
    _activation("softplus", "maximum(x, 0) + log(1 + exp(-abs(x)))", _softplus, _precise_softplus),
    _activation(
        "softsign",
        "x / (1 + abs(x))",
        lambda m, x: x / (1 + abs(x)),
        undefined=np.isinf,
        landmarks=None,
    ),
    _activation(
        "mish",
        "x tanh(softplus(x))",
        lambda m, x: x * m.tanh(_softplus(m, x)),
        lambda m, x: x * m.tanh(_precise_softplus(m, x)),
        dip=-1.1924312145154952,
    ),
    _activation("hardsigmoid", "clip(x / 6 + 1 / 2, 0, 1)", _hardsigmoid, landmarks=at(-3, 3)),
    _activation(
        "hardswish",
        "x hardsigmoid(x)",
        lambda m, x: x * _hardsigmoid(m, x),
        dip=-1.5,
        landmarks=at(-3, 3),
    ),
]
