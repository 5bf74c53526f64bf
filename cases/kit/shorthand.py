"""Short ways to write programs, and the exact data that they run on.

On small integers every order of evaluation gives the same bits, so these cases need no tolerance.
No input is zero, so a term that is dropped or counted twice always shows.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from conformance import Call, Case, Graph, Level, Node, Random, Result, Size, constant, op, tensor
from conformance.dtypes import Array
from conformance.generator.builder import Builder, Classes
from conformance.generator.values import Values, distinct, one_of, whole

Length = int | Size


small = whole(1, 3)  # for products, and for sums that must stay exact in 16 bits
factors = one_of(1, -1, 1, -1, 1, -1, 1, 2)  # a long product of these stays in range


def below_zero(random: Random, dtype: str, count: int) -> Array:
    """For a maximum, which a stray zero would then win."""
    return -distinct(random, dtype, count)


def standard_if(condition: bool) -> Level:
    """Each graph costs a compile, so only some combinations are in the standard level."""
    return "standard" if condition else "full"


def quick_if_new(values: Iterable[object], seen: set[object]) -> Level:
    """`quick` has each value of a covering array once, in the first row that holds it."""
    new = set(values) - seen
    seen |= new
    return "quick" if new else "standard"


def case(
    name: str,
    graph: Graph,
    data: Values = distinct,
    calls: Sequence[Call] = (),
    level: Level = "standard",
) -> Case:
    return Case(name, graph, partial(Builder().arrays, graph, data, graph.output), level, calls)


def fused(
    builder: Builder,
    output: Node,
    classes: Classes,
    form: str = "",
    level: Level = "standard",
    name: str = "",
) -> Iterator[Case]:
    """Cases of the family `fused`, which by default are named for their ops in order."""
    name = name or "-".join(node.op for node in Graph(output).nodes if node.args)
    return builder.cases(f"fused/{name}", form, output, classes, level)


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


def with_constant(name: str, x: Node, y: Node | float) -> Node:
    """A binary op whose second operand may be a number."""
    return op(name, x, y if isinstance(y, Node) else constant(y, x.dtype))


add, subtract, multiply = (partial(with_constant, name) for name in ("add", "subtract", "multiply"))
less, maximum = (partial(with_constant, name) for name in ("less", "maximum"))


def part(x: Node, *spans: tuple[Length, ...]) -> Node:
    """A slice, with a (start, stop) or (start, stop, step) for each of the leading axes."""
    whole = [*spans, *((0, length) for length in x.shape[len(spans) :])]
    start, stop, step = zip(*((*span, 1)[:3] for span in whole), strict=True)
    return op("slice", x, start=start, stop=stop, step=step)


def reshape(x: Node, *shape: Length) -> Node:
    return op("reshape", x, shape=shape)


def spread(x: Node, *shape: Length) -> Node:
    return op("broadcast_to", x, shape=shape)


def cast(x: Node, dtype: str) -> Node:
    return op("cast", x, dtype=dtype)


def stored(x: Node) -> Node:
    """A value that has a buffer to itself, and so ends a kernel."""
    return op("contiguous", x)


def transposed(x: Node) -> Node:
    return op("transpose", x)


def flipped(x: Node) -> Node:
    return op("flip", x)


def total(x: Node, axis: int | None = None, keepdims: bool = False) -> Node:
    return op("sum", x, axis=axis, keepdims=keepdims)
