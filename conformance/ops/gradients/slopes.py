"""The derivatives of the elementwise ops in float64, and the bound that they are held to."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...graph.dtypes import ITEMSIZE, Array
from ...graph.node import Node
from ...numerics.estimate import ErrorModel
from ...numerics.expected import Expected
from ...numerics.precision import DOUBLE

_OPERAND_ULPS = 2  # that a derivative may see its operand off by, as exp2(x log2(e)) does
_STEEP = 16  # a steeper slope that changes by half within those ULP is beside a pole, not a kink


class Slope(NamedTuple):
    partials: Sequence[Callable[..., Any]]  # for each operand, a function of all of them
    # The usual formula cancels terms of this size, as 1 - tanh(x)^2 does, so errors are absolute.
    scale: float = 0
    exact: bool = False  # it is constant between kinks, and a small integer


def relative_error(model: ErrorModel) -> float:
    """What one derivative may be off by. No specification bounds them."""
    error = (8 if ITEMSIZE[model.dtype] == 2 else 32) * model.format.epsilon
    return max(error, 2.0**-10) if model.relaxed else error


def slope(
    node: Node, operand: Node, values: Mapping[Node, Expected], model: ErrorModel
) -> Expected:
    """The derivative of an elementwise node by one operand, in all the places that it stands.

    The interval holds the derivatives on both sides, so at a kink it holds every subgradient.
    """
    rule, operands = SLOPES[node.op], list(dict.fromkeys(node.args))

    def terms(*points: Array) -> list[Array]:
        arrays = [points[operands.index(arg)] for arg in node.args]
        pairs = zip(rule.partials, node.args, strict=True)
        return [np.asarray(partial(*arrays), float) for partial, arg in pairs if arg == operand]

    spread = 0 if rule.exact else _OPERAND_ULPS * model.format.epsilon
    at_centre = terms(*(values[each].centre for each in operands))
    value = low = high = np.broadcast_to(sum(at_centre), node.shape)
    # A constant is not moved, or x ** 2 would have no derivative below zero.
    sides = [
        [values[each].low] if each.op == "constant" else _around(values[each], spread, steps)
        for steps, each in enumerate(operands, 1)
    ]
    for corner in itertools.product(*sides):
        low, high = np.minimum(low, there := sum(terms(*corner))), np.maximum(high, there)
    if not rule.exact:
        # The two terms of x / x cancel, and their errors do not.
        size = np.maximum(np.maximum(-low, high), sum(map(np.abs, at_centre)))
        error = relative_error(model) * (size + rule.scale) + model.format.smallest_normal
        low, high = low - error, high + error
    # Nothing is demanded at a pole, or where the op itself overflows or has no answer.
    regular = (np.maximum(-low, high) <= model.format.largest) & np.isfinite(values[node].low)
    regular &= (np.abs(value) < _STEEP) | (high - low < np.abs(value) / 2)
    for each in operands:
        regular &= ~np.isnan(values[each].low) if rule.exact else np.isfinite(values[each].low)
    value, low, high = (np.where(regular, each, 0.0) for each in (value, low, high))
    return Expected(value, low, high, signed_zero=False).with_unchecked(
        ~regular, values[node].unchecked
    )


def _around(x: Expected, spread: float, steps: int) -> list[Array]:
    """Each operand moves by another number of steps, so that no tie is left."""
    low, high = x.low * (1 - spread * np.sign(x.low)), x.high * (1 + spread * np.sign(x.high))
    for _ in range(steps):
        low, high = np.nextafter(low, -np.inf), np.nextafter(high, np.inf)
    return [low, high]


def _smooth(*partials: Callable[..., Any], scale: float = 0) -> Slope:
    return Slope(partials, scale)


def _stepped(*partials: Callable[..., Any]) -> Slope:
    return Slope(partials, exact=True)


def _share(x: Array, y: Array) -> Array:
    """1 where x is the greater, and a half at a tie."""
    return np.asarray((np.sign(x - y) + 1) / 2)


def _sigmoid(x: Array) -> Array:
    return np.asarray(DOUBLE.sigmoid(x))


def _gelu(x: Array) -> Any:
    density = np.exp(-x * x / 2) / math.sqrt(2 * math.pi)
    return DOUBLE.erfc(np.asarray(-x / math.sqrt(2))) / 2 + x * density


def _gelu_tanh(x: Array) -> Any:
    x, factor = np.clip(x, -50, 50), 2 * math.sqrt(2 / math.pi)
    z = factor * (x + 0.044715 * x**3)
    return _sigmoid(z) * (1 + x * _sigmoid(-z) * factor * (1 + 3 * 0.044715 * x * x))


def _mish(x: Array) -> Any:
    softplus = np.logaddexp(x, 0)
    return np.tanh(softplus) + x * _sigmoid(x) / np.cosh(softplus) ** 2


SLOPES = {
    **{name: _stepped(np.zeros_like) for name in ("sign", "floor", "ceil", "trunc", "rint")},
    "abs": _stepped(np.sign),
    "relu": _stepped(lambda x: x > 0),
    "relu6": _stepped(lambda x: (x > 0) & (x < 6)),
    "reciprocal": _smooth(lambda x: -1 / x / x),
    "sqrt": _smooth(lambda x: 0.5 / np.sqrt(x)),
    "rsqrt": _smooth(lambda x: -0.5 / np.sqrt(x) / x),
    "cbrt": _smooth(lambda x: np.cbrt(x) / x / 3),
    "exp": _smooth(np.exp),
    "exp2": _smooth(lambda x: np.exp2(x) * math.log(2)),
    "expm1": _smooth(np.exp, scale=1),
    "log": _smooth(lambda x: 1 / x),
    "log2": _smooth(lambda x: 1 / x / math.log(2)),
    "log10": _smooth(lambda x: 1 / x / math.log(10)),
    "log1p": _smooth(lambda x: 1 / (1 + x)),
    "sin": _smooth(np.cos),
    "cos": _smooth(lambda x: -np.sin(x)),
    "tan": _smooth(lambda x: np.cos(x) ** -2),
    "asin": _smooth(lambda x: ((1 - x) * (1 + x)) ** -0.5),
    "acos": _smooth(lambda x: -(((1 - x) * (1 + x)) ** -0.5)),
    "atan": _smooth(lambda x: 1 / (1 + x * x)),
    "sinh": _smooth(np.cosh),
    "cosh": _smooth(np.sinh, scale=1),
    "tanh": _smooth(lambda x: np.cosh(x) ** -2, scale=1),
    "asinh": _smooth(lambda x: 1 / np.hypot(x, 1)),
    "acosh": _smooth(lambda x: 1 / np.sqrt(x - 1) / np.sqrt(x + 1)),
    "atanh": _smooth(lambda x: 1 / ((1 - x) * (1 + x))),
    "erf": _smooth(lambda x: 2 / math.sqrt(math.pi) * np.exp(-x * x), scale=1),
    "leaky_relu": _smooth(lambda x: np.where(x > 0, 1, 0.01)),
    "elu": _smooth(lambda x: np.exp(np.minimum(x, 0)), scale=1),
    "sigmoid": _smooth(lambda x: _sigmoid(x) * _sigmoid(-x), scale=1 / 4),
    "log_sigmoid": _smooth(lambda x: _sigmoid(-x), scale=1),
    "silu": _smooth(lambda x: _sigmoid(x) * (1 + x * _sigmoid(-x)), scale=1),
    "gelu": _smooth(_gelu, scale=1),
    "gelu_tanh": _smooth(_gelu_tanh, scale=1),
    "softplus": _smooth(_sigmoid, scale=1),
    "softsign": _smooth(lambda x: (1 + np.abs(x)) ** -2, scale=1),
    "mish": _smooth(_mish, scale=1),
    "hardsigmoid": _smooth(lambda x: (np.abs(x) < 3) / 6),
    "hardswish": _smooth(lambda x: np.where(np.abs(x) < 3, x / 3 + 0.5, x > 0), scale=1),
    "divide": _smooth(lambda x, y: 1 / y, lambda x, y: -x / y / y),
    "floor_divide": _stepped(lambda x, y: 0, lambda x, y: 0),
    "remainder": _smooth(lambda x, y: 1, lambda x, y: -np.floor(x / y)),
    "fmod": _smooth(lambda x, y: 1, lambda x, y: -np.trunc(x / y)),
    "power": _smooth(
        lambda x, y: np.where(y == 0, 0, y * np.power(x, y - 1)),
        lambda x, y: np.power(x, y) * np.log(x),
    ),
    "copysign": _stepped(lambda x, y: np.sign(x) * np.copysign(1, y), lambda x, y: 0),
    "logaddexp": _smooth(lambda x, y: _sigmoid(x - y), lambda x, y: _sigmoid(y - x), scale=1),
    "atan2": _smooth(lambda y, x: x / (x * x + y * y), lambda y, x: -y / (x * x + y * y)),
    "hypot": _smooth(lambda x, y: x / np.hypot(x, y), lambda x, y: y / np.hypot(x, y)),
    "maximum": _stepped(_share, lambda x, y: _share(y, x)),
    "minimum": _stepped(lambda x, y: _share(y, x), _share),
    # Every tie goes to x. The sides give the other shares, even where both limits are one node.
    "clip": _stepped(
        lambda x, low, high: (low <= x) & (x <= high),
        lambda x, low, high: (x < low) & (low <= high),
        lambda x, low, high: np.maximum(x, low) > high,
    ),
}
