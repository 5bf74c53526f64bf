"""Softmax and its relatives, which subtract the maximum so that nothing overflows.

Each has a formula, for its answer and its bound, and a graph, for its derivative.
"""

from typing import Any

import numpy as np

from ..graph.dtypes import FLOATS, Array, Shape
from ..graph.node import Node
from ..numerics.precision import DOUBLE
from . import signatures
from .building import op
from .gradients.rules import Decomposition
from .gradients.tape import Tape
from .kinds.reduction import Reduction, by_formula


def _logsumexp(lib: Any, x: Any) -> Any:
    return lib.max(x) + lib.log(lib.sum(lib.exp(x - lib.max(x))))


def _infinite_maximum(x: Array, answer: Array, tolerance: Array) -> tuple[Array, Array]:
    """The shift makes NaN of an infinite maximum, which is itself the answer."""
    return np.where(np.isinf(DOUBLE.max(x)), DOUBLE.max(x), answer), tolerance


def _softmax(lib: Any, x: Any) -> Any:
    weights = lib.exp(x - lib.max(x))
    return weights / lib.sum(weights)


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
        floats=by_formula(_softmax),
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
