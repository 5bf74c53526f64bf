"""The vector-Jacobian product, as an op.

The oracle builds the backward graph itself, and holds the backend to that graph's bounds.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...graph.dtypes import FLOATS, FORMATS, Array
from ...graph.node import Node, walk
from ...graph.random import Random
from ...numerics.bounds import OWN
from ...numerics.expected import Expected
from ..building import op
from ..kinds.composite import Composite
from ..kinds.movement import Movement
from ..record import Context, Op, Operand, Sample
from ..registry import OPS
from ..signatures import Signature, check_shape, common_dtype
from ..windows import Box, Crop, Windows
from .pullbacks import PULLBACKS, by_movement, by_slope, summed_to, zeros
from .rewrites import ARITHMETIC, SELECTIONS
from .slopes import SLOPES
from .tape import Tape


def is_differentiable(record: Op) -> bool:
    has_a_rule = any(record.name in table for table in (PULLBACKS, SLOPES, ARITHMETIC, SELECTIONS))
    return has_a_rule or isinstance(record, Composite | Movement)


def _signature(y: Node, x: Node, cotangent: Node) -> Signature:
    if x.op != "input":
        raise ValueError(f"a gradient is taken by one of the graph's inputs, not by {x!r}")
    path = _downstream(walk([y]), [x])
    if y not in path:
        raise ValueError(f"{y!r} does not depend on {x!r} through floats")
    if lacking := {node.op for node in path if node != x and not is_differentiable(OPS[node.op])}:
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
    record = OPS[node.op]
    if node.op in ARITHMETIC:
        equal = ARITHMETIC[node.op](tape, *node.args, **node.attrs)
        cotangent = tape.blurred(cotangent)
    elif node.op in SELECTIONS:
        equal = SELECTIONS[node.op](tape, *node.args, **node.attrs)
    elif isinstance(record, Composite):
        equal = record.forms(node, node.args)[-1]
        cotangent = tape.blurred(cotangent) if record.slack else cotangent
    else:
        rule = PULLBACKS.get(node.op, by_slope if node.op in SLOPES else by_movement)
        return [
            (arg, summed_to(rule(tape, node, position, cotangent), arg.shape))
            for position, arg in enumerate(node.args)
            if arg in operands
        ]
    return list(_backward(tape, equal, cotangent, operands, stop=node.args).items())


def _total(parts: Sequence[Node]) -> Node:
    return parts[0] if len(parts) == 1 else op("sum", op("stack", *parts), axis=0)


def _sharing_axes(y: Node, x: Node) -> tuple[int, ...] | None:
    """If y selects among tied elements of x: the axes along which they share its cotangent."""
    if y.args != (x,):
        return None
    if y.op == "max_pool":
        return tuple(range(2, len(x.shape)))
    return tuple(np.ravel(y.attrs["axis"])) if y.op in ("max", "min", "cummax") else None


def _conserved(each: Expected, axes: tuple[int, ...], dtype: str, output: Array) -> Expected:
    """Each share has its own interval, but they are a subgradient only if they add up."""
    error = output.astype(np.float64).reshape(each.value.shape) - each.value
    sizes = np.maximum(np.abs(each.low), np.abs(each.high)).sum(axis=axes, keepdims=True)
    adds_up = np.abs(error.sum(axis=axes, keepdims=True)) <= 4 * FORMATS[dtype].epsilon * sizes
    low, high = np.where(adds_up, each.low, each.value), np.where(adds_up, each.high, each.value)
    return replace(each, low=low, high=high).map(np.ravel)


@dataclass(frozen=True)
class Gradient(Op):
    def sample(self, x: Node, random: Random) -> Sample:
        y = op(random.pick(["tanh", "square", "relu"]), x)
        return Sample([y, x, Operand(x.shape, x.dtype)])

    def crop(self, node: Node, box: Box, inner: Windows) -> Crop:
        """Where y lines up with x, this still is a gradient. Elsewhere the signature refuses."""
        if node.args[0].shape != node.shape:
            raise ValueError("every element of y may add to the window")
        return [box] * 3, {}

    def align(self, node: Node, array: Array) -> Array | None:
        return array if node.args[0].shape == node.shape else None

    def cost(self, node: Node) -> int:
        steps = _downstream(walk(node.args[:1]), node.args[1:2])
        return 2 * sum(OPS[step.op].cost(step) for step in steps if not step.is_leaf)

    def expect(self, node: Node, args: Sequence[Expected], context: Context) -> Expected:
        (y, x, _), tape = node.args, Tape(context)
        found = _backward(tape, y, tape.hold(args[2], y.dtype), [x], stop=[x])
        (result,) = context.expect([found.get(x) or zeros(x.shape, x.dtype)], tape.values)
        result = replace(result, signed_zero=False, bit_exact=None, rule=f"{self.held_to} ({OWN})")
        if (axes := _sharing_axes(y, x)) is None:
            return result
        return replace(result, for_output=partial(_conserved, result, axes, x.dtype))


GRADIENT = Gradient(
    "gradient",
    "gradient",
    "the derivative of sum(y * cotangent) by the input x, with the cotangent held constant",
    FLOATS,
    _signature,
    held_to="as the backward graph",
    feature="gradients",
)
