"""Lengths and offsets that are known only at a call, so that one program serves every size."""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from conformance import Graph, Node, Size, bind
from conformance.ops import positions, walk

Number = Any  # an int or a Varying
Shape = tuple[Number, ...]


class Varying:
    """An integer that depends on the sizes of a call. A shader reads it from a uniform.

    It can be computed with, but not ordered. Two are equal only if they are the same expression,
    so `==` says "is known to be equal", and False only means that an optimisation is skipped.
    """

    def __add__(self, other: Number) -> Number:
        return self if other == 0 else Derived(operator.add, (self, other))

    def __mul__(self, other: Number) -> Number:
        return 0 if other == 0 else self if other == 1 else Derived(operator.mul, (self, other))

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Number:
        return self * -1

    def __sub__(self, other: Number) -> Number:
        return self + -other

    def __rsub__(self, other: Number) -> Number:
        return -self + other


@dataclass(frozen=True)
class Given(Varying):
    """A Size in an op's attributes."""

    size: Size


@dataclass(frozen=True)
class Argument(Varying):
    """An input that is passed by value. Unlike the others, it may be a float."""

    index: int


@dataclass(frozen=True)
class Axis(Varying):
    """The length of an axis of one of the graph's nodes."""

    node: int  # its position in `all_nodes`
    axis: int


@dataclass(frozen=True)
class Derived(Varying):
    function: Callable[..., int]
    arguments: tuple[Any, ...]


def derive(function: Callable[..., int], *arguments: Any) -> Number:
    """The function's result: now if its arguments are known, or else at each call."""
    if any(isinstance(argument, Varying) for argument in arguments):
        return Derived(function, arguments)
    return function(*arguments)


def ceil_divide(x: Number, y: Number) -> Number:
    return derive(_ceil_divide, x, y)


def _ceil_divide(x: int, y: int) -> int:
    return -(-x // y)


def floor_divide(x: Number, y: Number) -> Number:
    """Like `x // y`, but it allows for an empty axis, where `y` is 0."""
    return derive(operator.floordiv, x, derive(max, y, 1))


def modulo(x: Number, y: Number) -> Number:
    """Like `x % y`, but 0 on an empty axis."""
    return derive(operator.mod, x, derive(max, y, 1))


def with_varying(attribute: Any) -> Any:
    """An op's attribute, with a Given for each Size in it."""
    if isinstance(attribute, tuple):
        return tuple(map(with_varying, attribute))
    return Given(attribute) if isinstance(attribute, Size) else attribute


def all_nodes(graph: Graph) -> list[Node]:
    """The graph's nodes, and those that find where its updates write."""
    return walk([*graph.roots, *map(positions, graph.updates)])


class Binding:
    """The value of every Varying of a graph, for one call. A size left out is at its greatest."""

    def __init__(self, graph: Graph, sizes: Mapping[str, int], inputs: Sequence[Any] = ()) -> None:
        self._inputs = inputs
        self._sizes = {size.name: size.greatest for size in graph.sizes} | dict(sizes)
        ranges = {size.name: range(size.least, size.greatest + 1) for size in graph.sizes}
        for name, value in self._sizes.items():
            if value not in ranges.get(name, ()):
                raise ValueError(f"{name} = {value} is not among the graph's sizes")
        nodes = all_nodes(graph)
        self._shapes = [
            x.shape for x in (bind(Graph(nodes), sizes).outputs if graph.sizes else nodes)
        ]
        self.shapes = dict(zip(nodes, self._shapes, strict=True))

    def __getitem__(self, number: Number) -> Any:
        match number:
            case Given(size):
                return size.at(self._sizes[size.name])
            case Argument(index):
                return self._inputs[index]
            case Axis(node, axis):
                return self._shapes[node][axis]
            case Derived(function, arguments):
                return function(*(self[argument] for argument in arguments))
        return number
