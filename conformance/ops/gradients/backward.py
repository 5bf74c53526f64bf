"""The vector-Jacobian product, as an op.

The *cotangent* of a node is the derivative of the loss by that node. Reverse-mode differentiation
walks from y back to x, and each op's `derivative` turns its cotangent into those of its operands.
The oracle builds this backward graph from ordinary ops, and holds the backend to their bounds. For
y = exp(x) * w and a cotangent c, the graph is `multiply(multiply(c, w), slope)`, where the slope is
an interval around exp(x).
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ...graph.dtypes import FLOATS, FORMATS, Array
from ...graph.node import Node, walk
from ...graph.random import Random
from ...numerics.bounds import OWN
from ...numerics.expected import Expected
from ..constants import tensor_constant
from ..crops import Box, Crop, InnerRanges
from ..derivatives import Decomposition, Partials, Pullback
from ..kinds.composite import Composite
from ..kinds.movement import Movement
from ..nodes import op
from ..record import Context, Op, Operand, Sample
from ..registry import OPS
from ..signatures import Signature, check_shape, common_dtype
from ..steps import reshaped, summed_to, zeros
from .slopes import slope
from .tape import Tape


def _signature(y: Node, x: Node, cotangent: Node) -> Signature:
    if x.op != "input":
        raise ValueError(f"a gradient is taken by one of the graph's inputs, not by {x!r}")
    path = _downstream(walk([y]), [x])
    if y not in path:
        raise ValueError(f"{y!r} does not depend on {x!r} through floats")
    if lacking := {node.op for node in path if node != x and not OPS[node.op].differentiable}:
        raise ValueError(f"there is no derivative of {', '.join(sorted(lacking))}")
    check_shape("the cotangent", cotangent, y.shape)
    common_dtype(y, cotangent)
    return x.shape, x.dtype, {}


def _downstream(nodes: Sequence[Node], sources: Collection[Node]) -> set[Node]:
    """The sources, and the nodes that a small change in them changes."""
    found: set[Node] = set()
    for node in nodes:
        if node.dtype in FLOATS and (node in sources or found.intersection(node.args)):
            found.add(node)
    return found


def _backward(
    tape: Tape, root: Node, cotangent: Node, sources: Collection[Node], stop: Collection[Node]
) -> dict[Node, Node]:
    """The cotangent of each source that `root` depends on. The walk ends at `stop`."""
    nodes = walk([root], stop)
    tape.run(nodes)
    path = _downstream(nodes, sources)
    parts: defaultdict[Node, list[Node]] = defaultdict(list, {root: [cotangent]})
    for node in reversed(nodes):
        if node in parts and node not in stop:
            operands = [arg for arg in node.args if arg in path]
            for operand, part in _pulled_back(tape, node, _total(parts[node]), operands):
                parts[operand].append(part)
    return {source: _total(parts[source]) for source in sources if source in parts}


def _pulled_back(
    tape: Tape, node: Node, cotangent: Node, operands: Sequence[Node]
) -> list[tuple[Node, Node]]:
    """Each of these operands of the node, with its part of the cotangent."""
    if not node.size or not any(operand.size for operand in operands):
        return [(operand, zeros(operand.shape, operand.dtype)) for operand in operands]
    rule = _rule_of(OPS[node.op])
    if isinstance(rule, Decomposition):
        equal = rule.function(tape, *node.args, **node.attrs)
        cotangent = cotangent if rule.exact else tape.with_derivative_error(cotangent)
        return list(_backward(tape, equal, cotangent, operands, stop=node.args).items())
    return [
        (arg, summed_to(rule.function(tape, node, position, cotangent), arg.shape))
        for position, arg in enumerate(node.args)
        if arg in operands
    ]


def _rule_of(record: Op) -> Pullback | Decomposition:
    match record.derivative:
        case Pullback() | Decomposition() as rule:
            return rule
        case Partials() as partials:
            return Pullback(partial(_by_partials, partials))
        case None if isinstance(record, Composite):
            return Decomposition(
                lambda tape, *args, **attrs: record.forms(args, attrs)[-1], exact=not record.slack
            )
        case None:
            return Pullback(_by_movement)
        case function:
            return Pullback(partial(_by_partials, Partials([function])))


def _by_partials(rule: Partials, tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    # An operand that stands twice, as in x / x, gets both partials at its first position.
    if node.args.index(node.args[position]) != position:
        return zeros(node.shape, node.dtype)
    model = tape.context.model(node.dtype)
    factor = slope(rule, node, node.args[position], tape.values, model)
    factor = tape.context.adjusted_slope(node, [tape.values[arg] for arg in node.args], factor)
    # A backend may multiply by a constant such as exp2's log(2) last, and overflow before that.
    tape.run([cotangent])
    nearly_overflows = (
        np.abs(factor.value * tape.values[cotangent].value) > model.format.largest / 4
    )
    return op("multiply", cotangent, tape.hold(factor.with_unchecked(nearly_overflows), node.dtype))


def _by_movement(tape: Tape, node: Node, position: int, cotangent: Node) -> Node:
    """Apply the op to the operand's element numbers to see where each went, and sum them back."""
    record, operand = OPS[node.op], node.args[position]
    assert isinstance(record, Movement)
    labels = [np.zeros(arg.shape, np.int32) for arg in node.args]
    labels[position] = np.arange(1, operand.size + 1, dtype=np.int32).reshape(operand.shape)
    if record.index_limits(node):
        arguments = [Expected.exactly(labels[0]), *(tape.values[arg] for arg in node.args[1:])]
        moved = record.expect(node, arguments, tape.context)
        if moved.unchecked is not None:  # some indices are not known
            unknown = Expected.exactly(np.zeros(operand.shape)).with_unchecked(np.ones((), bool))
            return tape.hold(unknown, node.dtype)
        sources = moved.value.ravel()
    else:
        fill = {"value": 0} if "value" in node.attrs else {}
        sources = np.ravel(record.move(*labels, **{**node.attrs, **fill}))
    used = np.flatnonzero(sources).astype(np.int32)
    parts = op("take", reshaped(cotangent, (node.size,)), tensor_constant(used))
    start = zeros((operand.size,), node.dtype)
    total = op("scatter_add", start, tensor_constant(sources[used] - 1), parts)
    return reshaped(total, operand.shape)


def _total(parts: Sequence[Node]) -> Node:
    return parts[0] if len(parts) == 1 else op("sum", op("stack", *parts), axis=0)


def _conserved(each: Expected, axes: tuple[int, ...], dtype: str, output: Array) -> Expected:
    """Tied elements may share a cotangent in any way, provided that the shares add up to it."""
    error = output.astype(np.float64).reshape(each.value.shape) - each.value
    sizes = np.maximum(np.abs(each.low), np.abs(each.high)).sum(axis=axes, keepdims=True)
    adds_up = np.abs(error.sum(axis=axes, keepdims=True)) <= 4 * FORMATS[dtype].epsilon * sizes
    low, high = np.where(adds_up, each.low, each.value), np.where(adds_up, each.high, each.value)
    return replace(each, low=low, high=high).map(np.ravel)


def _samples(x: Node, random: Random) -> Sample:
    y = op(random.pick(["tanh", "square", "relu"]), x)
    return Sample([y, x, Operand(x.shape, x.dtype)])


def _crop(node: Node, box: Box, inner: InnerRanges) -> Crop:
    """This is right only if y is elementwise in x. If not, the cropped node's signature raises."""
    if node.args[0].shape != node.shape:
        raise ValueError("every element of y may add to the box")
    return [box] * 3, {}


def _cost(node: Node) -> int:
    steps = _downstream(walk(node.args[:1]), node.args[1:2])
    return 2 * sum(OPS[step.op].cost(step) for step in steps if not step.is_leaf)


def _expect(node: Node, args: Sequence[Expected], context: Context) -> Expected:
    (y, x, _), tape = node.args, Tape(context)
    found = _backward(tape, y, tape.hold(args[2], y.dtype), [x], stop=[x])
    (result,) = context.expect([found.get(x) or zeros(x.shape, x.dtype)], tape.values)
    result = replace(
        result, signed_zero=False, bit_exact=None, rule=f"{GRADIENT.bound_text} ({OWN})"
    )
    if y.args != (x,) or not (tied_axes := _rule_of(OPS[y.op]).tied_axes):
        return result
    return replace(result, for_output=partial(_conserved, result, tied_axes(y), x.dtype))


GRADIENT: Op = Op(
    "gradient",
    "gradient",
    "the derivative of sum(y * cotangent) by the input x, with the cotangent held constant",
    FLOATS,
    _signature,
    oracle=_expect,
    samples=_samples,
    crop=_crop,
    cost=_cost,
    align=lambda node, array: array if node.args[0].shape == node.shape else None,
    bound_text="as the backward graph",
    feature="gradients",
    jumps=True,
)
