"""Means and variances, and the normalisations that divide by them.

Each has a formula, for its answer and its bound, and a graph, for its derivative.
"""

import math
from typing import Any

import numpy as np

from ..graph.dtypes import FLOATS, Array, Shape
from ..graph.node import Node
from ..numerics import rounding, sums
from ..numerics.estimate import ErrorModel
from ..numerics.expected import Expected
from ..numerics.precision import DOUBLE
from . import signatures
from .derivatives import Decomposition
from .gradients.tape import Tape
from .kinds.reduction import FloatRule, Reduction, by_formula, on_estimates
from .nodes import op
from .steps import with_scalar


def _mean(lib: Any, x: Any, ddof: int = 0) -> Any:
    return lib.sum(x) / (x.shape[-1] - ddof)


def _variance(lib: Any, x: Any, ddof: int) -> Any:
    deviation = x - _mean(lib, x)
    return _mean(lib, deviation * deviation, ddof)


def _deviation(lib: Any, x: Any, ddof: int) -> Any:
    return lib.sqrt(_variance(lib, x, ddof))


def _rms_norm(lib: Any, x: Any, eps: float) -> Any:
    return x / lib.sqrt(_mean(lib, x * x) + eps)


def _layernorm(lib: Any, x: Any, eps: float) -> Any:
    return _rms_norm(lib, x - _mean(lib, x), eps)


def _of_squares(rule: FloatRule) -> FloatRule:
    """A row has no right answer if the sum of its squares overflows, as it does in any library."""

    def checked(rows: Expected, model: ErrorModel, **attrs: Any) -> Expected:
        x = rounding.finite_or_zero(rows.centre)
        overflows = DOUBLE.sum(x * x) > model.accumulator.format.largest
        return rule(rows, model, **attrs).with_unchecked(overflows)

    return checked


def _or_in_one_pass(rule: FloatRule) -> FloatRule:
    """Welford's method rounds its running mean at each step, and those errors do not cancel.

    The interval has room for that. A trial of the two-pass formula has not, so it is added.
    """

    def either(rows: Expected, model: ErrorModel, **attrs: Any) -> Expected:
        result = rule(rows, model, **attrs)
        if not model.trial:
            return result
        x = rounding.finite_or_zero(rows.centre)
        step = model.accumulator.ulp(x.mean(axis=-1, keepdims=True))
        share = np.minimum(rounding.finite_or_zero(step / x.std(axis=-1, keepdims=True)), 1)
        return result.widened_to(result.value * (1 + share))

    return either


def _unit_variance(x: Array, answer: Array, tolerance: Array) -> tuple[Array, Array]:
    """Cap the bound: a normalised row's squares add up to n, however badly its mean rounds."""
    return answer, np.minimum(tolerance, np.abs(answer) + 2 * math.sqrt(x.shape[-1]))


def _mean_graph(tape: Tape, x: Node, axis: Shape, keepdims: bool = True, ddof: int = 0) -> Node:
    count = math.prod(x.shape[i] for i in axis) - ddof
    return with_scalar("multiply", op("sum", x, axis=axis, keepdims=keepdims), 1 / count)


def _variance_graph(tape: Tape, x: Node, axis: Shape, **attrs: Any) -> Node:
    return _mean_graph(
        tape, op("square", op("subtract", x, _mean_graph(tape, x, axis))), axis, **attrs
    )


def _rms_norm_graph(tape: Tape, x: Node, axis: int, eps: float) -> Node:
    squares = with_scalar("add", _mean_graph(tape, op("square", x), (axis,)), eps)
    return op("multiply", x, op("rsqrt", squares))


def _layernorm_graph(tape: Tape, x: Node, axis: int, eps: float) -> Node:
    return _rms_norm_graph(tape, op("subtract", x, _mean_graph(tape, x, (axis,))), axis, eps)


MOMENTS = [
    Reduction(
        "mean",
        "reduce",
        "sum / n",
        FLOATS,
        signatures.filled_reduction,
        floats=on_estimates(sums.mean),
        parts="sum divide",
        adds=True,
        derivative=Decomposition(_mean_graph),
    ),
    Reduction(
        "var",
        "reduce",
        "sum((x - mean)^2) / (n - ddof)",
        FLOATS,
        signatures.variance,
        floats=_of_squares(_or_in_one_pass(by_formula(_variance))),
        parts="mean subtract square",
        adds=True,
        derivative=Decomposition(_variance_graph),
    ),
    Reduction(
        "std",
        "reduce",
        "sqrt(var)",
        FLOATS,
        signatures.variance,
        floats=_of_squares(_or_in_one_pass(by_formula(_deviation))),
        parts="var sqrt",
        adds=True,
        derivative=Decomposition(
            lambda tape, x, **attrs: op("sqrt", _variance_graph(tape, x, **attrs))
        ),
    ),
    Reduction(
        "layernorm",
        "softmax",
        "(x - mean) / sqrt(var + eps)",
        FLOATS,
        signatures.normalisation,
        floats=_of_squares(by_formula(_layernorm, _unit_variance)),
        parts="var rsqrt",
        adds=True,
        derivative=Decomposition(_layernorm_graph),
    ),
    Reduction(
        "rms_norm",
        "softmax",
        "x / sqrt(mean(x^2) + eps)",
        FLOATS,
        signatures.normalisation,
        floats=_of_squares(by_formula(_rms_norm)),
        parts="mean square rsqrt",
        derivative=Decomposition(_rms_norm_graph),
    ),
]
