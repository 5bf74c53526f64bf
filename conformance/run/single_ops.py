"""Finding which op of a failing graph is at fault, by running each one alone."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..graph.case import Case
from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..graph.node import Node, tensor
from ..oracle import Oracle
from ..results import FAILURES
from .checker import Checker, Reference

MOST_OPS = 32  # each costs a compile


def failing_parts(checker: Checker, reference: Reference) -> list[str] | None:
    """The first op that fails alone, on the right values of its operands, or none if all pass.

    None if that cannot be told: the graph is one op, is too large, or is more than a function.
    """
    case = reference.case
    steps = [node for node in case.graph.nodes if not node.is_leaf]
    if not 1 < len(steps) <= MOST_OPS or case.graph.features - {"outputs", "schedules"}:
        return None
    for part in _parts(case, steps, reference.inputs()):
        if checker.check(Reference(part)).row["status"] in FAILURES:
            return [part.graph.output.op]
    return []


def _parts(case: Case, steps: Sequence[Node], inputs: Sequence[Array]) -> Iterator[Case]:
    """Each keeps the case's id, so that the deviations which name the case apply to it too."""
    nodes = case.graph.nodes
    values = dict(zip(nodes, Oracle(Graph(nodes), inputs).answers(), strict=True))
    for node in steps:
        operands = list(dict.fromkeys(arg for arg in node.args if arg.op != "constant"))
        given = {arg: tensor(index, arg.shape, arg.dtype) for index, arg in enumerate(operands)}
        alone = replace(node, args=tuple(given.get(arg, arg) for arg in node.args))
        yield Case(case.id, Graph(alone, seed=case.graph.seed), [[values[x] for x in operands]])
