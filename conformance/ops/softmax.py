"""Softmax and its relatives, which subtract the maximum so that nothing overflows.

Each has a formula, for its answer and its bound, and a graph, for its derivative.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..graph.dtypes import FLOATS, Array, Shape
from ..graph.node import Node
from ..numerics.estimate import ErrorModel
from ..numerics.expected import Expected
from ..numerics.precision import DOUBLE
from . import signatures
from .derivatives import Decomposition
from .gradients.tape import Tape
from .kinds.reduction import Reduction, by_formula
from .nodes import op


def _logsumexp(lib: Any, x: Any) -> Any:
    return lib.max(x) + lib.log(lib.sum(lib.exp(x - lib.max(x))))


def _infinite_maximum(x: Array, answer: Array, tolerance: Array) -> tuple[Array, Array]:
    """If the maximum is infinite, it is the answer. The formula would give inf - inf."""
    return np.where(np.isinf(DOUBLE.max(x)), DOUBLE.max(x), answer), tolerance


def _softmax(lib: Any, x: Any) -> Any:
    weights = lib.exp(x - lib.max(x))
    return weights / lib.sum(weights)


def _masked_is_zero(x: Array, answer: Array, tolerance: Array) -> tuple[Array, Array]:
    return answer, np.where(x == -np.inf, 0, tolerance)


def _softmax_rule(rows: Expected, model: ErrorModel) -> Expected:
    """A running error grows without bound with the scores' own, but a probability cannot.

    Each is least when its score is at its low end and all the others are at their high ends.
    """
    rule = by_formula(_softmax, _masked_is_zero)
    if rows.is_point or model.dtype == "float64":  # float64 cannot resolve its own intervals
        return rule(rows, model)
    at_centre, top = rule(Expected.point(rows.centre), model), DOUBLE.max(rows.high)
    low, high = np.exp(rows.low - top), np.exp(rows.high - top)
    # The subtractions may cancel, so they get a margin for their own rounding.
    least = low / (low + (DOUBLE.sum(high) * (1 + 2**-45) - high))
    most = high / (high + np.maximum(DOUBLE.sum(low) * (1 - 2**-45) - low, 0))
    most = np.where(rows.high == -np.inf, 0, np.fmin(most, 1))
    own = at_centre.high - at_centre.value
    own = np.fmax(own, np.fmin(own * most / at_centre.value, own + most))
    result = replace(at_centre, low=least - own, high=most + own)
    return result.with_unchecked(np.isnan(result.low) != np.isnan(at_centre.value))


def _log_softmax(lib: Any, x: Any) -> Any:
    shifted = x - lib.max(x)
    return shifted - lib.log(lib.sum(lib.exp(shifted)))


def _shifted(tape: Tape, x: Node, axis: int | Shape) -> tuple[Node, Node]:
    """x less its maximum, and the sum of the exponentials of that."""
    x = op("subtract", x, tape.detached(op("max", x, axis=axis, keepdims=True)))
    return x, op("sum", op("exp", x), axis=axis, keepdims=True)


def _logsumexp_graph(tape: Tape, x: Node, axis: Shape, keepdims: bool) -> Node:
    """Libraries compute exp(x - result), which has the rounding error of the result in it."""
    result = tape.detached(op("logsumexp", x, axis=axis, keepdims=True))
    return op("sum", op("exp", op("subtract", x, result)), axis=axis, keepdims=keepdims)


def _softmax_graph(tape: Tape, x: Node, axis: int) -> Node:
    x, total = _shifted(tape, x, axis)
    return op("divide", op("exp", x), total)


def _log_softmax_graph(tape: Tape, x: Node, axis: int) -> Node:
    x, total = _shifted(tape, x, axis)
    return op("subtract", x, op("log", total))


SOFTMAXES = [
    Reduction(
        "logsumexp",
        "reduce",
        "log(sum(exp(x))), without overflow",
        FLOATS,
        signatures.filled_reduction,
        floats=by_formula(_logsumexp, _infinite_maximum),
        parts="max subtract exp sum log",
        adds=True,
        derivative=Decomposition(_logsumexp_graph),
    ),
    Reduction(
        "softmax",
        "softmax",
        "exp(x - max) / sum(exp(x - max))",
        FLOATS,
        signatures.along_axis,
        floats=_softmax_rule,
        parts="max subtract exp sum divide",
        adds=True,
        derivative=Decomposition(_softmax_graph),
    ),
    Reduction(
        "log_softmax",
        "softmax",
        "x - max - log(sum(exp(x - max)))",
        FLOATS,
        signatures.along_axis,
        floats=by_formula(_log_softmax),
        parts="logsumexp softmax",
        adds=True,
        derivative=Decomposition(_log_softmax_graph),
    ),
]
