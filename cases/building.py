"""What every family needs to turn a graph and some input classes into cases."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from conformance import Case, Graph, Level, Node, Random
from conformance.dtypes import Array

Inputs = Callable[[Random], Sequence[Array]]
Values = Callable[[Random, str, int], Array]  # (random, dtype, count) to a flat array


class Variant(NamedTuple):
    """A graph that still needs its input classes."""

    output: Node
    form: str
    level: Level


def standard_if(condition: bool) -> Level:
    """Each distinct graph costs a compile, so only some combinations are in the standard level."""
    return "standard" if condition else "full"


def on_graph(
    prefix: str,
    form: str,
    output: Node,
    classes: Mapping[str, Inputs],
    level: Level = "standard",
) -> Iterator[Case]:
    """A case for each input class, all on one graph, named `prefix/form-class`.

    At the smoke level only the first class is a smoke case.
    """
    graph = Graph(output)
    for name, inputs in classes.items():
        yield Case(f"{prefix}/{form}-{name}" if form else f"{prefix}/{name}", graph, inputs, level)
        level = "standard" if level == "smoke" else level


def independent(output: Node, classes: Mapping[str, Values]) -> dict[str, Inputs]:
    """Input classes that fill each of the graph's inputs with values of its own."""
    nodes = Graph(output).inputs
    return {name: partial(_fill, nodes, values) for name, values in classes.items()}


def _fill(nodes: Sequence[Node], values: Values, random: Random) -> list[Array]:
    return [values(random, node.dtype, node.size).reshape(node.shape) for node in nodes]


def shape_name(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "scalar"
