"""A case with its data written out, which is what shrinking works on."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..graph.case import Call, Case
from ..graph.dtypes import Array
from ..graph.graph import Graph
from ..run.reference import Reference


@dataclass(frozen=True)
class Example:
    """A graph, and the inputs of each call to its kernel. The last call is the one judged."""

    graph: Graph
    calls: Sequence[Sequence[Array]]  # at the graph's greatest sizes
    links: Sequence[Call] = ()  # each call's sizes and reused buffers, as in `Case.calls`
    before: Sequence["Example"] = ()  # what has to run first, in the same process

    @classmethod
    def of(cls, case: Case, draws: Sequence[int] = (0,)) -> "Example":
        """All the calls of a case that has several. Any other is called on these draws."""
        draws = range(len(case.calls)) or draws
        return cls(case.graph, [case.arrays(draw) for draw in draws], case.calls)

    def reference(self) -> Reference:
        """Raises ValueError if the links do not fit the graph."""
        case = Case("an/example/of/repro", self.graph, lambda _: self.calls[0], calls=self.links)
        return Reference(case, lambda draw: list(self.calls[draw]))
