"""From a trace to the oracle for one of its results.

The oracle holds a backend to a graph as it is written. A kernel promises only the same function,
so it gets more freedom:

- It may round in other places than the reference, or not at all. Each step may therefore be off by
  one rounding in either direction, around its exact answer.
- It may start a matrix product's sum from what the reference adds to the product, such as a bias.
- With `fast_idioms`, it may round the operands of a matrix product to the examples' 16-bit dtype,
  as a matrix unit needs. It may also scale an operand where the reference scales the product.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..graph.dtypes import FLOATS, FORMATS, ITEMSIZE, Array
from ..graph.graph import Graph
from ..graph.node import Node, constant, evaluate, tensor, walk
from ..graph.profile import Profile
from ..numerics.expected import Expected
from ..ops import op
from ..ops.nodes import with_operands
from ..ops.queries import computes, only_moves_data, widens
from ..ops.steps import as_dtype
from ..oracle import Oracle, Usual

_ARITHMETIC = ("add", "subtract", "multiply", "square")  # which the oracle would round exactly


def oracle_for(result: Node, profile: Profile, dtype: str) -> Oracle:
    """`dtype` is the narrowest float among the examples."""
    if profile.fast_idioms:
        result = _as_matrix_units_compute(result, dtype)
    return Oracle(Graph(result), [], adjust=_rounded_anywhere, finds_meets=False)


def is_certain(decision: Node, profile: Profile, dtype: str) -> bool:
    """Whether every right kernel finds this very value."""
    steps = [node for node in walk([decision]) if computes(node)]
    if not any(node.dtype in FLOATS for node in steps) and not any(
        node.op.startswith("arg") for node in steps
    ):
        return True
    expected = oracle_for(decision, profile, dtype).expected(profile)
    doubts = (expected.unchecked, expected.uncertain())
    return not any(mask is not None and mask.any() for mask in doubts)


def _as_matrix_units_compute(result: Node, dtype: str) -> Node:
    scaled = {
        _before_moves(x)
        for node in walk([result])
        if node.op in ("multiply", "divide") and not all(arg.shape for arg in node.args)
        for x in node.args
    }

    def narrowed(x: Node) -> Node:
        is_wider = x.dtype in FLOATS and ITEMSIZE[x.dtype] > ITEMSIZE[dtype] == 2
        is_needed = is_wider and _before_moves(x).dtype != dtype
        return as_dtype(as_dtype(x, dtype), x.dtype) if is_needed else x

    def rewritten(node: Node, args: list[Node]) -> Node:
        if node.op == "matmul" and node.dtype in FLOATS:
            if node in scaled:
                args[0] = op("multiply", args[0], constant(1, node.dtype))
            args = [narrowed(x) for x in args]
        return with_operands(node, args)

    return evaluate([result], rewritten)[0]


def _before_moves(x: Node) -> Node:
    """The node whose values x holds, rearranged or in a wider float."""
    while (only_moves_data(x) or widens(x)) and x.op != "concatenate":
        x = x.args[0]
    return x


def _rounded_anywhere(node: Node, args: Sequence[Expected], usual: Usual) -> Expected:
    if node.dtype not in FLOATS or widens(node):
        return usual(args)
    if node.op == "cast" and args[0].is_float:
        return _roundings_around(args[0], node.dtype)
    if node.op in ("add", "subtract"):
        args = [_as_first_term(x, other) for x, other in zip(args, node.args[::-1], strict=True)]
    if node.op in _ARITHMETIC and ITEMSIZE[node.dtype] == 2:
        wide = [tensor(n, x.shape, "float32") for n, x in enumerate(node.args)]
        return _roundings_around(usual(args, op(node.op, *wide)), node.dtype)
    result = usual(args)
    return _roundings_around(result, node.dtype) if node.op in _ARITHMETIC else result


def _as_first_term(x: Expected, other: Node) -> Expected:
    """If a sum starts from x, then x is rounded again with each term."""
    if (product := _before_moves(other)).op != "matmul":
        return x
    accumulator = "float64" if product.dtype == "float64" else "float32"
    return _roundings_around(x, accumulator, product.args[0].shape[-1])


def _roundings_around(x: Expected, dtype: str, count: int = 1) -> Expected:
    format = FORMATS[dtype]

    def reach(end: Array) -> Array:
        size = np.where(np.isfinite(end), np.abs(end), 0)
        error = np.maximum(
            size * format.epsilon / 2, np.minimum(size, format.smallest_subnormal / 2)
        )
        return np.asarray(count * np.maximum(error, np.spacing(size) * (size > 0)))

    low, high = x.low - reach(x.low), x.high + reach(x.high)
    low = np.where(low < -format.largest, -np.inf, low)
    high = np.where(high > format.largest, np.inf, high)
    return replace(x, low=low, high=high, bit_exact=None, signed_zero=False, for_output=None)
