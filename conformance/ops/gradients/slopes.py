"""The interval that an elementwise op's derivative is held to."""

import itertools
from collections.abc import Mapping

import numpy as np

from ...graph.dtypes import ITEMSIZE, Array
from ...graph.node import Node
from ...numerics.estimate import ErrorModel
from ...numerics.expected import Expected
from ..derivatives import Partials

# A derivative may be that of an operand this far off, as when exp(x) is exp2(x log2(e)).
_OPERAND_ULPS = 2
# A steeper slope that changes by half over that distance is taken to be at a pole, not a kink.
_STEEP = 16


def relative_error(model: ErrorModel) -> float:
    """What one derivative may be off by. No specification bounds them."""
    error = (8 if ITEMSIZE[model.dtype] == 2 else 32) * model.format.epsilon
    return max(error, 2.0**-10) if model.relaxed else error


def slope(
    rule: Partials, node: Node, operand: Node, values: Mapping[Node, Expected], model: ErrorModel
) -> Expected:
    """The derivative of an elementwise node by one operand, in all the places that it stands.

    The interval holds the derivatives on both sides, so at a kink it holds every subgradient.
    """
    operands = list(dict.fromkeys(node.args))

    def terms(*points: Array) -> list[Array]:
        arrays = [points[operands.index(arg)] for arg in node.args]
        pairs = zip(rule.functions, node.args, strict=True)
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
    """Points just below and above x. Each operand has its own `steps`, which breaks any tie."""
    low, high = x.low * (1 - spread * np.sign(x.low)), x.high * (1 + spread * np.sign(x.high))
    for _ in range(steps):
        low, high = np.nextafter(low, -np.inf), np.nextafter(high, np.inf)
    return [low, high]
