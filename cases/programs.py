"""What the families that test a whole backend share: exact data, and short ways to write graphs.

On small integers every order of evaluation gives the same bits, so these cases need no tolerance.
No input is zero, so a term that is dropped or counted twice always shows.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np

from conformance import Call, Case, Graph, Level, Node, Random, Result, Size, constant, op, tensor
from conformance.dtypes import ITEMSIZE, Array
from conformance.ops import OPS

Data = Callable[[Random, Node], Array]
Length = int | Size


def distinct(random: Random, node: Node) -> Array:
    """A different number at each position, as far as the dtype allows."""
    if node.dtype == "bool":
        return random.integers(0, 1, node.shape, "bool")
    limit = 100 if ITEMSIZE[node.dtype] <= 2 else 1 << 20
    return np.array(random.permutation(node.size) % limit + 1, node.dtype).reshape(node.shape)


def small(random: Random, node: Node) -> Array:
    """For products, and for sums that must stay exact in 16 bits."""
    return random.integers(1, 3, node.shape).astype(node.dtype)


def negative(random: Random, node: Node) -> Array:
    """For a maximum, which a stray zero would then win."""
    return -distinct(random, node)


def factors(random: Random, node: Node) -> Array:
    """Mostly 1 or -1, so that a long product stays in range."""
    values = np.array([1, -1, 1, -1, 1, -1, 1, 2])
    return random.choice(values, node.shape).astype(node.dtype)


def case(
    name: str,
    graph: Graph,
    data: Data = distinct,
    calls: Sequence[Call] = (),
    level: Level = "standard",
) -> Case:
    return Case(name, graph, partial(_arrays, graph, data), level, tuple(calls))


def _arrays(graph: Graph, data: Data, random: Random) -> list[Array]:
    """Indices never repeat, so it does not matter which of two writes to one place would win."""
    lengths = _index_lengths(graph)
    return [
        np.resize(random.permutation(lengths[node]), node.shape).astype(node.dtype)
        if node in lengths
        else data(random, node)
        for node in graph.inputs
    ]


def _index_lengths(graph: Graph) -> Mapping[Node, int]:
    lengths = {}
    for node in (node for node in graph.nodes if not node.is_leaf):
        for position, length in OPS[node.op].index_limits(node).items():
            indices = node.args[position]
            while indices.args:
                indices = indices.args[0]
            lengths[indices] = length
    return lengths


def carrying_state(graph: Graph, sizes: Sequence[Mapping[str, int]]) -> list[Call]:
    """A call for each of `sizes`, in which each updated input is what the call before left."""
    first = len(graph.outputs)
    state = {x.attrs["index"]: position for position, x in enumerate(graph.results[first:], first)}
    return [
        Call(given, {index: Result(number - 1, at) for index, at in state.items() if number})
        for number, given in enumerate(sizes)
    ]


def replayed(graph: Graph) -> Graph:
    return Graph(graph.outputs, graph.updates, replay=True, seed=graph.seed)


def inputs(dtype: str, *shapes: Sequence[Length]) -> list[Node]:
    return [tensor(index, shape, dtype) for index, shape in enumerate(shapes)]


def _binary(name: str, x: Node, y: Node | float) -> Node:
    return op(name, x, y if isinstance(y, Node) else constant(y, x.dtype))


add, subtract, multiply = (partial(_binary, name) for name in ("add", "subtract", "multiply"))
less, maximum = (partial(_binary, name) for name in ("less", "maximum"))


def part(x: Node, *spans: tuple[Length, ...]) -> Node:
    """A slice, with a (start, stop) or (start, stop, step) for each of the leading axes."""
    whole = [*spans, *((0, length) for length in x.shape[len(spans) :])]
    start, stop, step = zip(*((*span, 1)[:3] for span in whole), strict=True)
    return op("slice", x, start=start, stop=stop, step=step)


def reshape(x: Node, *shape: Length) -> Node:
    return op("reshape", x, shape=shape)


def spread(x: Node, *shape: Length) -> Node:
    return op("broadcast_to", x, shape=shape)


def stored(x: Node) -> Node:
    """A value that has a buffer to itself, and so ends a kernel."""
    return op("contiguous", x)


def transposed(x: Node) -> Node:
    return op("transpose", x)


def flipped(x: Node) -> Node:
    return op("flip", x)


def total(x: Node, axis: int | None = None, keepdims: bool = False) -> Node:
    return op("sum", x, axis=axis, keepdims=keepdims)
