"""What an input holds after a graph's updates."""

from collections.abc import Mapping

from ..graph.graph import Graph
from ..graph.node import Node
from ..numerics.expected import Expected
from ..ops import final_states
from ..ops.record import Context


def nodes_needed(graph: Graph) -> list[Node]:
    """The graph's results before any update, then each update's value and indices."""
    indices = [arg for each in graph.updates for arg in each.indices]
    return [*graph.results, *(each.value for each in graph.updates), *indices]


def results(graph: Graph, known: Mapping[Node, Expected], context: Context) -> list[Expected]:
    """One for each of `graph.results`, given the expectations of `nodes_needed`."""
    return context.expect([*graph.outputs, *final_states(graph.updates)], known)
