"""From nodes to cases: numbering a graph's inputs, and filling them with each input class."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ..graph.case import LEVELS, Call, Case, Level
from ..graph.dtypes import Array, Shape
from ..graph.graph import Graph
from ..graph.node import Node, tensor
from ..graph.random import Random
from ..ops import OPS, tensor_constant
from . import views
from .values import Values, exact, indices


class Joint(NamedTuple):
    """An input class for one op, whose operands depend on each other or on their shapes.

    `arrays(random, node)` gives what each operand of the op is to show, or None for the usual.
    """

    arrays: Callable[[Random, Node], Sequence[Array | None]]


InputClass = Values | Joint
Classes = Mapping[str, InputClass]


def per_operand(*each: Values | None) -> Joint:
    """Each operand has a class of its own. Those that are left out get the usual values."""

    def arrays(random: Random, node: Node) -> list[Array | None]:
        pairs = zip(each, node.args, strict=False)
        return [drawn(values, arg, random) if values else None for values, arg in pairs]

    return Joint(arrays)


def drawn(values: Values, node: Node, random: Random) -> Array:
    return values(random, node.dtype, node.size).reshape(node.shape)


def words(*parts: object) -> str:
    """A variant's name, from the parts that are not empty."""
    return "-".join(str(part) for part in parts if part)


def shape_name(shape: Sequence[int]) -> str:
    return "x".join(map(str, shape)) or "scalar"


class Builder:
    """Makes the inputs of one graph, and remembers which of them need values of their own."""

    def __init__(self, dtype: str = "float32", values: Values = exact) -> None:
        self.dtype = dtype
        self.values = values  # of its constants
        self._own: dict[Node, Values | None] = {}

    def new(self, shape: Shape, values: Values | None = None, dtype: str = "") -> Node:
        """The next input. Without `values`, it gets those of each case's class."""
        node = tensor(len(self._own), shape, dtype or self.dtype)
        self._own[node] = values
        return node

    def view(self, name: str, shape: Shape, values: Values | None = None, dtype: str = "") -> Node:
        """A view of the next input, or with no name the input itself."""
        source = partial(self.new, values=values, dtype=dtype)
        return views.VIEWS[name](source, shape) if name else source(shape)

    def known(
        self, shape: Shape, values: Values | None = None, dtype: str = "", draw: int = 0
    ) -> Node:
        """A tensor constant. Another `draw` gives other values."""
        dtype = dtype or self.dtype
        random = Random(words(f"constant {shape} {len(self._own)}", draw))
        return tensor_constant(
            (values or self.values)(random, dtype, math.prod(shape)).reshape(shape)
        )

    def cases(
        self,
        name: str,
        form: str,
        graph: Node | Graph,
        classes: Classes,
        level: Level = "standard",
        calls: Sequence[Call] = (),
        subject: Node | None = None,
    ) -> Iterator[Case]:
        """A case for each class, with the id `name/dtype/form-class`. `name` is `family/op`.

        Only the first may be in the smoke level. A joint class fills the operands of `subject`,
        which by default is the output.
        """
        graph = Graph(graph) if isinstance(graph, Node) else graph
        for label, values in classes.items():
            inputs = partial(self.arrays, graph, values, subject or graph.output)
            yield Case(f"{name}/{self.dtype}/{words(form, label)}", graph, inputs, level, calls)
            level = max(level, "quick", key=LEVELS.index)

    def arrays(
        self, graph: Graph, values: InputClass, subject: Node, random: Random
    ) -> list[Array]:
        given: dict[Node, Array] = {}
        if isinstance(values, Joint):
            for operand, seen in zip(subject.args, values.arrays(random, subject), strict=False):
                if seen is not None:
                    given.update([views.stored(operand, seen, random)])
            values = exact
        own = _index_values(graph) | {node: each for node, each in self._own.items() if each}
        return [
            given[node] if node in given else drawn(own.get(node, values), node, random)
            for node in graph.inputs
        ]


def _index_values(graph: Graph) -> dict[Node, Values]:
    """Valid values for each input that an op takes as indices."""
    found = {}
    for node in (node for node in graph.nodes if not node.is_leaf):
        for position, length in OPS[node.op].index_limits(node).items():
            leaf = node.args[position]
            while leaf.args:
                leaf = leaf.args[0]
            found[leaf] = indices(length)
    return found
